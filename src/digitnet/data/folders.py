"""Folders of pictures: their splits, their classes, or the table that labels them."""

from functools import partial

import numpy as np

from digitnet.data.contents import is_data, read_labels
from digitnet.data.entries import Entry
from digitnet.data.labels import listed
from digitnet.data.raw import Options, Parts, Raw
from digitnet.data.roles import role_of, split_named


def open_pictures(name: str, pictures: list[Entry], entries: list[Entry]) -> Parts:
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
    tables = [entry for entry in entries if is_data(entry) and role_of(entry.parts).labels]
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
    elif depth and not split_named(pictures[0].parts[-2]):
        raw.lone_folder = pictures[0].parts[-2]
    return raw


def _shared_depth(folders: set[tuple[str, ...]]) -> int:
    """How many folders wrap all of these."""
    levels = [len(set(level)) for level in zip(*folders, strict=False)]
    return next((depth for depth, count in enumerate(levels) if count > 1), len(levels))
