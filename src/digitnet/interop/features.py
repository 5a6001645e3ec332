"""Bringing a table of any numeric features, dense or sparse, to rows that train well."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from digitnet.arrays import Rows, Weights
from digitnet.data.limits import check_count
from digitnet.errors import DigitnetError

MAX_DENSE_VALUES = 2_000_000_000  # of a sparse matrix, which training holds as dense float32
_CACHED_VALUES = 2**16

Doubles = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class FeatureScaling:
    """(feature - centres) / spreads / common. The last step is left to the network, where it is free."""

    centres: Doubles | None = None
    spreads: Doubles | None = None
    common: float = 1.0

    def apply(self, table: Any) -> Rows:
        if self.spreads is None and not issparse(table) and table.dtype in (np.uint8, np.float32):
            return np.ascontiguousarray(table)
        check_count("X", table.shape[0] * table.shape[1], "values, zeros included,", MAX_DENSE_VALUES)
        rows = np.empty(table.shape, np.float32)
        for part in chunks_of(table):
            # In float64, or a timestamp would lose its last digits before it is centred.
            values = _dense(table[part])
            rows[part] = values if self.spreads is None else (values - self.centres) / self.spreads
        return rows

    def folded(self, weights: Weights) -> Weights:
        """The weights of a network that takes unscaled features."""
        if self.spreads is None or self.centres is None:
            return weights
        weight = weights["fc1.weight"] / self.spreads
        bias = weights["fc1.bias"] - weight @ self.centres
        return weights | {"fc1.weight": weight.astype(np.float32), "fc1.bias": bias.astype(np.float32)}


def find_scaling(table: Any, weights: Doubles | None, *, rescale: bool) -> FeatureScaling:
    """Standardise each column. Where most values are zero, only divide, so that training can skip them."""
    highs, lows = (_dense(ends).ravel().astype(np.float64) for ends in (table.max(axis=0), table.min(axis=0)))
    sizes = np.maximum(highs, -lows)
    if not np.isfinite(sizes).all():
        raise DigitnetError(
            f"Column {np.argmin(np.isfinite(sizes))} of X contains NaN or infinity. "
            "Fill it in first, for instance with sklearn.impute.SimpleImputer."
        )
    if not (rescale and sizes.any()):
        return FeatureScaling()
    sample = _dense(table[:: table.shape[0] // 200 + 1])
    if np.count_nonzero(sample) < sample.size / 2:
        one_unit = np.median(sizes[sizes > 0]) >= sizes.max() / 2  # like pixels
        if one_unit and 1e-6 < sizes.max() < 1e6:
            return FeatureScaling(common=float(sizes.max()))
        return FeatureScaling(np.zeros_like(sizes), np.where(sizes > 0, sizes, 1))

    shares = np.ones(table.shape[0]) if weights is None else weights
    shares = shares / shares.sum()
    middles, ranges = highs / 2 + lows / 2, np.where(highs > lows, highs - lows, 1)
    means, squares = np.zeros((2, len(sizes)))
    for part in chunks_of(table):
        values = (_dense(table[part]) - middles) / ranges
        means += shares[part] @ values
        squares += shares[part] @ (values * values)
    deviations = np.sqrt(np.maximum(squares - means * means, 0))
    return FeatureScaling(middles + means * ranges, np.where(deviations > 0, deviations * ranges, 1))


def chunks_of(table: Any, values: int = _CACHED_VALUES) -> Iterator[slice]:
    rows = values // table.shape[1] + 1
    return (slice(start, start + rows) for start in range(0, table.shape[0], rows))


def _dense(table: Any) -> NDArray[Any]:
    return np.asarray(table.toarray() if issparse(table) else table)
