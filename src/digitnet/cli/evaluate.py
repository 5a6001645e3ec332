"""digitnet eval"""

from typing import Any

import click

from digitnet.cli.data_options import data_options
from digitnet.cli.network_option import network_option
from digitnet.cli.output import print_json, print_notes, print_table
from digitnet.cli.settings import given
from digitnet.language import msg, translate

_MOST_CLASSES_ON_A_SCREEN, _MOST_CLASSES_IN_JSON = 30, 1000  # for the confusion matrix


@click.command(help=translate(msg("Show accuracy, per-class scores and the confusion matrix.")))
@click.argument("model_file", metavar="MODEL")
@click.option(
    "--data", default="mnist", metavar="SOURCE", show_default=True, help=translate(msg("Labelled data."))
)
@click.option(
    "--include-training",
    is_flag=True,
    help=translate(msg("Also score the samples that the model learnt from.")),
)
@click.option("--json", "as_json", is_flag=True, help=translate(msg("Print the result as JSON.")))
@network_option
@data_options
def command(model_file: str, data: str, include_training: bool, as_json: bool, **options: Any) -> None:
    from digitnet.api.model import load

    predictions = load(model_file, network=options.pop("network")).predictions(data, **given(options))
    print_notes(predictions.notes)
    result = (predictions if include_training else predictions.unseen()).evaluation()
    print_notes(result.notes)
    if as_json:
        return print_json(
            {
                "accuracy": result.accuracy,
                "count": result.count,
                "loss": result.loss,
                "on_training_data": result.on_training_data,
                "left_out": result.left_out,
                "classes": result.classes,
                "precision": result.precision.tolist(),
                "recall": result.recall.tolist(),
                "confusion": result.confusion.tolist()
                if len(result.classes) <= _MOST_CLASSES_IN_JSON
                else None,
            }
        )

    wrong = round(result.count * (1 - result.accuracy))
    of_what = " training samples" if result.on_training_data else ""
    click.echo(
        f"Accuracy {result.accuracy:.2%}: {wrong:,} wrong of {result.count:,}{of_what}. "
        f"Loss {result.loss:.4f}\n"
    )
    scores = zip(result.classes, result.support, result.precision, result.recall, strict=True)
    print_table(
        ["class", "samples", "precision", "recall"],
        [(name, count, f"{precision:.2%}", f"{recall:.2%}") for name, count, precision, recall in scores],
    )
    if len(result.classes) <= _MOST_CLASSES_ON_A_SCREEN:
        click.echo("\nConfusion matrix: true class down, predicted class across")
        counts = zip(result.classes, result.confusion, strict=True)
        print_table(["", *result.classes], [(name, *(count or "." for count in row)) for name, row in counts])
