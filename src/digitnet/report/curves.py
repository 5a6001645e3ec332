"""Figures of a training run."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from digitnet.language import msg
from digitnet.network.architecture import Architecture
from digitnet.network.history import History
from digitnet.recipe import Recipe
from digitnet.report.canvas import BLUE, INK, ORANGE, Canvas, Figure, add_legend, finish
from digitnet.report.inactive import inactive_title
from digitnet.training.compare import kept_epoch
from digitnet.training.schedules import learning_rates

_MOST_MARKERS = 30
_MOST_LAYERS = 12  # in one chart


def draw_curves(canvas: Canvas, history: History, recipe: Recipe | None, *, own_loss: bool) -> Figure:
    """Loss, accuracy and learning rate. A committee has a line for each member.

    With the user's own loss, the test loss is of another kind, and is left out.
    """
    per_epoch = max(history.epochs[0].step, 1)
    figure, (loss, accuracy, rate) = canvas.panels(3, 3.6, bottom=0.95)
    steps = [step for step in history.steps if step.member == 0]
    training, validation, legend = msg("training set, mean of the epoch"), msg("validation set"), {}
    if len(steps) > max(len(history.epochs), 3):
        x, y = [step.step / per_epoch for step in steps], [step.loss for step in steps]
        (legend[msg("one batch")],) = loss.plot(x, y, c="#a9c8e8", lw=1)
    for member in sorted({epoch.member for epoch in history.epochs}):
        epochs = [epoch for epoch in history.epochs if epoch.member == member]
        numbers, marker = [epoch.number for epoch in epochs], marker_for(len(epochs))
        for prefix, name, colour in (("", training, BLUE), ("validation_", validation, ORANGE)):
            for axes, score in ((loss, "loss"), (accuracy, "accuracy")):
                values = [getattr(epoch, prefix + score) for epoch in epochs]
                if None not in values:
                    (legend[name],) = axes.plot(numbers, values, c=colour, marker=marker)
    last = max(epoch.number for epoch in history.epochs)
    tested = kept.number if (kept := kept_epoch(history, recipe)) else last
    for axes, value in ((loss, None if own_loss else history.test_loss), (accuracy, history.test_accuracy)):
        if value is not None and np.isfinite(value) and not history.test_on_training_data:
            (legend[msg("test set, at the end")],) = axes.plot([tested], [value], "D", c=INK, ms=6)
    _plot_rates(rate, history, recipe, per_epoch)

    for axes in (loss, accuracy, rate):
        axes.set_xlim(-0.03 * last, 1.04 * last)
    finish(loss, msg("Loss"), msg("Epoch"), log=loss.dataLim.y1 > 0)
    finish(accuracy, msg("Accuracy"), msg("Epoch"), percent=True)
    finish(rate, msg("Learning rate"), msg("Epoch"))
    add_legend(figure, list(legend.values()), list(legend), len(legend))
    return figure


def draw_layers(canvas: Canvas, history: History, architecture: Architecture) -> Figure:
    """Each layer's gradient size, and its fraction of dead or saturated units."""
    layers = architecture.layers
    samples = [sample for sample in history.layers if sample.member == 0]
    can_die = bool(inactive_title(architecture))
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
            fractions = [sample.inactive_fractions[n] for sample in samples]
            rest[0].plot(steps, fractions, c=colour, lw=1.7, marker=marker, clip_on=False)
    finish(gradients, msg("Gradient size"), msg("Step"), log=gradients.dataLim.y1 > 0)
    for axes in rest:
        axes.set_ylim(0, min(max(1.15 * axes.dataLim.y1, 0.1), 1))
        finish(axes, inactive_title(architecture), msg("Step"), percent=True)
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
