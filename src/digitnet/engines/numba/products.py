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

_NARROW = 3 * LANES // 8  # units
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
def first_sums(job: KernelJob, step: KernelStep, batch: Batch, stripe: int, panel: int) -> None:
    """One stripe's part of x W + b in the first layer."""
    layer = job.layers[1]
    weights, sums = layer.parameters[panel][WEIGHTS:], job.stripe_sums[stripe * len(layer.sums) + panel]
    bias = full(0) if stripe else layer.parameters[panel, BIAS]
    if not job.sparse:
        for row in range(step.rows):
            sums[row] = bias
        for source in range(job.cuts[stripe] // LANES, -(-job.cuts[stripe + 1] // LANES)):
            _add_product(sums, batch.panels[source], layer, source, panel, step.rows)
        return
    if job.offset != 0:
        bias += job.offset * column_sums(weights[job.cuts[stripe] :], job.cuts[stripe + 1] - job.cuts[stripe])
    for row in range(step.rows):
        sums[row] = job.gain * _sparse_product(batch.lists[BY_ROW + stripe], row, weights) + bias


@kernel
def weighted_sums(job: KernelJob, number: int, panel: int, first: int, end: int) -> None:
    """z = x W + b, for rows `first` to `end`."""
    layer, inputs = job.layers[number], job.layers[number - 1].outputs
    sums = layer.sums[panel]
    if number == 1:  # they hold the first stripe's part
        for other in range(panel + len(layer.sums), len(job.stripe_sums), len(layer.sums)):
            for row in range(first, end):
                sums[row] += job.stripe_sums[other, row]
        return
    bias = layer.parameters[panel, BIAS]
    for row in range(first, end):
        sums[row] = bias
    for source in range(len(inputs)):
        _add_product(sums[first:], inputs[source][first:], layer, source, panel, end - first)


@inline
def _add_product(
    sums: Vectors1, inputs: Vectors1, layer: KernelLayer, source: int, panel: int, rows: int
) -> None:
    weights = layer.parameters[panel][WEIGHTS + source * LANES :]
    multiply(sums, inputs, weights, rows, filled(layer.inputs, source), filled(layer.units, panel), True)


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
    left, right, out, rows, lanes = inputs[source], layer.deltas[panel], scratch, count, width
    narrow = width <= _NARROW and width < count
    if narrow:  # so few units would leave most lanes idle, so the gradient's transpose is made
        left, right, out, rows, lanes = right, left, scratch[LANES:], width, count
    if width < LANES:
        for lane in range(LANES):
            out[lane] = 0  # the product leaves unused lanes as they were
    for row in range(0, step.rows, _DEPTH):
        multiply_transposed(out, left[row:], right[row:], rows, min(_DEPTH, step.rows - row), lanes, row > 0)
    if narrow:
        transpose(scratch, out, count)
    learn_block(job, step, layer, panel, WEIGHTS + source * LANES, scratch, count)
    if source == len(inputs) - 1:  # the task with the fewest weights also takes the biases
        scratch[0] = column_sums(layer.deltas[panel], step.rows)
        learn_block(job, step, layer, panel, BIAS, scratch, 1)


@kernel
def learn_block(
    job: KernelJob, step: KernelStep, layer: KernelLayer, panel: int, first: int, block: Vectors1, count: int
) -> None:
    for index in range(count):
        learn(job, step, layer, panel, first + index, block[index])


@kernel
def learn_first_weights(job: KernelJob, step: KernelStep, batch: Batch, stripe: int, panel: int) -> None:
    """The same for one stripe of the first layer. A pixel's gradient needs only the rows where it has ink."""
    layer = job.layers[1]
    if not job.sparse:
        for source in range(job.cuts[stripe] // LANES, -(-job.cuts[stripe + 1] // LANES)):
            learn_weights(job, step, layer, panel, batch.panels, source, batch.scratch)
        return
    deltas = layer.deltas[panel]
    batch.scratch[0] = by_bias = column_sums(deltas, step.rows)
    if stripe == 0:
        learn_block(job, step, layer, panel, BIAS, batch.scratch, 1)
    common = job.offset * by_bias
    for pixel in range(job.cuts[stripe], job.cuts[stripe + 1]):
        gradient = job.gain * _sparse_product(batch.lists[BY_PIXEL], pixel, deltas) + common
        learn(job, step, layer, panel, WEIGHTS + pixel, gradient)
