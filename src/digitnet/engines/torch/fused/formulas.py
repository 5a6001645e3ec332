"""What the kernels do to a tile of numbers: the product, the activation and the optimiser's step."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

import triton
import triton.language as tl

from digitnet.compiler import vector
from digitnet.engines.numba import activation

Tile: TypeAlias = tl.tensor
Pointer: TypeAlias = tl.tensor
EXACT = tl.constexpr("tf32x3")  # three TF32 products give the accuracy of float32


class Learnable(NamedTuple):
    """Tensors of one shape. A moment that the optimiser does not keep is None."""

    value: Pointer
    gradient: Pointer
    first: Pointer
    second: Pointer
    decays: Pointer  # of locality, or None


@triton.jit
def _where(condition: Tile, chosen: Tile, otherwise: Tile) -> Tile:
    return tl.where(condition, chosen, otherwise).to(tl.float32)


@triton.jit
def _exp(x: Tile) -> Tile:
    return tl.exp(x)


def _from_cpu_kernels(function: Callable[..., Any], **calls: Any) -> Any:
    """Compile the same source for a tile in place of a Vector."""
    names = {
        name: tl.constexpr(value) if isinstance(value, int | float) else value
        for name, value in function.__globals__.items()
    }
    return triton.jit(
        FunctionType(
            function.__code__, names | {"tl": tl, "Vector": Tile, "exp": _exp, "where": _where, **calls}
        )
    )


activate = _from_cpu_kernels(activation.activate, normal=_from_cpu_kernels(vector.normal))


@triton.jit
def product(left: tl.tuple, right: tl.tuple, depth: int, warps: tl.constexpr, slab: tl.constexpr) -> Tile:
    """A tile of a matrix product. Each side is (its lines' first pointers, which lines exist, their stride).

    The tile is too small to divide among the warps, so each takes every few slabs of the depth.
    """
    lefts, rows, left_stride = left
    rights, columns, right_stride = right
    totals = tl.zeros((warps, lefts.shape[0], rights.shape[0]), tl.float32)
    for start in range(0, depth, warps * slab):
        across = start + slab * tl.arange(0, warps)[:, None, None] + tl.arange(0, slab)[None, None, :]
        down = start + slab * tl.arange(0, warps)[:, None, None] + tl.arange(0, slab)[None, :, None]
        a = tl.load(lefts[None, :, None] + across * left_stride, rows[None, :, None] & (across < depth), 0)
        b = tl.load(rights[None, None, :] + down * right_stride, columns[None, None, :] & (down < depth), 0)
        totals = tl.dot(a, b, totals, input_precision=EXACT)
    return tl.sum(totals, 0)


@triton.jit
def store_activation(z: Tile, places: Tile, exists: Tile, to: tl.tuple, code: tl.constexpr) -> None:
    """`to` is (outputs, slopes, the dropout seed or None, the layer's number, the fraction to drop)."""
    outputs, slopes, seed, number, dropout = to
    a, slope = activate(code, z)
    if seed is not None:
        kept = (tl.rand(tl.load(seed) + (number.to(tl.int64) << 32), places) >= dropout) / (1 - dropout)
        a, slope = a * kept, slope * kept
    tl.store(outputs + places, a, exists)
    tl.store(slopes + places, slope, exists)


@triton.jit
def learn(parameter: Learnable, places: Tile, exists: Tile, gradient: Tile, rule: tl.tuple) -> None:
    """`rule` is (the run's coefficients, a pointer to the step's, whether momentum is Nesterov's).

    `engines/coefficients.py` has the formulas.
    """
    run, step, nesterov = rule
    rate, shrink, step_size, epsilon = tl.load(step), tl.load(step + 1), tl.load(step + 2), tl.load(step + 3)
    value = tl.load(parameter.value + places, exists)
    if parameter.decays is not None:
        value *= tl.maximum(1 - rate * tl.load(parameter.decays + places, exists), 0)
    g = gradient + run.l2 * value + run.l1 * ((value > 0).to(tl.float32) - (value < 0).to(tl.float32))
    direction = g
    if parameter.first is not None:
        first = run.beta1 * tl.load(parameter.first + places, exists) + run.rest1 * g
        direction = tl.where(nesterov, g + run.beta1 * first, first)
    if parameter.second is not None:
        second = run.beta2 * tl.load(parameter.second + places, exists, 0) + run.rest2 * g * g
        direction /= tl.sqrt(second) + epsilon
    value = shrink * value - step_size * direction

    tl.debug_barrier()  # several threads may have to read a number before its owner replaces it
    tl.store(parameter.value + places, value, exists)
    tl.store(parameter.gradient + places, gradient, exists)
    if parameter.first is not None:
        tl.store(parameter.first + places, first, exists)
    if parameter.second is not None:
        tl.store(parameter.second + places, second, exists)
