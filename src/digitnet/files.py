"""Writing files so that nothing is lost, and text stays text."""

import csv
import io
import itertools
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from digitnet.errors import DigitnetError
from digitnet.language import msg

PathLike = str | os.PathLike[str]

# A number that is shown as it is written; or a truth value as JSON spells it, which scripts read.
_PLAIN_VALUE = re.compile(r"(?=.{1,15}$)-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?|true|false")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# A number, date, time, price or percentage; a truth value.
_NOT_SHOWN_AS_WRITTEN = re.compile(
    r"(?=.*\d)[\d\s.,/:%$€£¥()e+\-年月日]+|\s*(true|false)\s*"
    r"|(\d+[ -]?)?(?=.*\d|(?<=[\d -]))(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*([ -]?\d+)?",
    re.DOTALL | re.IGNORECASE,
)

_inputs: ContextVar[list[PathLike] | None] = ContextVar("inputs", default=None)


@contextmanager
def protecting_inputs(*paths: PathLike) -> Iterator[list[PathLike]]:
    """Within one command or call, refuse to write over `paths` or any file that `mark_input` names."""
    outer = _inputs.get()
    inputs = [] if outer is None else outer
    inputs += paths
    token = _inputs.set(inputs)
    try:
        yield inputs
    finally:
        _inputs.reset(token)


def mark_input(*paths: PathLike) -> None:
    """Every reader of users' files calls this, on the calling thread."""
    if (inputs := _inputs.get()) is not None:
        inputs += paths


def write_atomically(path: PathLike, content: bytes, *, overwrite: bool = True) -> Path:
    """Write the whole file or leave the old one, making folders as needed. Returns the path written.

    Without `overwrite`, a taken `model.safetensors` becomes `model-2.safetensors`, and so on.
    """
    path = Path(path)
    with _draft_beside(path, overwrite) as draft:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        target = path if overwrite else _claim_free_name(path)
        draft.replace(target.resolve())
    return target


def check_writable(path: PathLike, *, overwrite: bool = True) -> None:
    """Fail now, before long work, if `path` could not be written afterwards."""
    with _draft_beside(Path(path), overwrite) as draft:
        draft.touch()


def cache_folder(name: str) -> Path:
    """For what can be made or fetched again."""
    if chosen := os.environ.get("DIGITNET_CACHE"):
        return Path(chosen, name)
    import platformdirs

    return platformdirs.user_cache_path("digitnet", appauthor=False) / name


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    return csv_of_columns(header, itertools.zip_longest(*rows))


def csv_of_columns(header: Sequence[str], columns: Iterable[Sequence[object]]) -> bytes:
    """A table that a spreadsheet opens with every text cell as written."""
    writer = csv.writer(table := io.StringIO())
    writer.writerow(map(_as_text, header))
    writer.writerows(zip(*map(_with_text_kept, columns), strict=True))
    return csv_encoded(table.getvalue())


def csv_encoded(text: str) -> bytes:
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")  # Excel needs the mark


def _with_text_kept(column: Sequence[object]) -> Iterable[object]:
    if not any(issubclass(kind, str) for kind in set(map(type, column))):
        return column
    shown: dict[object, object] = {cell: _as_text(cell) for cell in set(column) if isinstance(cell, str)}
    return map(shown.get, column, column)


def never_a_formula(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text. A signed number needs none."""
    at_risk = _FORMULA.match(cell) or cell.lstrip().startswith('"')  # pasted, a quotation mark can hide one
    return f"'{cell}" if at_risk and not re.fullmatch(r"[-+][0-9.,]*", cell) else cell


def _as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a formula, or showing 007 as 7 and 1/2 as a date."""
    at_risk = _FORMULA.match(cell) or _NOT_SHOWN_AS_WRITTEN.fullmatch(cell)
    return f"'{cell}" if at_risk and not _PLAIN_VALUE.fullmatch(cell) else cell


@contextmanager
def _draft_beside(path: Path, overwrite: bool) -> Iterator[Path]:
    try:
        if overwrite and path.exists():
            _check_replaceable(path)
        draft = path.resolve().with_name(f".{os.urandom(6).hex()}.part")
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DigitnetError(
            msg("Cannot write {path}: {reason}. Choose another place.", path=path, reason=error.strerror)
        ) from error


def _check_replaceable(path: Path) -> None:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise DigitnetError(msg("Cannot write {path}: it is a folder. Give a file name.", path=path))
    if not stat.S_ISREG(status.st_mode):
        reason = msg("it is not an ordinary file")
    elif not (status.st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):  # a rename would ignore this
        reason = msg("it is read-only")
    elif any(Path(source).exists() and path.samefile(source) for source in _inputs.get() or ()):
        reason = msg("it is also an input, which would be lost")
    else:
        return
    raise DigitnetError(msg("Cannot write {path}: {reason}. Give another name.", path=path, reason=reason))


def _claim_free_name(path: Path) -> Path:
    candidate, number = path, 1
    while True:
        try:
            candidate.touch(exist_ok=False)  # atomic, so two runs at once get two names
        except FileExistsError:
            number += 1
            candidate = path.with_stem(f"{path.stem}-{number}")
        else:
            return candidate
