"""Printing results: standard output for what was asked, standard error for the rest."""

import json
from collections.abc import Iterable, Sequence

import click

from digitnet.shell import table_lines, tell

INTERRUPTED = 130  # the exit status that shells give to Ctrl-C


def print_json(value: object) -> None:
    click.echo(json.dumps(value))


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        tell(note)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: Sequence[int] = ()) -> None:
    click.echo("\n".join(table_lines(header, rows, left=left)))
