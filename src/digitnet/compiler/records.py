"""Records: C structures that Python fills in and kernels read by field name."""

import ctypes
import functools
import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeAlias, get_type_hints

import numpy as np
from numpy.typing import DTypeLike, NDArray

from digitnet.compiler.target import LANES

CACHE_LINE = 64


@dataclass(frozen=True)
class ArrayOf:
    """A C-contiguous array. Its element is a NumPy type's name, "vector" (LANES floats) or a Record."""

    element: Any
    dimensions: int

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = np.dtype("float32" if self.element == "vector" else self.element)
        return dtype

    def describe(self, array: NDArray[Any]) -> tuple[int, ...]:
        """The address and shape. Kernels trust these, so this is checked on every call."""
        inner = (LANES,) if self.element == "vector" else ()
        fits = array.ndim == self.dimensions + len(inner) and array.shape[self.dimensions :] == inner
        if not (fits and array.dtype == self.dtype and array.flags.c_contiguous):
            raise TypeError(f"Expected {self}; got {array.dtype} {array.shape}, strides {array.strides}.")
        return (array.ctypes.data, *array.shape[: self.dimensions])


Vector: TypeAlias = Any  # in kernels: LANES numbers with NumPy's operators
Vectors1: TypeAlias = Annotated[Any, ArrayOf("vector", 1)]
Vectors2: TypeAlias = Annotated[Any, ArrayOf("vector", 2)]
Floats1: TypeAlias = Annotated[Any, ArrayOf("float32", 1)]
Floats2: TypeAlias = Annotated[Any, ArrayOf("float32", 2)]
Bytes2: TypeAlias = Annotated[Any, ArrayOf("uint8", 2)]
Ints1: TypeAlias = Annotated[Any, ArrayOf("int32", 1)]
Ints2: TypeAlias = Annotated[Any, ArrayOf("int32", 2)]
Longs1: TypeAlias = Annotated[Any, ArrayOf("int64", 1)]
Shorts2: TypeAlias = Annotated[Any, ArrayOf("uint16", 2)]
Longs2: TypeAlias = Annotated[Any, ArrayOf("int64", 2)]


class _RecordType(type(ctypes.Structure)):  # type: ignore[misc]
    def __init__(cls, *args: Any) -> None:
        super().__init__(*args)
        hints = get_type_hints(cls, include_extras=True)
        cls.kinds = {
            name: getattr(hint, "__metadata__", [hint])[0] for name, hint in hints.items() if name != "kinds"
        }
        if cls.kinds:  # a subclass's fields follow those that it inherits
            cls._fields_ = [(name, _c_type(cls.kinds[name])) for name in cls.__annotations__]


def _c_type(kind: Any) -> Any:
    if isinstance(kind, ArrayOf):
        return ctypes.c_int64 * (1 + kind.dimensions)
    return {int: ctypes.c_int64, bool: ctypes.c_int64, float: ctypes.c_float}[kind]


_Structure: Any = ctypes.Structure  # type checkers cannot follow a subclass of its metaclass


class Record(_Structure, metaclass=_RecordType):  # type: ignore[misc]
    """Fields are int, bool, float (32 bits) or arrays; those left out are zero or empty.

    A kernel may write to a record's arrays, but the record itself is constant while the kernel runs.
    """

    kinds: ClassVar[dict[str, Any]]

    def __init__(self, **fields: Any) -> None:
        super().__init__()
        self.arrays: dict[str, Any] = {}  # keeps them alive, and lets Python read the results
        self.update(**fields)

    def update(self, **fields: Any) -> None:
        for name, value in fields.items():
            kind = self.kinds[name]
            if isinstance(kind, ArrayOf):
                self.arrays[name] = value
                if isinstance(value, list):  # of records
                    value = self.arrays[f"{name} table"] = np.frombuffer(b"".join(value), kind.dtype)
                value = kind.describe(value)
            setattr(self, name, value)


def zeros(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def vectors_for(count: int) -> int:
    return -(-count // LANES)
