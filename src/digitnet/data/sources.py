"""From a path to its splits: which file is which, and how each is read."""

import re
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from digitnet.data.columns import labels_in, split_table
from digitnet.data.entries import Entry, list_archive, list_folder
from digitnet.data.formats.binary import is_idx, read_idx, read_npy
from digitnet.data.formats.table import Table
from digitnet.data.labels import listed
from digitnet.data.raw import Array, Options, Parts, Raw
from digitnet.data.roles import Pair, families, role_of, split_named
from digitnet.errors import DigitnetError

_DATA_FILE = re.compile(
    r"(\.(csv|tsv|txt|dat|data|tra|tes|train|test|np[yz]|parquet|idx\d?|zip)|idx\d.\w+|ubyte)(\.gz)?$"
)
_NOT_DATA = re.compile(r"readme|licen[cs]e|requirements|submission|mapping")
_DEEPEST_ARCHIVE = 3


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
    if _is_picture(entry):
        return {"train": lambda options: Raw(str(path), [entry], names=(path.name,))}
    role = role_of(entry.parts)
    beside_it = [other for other in _neighbours(path) if _is_data(other)]
    beside_it.sort(key=lambda other: Path(other.name).suffixes != path.suffixes)  # its own format first
    splits = families((item.parts, item) for item in [entry, *beside_it])[role.family]
    own = splits[role.split]
    if not own.images:  # called `labels`, with nothing to label: it can only be the data itself
        own = Pair(own.labels, {})
    if not role.labels:
        own = Pair({role.shard: entry} if role.split != "train" else own.images, own.labels)
    others = {split: pair for split, pair in splits.items() if split not in (None, "train") and pair.images}
    return _open_family({"train": own} | (others if siblings and role.split == "train" else {}), options, 0)


def read_labels(entry: Entry, options: Options, raw: Raw, depth: int = 0) -> Array:
    """The labels in a file of their own, for the rows of `raw`."""
    kind = _kind(entry)
    if kind in ("idx", "npy"):
        return read_idx(entry) if kind == "idx" else read_npy(entry)
    if kind == "zip":
        inside = _list_archive(entry, options, depth)
        inside = [member for member in inside if role_of(member.parts).labels] or inside
        if len(inside) != 1:
            raise DigitnetError(f"{entry} should hold one array of labels, but holds {len(inside)}.")
        return read_labels(inside[0], options, raw, depth + 1)
    labels, files = labels_in(_read_table(entry, kind, options)[0])
    if files is None or raw.names is None:
        return labels
    paths = [file.replace("\\", "/").removeprefix("./") for file in files.astype(str).tolist()]
    bare = Counter(path.rpartition("/")[2] for path in paths)
    rows = {end: row for row, path in enumerate(paths) if bare[end := path.rpartition("/")[2]] == 1}
    rows |= {path: row for row, path in enumerate(paths)}
    found = [rows.get(name, rows.get(name.rpartition("/")[2], -1)) for name in raw.names]
    if -1 in found:
        raise DigitnetError(
            f"{entry} has no label for {raw.names[found.index(-1)]}. Add it, or remove the picture."
        )
    if spare := len(labels) - len(set(found)):
        raw.notes.append(f"{spare:,} rows of {entry.name} are not used: they name no picture of this split.")
    return labels[found]


def _read_folder(folder: Path, options: Options) -> Raw:
    return next(iter(open_path(folder, options, siblings=False).values()))(options)


def _neighbours(path: Path) -> list[Entry]:
    try:
        return list_folder(path.parent, deep=False)
    except DigitnetError:  # a folder that cannot be listed may still hold a file that can be read
        return []


def _is_picture(entry: Entry) -> bool:
    if _DATA_FILE.search(entry.name.lower()):
        return False
    from digitnet.imaging.pictures import PICTURE_SUFFIXES

    return "." + entry.name.rpartition(".")[2].lower() in PICTURE_SUFFIXES


def _is_data(entry: Entry) -> bool:
    return bool(_DATA_FILE.search(name := entry.name.lower())) and not _NOT_DATA.search(name)


def _kind(entry: Entry) -> str:
    start = entry.read(6)
    signatures = {b"\x93NUMPY": "npy", b"PK\x03\x04": "zip", b"PK\x05\x06": "zip", b"PAR1": "parquet"}
    named_idx = re.search(r"(idx\d.ubyte|\.idx)(\.gz)?$", entry.name.lower())
    kind = next((kind for signature, kind in signatures.items() if start.startswith(signature)), None)
    return kind or ("idx" if is_idx(start) or named_idx else "text")


def _list_archive(entry: Entry, options: Options, depth: int) -> list[Entry]:
    if depth >= _DEEPEST_ARCHIVE:
        raise DigitnetError(
            f"{entry} is an archive inside {depth} others, which is past the limit. Unzip it."
        )
    return list_archive(entry, options.encoding)


