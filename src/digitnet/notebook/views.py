"""Each kind of result, as the blocks that a report is made of."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from digitnet.language import msg, plural, sentences
from digitnet.metrics import NO_ANSWER
from digitnet.notebook import pictures
from digitnet.report.answers import draw_answers, draw_confusion
from digitnet.report.canvas import Canvas
from digitnet.report.document import Block, FigureBlock, KeyNumbers, Paragraph, TableBlock, data_title
from digitnet.report.model_content import class_table, named_accuracy, score_notes

if TYPE_CHECKING:
    from digitnet.api.predictions import Predictions
    from digitnet.api.trace import Trace
    from digitnet.data.dataset import Dataset
    from digitnet.data.summary import Summary
    from digitnet.metrics import Evaluation
    from digitnet.reading.result import Reading, Table

_MOST_ROWS = 30  # of a table


def evaluation_view(result: "Evaluation") -> Iterator[Block]:
    others = (msg("Loss"), f"{result.loss:#.3g}"), (msg("Samples"), f"{result.count:,}")
    yield KeyNumbers([named_accuracy(result), *others])
    yield from score_notes(result)
    with (canvas := Canvas()).drawing(result.classes):
        figure = draw_confusion(canvas, result)
    yield FigureBlock("confusion", figure, msg("Confusion matrix"))
    yield from _shortened(class_table(result))


def predictions_view(answers: "Predictions") -> Iterator[Block]:
    count, classes, labels = len(answers.rows), answers.classes, answers.labels
    yield Paragraph(sentences(plural("{count} answer.", "{count:,} answers.", count), *answers.notes))
    guesses, confidences = answers.guesses, answers.confidences
    if answers.images.ndim == 3:
        with (canvas := Canvas()).drawing(classes):
            figure = draw_answers(
                canvas, "", classes, answers.images, guesses, confidences, labels, np.arange(count)
            )
        yield FigureBlock("answers", figure, msg("Some of the answers"))
    first, names = range(min(count, 10)), answers.names
    columns: dict[str, list[str]] = {
        msg("Sample"): [names[n] if names else str(answers.rows[n]) for n in first],
        msg("Predicted class"): [
            msg("blank") if guesses[n] == NO_ANSWER else classes[guesses[n]] for n in first
        ],
        msg("Confidence"): ["-" if guesses[n] == NO_ANSWER else f"{confidences[n]:.2%}" for n in first],
    }
    if labels is not None:
        columns[msg("True class")] = [classes[labels[n]] for n in first]
    yield TableBlock("answers", "", list(columns), list(zip(*columns.values(), strict=True)))
    yield from _rest(count - len(first))


def dataset_view(dataset: "Dataset") -> Iterator[Block]:
    about = msg(
        "{data}: each sample has {shape} values.",
        data=data_title(dataset.name),
        shape=" × ".join(map(str, dataset.shape)),
    )
    yield Paragraph(sentences(about, *dataset.notes))
    named = {msg("Training set"): dataset.train, msg("Test set"): dataset.test}
    splits = {name: split for name, split in named.items() if split}
    if splits and len(dataset.shape) == 2:
        figure = pictures.draw_examples(next(iter(splits.values())), dataset.shape, dataset.classes)
        yield FigureBlock("examples", figure, msg("Examples"))
    counts = [
        ["-"] * len(dataset.classes)
        if split.labels is None
        else [f"{count:,}" for count in np.bincount(split.labels, minlength=len(dataset.classes))]
        for split in splits.values()
    ]
    rows = [
        (msg("Total"), *(f"{len(split):,}" for split in splits.values())),
        *zip(dataset.classes, *counts, strict=True),
    ]
    yield from _shortened(TableBlock("counts", "", [msg("Class"), *splits], rows, bold_row=0))


def summary_view(summary: "Summary") -> Iterator[Block]:
    yield from dataset_view(summary.dataset)
    splits = summary.splits.values()
    yield KeyNumbers(
        [
            (msg("Repeated samples"), f"{sum(split.duplicates for split in splits):,}"),
            (msg("Repeated with another label"), f"{sum(split.conflicts for split in splits):,}"),
            (msg("Blank samples"), f"{sum(split.blank for split in splits):,}"),
            (msg("Test samples that are also in the training set"), f"{summary.overlap:,}"),
        ]
    )


def trace_view(trace: "Trace") -> Iterator[Block]:
    classes, layers = trace.model.classes, trace.model.architecture.layers
    confidence = f"{trace.probabilities[trace.answer]:.2%}"
    yield KeyNumbers([(msg("Predicted class"), classes[trace.answer]), (msg("Confidence"), confidence)])
    yield FigureBlock("trace", pictures.draw_trace(trace), msg("One sample's way through the network"))
    rows = [
        [
            layer.name,
            f"{layer.units:,}",
            f"{np.count_nonzero(values.outputs > 0):,}",
            str(values.outputs.argmax()),
            f"{values.outputs.max():.4g}",
        ]
        for layer, values in zip(layers, trace.layers, strict=True)
    ]
    header = [msg("Layer"), msg("Units"), msg("Units above 0"), msg("Strongest unit"), msg("Its output")]
    yield from _shortened(TableBlock("layers", "", header, rows))


def reading_view(reading: "Reading") -> Iterator[Block]:
    if not reading.numbers:
        yield Paragraph(msg("No number was found in this picture."), "notice")
    if reading.digits:
        yield FigureBlock("digits", pictures.draw_digits(reading), msg("The digits as the network saw them"))
    yield from itertools.chain.from_iterable(map(table_view, reading.tables))
    rows = [
        [str(number.line), number.text, f"{number.confidence:.2%}", msg("yes") if number.unsure else ""]
        for number in reading.loose_numbers
    ]
    if rows:
        header = [msg("Line"), msg("Number read"), msg("Confidence"), msg("Unsure")]
        yield from _shortened(TableBlock("numbers", "", header, rows, ()))


def table_view(table: "Table") -> Iterator[Block]:
    rows = [
        [str(number), *(("…" if cell.kind == "other" else cell.text) + " ?" * cell.unsure for cell in row)]
        for number, row in enumerate(table.cells)
    ]
    yield from _shortened(TableBlock("cells", "", ["", *map(str, range(len(table.cells[0])))], rows))
    if any(cell.unsure or cell.kind == "other" for row in table.cells for cell in row):
        yield Paragraph(msg("? marks an unsure cell, and … writing that is not a number."))


def _shortened(table: TableBlock) -> Iterator[Block]:
    yield dataclasses.replace(table, rows=table.rows[:_MOST_ROWS])
    yield from _rest(len(table.rows) - _MOST_ROWS)


def _rest(count: int) -> Iterator[Block]:
    if count > 0:
        yield Paragraph(plural("{count} more row is not shown.", "{count:,} more rows are not shown.", count))
