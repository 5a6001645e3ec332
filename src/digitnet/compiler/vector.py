"""Vector: LANES numbers held in registers, with NumPy's operators. LLVM lowers it to any processor."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from digitnet.compiler.language import F32, I32, Emitter, define, inline, primitive
from digitnet.compiler.records import Vector
from digitnet.compiler.target import LANES


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, scalar: Any, element: Any) -> None:
        self.scalar, self.llvm = scalar, ir.VectorType(element, LANES)
        super().__init__(f"Vector[{scalar}]")


@register_model(VectorType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


FLOATS, WORDS = VectorType(types.float32, F32), VectorType(types.uint32, I32)
MASK = VectorType(types.boolean, ir.IntType(1))


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))([I32(n) for n in lanes]))


def splat(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    one = builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(I32, lanes)(None))


def as_vector(emit: Emitter, value: Any, position: int, vector: VectorType = FLOATS) -> Any:
    """The argument at `position`; a scalar is broadcast."""
    if isinstance(emit.types[position], VectorType):
        assert emit.types[position] == vector, "convert between floats and words explicitly"
        return value
    return splat(emit.builder, emit.context.cast(emit.builder, value, emit.types[position], vector.scalar))


def _vector_among(*operands: Any) -> VectorType:
    return next(operand for operand in operands if isinstance(operand, VectorType))


def _define_operator(name: str, result: Any, apply: Callable[[Any, bool, Any, Any], Any]) -> None:
    def emit_operator(emit: Emitter, left: Any, right: Any) -> Any:
        vector = _vector_among(*emit.types)
        operands = as_vector(emit, left, 0, vector), as_vector(emit, right, 1, vector)
        return apply(emit.builder, vector == FLOATS, *operands)

    functions = {getattr(operator, f"__{prefix}{name}__", None) for prefix in ("", "i")} - {None}
    for function in functions:
        for pattern in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
            define(function, result, emit_operator, *pattern)


def _arithmetic(on_floats: str, on_words: str) -> Callable[[Any, bool, Any, Any], Any]:
    # A product and a sum may fuse. Nothing else is reordered, and NaN spreads as it should.
    return lambda builder, floats, a, b: (
        getattr(builder, on_floats)(a, b, flags=["contract"]) if floats else getattr(builder, on_words)(a, b)
    )


def _comparison(sign: str) -> Callable[[Any, bool, Any, Any], Any]:
    return lambda builder, floats, a, b: (builder.fcmp_ordered if floats else builder.icmp_unsigned)(
        sign, a, b
    )


for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", ""),
    "and": ("", "and_"),
    "xor": ("", "xor"),
    "lshift": ("", "shl"),
    "rshift": ("", "lshr"),
}.items():
    _define_operator(_name, _vector_among, _arithmetic(*_instructions))
for _name, _sign in {"lt": "<", "gt": ">", "eq": "=="}.items():
    _define_operator(_name, MASK, _comparison(_sign))


@primitive(FLOATS)
def full(emit: Emitter, scalar: Any) -> Any:
    return as_vector(emit, scalar, 0)


@primitive(WORDS)
def lane_numbers(emit: Emitter) -> Any:
    return WORDS.llvm([I32(lane) for lane in range(LANES)])


@primitive(FLOATS)
def where(emit: Emitter, mask: Any, yes: Any, no: Any) -> Any:
    return emit.builder.select(mask, as_vector(emit, yes, 1), as_vector(emit, no, 2))


@primitive(FLOATS)
def to_floats(emit: Emitter, words: Any) -> Any:
    """Words must be below 2³¹, as most processors convert only signed numbers quickly."""
    return emit.builder.sitofp(words, FLOATS.llvm)


@primitive(WORDS)
def to_words(emit: Emitter, floats: Any) -> Any:
    """Rounds toward zero."""
    return emit.builder.fptosi(floats, WORDS.llvm)


@primitive(FLOATS)
def _from_bits(emit: Emitter, words: Any) -> Any:
    return emit.builder.bitcast(words, FLOATS.llvm)


@primitive(FLOATS)
def sqrt(emit: Emitter, floats: Any) -> Any:
    return emit.call(f"llvm.sqrt.v{LANES}f32", FLOATS.llvm, floats)


def _fold(builder: Any, floats: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := floats.type.count // 2) > 0:
        floats = combine(*(shuffle(builder, floats, floats, list(range(n, n + half))) for n in (0, half)))
    return builder.extract_element(floats, I32(0))


@primitive(types.float32)
def total(emit: Emitter, floats: Any) -> Any:
    return _fold(emit.builder, floats, emit.builder.fadd)


@primitive(types.float32)
def largest(emit: Emitter, floats: Any) -> Any:
    builder = emit.builder
    return _fold(builder, floats, lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@inline
def clip(x: Vector, low: float, high: float) -> Vector:
    x = where(x < low, low, x)
    return where(x > high, high, x)


@inline
def exp(x: Vector) -> Vector:
    """eˣ = 2ⁿ eʳ with |r| ≤ ln 2 / 2, where six terms of the series reach float32's precision."""
    x = clip(x, -87.0, 87.0)
    exponent = to_words(where(x == x, x, 0.0) * 1.4426950408889634 + 127.5)  # n, with float32's bias
    n = to_floats(exponent) - 127.0
    r = x - n * 0.693359375 + n * 2.1219444005469057e-4  # ln 2 in two parts, the first exact
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * _from_bits(exponent << 23)


@inline
def normal(x: Vector) -> tuple[Vector, Vector]:
    """The standard normal's Φ(x) and density, to 1e-7 by Abramowitz and Stegun's formula 26.2.17."""
    density = 0.3989422804014327 * exp(-0.5 * x * x)
    t = 1 / (1 + 0.2316419 * where(x < 0, 0 - x, x))
    series = 0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
    tail = density * t * series
    return where(x < 0, tail, 1 - tail), density


@inline
def uniform(counters: Vector) -> Vector:
    """A number in [0, 1) for each word, by Chris Wellons's lowbias32 hash."""
    bits = (counters ^ (counters >> 16)) * 0x7FEB352D
    bits = (bits ^ (bits >> 15)) * 0x846CA68B
    return to_floats(bits >> 8) * 2.0**-24
