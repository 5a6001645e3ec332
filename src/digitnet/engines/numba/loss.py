"""The last layer: its outputs, the loss, and the deltas that start the backward pass."""

import math

from digitnet.compiler.language import inline, kernel
from digitnet.compiler.records import Floats1
from digitnet.compiler.target import LANES
from digitnet.compiler.vector import exp, lane_numbers, largest, to_floats, total, where
from digitnet.engines.numba.layout import CODES, KernelJob, KernelLayer, KernelStep
from digitnet.engines.numba.products import filled, weighted_sums

CROSS_ENTROPY, SQUARED_ERROR, LABELS_OUTPUT = CODES["cross-entropy"], CODES["mse"], CODES["output"]


@kernel
def output(job: KernelJob, step: KernelStep, first: int, end: int) -> None:
    number = len(job.layers) - 1
    layer = job.layers[number]
    for panel in range(len(layer.sums)):
        weighted_sums(job, number, panel, first, end)
    for row in range(first, end):
        place = step.start + row
        if len(job.targets):
            job.losses[place] = _regression_loss(layer, row, job.targets[place], job.loss_weights[place])
        elif job.learns:
            top, job.guesses[place] = _highest(layer, row)
            job.losses[place] = _loss(job, layer, row, job.labels[place], job.loss_weights[place], top)
        else:
            for unit in range(layer.units):
                job.results[place, unit] = layer.sums[unit // LANES, row, unit % LANES]


@inline
def _regression_loss(layer: KernelLayer, row: int, targets: Floats1, weight: float) -> float:
    """The mean of (z - target)², and its deltas. Targets are few, so they go one by one."""
    squares = 0.0
    for unit in range(layer.units):
        error = layer.sums[unit // LANES, row, unit % LANES] - targets[unit]
        layer.deltas[unit // LANES, row, unit % LANES] = weight * error * (2 / layer.units)
        squares += error * error
    return squares / layer.units


@inline
def _highest(layer: KernelLayer, row: int) -> tuple[float, int]:
    """The largest output, and the first class that has it."""
    top, guess = -math.inf, 0
    for panel in range(len(layer.sums)):
        classes = lane_numbers() + panel * LANES
        z = where(classes < layer.units, layer.sums[panel, row], -math.inf)
        if largest(z) > top:
            top = largest(z)
            guess = int(-largest(where(z == top, 0 - to_floats(classes), -layer.units)))
    return top, guess


@inline
def _loss(job: KernelJob, layer: KernelLayer, row: int, label: int, weight: float, top: float) -> float:
    """One row's loss. Its deltas are its gradient, times the row's weight in the update."""
    normaliser = loss = 0.0
    if job.loss == CROSS_ENTROPY:
        for panel in range(len(layer.sums)):
            used = lane_numbers() < filled(layer.units, panel)
            layer.deltas[panel, row] = where(used, exp(layer.sums[panel, row] - top), 0)
            normaliser += total(layer.deltas[panel, row])
        loss = math.log(normaliser)

    for panel in range(len(layer.sums)):
        classes, z = lane_numbers() + panel * LANES, layer.sums[panel, row]
        one_hot = where(classes == label, 1, 0)
        target = where(classes < layer.units, one_hot * (1 - job.smoothing) + job.smoothing / layer.units, 0)
        if job.loss == CROSS_ENTROPY:  # -Σ target log softmax(z)
            loss -= total(target * (z - top))
            gradient = layer.deltas[panel, row] * (1 / normaliser) - target
        elif job.loss == SQUARED_ERROR:  # the mean of (z - target)²
            loss += total((z - target) * (z - target)) / layer.units
            gradient = (z - target) * (2 / layer.units)
        elif job.loss == LABELS_OUTPUT:
            loss += total(one_hot * z)
            gradient = one_hot
        else:
            return math.nan  # it has a record, but no formula here yet
        layer.deltas[panel, row] = weight * gradient
    return loss
