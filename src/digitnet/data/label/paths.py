"""Labels that stand in pictures' paths: a folder's name, or the start of a file's."""

import re
from collections import Counter
from typing import NamedTuple
from urllib.parse import unquote

from digitnet.data.find.names import Name, shared_depth, split_named
from digitnet.data.label.classes import new_names
from digitnet.data.mnist import DIGITS
from digitnet.language import listing, msg

_BY_FOLDER = msg("Each folder's name is its pictures' label.")


class PathLabels(NamedTuple):
    labels: list[str] | None  # "" for a picture that is left out
    note: str  # what was understood; or why there are no labels


def labels_from_paths(
    paths: tuple[Name, ...], choice: object, classes: tuple[str, ...], *, learning: bool
) -> PathLabels:
    """`choice` is `--labels`. `classes` are those known already; only `learning` admits others."""
    folders = Counter(path[:-1] for path in paths)
    top = min(folders, key=len)
    inner = {folder for folder in folders if folder != top}
    if len(inner) > 1 and all(folder[: len(top)] == top for folder in inner):  # pictures beside the folders
        if folders[top] > max(len(paths) / 20, 2):
            return _loose(next(path for path in paths if path[:-1] == top))
    else:
        inner = set(folders)
    if len(inner) > 1:
        return _from_folders(paths, inner, choice, classes)
    (folder,) = inner
    name = unquote(folder[-1]) if folder and not split_named(folder[-1]) else ""
    if name and not new_names([name], classes) and choice is None:
        return PathLabels([name] * len(paths), _BY_FOLDER)
    named = _from_file_names([path[-1] for path in paths], choice, classes, learning)
    if named.labels is None and name and classes and learning:
        return PathLabels([name] * len(paths), _BY_FOLDER)
    return named


def _loose(path: Name) -> PathLabels:
    return PathLabels(None, msg("{name} is in no class's folder.", name="/".join(path)))


def _from_folders(
    paths: tuple[Name, ...], folders: set[Name], choice: object, classes: tuple[str, ...]
) -> PathLabels:
    """With folders inside folders, such as writers and digits, either may be the classes."""
    first, depth = shared_depth(folders), min(map(len, folders))
    if first == depth:
        return _loose(min(paths, key=len))
    levels = {at: names for at in range(first, depth) if len(names := {unquote(f[at]) for f in folders}) > 1}
    likely = [
        at
        for at, names in levels.items()
        if not new_names(names, classes) or (not classes and names == {*DIGITS})
    ]
    if len(levels) == 1 or choice in ("first", "last"):
        likely = [max(levels) if choice == "last" else first]
    if len(likely) != 1:
        outer, inner = (listing(sorted(levels[at]), 4) for at in (first, max(levels)))
        question = msg(
            "The classes could be the outer folders ({outer}) or the inner ones ({inner}). "
            "Say which with --labels first or --labels last.",
            outer=outer,
            inner=inner,
        )
        return PathLabels(None, question)
    labels = [unquote(path[likely[0]]) if path[:-1] in folders else "" for path in paths]
    return PathLabels(labels, _BY_FOLDER)


def _from_file_names(
    names: list[str], choice: object, classes: tuple[str, ...], learning: bool
) -> PathLabels:
    """As in 7_001.png or cat.12.jpg. A label comes again and again, where a serial number does not."""
    words = [re.findall(r"[^\W_]+", name.rpartition(".")[0]) or [""] for name in names]
    starts, ends = ([each[at] for each in words] for at in (0, -1))
    if choice == "last":
        return PathLabels(ends, msg("The end of each file's name is its label."))
    repeated, known = len(set(starts)) <= len(set(names)) / 2, not new_names(starts, classes)
    ends_differ = bool(new_names(ends, classes))
    likely = (known and (repeated or ends_differ)) or (learning and repeated and len(set(starts)) > 1)
    dated = not known and any(re.match(r"(19|20)\d{6}", start) for start in starts)  # as cameras name them
    if choice == "first" or (likely and not dated and min(map(len, words)) > 1):
        return PathLabels(starts, msg("The start of each file's name is its label."))
    return PathLabels(None, "")
