"""Products of blocks: matrices that are LANES wide, stored as one Vector to a row."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from digitnet.compiler.language import F32, I64, Emitter, kernel, primitive
from digitnet.compiler.memory import locate, read, write
from digitnet.compiler.records import Vectors1
from digitnet.compiler.target import LANES, REGISTER_LANES, REGISTERS
from digitnet.compiler.vector import shuffle, splat

_HALF = 2 * REGISTER_LANES
_TALL = 8 if REGISTERS == 32 else 6  # rows of a tile: two registers each, and a few to spare
_SHORT = 4  # so a block of results needs three rows of slack


def _tile(height: int, *, transposed: bool) -> Callable[..., Any]:
    """A primitive that keeps `height` rows by half a Vector of a product in registers."""
    half = ir.VectorType(F32, _HALF)

    @primitive(types.none)
    def tile(
        emit: Emitter, out: Any, left: Any, right: Any, row: Any, lane: Any, depth: Any, add: Any
    ) -> None:
        builder = emit.builder
        rows = [builder.add(row, I64(n)) for n in range(height)]
        places = [locate(emit, 0, out, [n, lane], _HALF) for n in rows]
        sums = [cgutils.alloca_once_value(builder, half(None)) for _ in rows]
        with builder.if_then(add):
            for place, total in zip(places, sums, strict=True):
                builder.store(read(builder, place, half), total)

        with cgutils.for_range(builder, depth) as loop:
            k = loop.index
            factors = read(builder, locate(emit, 2, right, [k, lane], _HALF), half)
            for n, total in zip(rows, sums, strict=True):
                factor = read(builder, locate(emit, 1, left, [k, n] if transposed else [n, k]), F32)
                product = builder.fmul(splat(builder, factor, _HALF), factors, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for place, total in zip(places, sums, strict=True):
            write(builder, place, builder.load(total))

    return tile


def _product(*, transposed: bool) -> Callable[[Vectors1, Vectors1, Vectors1, int, int, int, bool], None]:
    tall, short = (_tile(height, transposed=transposed) for height in (_TALL, _SHORT))

    @kernel
    def product(
        out: Vectors1, left: Vectors1, right: Vectors1, rows: int, depth: int, width: int, add: bool
    ) -> None:
        row, rows = 0, rows + rows % 2
        while row < rows:
            is_tall = rows - row >= _TALL and rows - row != _TALL + 2  # 8 rows are 4 + 4, not 6 + 2
            for lane in range(0, width, _HALF):
                if is_tall:
                    tall(out, left, right, row, lane, depth, add)
                else:
                    short(out, left, right, row, lane, depth, add)
            row += _TALL if is_tall else _SHORT

    return product


# out[:rows, :width] (+)= left[:rows, :depth] @ right[:depth, :width]
multiply = _product(transposed=False)
# out[:rows, :width] (+)= left[:depth, :rows].T @ right[:depth, :width]
multiply_transposed = _product(transposed=True)


@primitive(types.none)
def _transpose_four(emit: Emitter, out: Any, block: Any, column: Any) -> None:
    """out[column : column + 4] = block[:, column : column + 4].T, with shuffles inside groups of four."""
    builder = emit.builder

    def joined(parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        halves = joined(parts[: len(parts) // 2]), joined(parts[len(parts) // 2 :])
        return shuffle(builder, *halves, list(range(4 * len(parts))))

    def mixed(first: Any, second: Any, picks: tuple[int, ...]) -> Any:
        return shuffle(builder, first, second, [at + pick for at in range(0, LANES, 4) for pick in picks])

    four = ir.VectorType(F32, 4)
    quads = [read(builder, locate(emit, 1, block, [I64(row), column], 4), four) for row in range(LANES)]
    a, b, c, d = (joined(quads[n::4]) for n in range(4))
    for n in (0, 2):
        upper, lower = (mixed(*pair, (n, LANES + n, n + 1, LANES + n + 1)) for pair in ((a, b), (c, d)))
        for m in (0, 2):
            place = locate(emit, 0, out, [builder.add(column, I64(n + m // 2))])
            write(builder, place, mixed(upper, lower, (m, m + 1, LANES + m, LANES + m + 1)))


@kernel
def transpose(out: Vectors1, block: Vectors1, columns: int) -> None:
    """out[:columns] = block[:LANES, :columns].T"""
    for column in range(0, columns, 4):
        _transpose_four(out, block, column)
