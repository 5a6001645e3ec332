"""A layer's forward and backward pass, for one panel of its units.

z = x W + b   ->   BatchNorm   ->   activation   ->   dropout
"""

from digitnet.compiler.language import inline, kernel
from digitnet.compiler.records import Vector, Vectors1
from digitnet.compiler.target import LANES
from digitnet.compiler.vector import full, lane_numbers, sqrt, uniform, where
from digitnet.engines.numba.activation import activate
from digitnet.engines.numba.layout import (
    INVERSE_DEVIATION,
    MEAN,
    RUNNING_MEAN,
    RUNNING_VARIANCE,
    SCALE,
    SHIFT,
    KernelJob,
    KernelLayer,
    KernelStep,
)
from digitnet.engines.numba.products import (
    column_sums,
    learn_block,
    learn_weights,
    pass_back,
    weighted_sums,
)
from digitnet.network.definitions import BATCHNORM_EPSILON, BATCHNORM_MOMENTUM


@kernel
def forward(job: KernelJob, step: KernelStep, number: int, panel: int) -> None:
    layer = job.layers[number]
    weighted_sums(job, number, panel, 0, step.rows)
    if layer.batchnorm:
        _measure(job, layer, panel, step.rows)

    units = lane_numbers() + (step.seed + number * 0x632BE5AB + panel * LANES)  # counters for dropout
    for row in range(step.rows):
        z = layer.sums[panel, row]
        if layer.batchnorm:
            z = (
                _normalised(layer, panel, row) * layer.parameters[panel, SCALE]
                + layer.parameters[panel, SHIFT]
            )
        output, slope = activate(layer.activation, z)
        if job.training and layer.dropout > 0:
            kept = where(uniform(units + row * 0x9E3779B9) < layer.dropout, 0, 1 / (1 - layer.dropout))
            output, slope = output * kept, slope * kept
        layer.outputs[panel, row] = output
        if job.learns:
            layer.slopes[panel, row] = slope


@kernel
def backward(job: KernelJob, step: KernelStep, number: int, panel: int, scratch: Vectors1) -> None:
    """Find the panel's deltas, and then learn the weights that leave it, which no one needs again."""
    layer, above = job.layers[number], job.layers[number + 1]
    deltas, learning = layer.deltas[panel], step.keeps or step.applies
    pass_back(above, panel, deltas, step.rows, scratch)
    if number == 0:
        return
    for target in range(len(above.parameters) if learning else 0):
        learn_weights(job, step, above, target, layer.outputs, panel, scratch)
    for row in range(step.rows):
        deltas[row] *= layer.slopes[panel, row]
    if layer.batchnorm:
        scratch[0], scratch[1] = _back_through_batchnorm(job, layer, panel, step.rows)
        learn_block(job, step, layer, panel, SCALE, scratch, 2)


@inline
def _measure(job: KernelJob, layer: KernelLayer, panel: int, rows: int) -> None:
    """Set the mean and deviation that BatchNorm uses: the batch's in training, else the running ones."""
    statistics, sums = layer.statistics[panel], layer.sums[panel]
    mean, variance = layer.running[panel, RUNNING_MEAN], layer.running[panel, RUNNING_VARIANCE]
    if job.training:
        running_mean, running_variance = mean, variance
        mean, variance = column_sums(sums, rows) / rows, full(0)
        for row in range(rows):
            variance += (sums[row] - mean) * (sums[row] - mean)
        variance /= rows
        unbiased = variance * (rows / (rows - 1))
        layer.running[panel, RUNNING_MEAN] += BATCHNORM_MOMENTUM * (mean - running_mean)
        layer.running[panel, RUNNING_VARIANCE] += BATCHNORM_MOMENTUM * (unbiased - running_variance)
    statistics[MEAN], statistics[INVERSE_DEVIATION] = mean, 1 / sqrt(variance + BATCHNORM_EPSILON)


@inline
def _normalised(layer: KernelLayer, panel: int, row: int) -> Vector:
    statistics = layer.statistics[panel]
    return (layer.sums[panel, row] - statistics[MEAN]) * statistics[INVERSE_DEVIATION]


@inline
def _back_through_batchnorm(
    job: KernelJob, layer: KernelLayer, panel: int, rows: int
) -> tuple[Vector, Vector]:
    """Turn the deltas of BatchNorm's output into those of its input. Returns ∂L/∂scale and ∂L/∂shift."""
    deltas = layer.deltas[panel]
    by_scale, by_shift = full(0), column_sums(deltas, rows)
    for row in range(rows):
        by_scale += deltas[row] * _normalised(layer, panel, row)
    factor = layer.parameters[panel, SCALE] * layer.statistics[panel, INVERSE_DEVIATION]
    influence = 1 / rows if job.training else 0.0  # of one row on the mean and variance
    for row in range(rows):
        deltas[row] = factor * (
            deltas[row] - influence * (by_shift + by_scale * _normalised(layer, panel, row))
        )
    return by_scale, by_shift
