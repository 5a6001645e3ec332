"""How kernels read records and arrays. NUMBA_BOUNDSCHECK=1 checks every access, vector ones too."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic, models, register_model

from digitnet.compiler.language import F32, I8, I32, I64, Emitter, define, primitive
from digitnet.compiler.records import ArrayOf, Record
from digitnet.compiler.target import BOUNDS_CHECKED, LANES
from digitnet.compiler.vector import FLOATS, WORDS, as_vector, splat

_ADDRESS = I8.as_pointer()


class RecordType(types.Type):  # type: ignore[misc]
    def __init__(self, record: type[Record]) -> None:
        self.record = record
        super().__init__(record.__name__)


class ArrayType(types.Type):  # type: ignore[misc]
    """Indexed as in NumPy, without negative indices. One index more picks a lane of a vector."""

    def __init__(self, kind: ArrayOf) -> None:
        self.kind = kind
        super().__init__(f"{kind.element}[{kind.dimensions}]")

    def indexed(self, index: Any) -> Any:
        if isinstance(index, types.SliceType):
            return self
        element, left = self.kind.element, self.kind.dimensions - getattr(index, "count", 1)
        if left > 0:
            return ArrayType(ArrayOf(element, left))
        if element == "vector":
            return FLOATS if left == 0 else types.float32
        return getattr(types, element) if isinstance(element, str) else RecordType(element)


@register_model(RecordType)
class _RecordModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, record: RecordType) -> None:
        super().__init__(manager, record, _ADDRESS)


@register_model(ArrayType)
class _ArrayModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, array: ArrayType) -> None:
        super().__init__(manager, array, ir.LiteralStructType([_ADDRESS] + [I64] * array.kind.dimensions))


def _field_type(record: RecordType, name: str) -> Any:
    kind = record.record.kinds[name]
    return ArrayType(kind) if isinstance(kind, ArrayOf) else types.float32 if kind is float else types.int64


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> Any:
        return _field_type(record, name)


@lower_getattr_generic(RecordType)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, record: RecordType, address: Any, name: str) -> Any:
    def constant(offset: int, kind: Any) -> Any:
        value = read(builder, builder.gep(address, [I64(getattr(record.record, name).offset + offset)]), kind)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so it leaves loops
        return value

    kind = context.get_value_type(_field_type(record, name))
    if not isinstance(kind, ir.LiteralStructType):
        return constant(0, kind)
    return cgutils.make_anonymous_struct(builder, [constant(8 * n, part) for n, part in enumerate(kind)])


def read(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def write(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


def locate(emit: Emitter, position: int, array: Any, indices: list[Any], span: Any = 1) -> Any:
    """The address of array[indices], for the argument at `position`. `span` entries from there are used."""
    builder, kind = emit.builder, emit.types[position].kind
    data, *shape = cgutils.unpack_tuple(builder, array, 1 + kind.dimensions)
    offset = I64(0)
    for axis, size in enumerate(shape + [I64(LANES)] * (kind.element == "vector")):
        offset = builder.mul(offset, size)
        if axis < len(indices):
            offset = builder.add(offset, indices[axis])
            count = span if axis == len(indices) - 1 else 1
            _check(emit, indices[axis], I64(count) if isinstance(count, int) else count, size)
    return builder.gep(data, [builder.mul(offset, I64(kind.dtype.itemsize))], inbounds=True)


def _check(emit: Emitter, start: Any, count: Any, size: Any) -> None:
    if BOUNDS_CHECKED:
        builder = emit.builder
        outside = [builder.icmp_unsigned(">", end, size) for end in (start, builder.add(start, count))]
        with cgutils.if_unlikely(builder, builder.or_(*outside)):
            emit.context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))


def _indices(emit: Emitter, index: Any) -> list[Any]:
    if not isinstance(emit.types[1], types.BaseTuple):
        return [emit.integer(index, 1)]
    parts = zip(cgutils.unpack_tuple(emit.builder, index), emit.types[1], strict=True)
    return [emit.context.cast(emit.builder, part, kind, types.int64) for part, kind in parts]


def _get(emit: Emitter, array: Any, index: Any) -> Any:
    builder = emit.builder
    shape = cgutils.unpack_tuple(builder, array, 1 + emit.types[0].kind.dimensions)[1:]
    if isinstance(emit.types[1], types.SliceType):  # only array[start:]
        start = emit.context.make_helper(builder, emit.types[1], index).start
        parts = [locate(emit, 0, array, [start], 0), builder.sub(shape[0], start), *shape[1:]]
        return cgutils.make_anonymous_struct(builder, parts)
    indices = _indices(emit, index)
    address = locate(emit, 0, array, indices)
    if isinstance(emit.result, ArrayType):
        return cgutils.make_anonymous_struct(builder, [address, *shape[len(indices) :]])
    if isinstance(emit.result, RecordType):
        return address
    return read(builder, address, emit.context.get_value_type(emit.result))


def _set(emit: Emitter, array: Any, index: Any, value: Any) -> None:
    element = emit.types[0].indexed(emit.types[1])
    if element == FLOATS:
        value = as_vector(emit, value, 2)
    else:
        value = emit.context.cast(emit.builder, value, emit.types[2], element)
    write(emit.builder, locate(emit, 0, array, _indices(emit, index)), value)


define(operator.getitem, ArrayType.indexed, _get, ArrayType, types.Any)
define(operator.setitem, types.none, _set, ArrayType, types.Any, types.Any)
define(len, types.int64, lambda emit, array: emit.builder.extract_value(array, 1), ArrayType)


def _load_lanes(emit: Emitter, position: int, row: Any, start: Any, lanes: int) -> Any:
    """`lanes` floats from a row of bytes or floats."""
    builder, address = emit.builder, locate(emit, position, row, [start], lanes)
    if emit.types[position].kind.element == "uint8":
        words = builder.zext(read(builder, address, ir.VectorType(I8, lanes)), ir.VectorType(I32, lanes))
        return builder.sitofp(words, ir.VectorType(F32, lanes))
    return read(builder, address, ir.VectorType(F32, lanes))


@primitive(FLOATS)
def load(emit: Emitter, row: Any, start: Any) -> Any:
    """row[start : start + LANES], as floats."""
    return _load_lanes(emit, 0, row, emit.integer(start, 1), LANES)


@primitive(WORDS)
def load_words(emit: Emitter, row: Any, start: Any) -> Any:
    """row[start : start + LANES], of a row of bytes."""
    address = locate(emit, 0, row, [emit.integer(start, 1)], LANES)
    return emit.builder.zext(read(emit.builder, address, ir.VectorType(I8, LANES)), WORDS.llvm)


@primitive(types.none)
def store(emit: Emitter, row: Any, start: Any, vector: Any) -> None:
    """row[start : start + LANES] = vector. A row of bytes takes floats from 0 to 255, and rounds them."""
    builder = emit.builder
    if emit.types[0].kind.element == "uint8":
        words = builder.fptosi(builder.fadd(vector, splat(builder, F32(0.5)), flags=["contract"]), WORDS.llvm)
        vector = builder.trunc(words, ir.VectorType(I8, LANES))
    write(builder, locate(emit, 0, row, [emit.integer(start, 1)], LANES), vector)


@primitive(lambda row, positions: FLOATS if row.kind.element == "float32" else WORDS)
def gather(emit: Emitter, row: Any, positions: Any) -> Any:
    """row[positions], of a row of float32 or int32."""
    builder, vector = emit.builder, emit.result.llvm(ir.Undefined)
    for lane in map(I32, range(LANES)):
        address = locate(emit, 0, row, [builder.zext(builder.extract_element(positions, lane), I64)])
        vector = builder.insert_element(vector, read(builder, address, vector.type.element), lane)
    return vector


@primitive(types.none)
def copy(emit: Emitter, destination: Any, source: Any, count: Any) -> None:
    """destination[:count] = source[:count], for rows of one type."""
    count = emit.integer(count, 2)
    addresses = [locate(emit, n, row, [I64(0)], count) for n, row in enumerate((destination, source))]
    cgutils.raw_memcpy(emit.builder, *addresses, count, emit.types[0].kind.dtype.itemsize)


@primitive(types.none)
def prefetch(emit: Emitter, array: Any, byte: Any) -> None:
    """Start fetching the cache line this many bytes into the array. It need not exist."""
    address = emit.builder.gep(emit.builder.extract_value(array, 0), [emit.integer(byte, 1)])
    emit.call("llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


@primitive(types.int64)
def append_nonzero(emit: Emitter, values: Any, positions: Any, count: Any, row: Any, start: Any) -> Any:
    """Add the nonzero entries of row[start : start + 8] to a list of `count`; return the new count.

    It has no branch: a table says how each pattern of zeros packs, and all eight lanes are written.
    """
    builder, count, start = emit.builder, emit.integer(count, 2), emit.integer(start, 4)
    eight = _load_lanes(emit, 3, row, start, 8)
    pattern = builder.bitcast(builder.fcmp_unordered("!=", eight, eight.type(None)), I8)
    packings = [sorted(range(8), key=lambda lane: not bits >> lane & 1) for bits in range(256)]
    flat = ir.ArrayType(I8, 256 * 8)(bytearray(lane for packing in packings for lane in packing))
    table = builder.bitcast(cgutils.global_constant(builder.module, f"packings{id(flat)}", flat), _ADDRESS)
    entry = builder.gep(table, [builder.mul(builder.zext(pattern, I64), I64(8))])
    lanes = read(builder, entry, ir.VectorType(I8, 8))
    wide_lanes, packed = builder.zext(lanes, ir.VectorType(I32, 8)), eight
    for lane in map(I32, range(8)):  # LLVM makes one permutation of this
        source = builder.extract_element(wide_lanes, lane)
        packed = builder.insert_element(packed, builder.extract_element(eight, source), lane)
    short = ir.IntType(16)
    places = builder.add(
        builder.zext(lanes, ir.VectorType(short, 8)), splat(builder, builder.trunc(start, short), 8)
    )
    write(builder, locate(emit, 0, values, [count], 8), packed)
    write(builder, locate(emit, 1, positions, [count], 8), places)
    return builder.add(count, builder.ctpop(builder.zext(pattern, I64)))
