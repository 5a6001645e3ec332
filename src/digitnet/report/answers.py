"""Figures of a model's answers on labelled data."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from digitnet.arrays import Floats, Labels, spread_positions
from digitnet.language import msg, translate
from digitnet.metrics import NO_ANSWER, Evaluation
from digitnet.report.canvas import BLUE, GREY, INK, ORANGE, Canvas, Figure, add_legend, finish
from digitnet.report.scores import BINS, Scores, were_guessed
from digitnet.report.tiles import Group, columns_for, draw_tiles, on_paper
from digitnet.shell import text_width

MOST_CLASSES = 20  # that a figure names one by one
_MOST_CELLS = 400  # along a side of the confusion matrix
_LETTER = 0.085  # inches


def draw_samples(canvas: Canvas, scores: Scores) -> Figure:
    columns = answer_columns(scores.images.shape[1:], scores.evaluation.classes)
    return _draw_scored(canvas, msg("Examples"), scores, spread_positions(len(scores.images), 2 * columns))


def draw_mistakes(canvas: Canvas, scores: Scores) -> Figure:
    return _draw_scored(canvas, msg("The most confident mistakes"), scores, scores.mistakes)


def answer_columns(shape: tuple[int, ...], classes: tuple[str, ...]) -> int:
    """Long class names need fewer columns."""
    longest = max(map(text_width, classes))
    return columns_for(shape, 12 if longest <= 2 else 8 if longest <= 6 else 6)


def name_room(columns: int) -> int:
    """The letters that a caption has left for a class name."""
    return max(106 // columns - 7, 3)


def class_label(canvas: Canvas, classes: tuple[str, ...], number: int, columns: int) -> str:
    if number == NO_ANSWER:
        return translate(msg("blank"))
    return canvas.label(classes[number], number, name_room(columns))


def _draw_scored(canvas: Canvas, title: str, scores: Scores, rows: NDArray[np.intp]) -> Figure:
    result = scores.evaluation
    return draw_answers(
        canvas, title, result.classes, scores.images, result.guesses, scores.confidences, result.labels, rows
    )


def draw_answers(
    canvas: Canvas,
    title: str,
    classes: tuple[str, ...],
    images: NDArray[Any],
    guesses: Labels,
    confidences: Floats,
    labels: Labels | None,
    rows: NDArray[np.intp],
) -> Figure:
    """As many of `rows` as fit on two lines."""
    columns = answer_columns(images.shape[1:], classes)
    rows, captions = rows[: 2 * columns], []

    for row in rows:
        colour = INK if labels is None else BLUE if labels[row] == guesses[row] else ORANGE
        sureness = "" if guesses[row] == NO_ANSWER else f" · {confidences[row]:.0%}"
        captions.append([(class_label(canvas, classes, guesses[row], columns) + sureness, colour)])
        if labels is not None:
            captions[-1].append(
                (msg("true: {name}", name=class_label(canvas, classes, labels[row], columns)), GREY)
            )
    return draw_tiles(canvas, [Group(title, on_paper(images[rows]), captions)], columns)


def draw_confusion(canvas: Canvas, result: Evaluation) -> Figure:
    """Right answers are blue. Mistakes are orange, on a scale of their own, or they would not show."""
    size = len(result.classes)
    ticks = range(0, size, -(-size // MOST_CLASSES))
    names = [canvas.label(result.classes[n], n, 14) for n in ticks]
    room = _LETTER * max(map(text_width, names))
    upright = room < 4.6 / len(names) - 0.04
    side = 5.0 if size <= 12 else 7.5
    left, bottom = 0.55 + room, 0.65 if upright else 0.5 + room
    figure, (axes,) = canvas.panels(
        1, side + bottom + 0.45, width=side + left + 0.15, left=left, bottom=bottom
    )

    merged = -(-size // _MOST_CELLS)  # classes in a cell
    cells = -(-size // merged)
    places = result.labels.astype(np.int64) // merged * cells + result.guesses // merged
    counts = np.bincount(places[result.guesses != NO_ANSWER], minlength=cells**2).reshape(cells, cells)
    diagonal = np.eye(cells, dtype=bool)
    worst = max(counts[~diagonal].max(initial=0), 1)
    strength = np.where(diagonal, counts / np.maximum(counts.sum(axis=1), 1), 0.75 * (counts / worst) ** 0.7)
    colours = np.where(diagonal[..., None], to_rgb(BLUE), to_rgb(ORANGE))
    edge = cells * merged - 0.5
    picture = 0.975 + strength[..., None] * (colours - 0.975)
    axes.imshow(picture.clip(0, 1), interpolation="none", aspect="auto", extent=(-0.5, edge, edge, -0.5))
    if size <= MOST_CLASSES:
        letters = min(13, 110 * side / size / (len(str(counts.max())) + 1))
        for down, across in zip(*counts.nonzero(), strict=True):
            colour = "white" if down == across and strength[down, across] > 0.6 else INK
            axes.text(
                across, down, counts[down, across], ha="center", va="center", c=colour, size=letters - 1
            )
    axes.set_xticks(ticks, names, rotation=0 if upright else 90, parse_math=False)
    axes.set_yticks(ticks, names, parse_math=False)
    axes.tick_params(length=0, labelcolor=INK)
    axes.spines[:].set_visible(False)
    axes.set(
        title=translate(msg("Confusion matrix")),
        xlabel=translate(msg("Predicted class")),
        ylabel=translate(msg("True class")),
    )
    return figure


def draw_classes(canvas: Canvas, scores: Scores) -> Figure:
    """Precision and recall of each class or, if there are many, of the weakest."""
    result, guessed = scores.evaluation, were_guessed(scores.evaluation)
    present = np.flatnonzero(guessed | (result.support > 0))
    weakest = np.argsort((result.precision + result.recall)[present], kind="stable")[:MOST_CLASSES]
    shown = present if len(present) <= MOST_CLASSES else present[weakest]
    names = [canvas.label(result.classes[n], n, 14) for n in shown]
    room = _LETTER * max(map(text_width, names))
    upright = room < 9 / len(names) - 0.1
    bottom = 0.75 if upright else 0.6 + room
    figure, (axes,) = canvas.panels(1, 2.6 + bottom, bottom=bottom)
    precision = np.where(guessed, result.precision, np.nan)[shown]
    recall = np.where(result.support > 0, result.recall, np.nan)[shown]
    places = np.arange(len(shown))
    axes.vlines(places, precision, recall, "#b9c3d0", lw=2)
    dots = [
        *axes.plot(places, precision, "o", c=BLUE, ms=10),
        *axes.plot(places, recall, "D", c=ORANGE, ms=6.5),
    ]
    axes.margins(y=0.12)
    axes.set_xlim(-0.6, len(shown) - 0.4)
    some = msg("Precision and recall of the {count} weakest classes", count=len(shown))
    finish(axes, msg("Precision and recall") if len(shown) == len(present) else some, "", percent=True)
    axes.set_xticks(places, names, rotation=0 if upright else 90, parse_math=False, color=INK)
    add_legend(figure, dots, [msg("Precision"), msg("Recall")], 2)
    return figure


def draw_calibration(canvas: Canvas, scores: Scores) -> Figure:
    """Whether answers given with 80% confidence are right 80% of the time."""
    found = scores.calibration
    figure, (honesty, counts) = canvas.panels(2, 3.5, right=0.3)
    honesty.plot([0, 1], [0, 1], "--", c=GREY, lw=1, label=translate(msg("ideal")))
    honesty.plot(
        found.confidence, found.accuracy, "o-", c=BLUE, label=translate(msg("this model")), clip_on=False
    )
    honesty.set_ylim(0, 1)
    honesty.legend(loc="upper left")
    bars = counts.bar((found.bins + 0.5) / BINS, found.counts, 0.88 / BINS, color=BLUE)
    counts.bar_label(bars, [f"{count:,}" for count in found.counts], padding=2, size=9.5)
    counts.set_ylim(0, max(1.12 * found.counts.max(), 5))
    finish(honesty, msg("Accuracy at each confidence"), msg("Confidence"), percent=True)
    finish(counts, msg("Answers at each confidence"), msg("Confidence"))
    for axes in (honesty, counts):
        axes.set(xlim=(0, 1), xticks=np.linspace(0, 1, 6))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure
