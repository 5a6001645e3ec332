"""The figures that only a notebook shows."""

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from digitnet.data.dataset import Split
from digitnet.language import msg, translate
from digitnet.report.answers import answer_columns, name_room
from digitnet.report.canvas import BLUE, INK, ORANGE, Canvas, Figure
from digitnet.report.tiles import SIGNED, Group, draw_tiles, in_signed_colours, on_paper

if TYPE_CHECKING:
    from digitnet.api.trace import Trace
    from digitnet.reading.result import Reading

_MOST_LAYERS = 3  # of the hidden ones, in a trace
_MOST_DIGITS = 48


def draw_examples(split: Split, shape: tuple[int, ...], classes: tuple[str, ...]) -> Figure:
    """Two rows, with the classes in turn as far as that fits."""
    columns = answer_columns(shape, classes or ("",))
    chosen = np.arange(min(len(split), 2 * columns))
    if split.labels is not None:
        each = [
            np.flatnonzero(split.labels == label)[: 2 * columns]
            for label in np.unique(split.labels)[: 2 * columns]
        ]
        in_turn = itertools.chain.from_iterable(itertools.zip_longest(*each))
        chosen = np.array([row for row in in_turn if row is not None][: 2 * columns])
    with (canvas := Canvas()).drawing(classes):
        labels = () if split.labels is None else split.labels[chosen]
        captions = [[(canvas.label(classes[n], n, name_room(columns) + 6), INK)] for n in labels]
        return draw_tiles(
            canvas, [Group("", on_paper(split.images[chosen].reshape(-1, *shape)), captions)], columns
        )


def draw_digits(reading: "Reading") -> Figure:
    """The first of them; orange if their number is unsure."""
    pairs = [(digit, number.unsure) for number in reading.numbers for digit in number.digits][:_MOST_DIGITS]
    captions = [[(digit.text, ORANGE if unsure else BLUE)] for digit, unsure in pairs]
    images = np.stack([digit.image for digit, _ in pairs])
    with (canvas := Canvas()).drawing():
        return draw_tiles(canvas, [Group("", on_paper(images), captions)], 16)


def draw_trace(trace: "Trace") -> Figure:
    """The input, the first hidden layers (a square for each unit), the likeliest classes, the evidence."""
    model = trace.model
    shape, hidden = model.trained.preparation.shape, trace.layers[:-1][:_MOST_LAYERS]
    with (canvas := Canvas()).drawing(model.classes):
        figure, charts = canvas.panels(len(hidden) + 3, 2.5, left=0.1, right=0.1, bottom=0.1)
        first, *middle, answers, evidence = charts
        for axes, layer, values in zip(middle, model.architecture.layers, hidden, strict=False):
            _show_units(axes, values.outputs)
            axes.set_title(layer.name)
        if len(shape) == 2:
            first.imshow(on_paper(trace.pixels.reshape(1, *shape))[0])
            evidence.imshow(in_signed_colours(trace.evidence.reshape(1, *shape))[0])
        else:
            _show_units(first, trace.inputs)
            _show_units(evidence, trace.evidence)
        likeliest = np.argsort(-trace.probabilities, kind="stable")[:5]
        for place, n in enumerate(likeliest):
            answers.barh(place, trace.probabilities[n], color="#a9c8e8")
            text = f"{canvas.label(model.classes[n], n, 8)} · {trace.probabilities[n]:.1%}"
            answers.text(0.03, place, text, va="center")
        answers.set(xlim=(0, 1), ylim=(4.5, -0.5))
        for axes, title in (
            (first, msg("input")),
            (answers, msg("probabilities")),
            (evidence, msg("evidence")),
        ):
            axes.set_title(translate(title))
        for axes in charts:
            axes.set_axis_off()
            axes.set_anchor("NW")
    return figure


def _show_units(axes: Axes, values: np.ndarray) -> None:
    side, size = math.ceil(math.sqrt(len(values))), float(np.abs(values).max()) or 1
    square = np.pad(values.astype(float), (0, -len(values) % side), constant_values=np.nan)
    axes.imshow(square.reshape(-1, side), SIGNED, vmin=-size, vmax=size, interpolation="nearest")
