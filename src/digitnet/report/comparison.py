"""Figures of several recipes side by side."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from digitnet.language import msg, translate
from digitnet.report.answers import answer_columns, class_label
from digitnet.report.canvas import GREY, INK, ORANGE, SERIES, Canvas, Figure, add_legend, finish
from digitnet.report.comparison_content import MOST_LINES
from digitnet.report.curves import marker_for
from digitnet.report.sweeps import draw_sweep
from digitnet.report.tiles import Group, draw_tiles, on_paper
from digitnet.shell import text_width
from digitnet.training.compare import Results, Variant

_MOST_RIVALS = 3
_NAME_ROOM = 38  # letters


def accuracy_figures(results: Results, *, for_page: bool = False) -> dict[str, matplotlib.figure.Figure]:
    figures: dict[str, matplotlib.figure.Figure] = {}
    canvas = Canvas(for_page=for_page)
    with canvas.drawing(_names(results)):
        if results.ranked():
            figures["accuracy"] = _draw_accuracies(canvas, _charted(results))
        if sweep := results.sweep():
            figures["sweep"] = draw_sweep(canvas, sweep)
    return figures


def comparison_figures(results: Results, *, for_page: bool = False) -> dict[str, matplotlib.figure.Figure]:
    figures, canvas = accuracy_figures(results, for_page=for_page), Canvas(for_page=for_page)
    with canvas.drawing(_names(results)):
        variants = _charted(results)
        if any(run.history.epochs for variant in variants for run in variant.runs):
            figures["curves"] = _draw_curves(
                canvas, variants, "", (msg("Training loss"), msg("Training accuracy"))
            )
        if any(run.validation_accuracy is not None for variant in variants for run in variant.runs):
            figures["validation"] = _draw_curves(
                canvas, variants, "validation_", (msg("Validation loss"), msg("Validation accuracy"))
            )
        if any(run.history.layers for variant in variants for run in variant.runs):
            figures["layers"] = _draw_layers(canvas, variants)
        if len(results.shape) == 2 and (disagreements := _draw_disagreements(canvas, results)):
            figures["disagreements"] = disagreements
    return figures


def _names(results: Results) -> list[str]:
    recipes = [variant.recipe.name for variant in results.variants if variant.recipe]
    return [*results.classes, *recipes, *(variant.name for variant in results.variants)]


def _charted(results: Results) -> list[Variant]:
    return list(results.variants) if len(results.variants) <= MOST_LINES else results.ranked()[:MOST_LINES]


def _labels(canvas: Canvas, variants: Sequence[Variant]) -> list[str]:
    """Where names are long, the varied settings' values stand alone."""
    names = [variant.name for variant in variants]
    if max(map(text_width, names)) > _NAME_ROOM:
        names = [re.sub(r"\w+=(?!true|false)", "", name) for name in names]
    return [canvas.label(name, number, _NAME_ROOM) for number, name in enumerate(names, 1)]


