"""digitnet data"""

from pathlib import Path
from typing import Any

import click

from digitnet.cli.data_options import data_options, test_data_option
from digitnet.cli.output import print_json, print_table
from digitnet.shell import printable

_MOST_CLASSES_LISTED = 100


@click.command()
@click.argument("source", default="mnist")
@click.option("--sheet", metavar="FILE", help="Where the sheet of samples goes.  [default: samples.png]")
@click.option("--no-sheet", is_flag=True, help="Write no sheet.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, and write a sheet only with --sheet.")
@test_data_option
@data_options
def command(source: str, sheet: str | None, no_sheet: bool, as_json: bool, **options: Any) -> None:
    """Say how a data set is understood, and show samples."""
    from digitnet.data.summary import summarise_data

    summary = summarise_data(source, **options)
    if as_json:
        print_json(summary.to_json())
    else:
        _print_summary(summary.to_json())
    if sheet or not (no_sheet or as_json):
        from digitnet.report.data_sheet import save_sheet

        path = save_sheet(summary.dataset, sheet or Path("samples.png"), overwrite=sheet is not None)
        click.echo(f"\nSamples, as a network gets them: {path}", err=as_json)


def _print_summary(summary: dict[str, Any]) -> None:
    for note in summary["notes"]:
        click.echo(printable(note))
    shape, classes, splits = "×".join(map(str, summary["shape"])), summary["classes"], summary["splits"]
    kind = "handwriting" if summary["style"] == "handwriting" else "plain images"
    click.echo(
        f"Understood as {kind} of {shape}, with {f'{len(classes):,} classes' if classes else 'no labels'}.\n"
    )
    rows: list[list[object]] = [
        [f"class {name}", *((split["class_counts"] or {}).get(name, "-") for split in splits.values())]
        for name in classes[:_MOST_CLASSES_LISTED]
    ]
    if len(classes) > len(rows):
        rows.append([f"{len(classes) - len(rows):,} more: see --json", *[""] * len(splits)])
    totals = {
        "all": "count",
        "blank": "blank",
        "duplicates": "duplicates",
        "  with another label": "conflicts",
    }
    rows += [[title, *(split[key] for split in splits.values())] for title, key in totals.items()]
    if len(splits) == 2:
        rows.append(["also in train", "", summary["overlap"]])
    print_table(["", *(splits if len(splits) == 2 else ["rows"])], rows, left=[0])
