"""Figures of a training run."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from digitnet.network.architecture import Architecture
from digitnet.network.history import History
from digitnet.recipe import Recipe
from digitnet.report.canvas import BLUE, INK, ORANGE, Canvas, Figure, add_legend, finish
from digitnet.training.health import INACTIVE
from digitnet.training.schedules import learning_rates

_MOST_MARKERS = 30
_MOST_LAYERS = 12  # in one chart


def draw_curves(canvas: Canvas, history: History, recipe: Recipe | None) -> Figure:
    """Loss, accuracy and learning rate. A committee has a line for each member."""
    words, per_epoch = canvas.words, max(history.epochs[0].step, 1)
    figure, (loss, accuracy, rate) = canvas.panels(3, 3.6, bottom=0.95)
    steps = [step for step in history.steps if step.member == 0]
    legend = {}
    if len(steps) > max(len(history.epochs), 3):
        x, y = [step.step / per_epoch for step in steps], [step.loss for step in steps]
        (legend[words("curves.batch")],) = loss.plot(x, y, c="#a9c8e8", lw=1)
    for member in sorted({epoch.member for epoch in history.epochs}):
        epochs = [epoch for epoch in history.epochs if epoch.member == member]
        numbers, marker = [epoch.number for epoch in epochs], marker_for(len(epochs))
        for prefix, name, colour in (("", "training", BLUE), ("validation_", "validation", ORANGE)):
            for axes, score in ((loss, "loss"), (accuracy, "accuracy")):
                values = [getattr(epoch, prefix + score) for epoch in epochs]
                if None not in values:
                    (legend[words(f"curves.{name}")],) = axes.plot(numbers, values, c=colour, marker=marker)
    last = max(epoch.number for epoch in history.epochs)
    for axes, value in ((loss, history.test_loss), (accuracy, history.test_accuracy)):
        if value is not None and np.isfinite(value):
            (legend[words("curves.test")],) = axes.plot([last], [value], "D", c=INK, ms=6)
    _plot_rates(rate, history, recipe, per_epoch)

    for axes in (loss, accuracy, rate):
        axes.set_xlim(-0.03 * last, 1.04 * last)
    finish(loss, words("curves.loss"), words("curves.epoch"), log=loss.dataLim.y1 > 0)
    finish(accuracy, words("curves.accuracy"), words("curves.epoch"), percent=True)
    finish(rate, words("curves.rate"), words("curves.epoch"))
    add_legend(figure, list(legend.values()), list(legend), len(legend))
    return figure


def draw_layers(canvas: Canvas, history: History, architecture: Architecture) -> Figure:
    """Each layer's gradient size, and its share of dead or saturated units."""
    words, layers = canvas.words, architecture.layers
    samples = [sample for sample in history.layers if sample.member == 0]
    can_die = bool(architecture.hidden) and architecture.activation != "none"
    figure, (gradients, *rest) = canvas.panels(1 + can_die, 3.8, bottom=0.95)
    steps, marker = [sample.step for sample in samples], marker_for(3 * len(samples))
    shown = np.unique(np.linspace(0, len(layers) - 1, _MOST_LAYERS).round().astype(int))
    lines = []
    for position, n in enumerate(shown):
        colour: ColorType = colormaps["plasma"](0.82 * position / max(len(shown) - 1, 1))
        lines += gradients.plot(
            steps, [s.gradient_sizes[n] for s in samples], c=colour, lw=1.7, marker=marker
        )
        if can_die and n + 1 < len(layers):
            shares = [sample.inactive_shares[n] for sample in samples]
            rest[0].plot(steps, shares, c=colour, lw=1.7, marker=marker, clip_on=False)
    finish(gradients, words("layers.gradients"), words("curves.step"), log=gradients.dataLim.y1 > 0)
    for axes in rest:
        axes.set_ylim(0, min(max(1.15 * axes.dataLim.y1, 0.1), 1))
        finish(
            axes, words(f"layers.{INACTIVE[architecture.activations[0]]}"), words("curves.step"), percent=True
        )
    add_legend(figure, lines, [layers[n].name for n in shown], len(lines))
    return figure


def marker_for(points: int) -> str:
    return "o" if points <= _MOST_MARKERS else ""


def _plot_rates(axes: Axes, history: History, recipe: Recipe | None, per_epoch: int) -> None:
    epochs = [epoch for epoch in history.epochs if epoch.member == 0]
    if recipe and recipe.schedule == "linear":  # it changes within an epoch
        within = np.unique(np.linspace(0, per_epoch - 1, max(400 // len(epochs), 2)).astype(int))
        numbers = range(0, len(epochs), -(-len(epochs) // 400))
        x = np.concatenate([number + within / per_epoch for number in numbers])
        axes.plot(x, np.concatenate([learning_rates(recipe, n, per_epoch)[within] for n in numbers]), c=BLUE)
    else:
        rates = [epoch.learning_rate for epoch in epochs]
        axes.plot([*rates, rates[-1]], c=BLUE, drawstyle="steps-post")
    axes.set_ylim(0, 1.1 * axes.dataLim.y1)
