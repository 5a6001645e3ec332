"""Saving a report: as a web page or a Word file, by the ending of its name, and its figures as PNG files."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from digitnet.errors import DigitnetError
from digitnet.files import PathLike, check_writable, write_atomically
from digitnet.language import Language, current_language, msg, speaking
from digitnet.report.document import Document, Figures
from digitnet.shell import tell

_LANGUAGES: dict[str, Language] = {"en": "en", "zh": "zh", "zh-cn": "zh"}


class Drawer(Protocol):
    def __call__(self, *, for_page: bool) -> Figures: ...


def in_language(language: str | None) -> AbstractContextManager[None]:
    """None is the user's own."""
    key = str(language or current_language()).lower().replace("_", "-")
    if key not in _LANGUAGES:
        raise DigitnetError(msg("language must be en or zh; got {language!r}.", language=language))
    return speaking(_LANGUAGES[key])


class Destination:
    """Where a report will go. Making one checks it, so that a mistake shows before the work is done."""

    def __init__(self, path: PathLike | None, default: str, png: PathLike | None, append: bool) -> None:
        self._path, self._named, self._png = Path(default if path is None else path), path is not None, png
        self._for_page = self._path.suffix.lower() in (".html", ".htm")
        if not (self._for_page or self._path.suffix.lower() == ".docx"):  # so a slip cannot replace a model
            raise DigitnetError(
                msg(
                    "A report's name must end in .html for a web page, or .docx for Word; got {path!r}.",
                    path=str(path),
                )
            )
        if append and self._for_page:
            raise DigitnetError(msg("--append adds to a Word file. Name it, as in --out homework.docx."))
        check_writable(self._path)
        if png is not None:
            check_writable(Path(png, "curves.png"))
        self._after = self._path if append and self._path.exists() else None
        if self._after:
            from digitnet.report.word import open_report

            open_report(self._after)

    def save(self, draw: Drawer, compose: Callable[[Figures], Document]) -> Path:
        from digitnet.report.canvas import png_bytes

        figures, path = draw(for_page=self._for_page), self._path
        if self._png is not None:
            for name, figure in (draw(for_page=False) if self._for_page else figures).items():
                write_atomically(Path(self._png, f"{name}.png"), png_bytes(figure))
        if self._for_page:
            from digitnet.report.html import page_bytes

            return write_atomically(path, page_bytes(compose(figures)), overwrite=self._named)
        from digitnet.report.word import is_unchanged_report, word_bytes

        content = word_bytes(compose(figures), self._after)
        saved = write_atomically(path, content, overwrite=bool(self._after) or is_unchanged_report(path))
        if saved != path:
            tell(
                msg(
                    "{path} may hold your own work, so it is kept. The report is {new}.", path=path, new=saved
                )
            )
        return saved
