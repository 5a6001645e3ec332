"""What a file's or an array's name says: its split, whether it holds labels, and which set it is from."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from digitnet.errors import DigitnetError
from digitnet.language import listing, msg

Name = tuple[str, ...]  # a path, or the keys that lead to an array

LABEL_TITLES = frozenset(  # of a table's column
    "label labels class target targets digit y category species outcome 标签 类别 数字 分类".split()  # noqa: SIM905
)
_SPLITS = {
    "train": "train training tra trn 训练",
    "test": "test testing t10k tes tst 测试",
    "validation": "val valid validation dev 验证",
}
_SPLIT_OF = {word: split for split, words in _SPLITS.items() for word in words.split()}
_LABEL_WORDS = {"labels", "label", "lbls", "lbl", "targets", "target", "y", "gnd", "标签"}
_IMAGE_WORDS = {*"images image imgs img pixels features fea data x 图像 图片 数据".split()}  # noqa: SIM905
_FORMAT_WORD = (
    r"set|gz|bz2|xz|zip|tar|tgz|np[yz]|[ct]sv|txt|dat|parquet|ubyte|idx\d?|xlsx?|mat|h(df)?5|pkl|pickle"
)
_KNOWN = "|".join(sorted({*_SPLIT_OF, *_LABEL_WORDS, *_IMAGE_WORDS, "set"}, key=len, reverse=True))
_DIGITS = re.compile(r"([0-9]{1,18})")


@dataclass(frozen=True)
class Role:
    split: str | None
    labels: bool
    family: tuple[str, ...]  # the rest of the name, which the files of one set have in common
    shard: str  # which piece of a split that comes in several files


@dataclass
class Pair:
    """The names that claim to hold one split's samples, and its labels."""

    samples: list[Name] = field(default_factory=list)
    labels: list[Name] = field(default_factory=list)


Set = dict[str | None, Pair]  # by split


@lru_cache(1024)
def role_of(parts: Name) -> Role:
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", "_", "/".join(parts)).casefold()  # trainingDigits
    name = re.sub("(训练|测试|验证)集?", r"_\1_", name)  # Chinese has no spaces between its words
    shard = re.search(r"\d+-of-\d+(-[0-9a-f]+)?|(?<=/)(part-)?\d+(?=\.parquet)", name)
    words: list[str] = []
    for word in re.findall(r"[^\W_]+", name.replace(shard[0], "") if shard else name):
        joined = re.fullmatch(f"({_KNOWN})({_KNOWN})", word)  # xtrain
        words += joined.groups() if joined and not re.fullmatch(_KNOWN, word) else [word]
    splits = [_SPLIT_OF[word] for word in words if word in _SPLIT_OF]
    family = tuple(word for word in words if not re.fullmatch(f"{_KNOWN}|{_FORMAT_WORD}", word))
    labels = bool(_LABEL_WORDS & {*words})
    return Role(splits[-1] if splits else None, labels, family, shard[0] if shard else "")


def split_named(folder: str) -> str | None:
    """The split that a folder is named for: `train` or `mnist_test`, but not `test tube`."""
    role = role_of((folder,))
    return role.split if " " not in folder or not role.family else None


def sets_among(names: Iterable[Name]) -> dict[tuple[str, ...], Set]:
    """By family. `digits_test_10` joins `digits_train_100`, if that has no test split of its own."""
    sets: dict[tuple[str, ...], Set] = defaultdict(dict)
    for name in names:
        role = role_of(name)
        pair = sets[role.family].setdefault(role.split, Pair())
        (pair.labels if role.labels else pair.samples).append(name)
    lone: dict[tuple[str, ...], list[Set]] = defaultdict(list)
    for family, splits in sets.items():
        if "train" not in splits:
            lone[_without_numbers(family)].append(splits)
    for family, splits in sets.items():
        if list(splits) == ["train"] and len(others := lone[_without_numbers(family)]) == 1:
            splits |= {split: pair for split, pair in others[0].items() if split}
    return sets


def likeliest_set(source: str, names: list[Name]) -> dict[str, Pair]:
    """The one set that a folder or a container holds, by split; or nothing."""
    if names == [("arr_0.npy",), ("arr_1.npy",)]:  # np.savez(file, images, labels)
        return {"train": Pair(names[:1], names[1:])}
    found = sets_among(names).values()
    sets = [{split: pair for split, pair in splits.items() if pair.samples} for splits in found]

    def merit(splits: Set) -> tuple[bool, ...]:  # a lone file may be no more than a list of writers
        return bool(splits), any(p.labels for p in splits.values()), "train" in splits, None not in splits

    best = [splits for splits in sets if splits and merit(splits) == max(map(merit, sets))]
    if len(best) > 1:
        rivals = ["/".join(name) for splits in best for pair in splits.values() for name in pair.samples]
        raise DigitnetError(
            msg(
                "{source} holds several sets: {names}. Name one file or folder. "
                "Inside one file, call the arrays images and labels.",
                source=source,
                names=listing(rivals, 6),
            )
        )
    chosen = sorted(best[0].items(), key=lambda item: item[0] is not None) if best else []
    return {
        split or "train": Pair(
            one_for_each_shard(source, pair.samples), one_for_each_shard(source, pair.labels)
        )
        for split, pair in chosen
    }


def one_for_each_shard(source: str, names: list[Name]) -> list[Name]:
    """Of a file and its compressed copy, either will do. Two different files for one job are an error."""
    shards: dict[str, Name] = {}
    for name in names:
        first = shards.setdefault(role_of(name).shard, name)
        if without_compression(first) != without_compression(name):
            raise DigitnetError(
                msg(
                    "In {source}, both {first} and {second} could be meant. "
                    "Name one, or move the other away.",
                    source=source,
                    first="/".join(first),
                    second="/".join(name),
                )
            )
    return [shards[shard] for shard in sorted(shards)]


def shared_depth(folders: set[Name]) -> int:
    """How many folders wrap all of these."""
    levels = [len(set(level)) for level in zip(*folders, strict=False)]
    return next((depth for depth, count in enumerate(levels) if count > 1), len(levels))


def without_compression(name: Name) -> str:
    return re.sub(r"\.(gz|bz2|xz|zip)$", "", name[-1].casefold()).replace(".", "-")


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2.png before 10.png."""
    pieces: list[Any] = _DIGITS.split(name.casefold())
    pieces[1::2] = map(int, pieces[1::2])
    return pieces, name


def _without_numbers(family: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for word in family if not re.fullmatch(r"\d+k?", word))
