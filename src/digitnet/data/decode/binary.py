"""IDX and .npy files: a header that gives a type and a shape, then the values."""

import math
import tokenize
from typing import IO, Any

import numpy as np

from digitnet.arrays import Array
from digitnet.data.find.entries import Entry, damaged
from digitnet.data.limits import check_bytes, check_count
from digitnet.errors import DigitnetError
from digitnet.language import msg

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_READ_BYTES = 2**20  # unzipping makes a copy of each piece, so pieces are kept small


def read_idx(entry: Entry) -> Array:
    with entry.open() as stream:
        magic = stream.read(4)
        known = len(magic) == 4 and magic[:2] == b"\0\0" and magic[2] in _IDX_TYPES and 1 <= magic[3] <= 4
        if not known or len(sizes := stream.read(4 * magic[3])) < 4 * magic[3]:
            raise damaged(str(entry), msg("its header cannot be read"))
        shape = tuple(np.frombuffer(sizes, ">u4").tolist())
        return _read_values(str(entry), stream, np.dtype(_IDX_TYPES[magic[2]]), shape)


def read_npy(entry: Entry) -> Array:
    """Reads the header itself, where `np.load` would trust it."""
    with entry.open() as stream:
        try:
            if np.lib.format.read_magic(stream) == (1, 0):
                shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
            else:
                shape, fortran, dtype = np.lib.format.read_array_header_2_0(stream)
        except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
            raise damaged(str(entry), msg("its header cannot be read")) from error
        if dtype.kind not in "buifSU":
            raise DigitnetError(
                msg(
                    "{name} holds {type}. Save it again as numbers or text, with array.astype(float) or "
                    "array.astype(str).",
                    name=str(entry),
                    type=msg("pickled objects, which are never opened") if dtype.hasobject else str(dtype),
                )
            )
        values = _read_values(str(entry), stream, dtype, shape[::-1] if fortran else shape)
        return values.T if fortran else values


def _read_values(name: str, stream: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    size, promise = math.prod(shape) * dtype.itemsize, "×".join(map(str, shape))
    if min((*shape, dtype.itemsize)) < 1:
        raise DigitnetError(msg("{name} is empty.", name=name))
    check_count(name, math.prod(shape))
    check_bytes(name, size)
    content = bytearray()  # grows with what is really there, whatever the header says
    while len(content) < size and (piece := stream.read(min(size - len(content), _READ_BYTES))):
        content += piece
    if len(content) < size or stream.read(1):  # also makes gzip and zip check their sums
        raise damaged(name, msg("it does not hold the {shape} values that its header gives", shape=promise))
    values = np.frombuffer(content, dtype).reshape(shape)
    return values if dtype.isnative else values.byteswap(inplace=True).view(dtype.newbyteorder())
