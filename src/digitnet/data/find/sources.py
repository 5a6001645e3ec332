"""From a path to the files of each split."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from digitnet.data.find.entries import Entry, list_folder, list_tar, list_zip
from digitnet.data.find.formats import format_of, holds_labels, is_bitmap, is_data, is_our_sheet, is_picture
from digitnet.data.find.names import (
    Name,
    likeliest_set,
    one_for_each_shard,
    role_of,
    sets_among,
    shared_depth,
    split_named,
    without_compression,
)
from digitnet.errors import DigitnetError
from digitnet.language import listing, msg

T = TypeVar("T")

_DEEPEST_ARCHIVE = 3


@dataclass(frozen=True)
class SplitFiles:
    """One split."""

    name: str  # for messages
    files: tuple[Entry, ...]  # pictures, or data files that continue one another
    labels: tuple[Entry, ...] = ()
    pictures: bool = False
    labels_were_named: bool = False  # the user named the file that seems, by its name, to hold only labels
    notes: tuple[str, ...] = ()


Splits = dict[str, SplitFiles]  # "train", "test" or "validation". Data that is not split is "train".


def scored_split(splits: dict[str, T]) -> T:
    return next(splits[split] for split in ("test", "validation", "train") if split in splits)


def find_splits(path: Path, encoding: str | None, *, siblings: bool) -> Splits:
    """With `siblings`, a file or folder named for training brings the test split that lies beside it."""
    finder = _Finder(encoding)
    if path.is_file():
        return finder.of_file(path, siblings)
    if not path.is_dir():
        raise DigitnetError(
            msg(
                "There is no file or folder {path}. Check the path, or use mnist, fashion-mnist or kmnist.",
                path=path,
            )
        )
    splits = finder.among(str(path), list_folder(path))
    if siblings and list(splits) == ["train"]:
        for split, folder in _sibling_folders(path.resolve()).items():
            splits[split] = scored_split(find_splits(folder, encoding, siblings=False))
    return splits


def find_labels(entry: Entry, encoding: str | None) -> Entry:
    """A file of labels, or the one inside it if it is an archive."""
    return _Finder(encoding).labels_in(entry)


@dataclass(frozen=True)
class _Finder:
    encoding: str | None
    depth: int = 0  # archives opened so far, one inside another

    def of_file(self, path: Path, siblings: bool) -> Splits:
        entry = Entry.of(path)
        if is_picture(entry) or (kind := format_of(entry)) == "picture":
            return {"train": SplitFiles(str(entry), (entry,), pictures=True)}
        members = self._members(entry) if kind in ("zip", "tar") else []
        inside = self._deeper.among(str(entry), members) if len(members) > 1 else {}
        if len(inside) > 1:
            return inside
        splits = _with_neighbours(path, siblings=siblings, holds_samples=bool(inside))
        return self._unpacked(splits, {entry: inside})

    def among(self, name: str, entries: list[Entry]) -> Splits:
        """The splits in a folder or an archive: of pictures, or else of one set of data files."""
        pictures, files = _pictures_and_data(entries)
        labels = [entry for entry in files if role_of(entry.parts).labels]
        # A picture or two beside data files only illustrate them.
        of_pictures = pictures and (labels == files or len(pictures) >= max(len(files), 10))
        if of_pictures:
            splits = _picture_splits(name, pictures, files)
        else:
            splits = _file_splits(name, entries if len(entries) == 1 else files)
        if not splits:
            raise DigitnetError(
                msg("{name} holds no pictures and no data file that digitnet can read.", name=name)
            )
        notes = _unused(entries, [entry for found in splits.values() for entry in found.files + found.labels])
        splits = splits if of_pictures else self._unpacked(splits, {})
        return {split: replace(found, notes=found.notes + notes) for split, found in splits.items()}

    def labels_in(self, entry: Entry) -> Entry:
        if format_of(entry) not in ("zip", "tar"):
            return entry
        members = self._members(entry)
        members = [member for member in members if role_of(member.parts).labels] or members
        if len(members) != 1:
            raise DigitnetError(
                msg(
                    "{name} should hold one array of labels, but holds {count}.",
                    name=str(entry),
                    count=len(members),
                )
            )
        return self._deeper.labels_in(members[0])

    def _unpacked(self, splits: Splits, opened: dict[Entry, Splits]) -> Splits:
        """Each archive is replaced by what it holds, whose splits and labels come first."""
        result = {}
        for split, found in splits.items():
            name = str(found.files[0])
            if format_of(found.files[0]) in ("zip", "tar"):
                shards = [opened.get(e) or self._deeper.among(str(e), self._members(e)) for e in found.files]
                if split == "train" and len(shards) == 1 and len(shards[0]) > 1:
                    return shards[0]
                parts = [scored_split(shard) for shard in shards]
                files = tuple(entry for part in parts for entry in part.files)
                labels = tuple(entry for part in parts for entry in part.labels) or found.labels
                found = replace(
                    parts[0], files=files, labels=labels, labels_were_named=found.labels_were_named
                )
            result[split] = replace(found, name=name, labels=tuple(map(self.labels_in, found.labels)))
        return result

    def _members(self, archive: Entry) -> list[Entry]:
        if self.depth >= _DEEPEST_ARCHIVE:
            raise DigitnetError(
                msg(
                    "{name} is an archive inside {depth} others, which is past the limit. Unzip it.",
                    name=str(archive),
                    depth=self.depth,
                )
            )
        return (list_zip if archive.read(2) == b"PK" else list_tar)(archive, self.encoding)

    @property
    def _deeper(self) -> "_Finder":
        return replace(self, depth=self.depth + 1)


def _with_neighbours(path: Path, *, siblings: bool, holds_samples: bool) -> Splits:
    """The named file, with what lies beside it: its labels, its other shards and perhaps its test split."""
    named = Entry.of(path)
    role, entries = role_of(named.parts), {named.parts: named}
    with suppress(DigitnetError):  # a folder that cannot be listed may hold a file that can be read
        entries |= {each.parts: each for each in list_folder(path.parent, deep=False) if is_data(each)}

    def chosen(names: list[Name]) -> tuple[Entry, ...]:
        alike = [name for name in names if Path(name[0]).suffixes == path.suffixes]
        return tuple(entries[name] for name in one_for_each_shard(str(path.parent), alike or names))

    beside = sets_among(entries)[role.family]
    own = beside[role.split]
    if role.shard and role.split == "train" and own.samples:
        splits = {"train": SplitFiles("", chosen(own.samples), chosen(own.labels))}
    elif role.labels and own.samples and not holds_samples:
        splits = {"train": SplitFiles("", chosen(own.samples), (named,), labels_were_named=True)}
    else:
        labels = [] if role.labels else [name for name in own.labels if role_of(name).shard == role.shard]
        splits = {"train": SplitFiles("", (named,), chosen(labels))}
    for split in ("test", "validation") if siblings and role.split == "train" else ():
        if split in beside and beside[split].samples:
            splits[split] = SplitFiles("", chosen(beside[split].samples), chosen(beside[split].labels))
    return splits


def _sibling_folders(folder: Path) -> dict[str, Path]:
    """By split, for a folder that is named for training."""
    if (role := role_of((folder.name,))).split != "train":
        return {}
    beside = sets_among((other.name,) for other in sorted(folder.parent.iterdir()) if other.is_dir())
    return {
        split: folder.with_name(name)
        for split, pair in beside[role.family].items()
        if split is not None and split != "train"
        for (name,) in one_for_each_shard(str(folder.parent), pair.samples)
    }


def _pictures_and_data(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    texts = [entry for entry in entries if entry.name.lower().endswith(".txt")]
    bitmaps = set(filter(is_bitmap, texts)) if texts and is_bitmap(texts[len(texts) // 2]) else ()
    pictures, others = list[Entry](), list[Entry]()
    for entry in entries:
        (pictures if is_picture(entry) or (bitmaps and entry in bitmaps) else others).append(entry)
    if len(pictures) > 1:
        pictures = [each for each in pictures if not (each.name.startswith("samples") and is_our_sheet(each))]
    return pictures, list(filter(is_data, others))


def _file_splits(name: str, files: list[Entry]) -> Splits:
    named = {entry.parts: entry for entry in files}
    return {
        split: SplitFiles(
            "", tuple(named[each] for each in pair.samples), tuple(named[each] for each in pair.labels)
        )
        for split, pair in likeliest_set(name, list(named)).items()
    }


def _picture_splits(name: str, pictures: list[Entry], tables: list[Entry]) -> Splits:
    """`[wrapping folders/][split/][class/]picture`, perhaps with tables of labels."""
    folders = {entry.parts[:-1] for entry in pictures}
    top = shared_depth(folders - {()} or folders)
    named = {folder[top]: split_named(folder[top]) for folder in folders if len(folder) > top}
    names = set(named.values())
    is_split = {"train", "test"} <= names or names in (
        {"train"},
        {"train", "validation"},
        {"test", "validation"},
    )
    if not is_split:
        return {"train": _with_table(name, pictures, tables)}
    return {
        split: _with_table(
            name,
            [entry for entry in pictures if entry.parts[top + 1 :] and named[entry.parts[top]] == split],
            [table for table in tables if role_of(table.parts).split in (None, split)],
        )
        for split in filter(None, names)
    }


def _with_table(name: str, pictures: list[Entry], tables: list[Entry]) -> SplitFiles:
    """Where folders could be the classes, only a table that is named for labels overrules them."""
    labels = [table for table in tables if role_of(table.parts).labels]
    if not labels and len({entry.parts[:-1] for entry in pictures}) == 1:
        labels = list(filter(holds_labels, tables))
    return SplitFiles(name, tuple(pictures), tuple(labels) if len(labels) == 1 else (), pictures=True)


def _unused(entries: list[Entry], used: list[Entry]) -> tuple[str, ...]:
    if len(used) == len(entries):
        return ()
    taken = {(entry.parts[:-1], without_compression(entry.parts)) for entry in used}
    left = [
        entry.parts for entry in entries if (entry.parts[:-1], without_compression(entry.parts)) not in taken
    ]
    return (msg("Not read: {names}.", names=listing(map("/".join, left), 3)),) if left else ()
