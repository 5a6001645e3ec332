"""Figures of the network itself: its layers, and what the first one has learnt."""

import itertools
from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection

from digitnet.arrays import Floats
from digitnet.language import msg, translate
from digitnet.network.architecture import Architecture
from digitnet.network.initial import initial_weights
from digitnet.network.input_format import FeatureFormat
from digitnet.network.trained import Trained
from digitnet.report.canvas import BLUE, GREY, INK, ORANGE, WIDTH, Canvas, Figure
from digitnet.report.tiles import SIGNED, Group, columns_for, draw_tiles, in_signed_colours
from digitnet.shell import text_width
from digitnet.training.feed import INITIAL, random_for

_MOST_LABELS, _MOST_NAMES = 14, 40  # of layers, and of features
_NOISY = 0.4  # a correlation with the initial weights at which they hide what was learnt


def draw_network(canvas: Canvas, architecture: Architecture) -> Figure:
    """Columns of units. A wider layer has more circles, though never one for each unit."""
    widths = architecture.widths
    figure, axes = canvas.blank(2.75)
    reach = min(WIDTH / 2 - 0.6, 1.25 * (len(widths) - 1))
    columns = []
    for x, units in zip(np.linspace(-reach, reach, len(widths)) + WIDTH / 2, widths, strict=True):
        count = units if units <= 5 else 5 if units < 32 else 7 if units < 400 else 9
        places = [(x, 1.12 + 0.235 * (n - (count - 1) / 2)) for n in range(count)]
        if count < units:
            axes.plot([x] * 3, places.pop(count // 2)[1] + np.array([-0.06, 0, 0.06]), ".", c=GREY, ms=2.5)
        columns.append(places)
    links = [
        pair for before, after in itertools.pairwise(columns) for pair in itertools.product(before, after)
    ]
    axes.add_collection(LineCollection(links, colors="#b9c3d0", linewidths=0.5, zorder=0))

    every = -(-len(widths) // _MOST_LABELS)
    names = [translate(msg("input")), *(layer.name for layer in architecture.layers)]
    for number, (places, units) in enumerate(zip(columns, widths, strict=True)):
        colour = GREY if number == 0 else ORANGE if number == len(widths) - 1 else BLUE
        size = 12 if every < 3 else 4
        axes.plot(*zip(*places, strict=True), "o", ms=size, mfc="white", mec=colour, mew=size / 7)
        if (len(widths) - 1 - number) % every == 0:
            axes.text(places[0][0], 2.42, f"{units:,}", ha="center", size=13, color=INK)
            axes.text(places[0][0], 2.65, names[number], ha="center", size=10.5, color=GREY)
    return figure


def draw_weights(canvas: Canvas, model: Trained) -> Figure:
    """The first layer's weights: a picture for each of its strongest units."""
    weights, shape = model.members[0]["fc1.weight"], model.preparation.shape
    by_class = not model.architecture.hidden  # then each unit is a class
    learnt = None if by_class or len(shape) != 2 else learnt_part(model)
    strengths = np.linalg.norm(weights if learnt is None else learnt, axis=1)
    units = np.arange(len(weights)) if by_class else np.argsort(-strengths, kind="stable")
    if len(shape) != 2:
        return _draw_matrix(canvas, weights[units[:64]], column_names(model))

    short = max(map(text_width, model.classes)) <= 9
    columns = columns_for(shape, 6 if by_class and not short else 10 if len(units) <= 20 or by_class else 12)
    units = units[: columns * (10 if by_class else 4 if learnt is None else 2)]
    captions = [[(canvas.label(model.classes[n], n, 100 // columns), INK)] for n in units] if by_class else []
    heading = msg("First-layer weights: {shown} of {units:,} units", shown=len(units), units=len(weights))
    groups = [Group(heading, in_signed_colours(weights[units].reshape(-1, *shape)), captions)]
    if learnt is not None:
        groups.append(
            Group(
                msg("The same units without their random initial weights: what training added"),
                in_signed_colours(learnt[units].reshape(-1, *shape)),
            )
        )
    return draw_tiles(canvas, groups, columns)


def learnt_part(model: Trained) -> Floats | None:
    """The first layer's weights without their random start, which the seed gives again.

    None if little of that start is left, or if the model began somewhere else.
    """
    if model.recipe is None:
        return None
    first = Architecture(model.architecture.inputs, (), model.architecture.widths[1])
    start = initial_weights(first, model.recipe, random_for(model.recipe, INITIAL))["fc1.weight"]
    weights = model.members[0]["fc1.weight"].astype(np.float64)
    overlap = np.vdot(weights, start)
    if overlap <= _NOISY * np.linalg.norm(weights) * np.linalg.norm(start):
        return None
    left = overlap / np.vdot(start, start)  # below 1 after weight decay
    return np.asarray(weights - left * start, np.float32)


def column_names(model: Trained) -> tuple[str, ...]:
    """If there is room for them all."""
    form = model.input_format
    return form.names if isinstance(form, FeatureFormat) and len(form.names) <= _MOST_NAMES else ()


def _draw_matrix(canvas: Canvas, weights: Floats, names: Sequence[str]) -> Figure:
    """For inputs that are not images: a row for each unit."""
    labels = [canvas.label(name, number, 18) for number, name in enumerate(names)]
    bottom = 0.6 + 0.085 * max(map(text_width, labels), default=0)
    figure, (axes,) = canvas.panels(1, 3.2 + bottom, bottom=bottom)
    shown = weights[:, :: -(-weights.shape[1] // 2000)]
    size = float(np.quantile(np.abs(shown), 0.995)) or 1
    edges = (-0.5, weights.shape[1] - 0.5, len(shown) - 0.5, -0.5)
    axes.imshow(shown, SIGNED, aspect="auto", interpolation="none", vmin=-size, vmax=size, extent=edges)
    axes.set(
        title=translate(msg("First-layer weights")),
        xlabel=translate(msg("input")),
        ylabel=translate(msg("units")),
        yticks=[],
    )
    axes.locator_params("x", integer=True, min_n_ticks=1)
    if labels:
        axes.set_xticks(range(len(labels)), labels, rotation=90, parse_math=False)
    return figure
