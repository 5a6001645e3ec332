"""Telling the user when a run has learnt nothing, and why."""

import math

import numpy as np

from digitnet.arrays import Labels
from digitnet.language import msg, sentences
from digitnet.metrics import Evaluation
from digitnet.network.trained import Trained

_LEAST_GAIN = 0.06  # of the way from always naming the commonest class to being always right
_VANISHED = 0.01  # the first layer's gradient, beside the last one's


def chance_warning(model: Trained, labels: Labels, test: Evaluation | None) -> str:
    """`labels` are those of the training samples."""
    history, recipe = model.history, model.recipe
    if not (recipe and history.epochs and history.steps):
        return ""
    trained, learnt = history.epochs[-1], history.epochs[-1].accuracy
    accuracy, counts = (
        (test.accuracy, test.support) if test and test.count >= 100 else (learnt, np.bincount(labels))
    )
    chance = counts.max() / counts.sum()
    if chance == 1 or accuracy > chance + _LEAST_GAIN * (1 - chance):
        return ""
    first, last = (history.layers[at] for at in (0, -1)) if history.layers else (None, None)
    worst = max(trained.loss, *(step.loss for step in history.steps))
    if learnt > chance + 3 * _LEAST_GAIN * (1 - chance) + 1 / math.sqrt(len(labels)):
        cause = msg("It did learn its training samples, so check that each sample has its own label.")
    elif worst > 2 * history.steps[0].loss or (last and max(last.inactive_fractions, default=0) > 0.9):
        cause = msg(
            "The learning rate is probably too high. Try --learning-rate {rate:g}.",
            rate=min(recipe.learning_rate / 10, 0.1),
        )
    elif first and first.gradient_sizes[0] < _VANISHED * first.gradient_sizes[-1] and len(recipe.hidden) > 2:
        cause = msg(
            "The gradient vanishes on its way to the first layer. "
            "Try --activation relu, --batchnorm or fewer layers."
        )
    else:
        cause = msg(
            "Try more epochs or a higher learning rate, and check that each sample has its own label."
        )
    return sentences(
        msg("This is no better than always naming the commonest class ({chance:.0%}).", chance=chance), cause
    )
