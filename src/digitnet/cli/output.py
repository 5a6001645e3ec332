"""Printing results: standard output for what was asked, standard error for the rest."""

import json
from collections.abc import Iterable, Sequence

import click

from digitnet.shell import printable

INTERRUPTED = 130  # the exit status that shells give to Ctrl-C


def print_json(value: object) -> None:
    click.echo(json.dumps(value))


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(printable(note), err=True)


def table_lines(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, left: Sequence[int] = ()
) -> list[str]:
    """Columns are flush right, except those numbered in `left`."""
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - _width(cell))
        return cell + padding if column in left else padding + cell

    return ["  ".join(padded(*pair) for pair in enumerate(row)).rstrip() for row in cells]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: Sequence[int] = ()) -> None:
    click.echo("\n".join(table_lines(header, rows, left=left)))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
