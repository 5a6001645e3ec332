"""The three matrix products of backpropagation, each for one panel.

Sparse input x = gain * ink + offset is never formed. Its products are gain times a sum over the ink,
plus offset times a plain sum that is the same for every row.
"""

from digitnet.compiler.blocks import multiply, multiply_transposed, transpose
from digitnet.compiler.language import inline, kernel
from digitnet.compiler.records import Vector, Vectors1, Vectors2
from digitnet.compiler.target import LANES
from digitnet.compiler.vector import full
from digitnet.engines.numba.layout import (
    BIAS,
    BY_PIXEL,
    BY_ROW,
    WEIGHTS,
    Batch,
    KernelJob,
    KernelLayer,
    KernelStep,
    Lists,
)
from digitnet.engines.numba.optimizer import learn

_DEPTH = 4096 // LANES  # rows of two blocks that fit the first-level cache together


@inline
def filled(count: int, panel: int) -> int:
    """How many of `count` units fall in this panel."""
    return min(LANES, count - panel * LANES)


@inline
def column_sums(block: Vectors1, rows: int) -> Vector:
    sums = full(0)
    for row in range(rows):
        sums += block[row]
    return sums


@inline
def _sparse_product(lists: Lists, index: int, block: Vectors1) -> Vector:
    """The sum of value * block[position] over one list, in two chains to keep the multipliers busy."""
    positions, values = lists.positions[index], lists.values[index]
    even = odd = full(0)
    entry, count = 0, lists.counts[index]
    while entry < count:
        even += values[entry] * block[positions[entry]]
        odd += values[entry + 1] * block[positions[entry + 1]]
        entry += 2
    return even + odd


@kernel
def weighted_sums(job: KernelJob, batch: Batch, number: int, panel: int, first: int, end: int) -> None:
    """z = x W + b, for rows `first` to `end`."""
    layer = job.layers[number]
    weights, bias, sums = layer.parameters[panel][WEIGHTS:], layer.parameters[panel, BIAS], layer.sums[panel]
    if number == 1 and job.sparse:
        if job.offset != 0:
            bias += job.offset * column_sums(weights, layer.inputs)
        for row in range(first, end):
            sums[row] = job.gain * _sparse_product(batch.lists[BY_ROW], row, weights) + bias
        return

    inputs = batch.panels if number == 1 else job.layers[number - 1].outputs
    for row in range(first, end):
        sums[row] = bias
    for source in range(len(inputs)):
        depth, width = filled(layer.inputs, source), filled(layer.units, panel)
        multiply(
            sums[first:], inputs[source][first:], weights[source * LANES :], end - first, depth, width, True
        )


@kernel
def pass_back(above: KernelLayer, source: int, deltas: Vectors1, rows: int, scratch: Vectors1) -> None:
    """∂L/∂x = ∂L/∂z Wᵀ, for one panel of the inputs of the layer above."""
    for panel in range(len(above.parameters)):
        depth = filled(above.units, panel)
        transpose(scratch, above.parameters[panel][WEIGHTS + source * LANES :], depth)
        multiply(deltas, above.deltas[panel], scratch, rows, depth, filled(above.inputs, source), panel > 0)


@kernel
def learn_weights(
    job: KernelJob,
    step: KernelStep,
    layer: KernelLayer,
    panel: int,
    inputs: Vectors2,
    source: int,
    scratch: Vectors1,
) -> None:
    """∂L/∂W = xᵀ ∂L/∂z, for the weights from one panel of inputs to one panel of units."""
    count, width = filled(layer.inputs, source), filled(layer.units, panel)
    if width < LANES:
        for lane in range(count):
            scratch[lane] = 0  # the product leaves unused lanes as they were
    for row in range(0, step.rows, _DEPTH):
        depth = min(_DEPTH, step.rows - row)
        multiply_transposed(
            scratch, inputs[source][row:], layer.deltas[panel][row:], count, depth, width, row > 0
        )
    learn_block(job, step, layer, panel, WEIGHTS + source * LANES, scratch, count)


@kernel
def learn_block(
    job: KernelJob, step: KernelStep, layer: KernelLayer, panel: int, first: int, block: Vectors1, count: int
) -> None:
    for index in range(count):
        learn(job, step, layer, panel, first + index, block[index])


@kernel
def learn_sparse_weights(
    job: KernelJob, step: KernelStep, layer: KernelLayer, panel: int, batch: Batch
) -> None:
    """The same gradient for the first layer, from the rows where each pixel has ink."""
    deltas = layer.deltas[panel]
    common = job.offset * column_sums(deltas, step.rows)
    for pixel in range(layer.inputs):
        gradient = job.gain * _sparse_product(batch.lists[BY_PIXEL], pixel, deltas) + common
        learn(job, step, layer, panel, WEIGHTS + pixel, gradient)
