"""digitnet eval"""

from typing import Any

import click

from digitnet.cli.data_options import data_options
from digitnet.cli.output import print_json, print_notes, print_table
from digitnet.cli.settings import given

_MOST_CLASSES_IN_A_MATRIX = 30  # more would not fit a screen


@click.command()
@click.argument("model_file", metavar="MODEL")
@click.option("--data", default="mnist", metavar="SOURCE", show_default=True, help="Labelled data.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@data_options
def command(model_file: str, data: str, as_json: bool, **options: Any) -> None:
    """Show accuracy, per-class scores and the confusion matrix."""
    from digitnet.api.model import load

    model = load(model_file)
    predictions = model.predictions(data, **given(options))
    print_notes(predictions.notes)
    result = model.score(predictions)
    if as_json:
        tables = {name: getattr(result, name).tolist() for name in ("precision", "recall", "confusion")}
        totals = {"accuracy": result.accuracy, "count": result.count, "loss": result.loss}
        return print_json(totals | {"classes": result.classes} | tables)

    wrong = round(result.count * (1 - result.accuracy))
    click.echo(
        f"Accuracy {result.accuracy:.2%}: {wrong:,} wrong of {result.count:,}. Loss {result.loss:.4f}\n"
    )
    scores = zip(result.classes, result.support, result.precision, result.recall, strict=True)
    print_table(
        ["class", "rows", "precision", "recall"],
        [(name, rows, f"{precision:.2%}", f"{recall:.2%}") for name, rows, precision, recall in scores],
    )
    if len(result.classes) <= _MOST_CLASSES_IN_A_MATRIX:
        click.echo("\nConfusion matrix: true class down, predicted class across")
        counts = zip(result.classes, result.confusion, strict=True)
        print_table(["", *result.classes], [(name, *(count or "." for count in row)) for name, row in counts])
