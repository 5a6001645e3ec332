"""Where a page and its figures are saved."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from digitnet.errors import DigitnetError
from digitnet.files import PathLike, check_writable, write_atomically
from digitnet.report.words import Words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PNG_DPI = 150


def check_destination(page: PathLike, png: PathLike | None, language: str) -> None:
    """Fail before the work is done."""
    Words(language)
    if Path(page).suffix.lower() not in (".html", ".htm"):  # also keeps a slip from replacing a model
        raise DigitnetError(f"A report is a web page, so its name must end in .html; got {str(page)!r}.")
    check_writable(page)
    if png is not None:
        check_writable(Path(png, "curves.png"))


def save_page(
    page: Path, html: str, png: PathLike | None, figures: Mapping[str, "Figure"], *, overwrite: bool
) -> Path:
    for name, figure in figures.items():
        write_atomically(Path(png or "", f"{name}.png"), png_bytes(figure))
    return write_atomically(page, html.encode(errors="backslashreplace"), overwrite=overwrite)


def png_bytes(figure: "Figure", dpi: int = _PNG_DPI) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
    return file.getvalue()
