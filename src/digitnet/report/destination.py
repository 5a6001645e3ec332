"""Saving a report: as a web page or a Word file, by the ending of its name, and its figures as PNG files."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from digitnet.errors import DigitnetError
from digitnet.files import PathLike, check_writable, write_atomically
from digitnet.language import Language, current_language, msg, speaking
from digitnet.report.document import Document, Figures

_LANGUAGES: dict[str, Language] = {"en": "en", "zh": "zh", "zh-cn": "zh"}


class Drawer(Protocol):
    def __call__(self, *, for_page: bool) -> Figures: ...


def in_language(language: str | None) -> AbstractContextManager[None]:
    """None is the user's own."""
    key = str(language or current_language()).lower().replace("_", "-")
    if key not in _LANGUAGES:
        raise DigitnetError(msg("language must be en or zh; got {language!r}.", language=language))
    return speaking(_LANGUAGES[key])


def check_destination(path: PathLike, png: PathLike | None, language: str | None) -> None:
    """Fail before the work is done."""
    in_language(language)
    if Path(path).suffix.lower() not in (".html", ".htm", ".docx"):  # so a slip cannot replace a model
        raise DigitnetError(
            msg(
                "A report's name must end in .html for a web page, or .docx for Word; got {path!r}.",
                path=str(path),
            )
        )
    check_writable(path)
    if png is not None:
        check_writable(Path(png, "curves.png"))


def save_report(
    path: Path, draw: Drawer, compose: Callable[[Figures], Document], png: PathLike | None, *, overwrite: bool
) -> Path:
    from digitnet.report.canvas import png_bytes

    for_page = path.suffix.lower() != ".docx"
    figures = draw(for_page=for_page)
    if png is not None:
        for name, figure in (draw(for_page=False) if for_page else figures).items():
            write_atomically(Path(png, f"{name}.png"), png_bytes(figure))
    if for_page:
        from digitnet.report.html import page_bytes

        return write_atomically(path, page_bytes(compose(figures)), overwrite=overwrite)
    from digitnet.report.word import word_bytes

    return write_atomically(path, word_bytes(compose(figures)), overwrite=overwrite)
