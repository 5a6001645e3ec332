"""Printing results: standard output for what was asked, standard error for the rest."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence

import click


def print_json(value: object) -> None:
    click.echo(json.dumps(value))


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(note, err=True)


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


def printable(text: str) -> str:
    """A name from a file, without the control characters that a terminal would obey."""
    return text if text.isprintable() else repr(text)[1:-1]


def shell_words(*words: object) -> str:
    """A command that can be pasted into this system's shell."""
    texts = [str(word) for word in words]
    return subprocess.list2cmdline(texts) if os.name == "nt" else shlex.join(texts)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
