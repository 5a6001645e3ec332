"""From a path to the files of each split."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from digitnet.data.find.entries import Entry, list_folder, list_tar, list_zip
from digitnet.data.find.formats import format_of, is_bitmap, is_data, is_our_sheet, is_picture
from digitnet.data.find.names import (
    Name,
    likeliest_set,
    one_for_each_shard,
    role_of,
    sets_among,
    split_named,
    without_compression,
)
from digitnet.errors import DigitnetError
from digitnet.language import listing, msg

T = TypeVar("T")

_DEEPEST_ARCHIVE = 3


@dataclass(frozen=True)
class Found:
    """One split."""

    name: str  # for messages
    files: tuple[Entry, ...]  # pictures, or data files that continue one another
    labels: tuple[Entry, ...] = ()
    pictures: bool = False
    labels_were_named: bool = False  # the user named the file that seems, by its name, to hold only labels
    notes: tuple[str, ...] = ()


Splits = dict[str, Found]  # "train", "test" or "validation". Data that is not split is "train".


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
    splits, home = finder.among(str(path), list_folder(path)), path.resolve()
    role = role_of((home.name,))
    if siblings and role.split == "train" and list(splits) == ["train"]:
        folders = [(other.name,) for other in sorted(home.parent.iterdir()) if other.is_dir()]
        for split, pair in sets_among(folders)[role.family].items():
            for (name,) in one_for_each_shard(
                str(home.parent), pair.samples * (split not in (None, "train"))
            ):
                splits[str(split)] = scored_split(find_splits(home.with_name(name), encoding, siblings=False))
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
            return {"train": Found(str(entry), (entry,), pictures=True)}
        role, entries = role_of(entry.parts), {entry.parts: entry}
        members = self._members(entry) if kind in ("zip", "tar") else []
        inside = self._deeper.among(str(entry), members) if len(members) > 1 else {}
        if len(inside) > 1 or (inside and role.split != "train" and scored_split(inside).labels):
            return inside if len(inside) > 1 else {"train": replace(scored_split(inside), name=str(entry))}
        with suppress(DigitnetError):  # a folder that cannot be listed may hold a file that can be read
            entries |= {
                other.parts: other for other in list_folder(path.parent, deep=False) if is_data(other)
            }

        def chosen(names: list[Name]) -> tuple[Entry, ...]:
            alike = [name for name in names if Path(name[0]).suffixes == path.suffixes]
            return tuple(entries[name] for name in one_for_each_shard(str(path.parent), alike or names))

        beside = sets_among(entries)[role.family]
        own = beside[role.split]
        if role.labels and own.samples and not inside:
            labels = chosen(own.labels) if role.shard else (entry,)
            found = Found("", chosen(own.samples), labels, labels_were_named=True)
        elif role.shard and role.split == "train":
            found = Found("", chosen(own.samples), chosen(own.labels))
        else:
            same_shard = [
                name for name in own.labels if role_of(name).shard == role.shard and not role.labels
            ]
            found = Found("", (entry,), chosen(same_shard))
        splits = {"train": found}
        for split, pair in beside.items() if siblings and role.split == "train" else ():
            if split not in (None, "train") and pair.samples:
                splits[str(split)] = Found("", chosen(pair.samples), chosen(pair.labels))
        return self._unpacked(splits, {entry: inside} if inside else {})

    def among(self, name: str, entries: list[Entry]) -> Splits:
        """The splits in a folder or an archive: of pictures, or else of one set of data files."""
        pictures = [entry for entry in entries if is_picture(entry)]
        files = [entry for entry in entries if is_data(entry)]
        texts = [entry for entry in files if entry.name.lower().endswith(".txt")]
        if texts and is_bitmap(texts[len(texts) // 2]):
            pictures += filter(is_bitmap, texts)
            files = sorted(set(files) - set(pictures), key=lambda entry: entry.parts)
        has_samples = any(not role_of(entry.parts).labels for entry in files[:1000])
        if pictures and (not has_samples or len(pictures) >= max(len(files), 10)):  # or they only illustrate
            splits = _picture_splits(name, pictures, [e for e in files if role_of(e.parts).labels])
        else:
            by_name = {entry.parts: entry for entry in files or entries[:1] * (len(entries) == 1)}
            splits = {
                split: Found(
                    "",
                    tuple(map(by_name.__getitem__, pair.samples)),
                    tuple(map(by_name.__getitem__, pair.labels)),
                )
                for split, pair in likeliest_set(name, list(by_name)).items()
            }
        if not splits:
            raise DigitnetError(
                msg("{name} holds no pictures and no data file that digitnet can read.", name=name)
            )
        used = [entry for found in splits.values() for entry in (*found.files, *found.labels)]
        notes = _unused(entries, used)
        splits = splits if next(iter(splits.values())).pictures else self._unpacked(splits, {})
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
            name, first = str(found.files[0]), found.files[0]
            if not first.name.endswith(".npy") and format_of(first) in ("zip", "tar"):
                shards = [opened.get(e) or self._deeper.among(str(e), self._members(e)) for e in found.files]
                if split == "train" and len(shards) == 1 and len(shards[0]) > 1:
                    return shards[0]
                parts = list(map(scored_split, shards))
                files, labels = (sum((getattr(p, kind) for p in parts), ()) for kind in ("files", "labels"))
                found = replace(
                    parts[0],
                    files=files,
                    labels=labels or found.labels,
                    labels_were_named=found.labels_were_named and not labels,
                )
            labels = tuple(
                each if each.name.endswith(".npy") else self.labels_in(each) for each in found.labels
            )
            result[split] = replace(found, name=name, labels=labels)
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


def _picture_splits(name: str, pictures: list[Entry], tables: list[Entry]) -> Splits:
    """`[wrapping folders/][split/][class/]picture`, perhaps with tables of labels."""
    if len(pictures) > 1:
        pictures = [
            entry for entry in pictures if not (entry.name.startswith("samples") and is_our_sheet(entry))
        ]
    folders = {entry.parts[:-1] for entry in pictures}
    top = shared_depth(folders - {()} or folders)
    named = {folder[top]: split_named(folder[top]) for folder in folders if len(folder) > top}
    is_split = "train" in named.values() or {*named.values()} == {"test", "validation"}
    if not (is_split and (all(named.values()) or {"train", "test"} <= {*named.values()})):
        return {"train": Found(name, tuple(pictures), tuple(tables), pictures=True)} if pictures else {}
    groups: dict[str | None, list[Entry]] = {}
    for entry in pictures:
        groups.setdefault(named[entry.parts[top]] if len(entry.parts) > top + 1 else None, []).append(entry)
    return {
        split: Found(
            name,
            tuple(group),
            tuple(t for t in tables if role_of(t.parts).split in (None, split)),
            pictures=True,
        )
        for split, group in groups.items()
        if split
    }


def shared_depth(folders: set[Name]) -> int:
    """How many folders wrap all of these."""
    levels = [len(set(level)) for level in zip(*folders, strict=False)]
    return next((depth for depth, count in enumerate(levels) if count > 1), len(levels))


def _unused(entries: list[Entry], used: list[Entry]) -> tuple[str, ...]:
    if len(used) == len(entries):
        return ()
    taken = {(entry.parts[:-1], without_compression(entry.parts)) for entry in used}
    left = [
        entry.parts for entry in entries if (entry.parts[:-1], without_compression(entry.parts)) not in taken
    ]
    return (msg("Not read: {names}.", names=listing(map("/".join, left), 3)),) if left else ()
