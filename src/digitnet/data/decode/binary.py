"""IDX and .npy files: a header that gives a type and a shape, then the values."""

import math
import tokenize
from pathlib import Path
from typing import IO, Any

import numpy as np

from digitnet.arrays import Array
from digitnet.data.find.entries import Entry, damaged
from digitnet.data.limits import check_bytes, check_count
from digitnet.errors import DigitnetError
from digitnet.language import msg

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_READ_BYTES = 2**18  # unzipping makes a copy of each piece, so pieces are kept small


def read_idx(entry: Entry) -> Array:
    with entry.open() as stream:
        magic = stream.read(4)
        known = len(magic) == 4 and magic[:2] == b"\0\0" and magic[2] in _IDX_TYPES and 1 <= magic[3] <= 4
        if not known or len(sizes := stream.read(4 * magic[3])) < 4 * magic[3]:
            raise damaged(str(entry), msg("its header cannot be read"))
        shape = tuple(np.frombuffer(sizes, ">u4").tolist())
        return _read_values(entry, stream, np.dtype(_IDX_TYPES[magic[2]]), shape)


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
        values = _read_values(entry, stream, dtype, shape[::-1] if fortran else shape)
        return values.T if fortran else values


def _read_values(entry: Entry, stream: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    name, stored = str(entry), entry.member_size if entry.open_member else Path(str(entry)).stat().st_size
    size, promise = math.prod(shape) * dtype.itemsize, "×".join(map(str, shape))
    if min((*shape, dtype.itemsize)) < 1:
        raise DigitnetError(msg("{name} is empty.", name=name))
    check_count(name, math.prod(shape))
    check_bytes(name, size)
    # The header is believed only as far as the file's size bears it out; then the room grows as it is needed.
    content, filled = np.empty(min(size, max(stored, _READ_BYTES)), np.uint8), 0
    while filled < size and (count := stream.readinto(content[filled : filled + _READ_BYTES].data)):  # type: ignore[attr-defined]
        if (filled := filled + count) == len(content) < size:
            content.resize(min(2 * filled, size), refcheck=False)
    if filled < size or stream.read(1):  # also makes gzip and zip check their sums
        raise damaged(name, msg("it does not hold the {shape} values that its header gives", shape=promise))
    values = content.view(dtype).reshape(shape)
    return values if dtype.isnative else values.byteswap(inplace=True).view(dtype.newbyteorder())