def _open_listing(name: str, entries: list[Entry], options: Options, depth: int) -> Parts:
    """The splits in a folder or an archive: of pictures, or else of one family of data files."""
    pictures = [entry for entry in entries if _is_picture(entry)]
    files = [entry for entry in entries if _is_data(entry)] or (entries if len(entries) == 1 else [])
    found = [
        splits
        for splits in families((entry.parts, entry) for entry in files).values()
        if any(pair.images for pair in splits.values())
    ]
    if pictures and (
        not found or len(pictures) >= max(len(files), 10 * any(None not in each for each in found))
    ):
        return _open_pictures(name, pictures, entries)
    if len(files) == 2 and len(found) == 2 and {entry.name for entry in files} == {"arr_0.npy", "arr_1.npy"}:
        found = [{None: Pair({"": files[0]}, {"": files[1]})}]  # np.savez(file, images, labels)
    for better in (
        lambda splits: "train" in splits or any(pair.labels for pair in splits.values()),
        lambda splits: any(pair.labels for pair in splits.values()),
        lambda splits: None not in splits,
    ):
        found = [splits for splits in found if better(splits)] or found  # type: ignore[no-untyped-call]
    if not found:
        raise DigitnetError(
            f"{name} holds no pictures, and no IDX, .npy, .npz, CSV or Parquet file of images."
        )
    if len(found) > 1:
        firsts = tuple(
            "/".join(entry.parts)
            for splits in found
            for pair in splits.values()
            for entry in pair.images.values()
        )
        raise DigitnetError(
            f"{name} holds several sets: {listed(firsts, 6)}. Name one file or folder; "
            "in an .npz, call the arrays images and labels."
        )
    splits = {split: pair for split, pair in found[0].items() if pair.images}
    if None in splits:
        splits.setdefault("train", splits.pop(None))
    return _open_family(splits, options, depth)


def _open_family(splits: dict[str | None, Pair[Entry]], options: Options, depth: int) -> Parts:
    parts: Parts = {str(split): partial(_read_pair, pair, depth) for split, pair in splits.items()}
    first, *more = splits.get("train", next(iter(splits.values()))).images.values()
    if not more and "train" in splits and not splits["train"].labels and _kind(first) == "zip":
        inside = _open_listing(str(first), _list_archive(first, options, depth), options, depth + 1)
        return parts | inside if "train" in inside else {"train": next(iter(inside.values()))} | inside
    return parts


def _read_pair(pair: Pair[Entry], depth: int, options: Options) -> Raw:
    raws = []
    for shard, entry in sorted(pair.images.items()):
        labels = pair.labels.get(shard) if options.labels is None else None
        raw = _read_file(entry, options.with_labels(labels) if labels else options, depth)
        if labels and raw.labels is None:
            raw.labels = read_labels(labels, options, raw, depth)
            raw.notes.append(f"The labels are in {labels.name}.")
        raws.append(raw)
    return raws[0] if len(raws) == 1 else _join(raws)


def _read_file(entry: Entry, options: Options, depth: int) -> Raw:
    kind = _kind(entry)
    if kind == "zip":
        inside = _open_listing(str(entry), _list_archive(entry, options, depth), options, depth + 1)
        return next(iter(inside.values()))(options)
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
        raw = split_table(*_read_table(entry, kind, options), options)
    raw.transposed = kind in ("idx", "text") and "emnist" in role_of(entry.parts[-1:]).family
    return raw


def _read_table(entry: Entry, kind: str, options: Options) -> tuple[Table, Array | list[bytes] | None]:
    if kind == "parquet":
        from digitnet.data.formats.arrow import read_parquet

        return read_parquet(entry)
    from digitnet.data.formats.text import read_text_table

    return read_text_table(entry, options.encoding), None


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


def _open_pictures(name: str, pictures: list[Entry], entries: list[Entry]) -> Parts:
    """`[wrapping folders/][split/]class/picture`, or a flat folder, perhaps with a table of labels."""
    folders = {entry.parts[:-1] for entry in pictures}
    top = _shared_depth(folders)
    named = {folder[top]: split_named(folder[top]) for folder in folders if len(folder) > top}
    is_split = "train" in named.values() or {*named.values()} == {"test", "validation"}
    is_split = is_split and (all(named.values()) or {"train", "test"} <= {*named.values()})
    groups: dict[str | None, list[Entry]] = {}
    for entry in pictures:
        folder = entry.parts[top] if len(entry.parts) > top + 1 else ""
        groups.setdefault(named.get(folder) if is_split else "train", []).append(entry)
    notes = []
    if outside := groups.pop(None, []):
        notes.append(
            f"{len(outside):,} pictures outside the splits' folders are not used, such as {outside[0]}."
        )
    tables = [entry for entry in entries if _is_data(entry) and role_of(entry.parts).labels]
    read = {*map(id, pictures), *map(id, tables)}
    if others := [entry for entry in entries if id(entry) not in read]:
        notes.append(
            f"Not pictures, so left out: {listed(tuple('/'.join(entry.parts) for entry in others), 3)}."
        )
    return {
        str(split): partial(
            _read_pictures,
            name,
            group,
            [table for table in tables if not is_split or role_of(table.parts).split in (None, split)],
            notes,
        )
        for split, group in groups.items()
    }


def _shared_depth(folders: set[tuple[str, ...]]) -> int:
    """How many folders wrap all of these."""
    levels = [len(set(level)) for level in zip(*folders, strict=False)]
    return next((depth for depth, count in enumerate(levels) if count > 1), len(levels))


def _read_pictures(
    name: str, pictures: list[Entry], tables: list[Entry], notes: list[str], options: Options
) -> Raw:
    raw = Raw(
        name, list(pictures), names=tuple("/".join(entry.parts) for entry in pictures), notes=list(notes)
    )
    if options.labels is not None:
        return raw
    folders = {entry.parts[:-1] for entry in pictures}
    depth = _shared_depth(folders)
    if len(folders) == 1 and len(tables) == 1:
        raw.labels = read_labels(tables[0], options, raw)
        raw.notes.append(f"The labels are in {tables[0].name}.")
    elif len(folders) > 1 and (loose := [entry for entry in pictures if len(entry.parts) == depth + 1]):
        raw.no_labels = f"{loose[0]} is in no class's folder"
    elif len(folders) > 1:
        raw.labels = np.array([entry.parts[depth] for entry in pictures])
        raw.notes.append("Each folder's name is its pictures' label.")
    return raw
