"""Accuracy against one varied setting, as lines, or against two, as a heat map."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from digitnet.language import msg, translate
from digitnet.recipe import SETTINGS
from digitnet.report.canvas import BLUE, INK, PALE, SERIES, WIDTH, Canvas, Figure, add_legend, finish
from digitnet.report.settings import value_text
from digitnet.shell import text_width
from digitnet.training.compare import Sweep, Variant

_SHADES = LinearSegmentedColormap.from_list("accuracy", ["#f4f8fc", BLUE]).with_extremes(bad=PALE)
_ZERO_IS_ALL = ("batch_size", "train_rows")
_MOST_TICKS = 20
_LETTER = 0.09  # inches


def draw_sweep(canvas: Canvas, sweep: Sweep) -> Figure:
    return _draw_lines(canvas, sweep) if len(sweep.settings) == 1 else _draw_heat_maps(canvas, sweep)


def _draw_lines(canvas: Canvas, sweep: Sweep) -> Figure:
    """The mean over seeds, with a bar from the lowest to the highest."""
    (name,), values = sweep.settings, _values(sweep, 0)
    scores = _scores(sweep)
    legend_rows = -(-len(sweep.series) // 4) if len(sweep.series) > 1 else 0
    labels = _labels(canvas, name, values)
    places, logarithmic = _places(name, values)
    slanted = _crowded(labels, places, 9 / len(scores))
    bottom = 0.65 + 0.3 * legend_rows + slanted * 0.7 * _LETTER * max(map(text_width, labels))
    figure, charts = canvas.panels(len(scores), 3.3 + bottom, bottom=bottom, left=0.85, right=0.3)

    title = SETTINGS[name].title
    across = msg("{setting} (logarithmic scale)", setting=title) if logarithmic else title
    for axes, (score, heading) in zip(charts, scores.items(), strict=True):
        for colour, points in zip(itertools.cycle(SERIES), sweep.series.values()):
            low, mean, high = np.transpose([_range(points.get((value,)), score) for value in values])
            joined = "-" if _numbers(name, values) else ""  # nothing lies between relu and tanh
            axes.plot(places, mean, c=colour, marker="o", ms=7, ls=joined)
            axes.vlines(places, low, high, colour, lw=5, alpha=0.3)
            for place, value in zip(places, values, strict=True):
                if (value,) in points and not points[(value,)].finished:
                    axes.plot(
                        [place], [0.04], "x", c=colour, ms=9, mew=2, transform=axes.get_xaxis_transform()
                    )
        axes.set(xlim=(-0.07, 1.07), ymargin=0.12)
        finish(axes, heading, across, percent=True)
        _set_ticks(axes, places, labels, slanted)
    if legend_rows:
        handles = [Line2D([], [], c=c, marker="o") for c, _ in zip(itertools.cycle(SERIES), sweep.series)]
        add_legend(figure, handles, [canvas.label(one, n, 20) for n, one in enumerate(sweep.series, 1)], 4)
    return figure


def _draw_heat_maps(canvas: Canvas, sweep: Sweep) -> Figure:
    """One for each recipe and score, on one scale of colour. The setting with more values runs down."""
    down, across = sorted((0, 1), key=lambda position: -len(_values(sweep, position)))
    rows, columns, scores = _values(sweep, down), _values(sweep, across), _scores(sweep)
    row_labels = _labels(canvas, sweep.settings[down], rows)
    column_labels = _labels(canvas, sweep.settings[across], columns)

    left, longest = (
        0.6 + _LETTER * max(map(text_width, row_labels)),
        _LETTER * max(map(text_width, column_labels)),
    )
    width = max(min(1.15 * len(columns), WIDTH - 0.2 - left), 3.4)
    slanted = longest > 0.9 * width / len(columns)
    bottom, height = 0.7 + slanted * 0.7 * longest, len(rows) * (0.5 if len(rows) <= 8 else 0.26)
    maps = list(itertools.product(enumerate(sweep.series, 1), scores))
    beside = 2 if len(maps) > 1 and 2 * (left + width + 0.2) <= WIDTH else 1
    each, lines = np.array([left + width + 0.2, bottom + height + 0.45]), -(-len(maps) // beside)
    size = each * (beside, lines)
    figure = Figure(tuple(size))

    means = [
        variant.mean(score)
        for points in sweep.series.values()
        for variant in points.values()
        for score in scores
    ]
    low, high = np.nanquantile(np.array(means, float), [0.1, 1])  # one failure must not flatten the scale
    scale = Normalize(low, high, clip=True)
    for place, ((number, recipe), score) in enumerate(maps):
        corner = each * (place % beside, lines - 1 - place // beside) + (left, bottom)
        axes = figure.add_axes((*corner / size, *(width, height) / size))
        grid = np.full((len(rows), len(columns)), np.nan)
        for values, variant in sweep.series[recipe].items():
            y, x = rows.index(values[down]), columns.index(values[across])
            grid[y, x] = mean = _range(variant, score)[1]
            text = f"{mean:.2%}" if mean >= 0 else "-" if variant.finished else translate(msg("diverged"))
            colour = "white" if mean >= 0 and scale(mean) > 0.65 else INK
            axes.text(x, y, text, ha="center", va="center", c=colour, size=min(12, 14 * width / len(columns)))
        axes.imshow(grid, _SHADES, scale, aspect="auto", interpolation="none")
        _set_ticks(axes, np.arange(len(columns), dtype=float), column_labels, slanted)
        axes.set_yticks(range(len(rows)), row_labels, parse_math=False)
        axes.tick_params(length=0, labelcolor=INK)
        axes.spines[:].set_visible(False)
        named = f"{canvas.label(recipe, number, 14)}: " if len(sweep.series) > 1 else ""
        axes.set_title(named + translate(scores[score]))
        axes.set_xlabel(translate(SETTINGS[sweep.settings[across]].title))
        axes.set_ylabel(translate(SETTINGS[sweep.settings[down]].title))
    return figure


def _scores(sweep: Sweep) -> dict[str, str]:
    """With their titles. Settings should be chosen by validation accuracy, so it is shown if there is any."""
    scores: dict[str, str] = {"test_accuracy": msg("Test accuracy")}
    if any(one.each("validation_accuracy") for points in sweep.series.values() for one in points.values()):
        scores["validation_accuracy"] = msg("Validation accuracy")
    return scores


def _range(variant: Variant | None, score: str) -> tuple[float, float, float]:
    if variant is None or not (values := variant.each(score)):
        return np.nan, np.nan, np.nan
    return min(values), float(np.mean(values)), max(values)


def _values(sweep: Sweep, position: int) -> list[Any]:
    """Numbers from the least to the most, and anything else in the user's order."""
    name = sweep.settings[position]
    values = list(dict.fromkeys(key[position] for points in sweep.series.values() for key in points))
    numbers = _numbers(name, values)
    return [values[n] for n in np.argsort(numbers)] if numbers else values


