"""Which samples a model learnt from, so that a score on them is never taken for a test score."""

import base64
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Array, chunks
from digitnet.network.input_format import dense

Digests = NDArray[np.uint64]

MOST_REMEMBERED = 8_000_000  # a safetensors header holds 100 MB


@dataclass(frozen=True, eq=False)
class Learnt:
    digests: Digests = field(default_factory=lambda: np.empty(0, np.uint64))
    mnist: int = 0  # and the first so many of MNIST's training images
    fingerprint: tuple[int, ...] = ()  # all that format 1 kept: the size and a checksum of the whole data

    def plus(self, digests: Digests | None = None, mnist: int = 0) -> "Learnt":
        joined = self.digests if digests is None else np.concatenate([digests, self.digests])
        return Learnt(joined[:MOST_REMEMBERED], max(mnist, self.mnist), self.fingerprint)

    def to_json(self) -> dict[str, Any]:
        packed = base64.b64encode(self.digests.astype("<u8").tobytes()).decode()
        return {"digests": packed, "mnist": self.mnist, "fingerprint": self.fingerprint}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        digests = np.frombuffer(base64.b64decode(fields["digests"]), "<u8")
        return cls(digests, int(fields["mnist"]), tuple(map(int, fields["fingerprint"])))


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

    for part in chunks(rows, 2**19):
        values = dense(rows[part])
        if values.dtype == np.uint8:
            digests[part] = digest(values)
            continue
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
    return digests
