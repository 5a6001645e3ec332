"""The kernels of one update. Activations are (rows, units) and weights (units, inputs), as in PyTorch.

Sizes are arguments, not constants, so that layers share their compiled code.
"""

from typing import Any

import triton
import triton.language as tl

from digitnet.engines.torch.fused.formulas import (
    EXACT,
    Learnable,
    Pointer,
    Tile,
    learn,
    product,
    store_activation,
)
from digitnet.network import definitions

EPSILON, MOMENTUM = tl.constexpr(definitions.BATCHNORM_EPSILON), tl.constexpr(definitions.BATCHNORM_MOMENTUM)
# Triton would compile again for each of these that happens to be 1, or a multiple of 16.
kernel = triton.jit(do_not_specialize=["rows", "batches", "size", "number", "seed", "targets", "results"])


@triton.jit
def _lines(axis: tl.constexpr, count: tl.constexpr) -> Tile:
    return tl.program_id(axis) * count + tl.arange(0, count)


@triton.jit
def _sums(
    linear: tl.tuple, row: Tile, unit: Tile, sizes: tl.tuple, warps: tl.constexpr, slab: tl.constexpr
) -> Tile:
    before, weights, biases = linear
    rows, inputs, units = sizes
    bias = tl.load(biases + unit, unit < units, 0)
    left, right = (before + row * inputs, row < rows, 1), (weights + unit * inputs, unit < units, 1)
    return product(left, right, inputs, warps, slab) + bias[None, :]


@kernel
def forward(
    linear: tl.tuple, rows: int, inputs: int, units: int, outputs: Pointer, slopes: Pointer,
    seed: Pointer, number: int, dropout: float, code: tl.constexpr,
    height: tl.constexpr, width: tl.constexpr, warps: tl.constexpr, slab: tl.constexpr,
) -> None:  # fmt: skip
    """A hidden layer. With no `slopes`, only its sums, for BatchNorm to go on from."""
    row, unit = _lines(0, height), _lines(1, width)
    z = _sums(linear, row, unit, (rows, inputs, units), warps, slab)
    places, exists = row[:, None] * units + unit, (row < rows)[:, None] & (unit < units)
    if slopes is None:
        tl.store(outputs + places, z, exists)
    else:
        store_activation(z, places, exists, (outputs, slopes, seed, number, dropout), code)


@triton.jit
def _batch(batch: int, cut: tl.tuple, unit: Tile, units: int, height: tl.constexpr) -> Any:
    """A batch's places, which of them exist, and its length. The last takes all the rows that are left."""
    rows, batches, size = cut
    length = tl.where(batch == batches - 1, rows - batch * size, size)
    row = tl.arange(0, height)[:, None]
    return (batch * size + row) * units + unit, (row < length) & (unit < units), length.to(tl.float32)


@kernel
def normalise(
    sums: Pointer, gains: Pointer, rows: int, batches: int, size: int, units: int, norm: tl.tuple,
    outputs: Pointer, slopes: Pointer, seed: Pointer, number: int, dropout: float, code: tl.constexpr,
    height: tl.constexpr, width: tl.constexpr,
) -> None:  # fmt: skip
    """BatchNorm, which leaves its normalised values in `sums`, and the activation after it."""
    scales, shifts, running_means, running_variances = norm
    unit = _lines(1, width)
    scale, shift = tl.load(scales + unit, unit < units), tl.load(shifts + unit, unit < units)
    running_mean = tl.load(running_means + unit, unit < units)
    running_variance = tl.load(running_variances + unit, unit < units)
    for batch in range(batches):
        places, exists, length = _batch(batch, (rows, batches, size), unit, units, height)
        z = tl.load(sums + places, exists, 0)
        mean = tl.sum(z, 0) / length
        z = tl.where(exists, z - mean, 0)
        squares = tl.sum(z * z, 0)
        running_mean += MOMENTUM * (mean - running_mean)
        running_variance += MOMENTUM * (squares / (length - 1) - running_variance)
        inverse = tl.rsqrt(squares / length + EPSILON)
        tl.store(sums + places, z * inverse, exists)
        tl.store(gains + batch * units + unit, scale * inverse, unit < units)
        to = outputs, slopes, seed, number, dropout
        store_activation(z * inverse * scale + shift, places, exists, to, code)
    tl.store(running_means + unit, running_mean, unit < units)
    tl.store(running_variances + unit, running_variance, unit < units)


