"""digitnet predict"""

import sys
from typing import TYPE_CHECKING, Any

import click

from digitnet.cli.data_options import data_options
from digitnet.cli.network_option import network_option
from digitnet.cli.output import print_json, print_notes
from digitnet.cli.settings import given
from digitnet.errors import DigitnetError
from digitnet.files import check_writable
from digitnet.language import msg, translate
from digitnet.shell import table_lines

if TYPE_CHECKING:
    from digitnet.api.estimates import Estimates
    from digitnet.api.predictions import Predictions

_SHADES = " .:-=+*#%@"
_WIDEST_DRAWING = 40  # pixels


@click.command(
    help=translate(
        msg(
            "Give a label and a confidence for each sample.\n\nSOURCE is `mnist` (its test digits), a data "
            "file, a folder, or a picture of one digit."
        )
    )
)
@click.argument("model_file", metavar="MODEL")
@click.argument("source")
@click.option(
    "--rows",
    metavar="START:STOP",
    help=translate(msg("Only these samples, counted from 0, such as 0:10 or 7.")),
)
@click.option("--scores", is_flag=True, help=translate(msg("Add each class's raw output and probability.")))
@click.option("--show", is_flag=True, help=translate(msg("Draw each image.")))
@click.option("--out", metavar="FILE", help=translate(msg("Write the answers as CSV.")))
@click.option(
    "--kaggle", is_flag=True, help=translate(msg("Write a Kaggle submission, to --out or standard output."))
)
@click.option(
    "--json", "as_json", is_flag=True, help=translate(msg("Print one line of JSON for each sample."))
)
@network_option
@data_options
def command(
    model_file: str,
    source: str,
    rows: str | None,
    scores: bool,
    show: bool,
    out: str | None,
    kaggle: bool,
    as_json: bool,
    **options: Any,
) -> None:
    from digitnet.api.model import load

    model = load(model_file, network=options.pop("network"))
    if model.trained.targets:
        if scores or show or kaggle:
            raise DigitnetError(
                msg("This model predicts numbers, so --scores, --show and --kaggle do not apply.")
            )
        return _give_numbers(model.estimates(source, _parse_rows(rows), **given(options)), out, as_json)
    predictions = model.predictions(source, _parse_rows(rows), **given(options))
    if out:
        check_writable(out)
    print_notes(predictions.notes)
    if out:
        path = predictions.save(out, scores=scores, kaggle=kaggle)
        print_notes([msg("Wrote {count:,} rows to {path}", count=len(predictions.rows), path=path)])
    if as_json:
        table = predictions.columns(scores=scores)
        for row in zip(*table.values(), strict=True):
            print_json(dict(zip(table, row, strict=True)))
    elif kaggle and not out:
        sys.stdout.buffer.write(predictions.to_csv(kaggle=True))
    elif show or not out:
        _print(predictions, scores, show)


def _give_numbers(estimates: "Estimates", out: str | None, as_json: bool) -> None:
    table = estimates.columns()
    rows = list(zip(*table.values(), strict=True))
    print_notes(estimates.notes)
    if out:
        print_notes([msg("Wrote {count:,} rows to {path}", count=len(rows), path=estimates.save(out))])
    for row in rows if as_json else ():
        print_json(dict(zip(table, row, strict=True)))
    if not (out or as_json):
        shown = [[f"{value:.12g}" if isinstance(value, float) else value for value in row] for row in rows]
        click.echo("\n".join(table_lines(list(table), shown)))


def _parse_rows(text: str | None) -> slice | None:
    if text is None:
        return None
    start, colon, stop = text.partition(":")
    try:
        first = int(start or 0)
        return slice(first, int(stop) if stop else None) if colon else slice(first, first + 1 or None)
    except ValueError:
        raise DigitnetError(
            msg("--rows takes START:STOP or one number, such as 0:10; got {text!r}.", text=text)
        ) from None


def _print(predictions: "Predictions", scores: bool, show: bool) -> None:
    by_class = (predictions.outputs, predictions.probabilities) if scores else ()
    table = predictions.columns()
    table["confidence"] = [
        "" if confidence is None else f"{confidence:.1%}" for confidence in table["confidence"]
    ]
    table["label"] = ["(blank)" if label is None else label for label in table["label"]]
    if "right" in table:
        table["result"] = ["right" if right else "WRONG" for right in table.pop("right")]
    header, *lines = table_lines(
        list(table),
        zip(*table.values(), strict=True),
        left=[list(table).index("file")] if "file" in table else [],
    )
    if not (scores or show):
        return click.echo("\n".join([header, *lines]))
    for row, line in enumerate(lines):
        parts = [*(_drawing(predictions.images[row]) if show else []), header, line]
        if by_class:
            outputs = ("output", *(f"{value:.3f}" for value in by_class[0][row]))
            chances = ("probability", *(f"{value:.4f}" for value in by_class[1][row]))
            parts += table_lines(["class", *predictions.classes], [outputs, chances], left=[0])
        click.echo("\n".join(parts) + "\n")


def _drawing(image: Any) -> list[str]:
    if image.ndim != 2:
        raise DigitnetError(msg("--show needs images, and this model takes rows of numbers."))
    stride = -(-image.shape[1] // _WIDEST_DRAWING)
    levels = image[::stride, ::stride].clip(0, 255).astype(int) * len(_SHADES) // 256
    lines = ["".join(_SHADES[level] * 2 for level in row).rstrip() for row in levels]  # characters are tall
    return "\n".join(lines).strip("\n").split("\n")
