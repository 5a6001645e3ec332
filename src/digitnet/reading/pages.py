"""The pages of a PDF or TIFF. Each is decoded only when it is opened, so memory holds one at a time."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from digitnet.errors import DigitnetError
from digitnet.files import mark_input
from digitnet.imaging.pictures import (
    MAX_PIXELS,
    PICTURE_SUFFIXES,
    PictureSource,
    Pixels,
    count_frames,
    open_frame,
    open_picture,
    too_large,
)
from digitnet.language import msg

PAGE_SUFFIXES = PICTURE_SUFFIXES | {".pdf"}
MAX_PAGES = 2000
MAX_PAGE_INCHES = 200  # the largest page that the PDF standard allows
# Scanning apps give a page any size in inches, so each is drawn with the pixels of A4 at 215 to the inch.
_PDF_PIXELS = 4_500_000
_pdfium_in_use = threading.Lock()  # PDFium allows one thread at a time


@dataclass(frozen=True)
class Page:
    """Where a page is. It can be sent to another process."""

    source: PictureSource = field(repr=False)
    name: str  # of the file, for messages
    number: int = 1
    count: int = 1  # the file's pages
    is_pdf: bool = False

    @property
    def label(self) -> str:
        """The file's name; for one of several pages, as in `scan.pdf#page=2`."""
        return self.name if self.count == 1 else f"{self.name}#page={self.number}"

    def open(self) -> Pixels:
        """Return the page's pixels, as `open_picture` does."""
        if self.is_pdf:
            with _pdf(self.source, self.label) as document:
                return _draw(document[self.number - 1], self.label)
        return open_frame(self.source, self.number - 1) if self.number > 1 else open_picture(self.source)


def list_pages(source: PictureSource) -> list[Page]:
    """Return the pages of whatever `open_picture` takes, or of a PDF; there is one at least."""
    if isinstance(source, str | os.PathLike):
        name = str(source)
        mark_input(source)
        try:
            with Path(source).open("rb") as file:
                start = file.read(1024)
                if not file.seekable():  # a pipe can be read only once
                    source = start + file.read()
        except OSError as error:
            raise DigitnetError(
                msg("Cannot open {name}: {reason}. Check the path.", name=name, reason=error.strerror)
            ) from error
    elif isinstance(source, bytes | bytearray | memoryview):
        source = bytes(source)
        name, start = msg("The file"), source[:1024]
    else:
        return [Page(source, msg("The picture"))]

    is_pdf = start.lstrip().startswith(b"%PDF-") or (b"%PDF-" in start and name.lower().endswith(".pdf"))
    if is_pdf:
        with _pdf(source, name) as document:
            count = len(document)
    else:
        count = count_frames(source, MAX_PAGES + 1)
    if count > MAX_PAGES:
        raise DigitnetError(
            msg(
                "{name} has more than {limit} pages. Split it into smaller files.", name=name, limit=MAX_PAGES
            )
        )
    return [Page(source, name, number, count, is_pdf) for number in range(1, count + 1)]


@contextmanager
def _pdf(source: Any, name: str) -> Iterator[Any]:
    import pypdfium2

    file = source if isinstance(source, bytes) else Path(source).open("rb")  # noqa: SIM115
    try:
        with _pdfium_in_use, closing(pypdfium2.PdfDocument(file)) as document:
            document.init_forms()  # or filled-in fields are not drawn
            yield document
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise DigitnetError(
                msg("{name} is locked. Save a copy of it without the password.", name=name)
            ) from error
        raise DigitnetError(
            msg("{name} is a damaged PDF, or has no pages. Save or copy it again.", name=name)
        ) from error
    finally:
        if not isinstance(file, bytes):
            file.close()


def _draw(page: Any, name: str) -> Pixels:
    import pypdfium2

    width, height = page.get_size()  # in 72nds of an inch
    if not 1 <= min(width, height) <= max(width, height) <= 72 * MAX_PAGE_INCHES:
        raise DigitnetError(
            msg(
                "{name} is {width:.3g} by {height:.3g} inches, but a side must be "
                "from 1/72 to {limit} inches. "
                "Save it with an ordinary page size.",
                name=name,
                width=width / 72,
                height=height / 72,
                limit=MAX_PAGE_INCHES,
            )
        )
    for image in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]):
        if math.prod(image.get_px_size()) > MAX_PIXELS:
            raise too_large(name)
    bitmap = page.render(scale=math.sqrt(_PDF_PIXELS / (width * height)), rev_byteorder=True)
    return np.array(bitmap.to_numpy()[..., :3])