@kernel
def output(
    linear: tl.tuple, rows: int, inputs: int, units: int, targets: Pointer, results: Pointer, deltas: Pointer,
    slopes_before: Pointer, deltas_before: Pointer, smoothing: float, loss: tl.constexpr,
    height: tl.constexpr, width: tl.constexpr, warps: tl.constexpr, slab: tl.constexpr,
) -> None:  # fmt: skip
    """The last layer, whole: each row's loss and guess, its deltas, and those of the layer before."""
    row, unit = _lines(0, height), tl.arange(0, width)
    exists, used = (row < rows)[:, None] & (unit < units), (unit < units)[None, :]
    if loss == "regression":
        y = tl.load(targets + row[:, None] * (units + 1) + unit, exists, 0)
        weight = tl.load(targets + row * (units + 1) + units, row < rows, 0)
    else:
        label, weight = tl.load(targets + 2 * row, row < rows), tl.load(targets + 2 * row + 1, row < rows, 0)
        y = tl.where(used, (label[:, None] == unit) * (1 - smoothing) + smoothing / units, 0)
    z = _sums(linear, row, unit, (rows, inputs, units), warps, slab)
    top, guess = tl.max(tl.where(used, z, -float("inf")), 1, return_indices=True)
    if loss == "cross-entropy":
        z = tl.where(used, z - top[:, None], 0)
        powers = tl.where(used, tl.exp(z), 0)
        total = tl.sum(powers, 1)
        losses, delta = tl.log(total) - tl.sum(y * z, 1), powers / total[:, None] - y
    else:
        losses, delta = tl.sum((z - y) * (z - y), 1) / units, (z - y) * (2 / units)
    delta *= weight[:, None]
    tl.store(results + 2 * row, losses, row < rows)
    tl.store(results + 2 * row + 1, guess, row < rows)
    tl.store(deltas + row[:, None] * units + unit, delta, exists)

    if deltas_before is not None:
        for start in range(0, inputs, warps * slab):
            source = start + tl.arange(0, warps * slab)
            links = (unit < units)[:, None] & (source < inputs)
            weights = tl.load(linear[1] + unit[:, None] * inputs + source, links, 0)
            places, inside = row[:, None] * inputs + source, (row < rows)[:, None] & (source < inputs)
            slope = tl.load(slopes_before + places, inside)
            tl.store(deltas_before + places, slope * tl.dot(delta, weights, input_precision=EXACT), inside)


@kernel
def backward(
    deltas: Pointer, weights: Pointer, rows: int, inputs: int, units: int,
    slopes_before: Pointer, deltas_before: Pointer,
    height: tl.constexpr, width: tl.constexpr, warps: tl.constexpr, slab: tl.constexpr,
) -> None:  # fmt: skip
    """The deltas of the layer before, back through its dropout and activation."""
    row, source = _lines(0, height), _lines(1, width)
    places, exists = row[:, None] * inputs + source, (row < rows)[:, None] & (source < inputs)
    slope = tl.load(slopes_before + places, exists)
    left, right = (deltas + row * units, row < rows, 1), (weights + source, source < inputs, inputs)
    tl.store(deltas_before + places, slope * product(left, right, units, warps, slab), exists)


@kernel
def normalise_backward(
    normalised: Pointer, gains: Pointer, rows: int, batches: int, size: int, units: int, deltas: Pointer,
    scale: Learnable, shift: Learnable, rule: tl.tuple, height: tl.constexpr, width: tl.constexpr,
) -> None:  # fmt: skip
    """Take `deltas` back through BatchNorm, and update its scale and shift."""
    unit = _lines(1, width)
    by_scale, by_shift = tl.zeros((width,), tl.float32), tl.zeros((width,), tl.float32)
    for batch in range(batches):
        places, exists, length = _batch(batch, (rows, batches, size), unit, units, height)
        delta, z = tl.load(deltas + places, exists, 0), tl.load(normalised + places, exists, 0)
        gain = tl.load(gains + batch * units + unit, unit < units)
        weighted, plain = tl.sum(delta * z, 0), tl.sum(delta, 0)
        tl.store(deltas + places, gain * (delta - (plain + weighted * z) / length), exists)
        by_scale += weighted
        by_shift += plain
    learn(scale, unit, unit < units, by_scale, rule)
    learn(shift, unit, unit < units, by_shift, rule)


@kernel
def update(
    deltas: Pointer, before: Pointer, rows: int, inputs: int, units: int,
    weights: Learnable, biases: Learnable, rule: tl.tuple,
    height: tl.constexpr, width: tl.constexpr, warps: tl.constexpr, slab: tl.constexpr,
) -> None:  # fmt: skip
    """A tile of the weights' gradient, applied at once. One more column of programs does the biases."""
    unit, source = _lines(0, height), _lines(1, width)
    if tl.program_id(1) * width < inputs:
        left, right = (deltas + unit, unit < units, units), (before + source, source < inputs, inputs)
        exists = (unit < units)[:, None] & (source < inputs)
        learn(weights, unit[:, None] * inputs + source, exists, product(left, right, rows, warps, slab), rule)
    else:
        totals = tl.zeros((warps * slab, height), tl.float32)
        for start in range(0, rows, warps * slab):
            row = start + tl.arange(0, warps * slab)[:, None]
            totals += tl.load(deltas + row * units + unit, (row < rows) & (unit < units), 0)
        learn(biases, unit, unit < units, tl.sum(totals, 0), rule)
