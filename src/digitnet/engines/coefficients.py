"""An optimiser as the numbers that the CPU's and the GPU's kernels multiply by.

g ← g + l2 θ + l1 sign θ      m ← beta1 m + rest1 g      v ← beta2 v + rest2 g²
θ ← shrink θ - step_size direction, where a rule with v divides its direction by √v + epsilon
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from digitnet.network.definitions import OPTIMIZERS
from digitnet.recipe import Recipe

STEP_COEFFICIENTS = ("rate", "shrink", "step_size", "epsilon")


class Coefficients(NamedTuple):
    """Those that are the same in every update."""

    beta1: float
    rest1: float
    beta2: float
    rest2: float
    l2: float
    l1: float


def run_coefficients(recipe: Recipe) -> Coefficients:
    optimizer = OPTIMIZERS[recipe.optimizer]
    beta2 = {"rmsprop": recipe.rmsprop_alpha, "adagrad": 1.0}.get(recipe.optimizer, recipe.beta2)
    rest1 = 1 - recipe.momentum if "betas" in optimizer.arguments else 1.0
    rest2 = 1.0 if recipe.optimizer == "adagrad" else 1 - beta2
    l2 = 0.0 if optimizer.decoupled else recipe.weight_decay
    return Coefficients(*map(float, (recipe.momentum, rest1, beta2, rest2, l2, recipe.l1)))


def step_coefficients(recipe: Recipe, batches: NDArray[np.void]) -> NDArray[np.float32]:
    """(batches, STEP_COEFFICIENTS). Adam's bias corrections are in step_size and epsilon."""
    optimizer, rate, update = OPTIMIZERS[recipe.optimizer], batches["learning_rate"], batches["update"]
    table, first, root = np.empty((len(batches), 4), np.float32), 1.0, 1.0
    if "betas" in optimizer.arguments:
        first, root = 1 - recipe.momentum**update, np.sqrt(1 - recipe.beta2**update)
    with np.errstate(over="ignore"):  # an absurd rate is reported as divergence
        table[:, 0], table[:, 1] = rate, 1 - rate * recipe.weight_decay * optimizer.decoupled
        table[:, 2], table[:, 3] = rate * root / first, optimizer.epsilon * root
    return table
