"""Which samples a model learnt from, so that a score on them is never taken for a test score."""

import base64
import json
import math
import string
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Array
from digitnet.compiler.threads import in_pieces, threads_for
from digitnet.network.input_format import dense

Digests = NDArray[np.uint64]

MOST_REMEMBERED = 8_000_000  # a safetensors header holds 100 MB

_BASE64 = f"{string.ascii_letters}{string.digits}+/".encode()
_PIECE_VALUES = 2**19


@dataclass(frozen=True, eq=False)
class Learnt:
    packed: str = ""  # the digests in base64, as they are saved. Only scoring needs them unpacked.
    mnist: int = 0  # and the first so many of MNIST's training images
    fingerprint: tuple[int, ...] = ()  # all that format 1 kept: the size and a checksum of the whole data

    @cached_property
    def digests(self) -> Digests:
        return np.frombuffer(base64.b64decode(self.packed), "<u8")

    def plus(self, digests: Digests | None = None, mnist: int = 0) -> "Learnt":
        joined = self.digests if digests is None else np.concatenate([digests, self.digests])
        packed = base64.b64encode(joined[:MOST_REMEMBERED].astype("<u8").data).decode()
        return Learnt(packed, max(mnist, self.mnist), self.fingerprint)

    def json_text(self) -> str:
        """`json.dumps` would take longer over the digests than all the rest of saving."""
        rest = json.dumps({"mnist": self.mnist, "fingerprint": self.fingerprint})
        return f'{{"digests": "{self.packed}", {rest[1:]}'

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        packed = fields["digests"]
        padding = packed.encode().translate(None, _BASE64)
        is_whole = len(packed) % 4 == 0 == (len(packed) // 4 * 3 - len(padding)) % 8
        if not (is_whole and padding in (b"", b"=", b"==") and packed.endswith(padding.decode())):
            raise ValueError("the digests of its training samples cannot be read")
        return cls(packed, int(fields["mnist"]), tuple(map(int, fields["fingerprint"])))


def digests_of(rows: Any) -> Digests:
    """64 bits for each of (n, values), whatever type holds them. Model files rely on this as it is."""
    digests = np.empty(rows.shape[0], np.uint64)
    mixed = np.arange(1, 2 * rows.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(factor)

    def digest(values: Array) -> Digests:
        if padding := -values.shape[1] % 4 * (values.dtype == np.uint8):
            values = np.pad(values, ((0, 0), (0, padding)))
        words = np.ascontiguousarray(values).view("<u4")
        return np.asarray(np.einsum("ij,j->i", words, mixed[: words.shape[1]] | np.uint64(1)))

    def fill(part: slice) -> None:
        values = dense(rows[part])
        if values.dtype == np.uint8:
            digests[part] = digest(values)
            return
        with np.errstate(all="ignore"):
            as_bytes = values.astype(np.uint8)
            # Small values keep what float32 does, which a text file or another library does not change.
            rough = np.add(values, 0, dtype=np.float32, casting="unsafe")
            if not -(2**16) < rough.min() <= rough.max() < 2**16:  # or else the rest is 0, and adds nothing
                rest = np.where(np.abs(rough) < 2**16, 0, np.rint(values - rough))
                rough = np.hstack([rough, rest.astype(np.float32) + np.float32(0)])
        are_bytes = (as_bytes == values).all(axis=1)
        digests[part] = digest(rough)
        digests[part][are_bytes] = digest(as_bytes[are_bytes])

    in_pieces(len(digests), _PIECE_VALUES // rows.shape[1] + 1, threads_for(math.prod(rows.shape)), fill)
    return digests
