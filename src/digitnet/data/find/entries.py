"""Files on a disk or inside an archive, compressed or not, opened alike."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from digitnet.data.find.names import natural_order
from digitnet.data.limits import MAX_FILES, check_bytes, check_count
from digitnet.errors import DigitnetError
from digitnet.language import msg

_CLUTTER = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini"}
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]  # with more, such as Big5, GBK comes out wrong
_UTF_8_NAME = 0x800  # a zip member's flag
# RuntimeError is how zipfile refuses a password or an unknown compression.
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


@dataclass(frozen=True, slots=True)
class Entry:
    root: str  # the folder or archive that it was listed in
    parts: tuple[str, ...]  # its path from there
    open_member: Callable[[], Any] | None = None  # if it is in an archive
    member_size: int = 0

    @classmethod
    def of(cls, path: Path) -> "Entry":
        return cls(str(path.parent), (path.name,))

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def on_disk(self) -> str:
        """Its own path, or its archive's."""
        return self.root if self.open_member else str(self)

    def __str__(self) -> str:
        return os.sep.join((self.root.rstrip(os.sep), *self.parts)).removeprefix(os.curdir + os.sep)  # noqa: PTH118

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, unzipped. Damage met while they are read becomes a clear error."""
        name = str(self)
        with _readable(name), self.open_member() if self.open_member else Path(name).open("rb") as stored:
            check_bytes(name, self.member_size if self.open_member else os.fstat(stored.fileno()).st_size)
            start = stored.peek(5)
            unzip = next((unzip for magic, unzip in _COMPRESSIONS.items() if start.startswith(magic)), None)
            yield io.BufferedReader(_Unzipped(stored, unzip(stored), name)) if unzip else stored

    def read(self, count: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(count)

    def read_member(self) -> bytes:
        """As it is stored, which is quicker than `read` for an archive's many small pictures."""
        assert self.open_member
        with _readable(self), self.open_member() as stored:
            return bytes(stored.read(self.member_size))

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        whole = self.seekable()
        with _readable(self), Path(whole).open("rb") if isinstance(whole, str) else whole as stream:
            yield stream

    def seekable(self) -> str | io.BytesIO:
        """A path or a buffer, for the formats that are not read from start to end."""
        with self.open() as stream:
            return str(self) if stream.seekable() and not self.open_member else io.BytesIO(stream.read())


class _Unzipped(io.RawIOBase):
    """A stream that stops at the limits: the size that it declares cannot be trusted."""

    def __init__(self, packed: IO[bytes], unzipped: Any, name: str) -> None:
        self._packed, self._stream, self._name = packed, unzipped, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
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
        with _readable(here), os.scandir(here) as scan:
            items = [item for item in scan if not _is_clutter(item.name)]
        check_count(root, len(entries) + len(items), msg("files"), MAX_FILES)
        for item in sorted(items, key=lambda item: natural_order(item.name)):
            if item.is_file():
                entries.append(Entry(root, (*parts, item.name)))
            elif deep and item.is_dir():
                walk((*parts, item.name), above | {here})

    walk((), frozenset())
    return entries


def list_zip(entry: Entry, encoding: str | None = None) -> list[Entry]:
    """The archive stays open for as long as its entries are kept."""
    with _readable(entry):
        archive = zipfile.ZipFile(entry.seekable())
    members = archive.infolist()
    check_bytes(str(entry), sum(m.file_size for m in members), sum(m.compress_size for m in members))
    names = (m.filename if m.flag_bits & _UTF_8_NAME else m.filename.encode("cp437") for m in members)
    openers = (partial(archive.open, member) for member in members)
    return _members(entry, zip(names, openers, (m.file_size for m in members), strict=True), encoding)


def names_in_zip(entry: Entry) -> list[str]:
    with _readable(entry), zipfile.ZipFile(entry.seekable()) as archive:
        return archive.namelist()


def list_tar(entry: Entry, encoding: str | None = None) -> list[Entry]:
    """Nothing is unpacked to the disk, and links are not followed."""
    content = entry.read()

    def open_member(member: tarfile.TarInfo) -> Any:  # `extractfile` would take as long as decoding a picture
        if member.issparse():
            return archive.extractfile(member)
        return io.BufferedReader(io.BytesIO(content[member.offset_data : member.offset_data + member.size]))

    with _readable(entry):
        archive = tarfile.TarFile(fileobj=io.BytesIO(content), encoding="utf-8")
        members = [member for member in archive if member.isfile()]
    check_bytes(str(entry), sum(member.size for member in members), len(content))
    names = (member.name.encode("utf-8", "surrogateescape") for member in members)
    openers = (partial(open_member, member) for member in members)
    return _members(entry, zip(names, openers, (member.size for member in members), strict=True), encoding)


def encoding_of(content: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # Its usual threshold is for prose, and refuses a table whose few words are Chinese.
    if not (matches := from_bytes(content, cp_isolation=_ENCODINGS, threshold=1)):
        raise undecodable(name)
    # Other text is hardly ever valid UTF-8, while UTF-8's accents are valid GBK.
    return max(matches, key=lambda match: match.encoding == "utf_8").encoding


def undecodable(name: str) -> DigitnetError:
    return DigitnetError(
        msg("The text in {name} cannot be decoded. Name its encoding, as in --encoding big5.", name=name)
    )


def _members(
    archive: Entry, found: Iterable[tuple[str | bytes, Callable[[], Any], int]], encoding: str | None
) -> list[Entry]:
    root, members = str(archive), list(found)
    check_count(root, len(members), msg("files"), MAX_FILES)
    coded = b"\n".join(name for name, *_ in members if isinstance(name, bytes) and not name.isascii())
    encoding = (encoding or encoding_of(coded, root)) if coded else "ascii"
    entries = []
    for name, opener, size in members:
        path = (
            name.decode("ascii" if name.isascii() else encoding, "replace")
            if isinstance(name, bytes)
            else name
        )
        parts = tuple([part for part in path.replace("\\", "/").split("/") if part not in ("", ".")])
        if parts and not path.endswith(("/", "\\")) and not any(map(_is_clutter, parts)):
            entries.append(Entry(root, parts, opener, size))
    order = cache(natural_order)  # a folder's name comes again and again
    return sorted(entries, key=lambda entry: list(map(order, entry.parts)))


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in _CLUTTER


@contextmanager
def _readable(source: object) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, UnicodeError) as error:
        name = str(source)
        if isinstance(error, OSError) and error.strerror:
            raise DigitnetError(
                msg("Cannot read {name}: {reason}.", name=name, reason=error.strerror)
            ) from error
        raise damaged(name, error) from error


def damaged(name: str, reason: object) -> DigitnetError:
    return DigitnetError(
        msg(
            "{name} is damaged or truncated ({reason}). Download or save it again.",
            name=name,
            reason=reason if isinstance(reason, str) else str(reason),
        )
    )
