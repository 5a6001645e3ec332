"""MATLAB's own format, of versions 5 to 7: nested elements, each a type, a length and that many bytes.

SciPy's reader trusts the types and sizes in a file, so a damaged one can crash the process.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from digitnet.data.limits import check_bytes, check_count
from digitnet.errors import DigitnetError
from digitnet.language import msg

MAX_PARTS = 200_000  # arrays and groups in a MAT or HDF5 file

_HEADER_BYTES, _PIECE_BYTES = 128, 2**22
_COMPRESSED, _UTF8 = 15, 16
_STORED_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_STORED_TYPES |= {_UTF8: "u1", 17: "u2", 18: "u4"}
_CELL, _STRUCT, _CHAR, _SPARSE, _OPAQUE = 1, 2, 4, 5, 17
_NUMBER_CLASSES = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), start=6))
_COMPLEX_FLAG, _LOGICAL_FLAG = 0x800, 0x200

Element = tuple[int, memoryview]


class Budget:
    """Adds up what one file unpacks to, before the memory is spent."""

    def __init__(self, name: str, file_size: int) -> None:
        self.name, self._file_size, self._bytes, self._parts = name, file_size, 0, 0

    def spend(self, size: int, parts: int = 1) -> None:
        self._bytes += size
        self._parts += parts
        check_bytes(self.name, self._bytes, self._file_size)
        check_count(self.name, self._parts, msg("arrays"), MAX_PARTS)

    def refuse(self, variable: str) -> NoReturn:
        raise DigitnetError(
            msg(
                "In {name}, {variable!r} is not an array of real numbers or text. "
                "Save the file again with only such arrays.",
                name=self.name,
                variable=variable[:100],
            )
        )

    def dense(self, shape: tuple[int, ...], rows: Any, starts: Any, values: NDArray[Any]) -> NDArray[Any]:
        """Of a sparse matrix. Column c has the entries from starts[c] up to starts[c + 1]."""
        self.spend(math.prod(shape) * values.itemsize)
        count, matrix = int(starts[-1]), np.zeros(shape, values.dtype)
        columns = np.searchsorted(starts, np.arange(len(rows[:count])), side="right") - 1
        matrix[rows[:count], columns] = values[:count]
        return matrix


def text_of(codes: NDArray[Any]) -> object:
    """A matrix of characters as one str, or as an array with one for each row."""
    if not codes.size:
        return ""
    rows = ["".join(map(chr, row)) for row in codes.reshape(len(codes), -1).tolist()]
    return rows[0] if len(rows) == 1 else np.array([row.rstrip() for row in rows])


class Mat5:
    def __init__(self, content: bytes, name: str) -> None:
        self._content, self._budget = memoryview(content), Budget(name, len(content))
        self._order = {b"IM": "<", b"MI": ">"}[content[_HEADER_BYTES - 2 : _HEADER_BYTES]]

    def variables(self) -> dict[str, object]:
        found = {}
        for kind, content in self._elements(self._content[_HEADER_BYTES:]):
            matrix = next(self._elements(self._unzip(content)))[1] if kind == _COMPRESSED else content
            name, value = self._matrix(matrix, "")
            found[name] = value
        return {name: value for name, value in found.items() if name}  # MATLAB's own notes have no name

    def _elements(self, content: memoryview) -> Iterator[Element]:
        at = 0
        while at < len(content):
            kind, size = struct.unpack_from(f"{self._order}II", content, at)
            if kind >> 16:  # a short element shares its first word between the two
                kind, size, start, end = kind & 0xFFFF, kind >> 16, at + 4, at + 8
            else:
                start, end = at + 8, at + 8 + size + (0 if kind == _COMPRESSED else -size % 8)
            if start + size > len(content):
                raise EOFError
            yield kind, content[start : start + size]
            at = end

    def _unzip(self, packed: memoryview) -> memoryview:
        stream, content = zlib.decompressobj(), bytearray()
        for start in range(0, len(packed), _PIECE_BYTES // 1024):  # zlib expands at most about 1,000 times
            piece = stream.decompress(packed[start : start + _PIECE_BYTES // 1024])
            self._budget.spend(len(piece), parts=0)
            content += piece
        return memoryview(content)

    def _numbers(self, element: Element) -> NDArray[Any]:
        return np.frombuffer(element[1], self._order + _STORED_TYPES[element[0]])

    def _matrix(self, content: memoryview, variable: str) -> tuple[str, object]:
        self._budget.spend(0)
        if not content:
            return variable, np.zeros((0, 0))
        parts = self._elements(content)
        flags = int(self._numbers(next(parts))[0])
        kind = flags & 0xFF
        shape = () if kind == _OPAQUE else tuple(self._numbers(next(parts))[:32].tolist())
        variable = bytes(next(parts)[1]).decode() or variable
        if flags & _COMPLEX_FLAG or kind not in (_CELL, _STRUCT, _CHAR, _SPARSE, *_NUMBER_CLASSES):
            self._budget.refuse(variable)
        if kind == _CELL:
            return variable, [self._matrix(cell, variable)[1] for _, cell in parts]
        if kind == _STRUCT:
            return variable, self._struct(parts, variable)
        if kind == _SPARSE:
            rows, starts, last = self._numbers(next(parts)), self._numbers(next(parts)), next(parts)
            values = np.ones(len(rows), bool) if flags & _LOGICAL_FLAG else self._numbers(last)
            return variable, self._budget.dense(shape, rows, starts, values)
        element = next(parts)
        values = self._numbers(element)
        if kind == _CHAR:
            if element[0] == _UTF8:
                values = np.frombuffer(bytes(element[1]).decode().encode("utf-32-le"), "<u4")
            return variable, text_of(values.reshape(shape, order="F") if values.size else values)
        # MATLAB stores whole numbers in the smallest type that holds them.
        dtype = np.dtype(bool if flags & _LOGICAL_FLAG else _NUMBER_CLASSES[kind])
        self._budget.spend(max(values.size * dtype.itemsize - values.nbytes, 0), parts=0)
        return variable, values.astype(dtype, copy=False).reshape(shape, order="F")

    def _struct(self, parts: Iterator[Element], variable: str) -> object:
        width, names = int(self._numbers(next(parts))[0]), bytes(next(parts)[1])
        self._budget.spend(0, parts=len(names) // width)
        fields = [names[at : at + width].partition(b"\0")[0].decode() for at in range(0, len(names), width)]
        values = [self._matrix(value, variable)[1] for _, value in parts]
        starts = range(0, len(values), len(fields)) if fields else [0]
        records = [dict(zip(fields, values[at : at + len(fields)], strict=True)) for at in starts]
        return records[0] if len(records) == 1 else records
