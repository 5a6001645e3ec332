"""digitnet data"""

from pathlib import Path
from typing import Any

import click

from digitnet.cli.data_options import data_options, test_data_option
from digitnet.cli.output import print_json, print_table
from digitnet.language import msg, translate
from digitnet.shell import printable

_MOST_CLASSES_LISTED = 100


@click.command(help=translate(msg("Say how a data set is understood, and show samples.")))
@click.argument("source", default="mnist")
@click.option(
    "--sheet", metavar="FILE", help=translate(msg("Where the sheet of samples goes.  [default: samples.png]"))
)
@click.option("--no-sheet", is_flag=True, help=translate(msg("Write no sheet.")))
@click.option(
    "--json", "as_json", is_flag=True, help=translate(msg("Print JSON, and write a sheet only with --sheet."))
)
@test_data_option
@data_options
def command(source: str, sheet: str | None, no_sheet: bool, as_json: bool, **options: Any) -> None:
    from digitnet.data.summary import summarise_data

    summary = summarise_data(source, **options)
    if as_json:
        print_json(summary.to_json())
    else:
        _print_summary(summary.to_json())
    if sheet or not (no_sheet or as_json or summary.to_json()["style"] == "features"):
        from digitnet.report.data_sheet import save_sheet

        path = save_sheet(summary.dataset, sheet or Path("samples.png"), overwrite=sheet is not None)
        click.echo("\n" + translate(msg("Samples, as a network gets them: {path}", path=path)), err=as_json)


def _print_summary(summary: dict[str, Any]) -> None:
    shape, classes, splits = "×".join(map(str, summary["shape"])), summary["classes"], summary["splits"]
    kinds = {
        "handwriting": msg("handwriting of {shape}", shape=shape),
        "plain": msg("plain images of {shape}", shape=shape),
        "features": msg("{shape} features", shape=shape),
    }
    labels = msg("{count:,} classes", count=len(classes)) if classes else msg("no labels")
    for note in (
        *summary["notes"],
        msg("Understood as {kind}, with {labels}.", kind=kinds[summary["style"]], labels=labels),
    ):
        click.echo(printable(translate(note)))
    click.echo()
    rows: list[list[object]] = [
        [
            msg("class {name}", name=name),
            *((split["class_counts"] or {}).get(name, "-") for split in splits.values()),
        ]
        for name in classes[:_MOST_CLASSES_LISTED]
    ]
    if len(classes) > len(rows):
        rows.append([msg("{count:,} more: see --json", count=len(classes) - len(rows)), *[""] * len(splits)])
    totals = {
        "count": msg("all"),
        "blank": msg("blank"),
        "duplicates": msg("duplicates"),
        "conflicts": msg("  with another label"),
    }
    rows += [[title, *(split[key] for split in splits.values())] for key, title in totals.items()]
    if len(splits) == 2:
        rows.append([msg("also in train"), "", summary["overlap"]])
    print_table(["", *(splits if len(splits) == 2 else [msg("samples")])], rows, left=[0])
