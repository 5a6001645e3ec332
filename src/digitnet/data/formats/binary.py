"""IDX and .npy files: a header that gives a type and a shape, then the values."""

import math
import tokenize
from typing import IO, Any

import numpy as np

from digitnet.data.entries import Entry
from digitnet.data.limits import check_bytes, check_count
from digitnet.data.raw import Array
from digitnet.errors import DigitnetError

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_READ_BYTES = 2**22  # unzipping makes a copy of each piece, so pieces are kept small


def is_idx(start: bytes) -> bool:
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _IDX_TYPES


def read_idx(entry: Entry) -> Array:
    with entry.open() as stream:
        magic = stream.read(4)
        if not is_idx(magic) or not 1 <= magic[3] <= 4:
            raise DigitnetError(
                f"{entry} is not an IDX file of images or labels: it starts with {magic.hex(' ')}."
            )
        sizes = stream.read(4 * magic[3])
        if len(sizes) < 4 * magic[3]:
            raise DigitnetError(f"{entry} is cut short in its header. Fetch or save it again.")
        shape = tuple(np.frombuffer(sizes, ">u4").tolist())
        return _read_values(entry, stream, np.dtype(_IDX_TYPES[magic[2]]), shape)


def read_npy(entry: Entry) -> Array:
    """Reads the header itself, where `np.load` would allocate whatever it asks for."""
    with entry.open() as stream:
        try:
            if np.lib.format.read_magic(stream) == (1, 0):
                shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
            else:
                shape, fortran, dtype = np.lib.format.read_array_header_2_0(stream)
        except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
            raise DigitnetError(
                f"{entry} is damaged: its .npy header cannot be read. Save it again."
            ) from error
        if dtype.kind not in "buifSU":
            raise DigitnetError(
                f"{entry} holds {'pickled objects, which are never opened' if dtype.hasobject else dtype}. "
                "Save it again as numbers or text, as with array.astype(float) or array.astype(str)."
            )
        values = _read_values(entry, stream, dtype, shape[::-1] if fortran else shape)
        return values.T if fortran else values


def _read_values(entry: Entry, stream: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    count, promise = math.prod(shape), "×".join(map(str, shape))
    if min((*shape, dtype.itemsize)) < 1:
        raise DigitnetError(f"{entry} is empty: its header gives the shape {promise}.")
    check_count(f"The header of {entry}", count)
    check_bytes(f"By its header, {entry}", count * dtype.itemsize)
    content = bytearray()  # grows with what is really there, whatever the header says
    while (missing := count * dtype.itemsize - len(content)) and (
        piece := stream.read(min(missing, _READ_BYTES))
    ):
        content += piece
    if missing:
        row = len(content) * math.prod(shape[:1]) // (count * dtype.itemsize) + 1
        raise DigitnetError(
            f"{entry} is cut short in row {row:,}: its header promises {promise} values. "
            "Fetch or save it again."
        )
    if stream.read(1):  # also makes gzip and zip check their sums
        raise DigitnetError(
            f"{entry} is damaged: it holds more than the {promise} values that its header gives."
        )
    values = np.frombuffer(content, dtype).reshape(shape)
    return values if dtype.isnative else values.byteswap(inplace=True).view(dtype.newbyteorder())
