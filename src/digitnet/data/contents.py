"""What one file is, by its name and its first bytes, and the labels that it may hold."""

import re
from collections import Counter
from functools import cache

from digitnet.data.columns import labels_in
from digitnet.data.entries import Entry, list_archive
from digitnet.data.formats.binary import is_idx, read_idx, read_npy
from digitnet.data.formats.table import Table
from digitnet.data.raw import Array, Options, Raw
from digitnet.data.roles import role_of
from digitnet.errors import DigitnetError

_DATA_FILE = re.compile(
    r"(\.(csv|tsv|txt|dat|data|tra|tes|train|test|np[yz]|parquet|idx\d?|zip)|idx\d.\w+|ubyte)(\.gz)?$"
)
_NOT_DATA = re.compile(r"(readme|licen[cs]e|requirements|submission|mapping)\.\w+$")
_DEEPEST_ARCHIVE = 3


def is_picture(entry: Entry) -> bool:
    return _is_picture_suffix(entry.name.rpartition(".")[2])


@cache
def _is_picture_suffix(suffix: str) -> bool:
    if suffix == "gz" or _DATA_FILE.search(f".{suffix}"):  # so that Pillow is loaded only for pictures
        return False
    from digitnet.imaging.pictures import PICTURE_SUFFIXES

    return f".{suffix.lower()}" in PICTURE_SUFFIXES


def is_data(entry: Entry) -> bool:
    name = entry.name.lower()
    return not is_picture(entry) and bool(_DATA_FILE.search(name)) and not _NOT_DATA.search(name)


def kind_of(entry: Entry) -> str:
    start = entry.read(6)
    signatures = {b"\x93NUMPY": "npy", b"PK\x03\x04": "zip", b"PK\x05\x06": "zip", b"PAR1": "parquet"}
    named_idx = re.search(r"(idx\d.ubyte|\.idx)(\.gz)?$", entry.name.lower())
    kind = next((kind for signature, kind in signatures.items() if start.startswith(signature)), None)
    return kind or ("idx" if is_idx(start) or named_idx else "text")


def members_of(entry: Entry, options: Options, depth: int) -> list[Entry]:
    if depth >= _DEEPEST_ARCHIVE:
        raise DigitnetError(
            f"{entry} is an archive inside {depth} others, which is past the limit. Unzip it."
        )
    return list_archive(entry, options.encoding)


def read_table(entry: Entry, kind: str, options: Options) -> tuple[Table, Array | list[bytes] | None]:
    if kind == "parquet":
        from digitnet.data.formats.arrow import read_parquet

        return read_parquet(entry)
    from digitnet.data.formats.text import read_text_table

    return read_text_table(entry, options.encoding), None


def read_labels(entry: Entry, options: Options, raw: Raw, depth: int = 0) -> Array:
    """The labels in a file of their own, for the rows of `raw`."""
    kind = kind_of(entry)
    if kind in ("idx", "npy"):
        return read_idx(entry) if kind == "idx" else read_npy(entry)
    if kind == "zip":
        inside = members_of(entry, options, depth)
        inside = [member for member in inside if role_of(member.parts).labels] or inside
        if len(inside) != 1:
            raise DigitnetError(f"{entry} should hold one array of labels, but holds {len(inside)}.")
        return read_labels(inside[0], options, raw, depth + 1)
    labels, files = labels_in(read_table(entry, kind, options)[0])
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
