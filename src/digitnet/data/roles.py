"""What a file's or an array's name says: its split, whether it holds labels, and which set it is from."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

_SPLITS = {
    "train": "train training tra trn 训练 训练集",
    "test": "test testing t10k tes tst 测试 测试集",
    "validation": "val valid validation dev 验证 验证集",
}
_SPLIT_OF = {word: split for split, words in _SPLITS.items() for word in words.split()}
_LABEL_WORDS = {"labels", "label", "lbls", "lbl", "targets", "target", "y", "标签"}
_IMAGE_WORDS = {"images", "image", "imgs", "img", "pixels", "features", "data", "x", "图像", "图片", "数据"}
_FORMAT_WORDS = {"gz", "zip", "npy", "npz", "csv", "tsv", "txt", "parquet", "ubyte", "idx", "set", "dat"}
_KNOWN = "|".join(sorted({*_SPLIT_OF, *_LABEL_WORDS, *_IMAGE_WORDS, "set"}, key=len, reverse=True))


@dataclass(frozen=True)
class Role:
    split: str | None
    labels: bool
    family: tuple[str, ...]  # the rest of the name, which the files of one set share
    shard: str  # which piece of a split that comes in several files


@dataclass
class Pair(Generic[T]):
    """One split's files, by shard."""

    images: dict[str, T]
    labels: dict[str, T]


def role_of(parts: tuple[str, ...]) -> Role:
    name = "/".join(parts).casefold()
    shard = re.search(r"\d+-of-\d+(-[0-9a-f]+)?|(?<=/)(part-)?\d+(?=\.parquet)", name)
    words: list[str] = []
    for word in re.findall(r"[^\W_]+", name.replace(shard[0], "") if shard else name):
        joined = re.fullmatch(f"({_KNOWN})({_KNOWN})", word)  # xtrain, trainLabels
        words += joined.groups() if joined and not re.fullmatch(_KNOWN, word) else [word]
    splits = [_SPLIT_OF[word] for word in words if word in _SPLIT_OF]
    family = tuple(
        word for word in words if word not in _FORMAT_WORDS and not re.fullmatch(rf"{_KNOWN}|idx\d", word)
    )
    return Role(
        splits[-1] if splits else None, bool(_LABEL_WORDS & {*words}), family, shard[0] if shard else ""
    )


def split_named(folder: str) -> str | None:
    """The split that a folder is named for: `train` or `mnist_test`, but not `test tube`."""
    role = role_of((folder,))
    return role.split if " " not in folder or not role.family else None


def families(named: Iterable[tuple[tuple[str, ...], T]]) -> dict[tuple[str, ...], dict[str | None, Pair[T]]]:
    """Group files by set, then by split. Of two copies (one gzipped, say) the first is kept."""
    found: dict[tuple[str, ...], dict[str | None, Pair[T]]] = defaultdict(dict)
    for parts, item in named:
        role = role_of(parts)
        pair = found[role.family].setdefault(role.split, Pair({}, {}))
        (pair.labels if role.labels else pair.images).setdefault(role.shard, item)
    return found
