"""Files on a disk or inside a zip archive, gzipped or not, opened alike."""

import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from digitnet.data.limits import MAX_FILES, check_bytes, check_count
from digitnet.errors import DigitnetError

_DIGITS = re.compile(r"([0-9]{1,18})")
_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}
# RuntimeError is how zipfile refuses a password or an unknown compression.
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)


@dataclass(frozen=True, slots=True)
class Entry:
    root: str  # the folder or archive that it was listed in
    parts: tuple[str, ...]  # its path from there
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None

    @classmethod
    def of(cls, path: Path) -> "Entry":
        return cls(str(path.parent), (path.name,))

    @property
    def name(self) -> str:
        return self.parts[-1]

    def __str__(self) -> str:
        return os.sep.join((self.root.rstrip(os.sep), *self.parts)).removeprefix(os.curdir + os.sep)  # noqa: PTH118

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, unzipped. Damage met while they are read becomes a clear error."""
        with _readable(str(self)), self._open_stored() as stored:
            size = self.member[1].file_size if self.member else os.fstat(stored.fileno()).st_size
            check_bytes(str(self), size)
            gzipped = stored.peek(2)[:2] == b"\x1f\x8b"
            yield io.BufferedReader(_Gunzipped(stored, str(self))) if gzipped else stored

    def read(self, count: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(count)

    def _open_stored(self) -> Any:
        return self.member[0].open(self.member[1]) if self.member else open(str(self), "rb")  # noqa: PTH123


class _Gunzipped(io.RawIOBase):
    """A gzip stream that stops at the limits: the size that it declares cannot be trusted."""

    def __init__(self, packed: IO[bytes], name: str) -> None:
        self._packed, self._name, self._stream = packed, name, gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        check_bytes(self._name, self._stream.tell(), self._packed.tell())
        return count


def list_folder(folder: Path, *, deep: bool = True) -> list[Entry]:
    """The files in a folder, in natural order, without what operating systems leave there."""
    entries: list[Entry] = []
    root = str(folder)

    def walk(parts: tuple[str, ...], above: frozenset[Path]) -> None:
        here = folder.joinpath(*parts).resolve()
        if here in above:  # a link back up the tree
            return
        with _readable(str(here)), os.scandir(here) as scan:
            items = [item for item in scan if not _is_clutter(item.name)]
        check_count(root, len(entries) + len(items), "files", MAX_FILES)
        for item in sorted(items, key=lambda item: natural_order(item.name)):
            if item.is_file():
                entries.append(Entry(root, (*parts, item.name)))
            elif deep and item.is_dir():
                walk((*parts, item.name), above | {here})

    walk((), frozenset())
    return entries


def list_archive(entry: Entry, encoding: str | None) -> list[Entry]:
    """The files in a zip archive. It stays open for as long as they are kept."""
    name = str(entry)
    try:
        with _readable(name):
            archive = zipfile.ZipFile(seekable(entry), metadata_encoding=encoding or "utf-8")
    except UnicodeError as error:
        raise undecodable(f"A file name in {name}", encoding) from error
    members = archive.infolist()
    check_count(name, len(members), "files", MAX_FILES)
    check_bytes(name, sum(info.file_size for info in members), sum(info.compress_size for info in members))
    entries = [
        Entry(name, parts, (archive, info))
        for info in members
        if (parts := tuple(part for part in re.split(r"[/\\]", info.filename) if part not in ("", ".")))
        and not info.filename.endswith(("/", "\\"))
        and not any(map(_is_clutter, parts))
    ]
    return sorted(entries, key=lambda entry: [natural_order(part) for part in entry.parts])


def seekable(entry: Entry) -> str | io.BytesIO:
    """A path or a buffer, for the formats that keep their index at the end."""
    with entry.open() as stream:
        return str(entry) if stream.seekable() and not entry.member else io.BytesIO(stream.read())


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2.png before 10.png."""
    pieces: list[Any] = _DIGITS.split(name.casefold())
    pieces[1::2] = map(int, pieces[1::2])
    return pieces, name


def undecodable(what: str, encoding: str | None) -> DigitnetError:
    return DigitnetError(
        f"{what} is not {encoding or 'UTF-8'} text. "
        "Name its encoding, as in --encoding gbk or --encoding utf-16."
    )


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in _CLUTTER


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            raise DigitnetError(f"Cannot read {name}: {error.strerror}.") from error
        raise DigitnetError(f"{name} is damaged or cut short ({error}). Fetch or save it again.") from error
