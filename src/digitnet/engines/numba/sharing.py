"""How a training step is shared among threads."""

import math
from collections.abc import Sequence

from digitnet.compiler.records import vectors_for
from digitnet.compiler.target import LANES
from digitnet.network.architecture import Layer

_STRIPE_INPUTS, _STRIPE_ROWS = 384, 16  # with fewer, adding up other cores' stripes costs what they save
_ENOUGH_UNITS = 512  # units × stripes
_MOST_STRIPES = 16
_OPTIMIZER_ROWS = 8  # the optimiser's work on a weight is like that of so many rows
_MEETING_OPERATIONS = 300_000  # what each thread adds to a step: others wait for it, and read its results


def stripes_for(first: Layer, batch_size: int) -> int:
    """A power of two. It decides the order of the sums, so neither threads nor data may have a say in it."""
    if first.batchnorm:
        return 1  # some gradients are then only rounding, on which an older checkpoint's ending depends
    most = min(first.inputs // _STRIPE_INPUTS, _ENOUGH_UNITS // first.units, _MOST_STRIPES)
    return 1 if most < 2 or 0 < batch_size < _STRIPE_ROWS else 1 << int(math.log2(most))


def step_operations(layers: Sequence[Layer], rows: int, stripes: int = 1, threads: int = 1) -> int:
    """The multiplications of the busiest thread in a step's forward pass, padding included."""
    weights = 0
    for layer in layers:
        # The last layer is learnt by the threads that own the panels below it.
        parts = stripes if layer is layers[0] else vectors_for(layer.inputs) if layer is layers[-1] else 1
        weights += layer.inputs // parts * LANES * math.ceil(parts * vectors_for(layer.units) / threads)
    return (rows + _OPTIMIZER_ROWS) * weights


def quickest_threads(layers: Sequence[Layer], rows: int, stripes: int, most: int) -> int:
    def duration(threads: int) -> int:
        return step_operations(layers, rows, stripes, threads) + threads * _MEETING_OPERATIONS

    return min(range(1, most + 1), key=duration, default=1)
