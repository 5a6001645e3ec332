"""From a path to its splits: which file is which, and how each is read."""

from functools import partial
from pathlib import Path

import numpy as np

from digitnet.data.columns import split_table
from digitnet.data.contents import is_data, is_picture, kind_of, members_of, read_labels, read_table
from digitnet.data.entries import Entry, list_folder
from digitnet.data.folders import open_pictures
from digitnet.data.formats.binary import read_idx, read_npy
from digitnet.data.labels import listed
from digitnet.data.raw import Options, Parts, Raw, scored_part
from digitnet.data.roles import Pair, families, role_of
from digitnet.errors import DigitnetError

Splits = dict[str | None, Pair[Entry]]


def open_path(path: Path, options: Options, *, siblings: bool) -> Parts:
    """With `siblings`, a file or folder named for training brings the test split that lies beside it."""
    if path.is_dir():
        parts = _open_listing(str(path), list_folder(path), options, 0)
        role = role_of((path.resolve().name,))
        if siblings and role.split == "train" and set(parts) == {"train"}:
            for other in sorted(path.resolve().parent.iterdir()):
                beside = role_of((other.name,))
                if beside.family == role.family and beside.split not in (None, "train") and other.is_dir():
                    parts[str(beside.split)] = partial(_read_folder, other)
        return parts
    if not path.is_file():
        raise DigitnetError(
            f"There is no file or folder {path}. Check the path, or use mnist, fashion-mnist or kmnist."
        )
    entry = Entry.of(path)
    if is_picture(entry):
        return {"train": lambda options: Raw(str(path), [entry], names=(path.name,))}
    role = role_of(entry.parts)
    beside_it = [other for other in _neighbours(path) if is_data(other)]
    beside_it.sort(key=lambda other: Path(other.name).suffixes != path.suffixes)  # its own format first
    splits = families((item.parts, item) for item in [entry, *beside_it])[role.family]
    own = splits[role.split]
    if not own.images:  # called `labels`, with nothing to label: it can only be the data itself
        own = Pair(own.labels, {})
    if not role.labels:
        own = Pair({role.shard: entry} if role.split != "train" else own.images, own.labels)
    others = splits if siblings and role.split == "train" else {}
    chosen: Splits = {split: pair for split, pair in others.items() if split and pair.images}
    chosen["train"] = own
    return _open_set(chosen, options, 0)


def _read_folder(folder: Path, options: Options) -> Raw:
    return scored_part(open_path(folder, options, siblings=False))(options)


def _neighbours(path: Path) -> list[Entry]:
    try:
        return list_folder(path.parent, deep=False)
    except DigitnetError:  # a folder that cannot be listed may still hold a file that can be read
        return []


def _open_listing(name: str, entries: list[Entry], options: Options, depth: int) -> Parts:
    """The splits in a folder or an archive: of pictures, or else of one set of data files."""
    pictures = [entry for entry in entries if is_picture(entry)]
    files = [entry for entry in entries if is_data(entry)] or (entries if len(entries) == 1 else [])
    sets = _likeliest_sets(files)
    # A picture or two beside data files are only illustrations.
    if pictures and (not sets or len(pictures) >= max(len(files), 10)):
        return open_pictures(name, pictures, entries)
    if not sets:
        raise DigitnetError(f"{name} holds no pictures, and no IDX, NumPy, CSV or Parquet file of images.")
    if len(sets) > 1:
        pairs = (pair for splits in sets for pair in splits.values())
        names = tuple("/".join(entry.parts) for pair in pairs for entry in pair.images.values())
        raise DigitnetError(
            f"{name} holds several sets: {listed(names, 6)}. Name one file or folder; "
            "in an .npz, call the arrays images and labels."
        )
    (splits,) = sets
    if None in splits:
        splits.setdefault("train", splits.pop(None))
    return _open_set(splits, options, depth)


def _likeliest_sets(files: list[Entry]) -> list[Splits]:
    """A set with labels or splits is preferred to a lone file, such as a list of writers."""
    if [entry.name for entry in files] == ["arr_0.npy", "arr_1.npy"]:  # np.savez(file, images, labels)
        return [{None: Pair({"": files[0]}, {"": files[1]})}]
    found = families((entry.parts, entry) for entry in files).values()
    sets = [{split: pair for split, pair in splits.items() if pair.images} for splits in found]

    def merit(splits: Splits) -> tuple[bool, ...]:
        return any(pair.labels for pair in splits.values()), "train" in splits, None not in splits

    best = max((merit(splits) for splits in sets if splits), default=None)
    return [splits for splits in sets if splits and merit(splits) == best]


def _open_set(splits: Splits, options: Options, depth: int) -> Parts:
    """An archive may hold splits of its own, which then come first."""
    parts: Parts = {str(split): partial(_read_pair, pair, depth) for split, pair in splits.items()}
    archives = list(splits["train"].images.values()) if "train" in splits else []
    if len(archives) != 1 or kind_of(archives[0]) != "zip":
        return parts
    inside = _open_archive(archives[0], options, depth)
    if len(inside) > 1:
        return parts | inside
    return parts if splits["train"].labels else parts | {"train": next(iter(inside.values()))}


def _open_archive(entry: Entry, options: Options, depth: int) -> Parts:
    return _open_listing(str(entry), members_of(entry, options, depth), options, depth + 1)


def _read_pair(pair: Pair[Entry], depth: int, options: Options) -> Raw:
    raws = []
    for shard, entry in sorted(pair.images.items()):
        labels = pair.labels.get(shard) if options.labels is None else None
        elsewhere = labels and kind_of(entry) != "zip"  # an archive's own labels come first
        raw = _read_file(entry, options.with_labels(labels) if elsewhere else options, depth)
        if labels and raw.labels is None:
            raw.labels = read_labels(labels, options, raw, depth)
            raw.notes.append(f"The labels are in {labels.name}.")
        raws.append(raw)
    return raws[0] if len(raws) == 1 else _join(raws)


def _read_file(entry: Entry, options: Options, depth: int) -> Raw:
    kind = kind_of(entry)
    if kind == "zip":
        return scored_part(_open_archive(entry, options, depth))(options)
    if kind == "npy":
        raw = Raw(str(entry), read_npy(entry))
    elif kind == "idx":
        images = read_idx(entry)
        if images.ndim == 1:
            raise DigitnetError(
                f"{entry} holds labels, not images. Name the images, and give it with --labels."
            )
        raw = Raw(str(entry), images, batch=True)
    else:
        raw = split_table(*read_table(entry, kind, options), options)
    raw.transposed = kind in ("idx", "text") and "emnist" in role_of(entry.parts[-1:]).family
    return raw


def _join(shards: list[Raw]) -> Raw:
    first = shards[0]
    forms = {(getattr(raw.images, "shape", (0,))[1:], raw.labels is None) for raw in shards}
    if len(forms) > 1:
        raise DigitnetError(f"{first.name} and the files that continue it differ in their columns.")
    if isinstance(first.images, list):
        first.images = [picture for raw in shards for picture in raw.images]
    else:
        first.images = np.concatenate([raw.images for raw in shards])
    if first.labels is not None:
        first.labels = np.concatenate([raw.labels for raw in shards if raw.labels is not None])
    first.notes.append(f"{len(shards)} files are joined.")
    return first
