"""The Read tab's files. Their pages are read in order, on every core, and are kept in the work folder."""

import dataclasses
import functools
import itertools
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any

from digitnet.api.read import read
from digitnet.errors import DigitnetError
from digitnet.files import write_atomically
from digitnet.imaging.pictures import Pixels
from digitnet.language import msg, plural
from digitnet.reading.pages import Page, list_pages
from digitnet.shell import printable
from digitnet.studio.cores import Cores
from digitnet.studio.limits import RequestError, gone
from digitnet.studio.sheets import Seen, Sheet, preview, sheet_of
from digitnet.studio.storage import Shelf, ShelfRecord, load_json, save_json, translations

_SOURCE = "source"  # the upload, until all its pages are read


class Upload(ShelfRecord):
    name: str
    count: int  # of pages

    def label(self, page: int) -> str:
        return Page(b"", self.name, page, self.count).label


def _read_for_checking(pixels: Pixels) -> tuple[Sheet, Seen, bytes]:
    return *sheet_of(read(pixels)), preview(pixels)


class Readings:
    def __init__(self, folder: Path) -> None:
        self._shelf, self._lock, self._cores = Shelf(folder), threading.RLock(), Cores()
        self._readers, self._closing = ThreadPoolExecutor(self._cores.count), False
        self._begun: set[tuple[int, int]] = set()  # pages that a reader has taken
        self._listing = threading.Lock()  # or every reader would load the same file at once
        self._shelf.delete_removed()
        self._uploads = {upload.number: upload for upload in self._shelf.records(Upload)}
        self._summaries: dict[tuple[int, int], dict[str, Any]] = {}  # of the pages that have been read
        for upload, page in self.pages():
            if sheet := load_json(self.path(upload.number, page, "json"), Sheet):
                self._summaries[upload.number, page] = sheet.summary()
        for upload in self._uploads.values():
            self._queue(upload)

    def add(self, name: str, content: bytes) -> int:
        """A file that cannot be read is kept as one page with an error, so that it is seen to be missing."""
        try:
            count = len(list_pages(content))
        except DigitnetError:
            count = 1
        with self._lock:
            upload = Upload(number=self._shelf.new_number(), name=self._free_name(name), count=count)
            write_atomically(self._shelf.folder(upload) / _SOURCE, content)
            self._shelf.save(upload)
            self._uploads[upload.number] = upload
        self._queue(upload)
        return upload.number

    def set_removed(self, number: int, removed: bool) -> None:
        with self._lock:
            upload = self._upload(number)
            upload.removed = removed
            self._shelf.save(upload)
        self._queue(upload)

    def pages(self) -> Iterator[tuple[Upload, int]]:
        """In the order in which they came."""
        with self._lock:
            uploads = [upload for upload in self._uploads.values() if not upload.removed]
        return ((upload, page) for upload in uploads for page in range(1, upload.count + 1))

    def path(self, number: int, page: int, suffix: str) -> Path:
        return self._shelf.folder(self._upload(number)) / f"{page}.{suffix}"

    def sheet(self, number: int, page: int) -> Sheet:
        with self._lock:
            if (sheet := load_json(self.path(number, page, "json"), Sheet)) is None:
                raise gone()
        return sheet

    def seen(self, number: int, page: int) -> Seen:
        return load_json(self.path(number, page, "seen.json"), Seen) or Seen({})

    def correct(self, number: int, page: int, sheet: Sheet) -> int:
        """Returns the new revision."""
        with self._lock:
            kept = self.sheet(number, page)
            if (sheet.revision, sheet.width, sheet.height) != (kept.revision, kept.width, kept.height):
                raise RequestError(
                    msg("This page was changed in another window. Those changes are shown now."), 409
                )
            sheet.revision += 1
            self._keep(number, page, sheet)
        return sheet.revision

    def finished_pages(self) -> list[tuple[Upload, int]]:
        """All the pages, for a file that must be whole."""
        pages = list(self.pages())
        if waiting := sum((upload.number, page) not in self._summaries for upload, page in pages):
            raise RequestError(
                plural(
                    "{count} page is not read yet. Wait for it.",
                    "{count} pages are not read yet. Wait for them.",
                    waiting,
                ),
                409,
            )
        return pages

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {"file": upload.number, "name": upload.name, "page": page, "count": upload.count}
            | self._summaries.get((upload.number, page), {"waiting": True})
            for upload, page in self.pages()
        ]

    def close(self) -> None:
        self._closing = True
        self._readers.shutdown()
        self._cores.close()
        self._shelf.delete_removed()

    def _upload(self, number: int) -> Upload:
        if number not in self._uploads:
            raise gone()
        return self._uploads[number]

    def _free_name(self, name: str) -> str:
        """Browsers call every pasted picture image.png."""
        name, taken = printable(name), {upload.name for upload, _ in self.pages()}
        suffix = PurePosixPath(name).suffix
        numbered = (f"{name.removesuffix(suffix)}-{n}{suffix}" for n in itertools.count(2))
        return next(free for free in itertools.chain([name], numbered) if free not in taken)

    def _keep(self, number: int, page: int, sheet: Sheet) -> None:
        with self._lock:
            save_json(self.path(number, page, "json"), sheet)
            self._summaries[number, page] = sheet.summary()

    def _queue(self, upload: Upload) -> None:
        source = self._shelf.folder(upload) / _SOURCE
        pages = functools.cache(lambda: list_pages(source.read_bytes()))
        for number in range(1, upload.count + 1):
            self._readers.submit(self._take, upload, number, pages)

    def _take(self, upload: Upload, number: int, pages: Callable[[], list[Page]]) -> None:
        with self._lock:
            key = upload.number, number
            if upload.removed or self._closing or key in self._summaries or key in self._begun:
                return
            self._begun.add(key)
        try:
            with self._listing:
                page = pages()[number - 1]
            self._read_page(upload, dataclasses.replace(page, name=upload.name))
        except DigitnetError as error:
            self._fail(upload, number, error.message)
        except Exception:  # nobody waits on this thread, so the page must be told
            logging.getLogger(__name__).exception(upload.label(number))
            self._fail(upload, number, msg("Something went wrong. The studio's terminal says what."))
        if all((upload.number, each) in self._summaries for each in range(1, upload.count + 1)):
            (self._shelf.folder(upload) / _SOURCE).unlink(missing_ok=True)

    def _read_page(self, upload: Upload, page: Page) -> None:
        sheet, seen, picture = self._cores.run(_read_for_checking, page.open())
        write_atomically(self.path(upload.number, page.number, "jpg"), picture)
        save_json(self.path(upload.number, page.number, "seen.json"), seen)
        self._keep(upload.number, page.number, sheet)

    def _fail(self, upload: Upload, page: int, message: str) -> None:
        sheet = Sheet(error=translations(message))
        try:
            self._keep(upload.number, page, sheet)
        except DigitnetError:  # a full disk: the page still shows why
            self._summaries[upload.number, page] = sheet.summary()
