"""The learning rate at each update."""

import math

import numpy as np
from numpy.typing import NDArray

from digitnet.recipe import Recipe


def learning_rates(recipe: Recipe, epoch: int, updates_per_epoch: int) -> NDArray[np.float64]:
    """For each update of an epoch, which counts from 0."""
    factors = np.ones(updates_per_epoch)
    if recipe.schedule == "step":
        factors *= recipe.step_factor ** (epoch // recipe.step_size)
    elif recipe.schedule == "cosine":
        factors *= (1 + math.cos(math.pi * epoch / (recipe.cosine_period or recipe.epochs))) / 2
    elif recipe.schedule == "linear":  # reaches the peak at the last warm-up step; no step has a rate of 0
        total = recipe.epochs * updates_per_epoch
        warm, done = round(recipe.warmup * total), epoch * updates_per_epoch + np.arange(updates_per_epoch)
        factors = np.where(done < warm, (done + 1) / max(warm, 1), (total - done) / max(total - warm, 1))
    return recipe.learning_rate * factors
