"""digitnet read"""

import codecs
import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from digitnet.cli.output import INTERRUPTED, print_json, print_notes
from digitnet.errors import DigitnetError
from digitnet.files import check_writable, csv_bytes, write_atomically
from digitnet.language import listing, msg, plural, translate
from digitnet.shell import printable

if TYPE_CHECKING:
    from digitnet.reading.pages import Page
    from digitnet.reading.result import Reading

_MOST_NAMED = 10  # doubtful numbers on a page; a longer list is of no use


@dataclass(frozen=True)
class _Outcome:
    """What became of one page: a reading, or else an error."""

    file: str
    label: str
    page: int = 1
    reading: "Reading | None" = None
    annotated: bytes = b""
    error: str = ""


@click.command(
    help=translate(
        msg(
            "Read the handwritten numbers and tables in photos, scans and PDFs.\n\n"
            "PICTURE is a file, or a folder of files. The exit status is 1 if any could not be read."
        )
    )
)
@click.argument("pictures", metavar="PICTURE...", nargs=-1, required=True)
@click.option(
    "--out",
    metavar="FILE",
    type=Path,
    help=translate(msg("Save the tables, cell for cell, as .xlsx or .csv.")),
)
@click.option("--json", "as_json", is_flag=True, help=translate(msg("Print one line of JSON for each page.")))
@click.option("--csv", "as_csv", is_flag=True, help=translate(msg("Print a CSV row for each number.")))
@click.option(
    "--annotate",
    "folder",
    metavar="DIR",
    type=Path,
    help=translate(msg("Save each page here, with its boxes drawn.")),
)
@click.option(
    "--digits",
    metavar="N",
    type=click.IntRange(min=1),
    help=translate(msg("How many digits each page holds.")),
)
@click.option(
    "--model",
    "model_file",
    metavar="FILE",
    help=translate(msg("Name the digits with a model that you trained.")),
)
def command(
    pictures: tuple[str, ...],
    out: Path | None,
    as_json: bool,
    as_csv: bool,
    folder: Path | None,
    digits: int | None,
    model_file: str | None,
) -> None:
    from digitnet.reading.result import CSV_COLUMNS
    from digitnet.reading.workers import map_on_cores

    if as_json and as_csv:
        raise DigitnetError(msg("Choose one of --json and --csv."))
    if out and out.suffix.lower() not in (".xlsx", ".csv"):
        raise DigitnetError(msg("{path} has no known file type. End its name with .xlsx or .csv.", path=out))
    files = [file for name in pictures for file in _files_of(name)]
    _page_reader.cache_clear()
    _page_reader(digits, model_file)
    jobs = [job for file in files for job in _pages_of(file)]
    for path in filter(None, (out, folder and folder / "annotated.png")):
        check_writable(path)
    if as_csv:  # Excel needs the mark for Chinese
        mark = b"" if "".join(map(printable, files)).isascii() else codecs.BOM_UTF8
        click.echo(mark + csv_bytes(CSV_COLUMNS, []), nl=False)
    named = len(jobs) > 1 or files[0] not in pictures
    status = 0

    def pages() -> Iterator[tuple[str, "Reading"]]:
        nonlocal status
        work = partial(_read, digits=digits, model_file=model_file, annotating=folder is not None)
        try:
            for outcome in _with_progress(map_on_cores(work, jobs), len(jobs)):
                if outcome.reading is None:
                    status = 1
                    _print_error(outcome, as_json)
                    continue
                if as_json:
                    print_json({"file": outcome.file} | outcome.reading.to_json())
                elif as_csv:
                    rows = outcome.reading.csv_rows(printable(outcome.label))
                    click.echo(csv_bytes(CSV_COLUMNS, rows).partition(b"\n")[2], nl=False)
                else:
                    _print(outcome.reading, printable(outcome.label) if named else None)
                if folder:
                    page = "" if outcome.label == outcome.file else f"-{outcome.page}"
                    name = f"{Path(outcome.file).stem}{page}-read.png"
                    write_atomically(folder / name, outcome.annotated, overwrite=False)
                yield outcome.file, outcome.reading
        except KeyboardInterrupt:
            status = INTERRUPTED

    if out:
        _save(pages(), out, lambda: status == 0)
    else:
        for _ in pages():
            pass
    if status:
        raise click.exceptions.Exit(status)


def _files_of(name: str) -> list[str]:
    """A file as it was named, or the pictures in and below a folder, with 2.png before 10.png."""
    if not Path(name).is_dir():
        return [name]
    from digitnet.data.find.entries import list_folder
    from digitnet.reading.pages import PAGE_SUFFIXES

    files = []
    for file in map(str, list_folder(Path(name))):
        if Path(file).suffix.lower() in PAGE_SUFFIXES:
            files.append(file)
        else:
            print_notes([msg("{file} was not read, because it is not a picture or a PDF.", file=file)])
    if not files:
        raise DigitnetError(
            msg(
                "There are no pictures in {name}. Give PDF, PNG, JPEG, HEIC, WebP, TIFF, BMP or GIF files.",
                name=name,
            )
        )
    return files


def _pages_of(file: str) -> Sequence["Page | _Outcome"]:
    from digitnet.reading.pages import list_pages

    try:
        return list_pages(file)
    except DigitnetError as error:
        return [_Outcome(file, file, error=error.message)]


@cache
def _page_reader(digits: int | None, model_file: str | None) -> Callable[["Page"], "Reading"]:
    """Each process opens the model once."""
    from digitnet.api.read import page_reader

    return page_reader(digits=digits, model=model_file)


def _read(page: "Page | _Outcome", digits: int | None, model_file: str | None, annotating: bool) -> _Outcome:
    if isinstance(page, _Outcome):
        return page
    content = io.BytesIO()
    try:
        reading = _page_reader(digits, model_file)(page)
        if annotating:
            from digitnet.reading.annotate import annotate

            annotate(page.open(), reading).save(content, "PNG", compress_level=1)
    except DigitnetError as error:
        return _Outcome(page.name, page.label, page.number, error=error.message)
    return _Outcome(page.name, page.label, page.number, reading, content.getvalue())


def _print_error(outcome: _Outcome, as_json: bool) -> None:
    message = outcome.error if outcome.file in outcome.error else _about(outcome.label, outcome.error)
    print_notes([msg("Error: {message}", message=message)])
    if as_json:
        blank = {"text": "", "unsure": True, "numbers": [], "tables": []}
        print_json({"file": outcome.file, "page": outcome.page, **blank, "error": message})


def _print(reading: "Reading", name: str | None) -> None:
    """Only the text goes to standard output, so that it can be piped."""
    if name is None:
        click.echo(reading.text)
    else:
        click.echo("\n".join(f"{name}: {line}".rstrip(" ") for line in reading.text.split("\n")))
    doubtful = [number.text for number in reading.numbers if number.unsure]
    if len(doubtful) > _MOST_NAMED:
        note = msg("unsure of {count} numbers; --out FILE.xlsx colours them", count=len(doubtful))
        print_notes([_about(name, note)])
    elif doubtful:
        print_notes([_about(name, msg("unsure of {numbers}", numbers=" ".join(doubtful)))])
    elif not reading.numbers:
        print_notes([_about(name, msg("no number found"))])


def _about(name: str | None, note: str) -> str:
    return msg("{name}: {note}", name=name, note=note) if name else note


def _save(pages: Iterable[tuple[str, "Reading"]], out: Path, all_were_read: Callable[[], bool]) -> None:
    """After an error or Ctrl-C the finished pages are saved, but never over an older file."""
    from digitnet.reading.workbook import grids_csv, workbook_bytes

    counts = dict.fromkeys(("page", "table", "unsure cell"), 0)
    as_grids = out.suffix.lower() == ".csv"

    def counted() -> Iterator[tuple[str, "Reading"]]:
        for name, reading in pages:
            counts["page"] += 1
            counts["table"] += len(reading.tables)
            counts["unsure cell"] += sum(c.unsure for t in reading.tables for row in t.cells for c in row)
            if as_grids and reading.tables and reading.loose_numbers:
                left_out = " ".join(number.text for number in reading.loose_numbers)
                note = msg(
                    "these numbers are outside the tables, so they are not in {path}: {numbers}",
                    path=out,
                    numbers=left_out,
                )
                print_notes([_about(name, note)])
            yield name, reading

    content = grids_csv(reading for _, reading in counted()) if as_grids else workbook_bytes(counted())
    if counts["page"]:
        saved = write_atomically(out, content, overwrite=all_were_read())
        summary = [
            plural("{count} page", "{count} pages", counts["page"]),
            plural("{count} table", "{count} tables", counts["table"]),
            plural("{count} unsure cell", "{count} unsure cells", counts["unsure cell"]),
        ]
        print_notes([msg("Saved {path}: {summary}.", path=saved, summary=listing(summary))])


def _with_progress(outcomes: Iterator[_Outcome], total: int) -> Iterator[_Outcome]:
    """A bar on a terminal, shown while each page is awaited and cleared before its text is printed."""
    if total < 2 or not sys.stderr.isatty():
        yield from outcomes
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False)
    task = bar.add_task(translate(msg("Reading")), total=total)
    for _ in range(total):
        with bar:
            bar.advance(task)
            outcome = next(outcomes)
        yield outcome
    next(outcomes, None)  # which ends the workers