def _numbers(name: str, values: Sequence[Any]) -> list[float] | None:
    """One hidden layer's width counts as a number."""
    single = [value[0] if isinstance(value, tuple) and len(value) == 1 else value for value in values]
    if not all(type(value) in (int, float) for value in single):
        return None
    return [np.inf if name in _ZERO_IS_ALL and not value else value for value in single]


def _places(name: str, values: Sequence[Any]) -> tuple[NDArray[np.float64], bool]:
    """From 0 to 1, and whether that is a logarithmic scale: whichever scale spreads the values best.

    Where both would crowd them, such as 0, 0.0001, 0.01, they are evenly spaced.
    """
    even, numbers = np.linspace(0, 1, len(values)), np.array(_numbers(name, values) or [np.inf])
    if not np.isfinite(numbers).all():
        return even, False
    scales = [(numbers, False)] + ([(np.log(numbers), True)] if numbers[0] > 0 else [])
    spread = [((points - points[0]) / np.ptp(points), logarithmic) for points, logarithmic in scales]
    best = max(spread, key=lambda scale: np.diff(scale[0]).min())
    return best if np.diff(best[0]).min() > even[1] / 5 else (even, False)


def _labels(canvas: Canvas, name: str, values: Sequence[Any]) -> list[str]:
    return [canvas.label(translate(value_text(name, value)), n, 24) for n, value in enumerate(values, 1)]


def _crowded(labels: Sequence[str], places: NDArray[np.float64], inches: float) -> bool:
    return bool(_LETTER * (max(map(text_width, labels)) + 1) > 0.75 * inches * np.diff(places).min())


def _set_ticks(axes: Axes, places: NDArray[np.float64], labels: Sequence[str], slanted: bool) -> None:
    every = -(-len(places) // _MOST_TICKS)
    look: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(places[::every], labels[::every], parse_math=False, **look)
