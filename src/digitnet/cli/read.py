"""digitnet read"""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from digitnet.cli.output import print_json, print_notes
from digitnet.errors import DigitnetError
from digitnet.files import check_writable, csv_bytes, write_atomically
from digitnet.shell import printable

if TYPE_CHECKING:
    from digitnet.reading.result import Reading


@click.command()
@click.argument("pictures", metavar="PICTURE...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each picture.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a CSV row for each number.")
@click.option(
    "--annotate", "folder", metavar="DIR", type=Path, help="Save each picture here, with its boxes drawn."
)
@click.option("--digits", metavar="N", type=click.IntRange(min=1), help="How many digits each picture holds.")
@click.option("--model", "model_file", metavar="FILE", help="Name the digits with a model that you trained.")
def command(
    pictures: tuple[str, ...],
    as_json: bool,
    as_csv: bool,
    folder: Path | None,
    digits: int | None,
    model_file: str | None,
) -> None:
    """Read the handwritten numbers in photos, scans and drawings.

    PICTURE is a file or a folder of them. The exit status is 1 if any could not be read.
    """
    from digitnet.api.read import digit_model, read
    from digitnet.reading.result import CSV_COLUMNS

    if as_json and as_csv:
        raise DigitnetError("Choose one of --json and --csv.")
    files = [file for name in pictures for file in _files_of(name)]
    model = digit_model(model_file) if model_file else None
    if folder:
        check_writable(folder / "annotated.png")
    rows, failures = [], 0
    progress = _progress(len(files))
    for file in files:
        try:
            with progress():
                reading = read(file, digits=digits, model=model)
                if folder:
                    _save_annotated(file, reading, folder)
        except DigitnetError as error:
            failures += 1
            message = str(error) if file in str(error) else f"{file}: {error}"
            print_notes([f"Error: {printable(message)}"])
            if as_json:
                print_json({"file": file, "text": "", "unsure": True, "numbers": [], "error": message})
            continue
        if as_json:
            print_json({"file": file} | reading.to_json())
        elif as_csv:
            rows += reading.csv_rows(file)
        else:
            _print(reading, printable(file) if len(files) > 1 or file not in pictures else None)
    if as_csv:
        click.echo(csv_bytes(CSV_COLUMNS, rows), nl=False)
    if failures:
        raise click.exceptions.Exit(1)


def _files_of(name: str) -> list[str]:
    """A file as it was named, or the pictures in and below a folder, with 2.png before 10.png."""
    if not Path(name).is_dir():
        return [name]
    from digitnet.data.contents import is_picture
    from digitnet.data.entries import list_folder

    files = [str(entry) for entry in list_folder(Path(name)) if is_picture(entry)]
    if not files:
        raise DigitnetError(
            f"There are no pictures in {name}. Give PNG, JPEG, HEIC, WebP, TIFF, BMP or GIF files."
        )
    return files


def _print(reading: "Reading", name: str | None) -> None:
    """Only the text goes to standard output, so that it can be piped."""
    if name is None:
        click.echo(reading.text)
    else:
        click.echo("\n".join(f"{name}: {line}".rstrip() for line in reading.text.split("\n")))
    prefix = f"{name}: " if name else ""
    if doubtful := [number.text for number in reading.numbers if number.unsure]:
        print_notes([f"{prefix}unsure of {' '.join(doubtful)}"])
    elif not reading.numbers:
        print_notes([f"{prefix}no number found"])


def _save_annotated(file: str, reading: "Reading", folder: Path) -> None:
    from digitnet.reading.annotate import annotate

    content = io.BytesIO()
    annotate(file, reading).save(content, "PNG", compress_level=1)
    write_atomically(folder / f"{Path(file).stem}-read.png", content.getvalue(), overwrite=False)


def _progress(total: int) -> Callable[[], AbstractContextManager[None]]:
    """A bar on a terminal, shown while each picture is read and cleared before its text is printed."""
    if total < 2 or not sys.stderr.isatty():
        return nullcontext
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False)
    task = bar.add_task("Reading", total=total)

    @contextmanager
    def step() -> Iterator[None]:
        with bar:
            bar.advance(task)
            yield

    return step