def _look(number: int) -> dict[str, Any]:
    return {"color": SERIES[number % len(SERIES)], "linestyle": ("-", "--", ":")[number // len(SERIES) % 3]}


def _draw_accuracies(canvas: Canvas, variants: Sequence[Variant]) -> Figure:
    """A dot for each seed, and a bar at the mean."""
    names = _labels(canvas, variants)
    left = 0.3 + 0.095 * max(map(text_width, names))
    flagged = any(variant.on_training_data for variant in variants)
    figure, (axes,) = canvas.panels(
        1, 0.95 + 0.38 * len(variants), left=left, right=1.1 + 0.9 * flagged, bottom=0.4
    )
    for n, variant in enumerate(variants):
        colour = _look(n)["color"]
        if variant.accuracy is not None:
            axes.plot(
                variant.accuracies, [n] * len(variant.accuracies), "o", c=colour, ms=9, alpha=0.45, mew=0
            )
            axes.plot([variant.accuracy], [n], "|", c=colour, ms=20, mew=2.5)
        mean = translate(variant.accuracy_text)
        axes.text(1.02, n, mean, transform=axes.get_yaxis_transform(), va="center", size=12)
    axes.set(
        ylim=(len(variants) - 0.5, -0.5),
        title=translate(msg("Accuracy") if flagged else msg("Test accuracy")),
    )
    axes.set_yticks(range(len(variants)), names, parse_math=False, color=INK, size=11)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    return figure


def _two_charts(
    canvas: Canvas, variants: Sequence[Variant], drawn: Sequence[bool]
) -> tuple[Figure, list[Axes]]:
    """With a legend below, of the variants that will have a line."""
    names = list(itertools.compress(_labels(canvas, variants), drawn))
    handles = [Line2D([], [], **_look(n)) for n in range(len(variants)) if drawn[n]]
    columns = min(len(names), 112 // (max(map(text_width, names)) + 7))
    bottom = 0.75 + 0.24 * -(-len(names) // columns)
    figure, charts = canvas.panels(2, 3.1 + bottom, bottom=bottom)
    add_legend(figure, handles, names, columns)
    return figure, charts


def _plot_seeds(axes: Axes, number: int, series: Sequence[Sequence[float]]) -> None:
    """The mean over seeds at 1, 2, ..., in a band from the lowest to the highest."""
    table = np.array(list(itertools.zip_longest(*series, fillvalue=np.nan)), float)  # (points, seeds)
    if table.size:
        x, look = np.arange(1, len(table) + 1), _look(number)
        axes.plot(x, np.nanmean(table, axis=1), marker=marker_for(2 * len(x)), **look)
        axes.fill_between(x, np.nanmin(table, axis=1), np.nanmax(table, axis=1), fc=look["color"], alpha=0.17)


def _draw_curves(canvas: Canvas, variants: Sequence[Variant], prefix: str, titles: tuple[str, str]) -> Figure:
    drawn = [
        any(getattr(e, f"{prefix}loss") is not None for run in v.runs for e in run.history.epochs)
        for v in variants
    ]
    figure, charts = _two_charts(canvas, variants, drawn)
    for axes, score, title in zip(charts, ("loss", "accuracy"), titles, strict=True):
        for number, variant in enumerate(variants):
            runs = [
                [e for e in run.history.epochs if e.member == 0] for run in variant.finished or variant.runs
            ]
            series = [
                [value for e in run if (value := getattr(e, prefix + score)) is not None] for run in runs
            ]
            _plot_seeds(axes, number, series)
        log = score == "loss" and axes.dataLim.y1 > 0
        if log:  # one run that explodes must not flatten the others
            ceiling = 20 * np.median([np.max(line.get_ydata()) for line in axes.lines])
            if axes.dataLim.y1 > ceiling > 0:
                axes.set_ylim(0.7 * axes.dataLim.minposy, ceiling)
        finish(axes, title, msg("Epoch"), percent=score == "accuracy", log=log)
    return figure


def _draw_layers(canvas: Canvas, variants: Sequence[Variant]) -> Figure:
    """Layer by layer: the first step's gradient, and the units that had stopped learning by the end."""
    drawn = [any(run.history.layers for run in variant.runs) for variant in variants]
    figure, (gradients, inactive) = _two_charts(canvas, variants, drawn)
    for number, variant in enumerate(variants):
        runs = [run.history.layers for run in variant.finished or variant.runs if run.history.layers]
        _plot_seeds(gradients, number, [samples[0].gradient_sizes for samples in runs])
        if variant.recipe and variant.recipe.activation != "none":
            _plot_seeds(inactive, number, [samples[-1].inactive_fractions for samples in runs])
    top = max(inactive.dataLim.y1, 0.1)
    inactive.set(xlim=gradients.get_xlim(), ylim=(-0.04 * top, 1.08 * top))
    finish(gradients, msg("Gradient size at the first step"), msg("Layer"), log=gradients.dataLim.y1 > 0)
    finish(inactive, msg("Dead or saturated units at the end"), msg("Layer"), percent=True)
    return figure


def _draw_disagreements(canvas: Canvas, results: Results) -> Figure | None:
    """Between the most accurate variant and each of the next few, both ways."""
    order, labels = results.ranked(), results.test.labels
    assert labels is not None
    columns, groups = answer_columns(results.shape, results.classes), []
    names = dict(zip((v.name for v in results.variants), _labels(canvas, results.variants), strict=True))
    for rival in order[1 : 1 + _MOST_RIVALS]:
        for wrong, right in itertools.permutations((rival.name, order[0].name)):
            rows = results.disagreements(wrong, right)
            captions = []
            for row in rows[:columns]:
                pair = results.usual_guess(wrong, row), int(labels[row])
                guess, truth = (class_label(canvas, results.classes, n, columns) for n in pair)
                captions.append([(guess, ORANGE), (msg("true: {name}", name=truth), GREY)])
            if captions:
                heading = msg(
                    "{wrong} wrong, {right} right: {count:,}",
                    wrong=names[wrong],
                    right=names[right],
                    count=len(rows),
                )
                images = results.test.images[rows[:columns]].reshape(-1, *results.shape)
                groups.append(Group(heading, on_paper(images), captions))
    return draw_tiles(canvas, groups, columns) if groups else None
