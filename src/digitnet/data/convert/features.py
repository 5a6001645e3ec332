"""The scaling with which a table of any numbers, dense or sparse, trains well."""

from typing import Any

import numpy as np

from digitnet.arrays import Array, chunks
from digitnet.errors import DigitnetError
from digitnet.imaging.measures import has_one_unit
from digitnet.language import msg
from digitnet.network.input_format import FeatureFormat, dense

_WIDE = 64  # columns


def choose_feature_format(
    table: Any,
    names: tuple[str, ...] = (),
    label: str = "",
    *,
    weights: Array | None = None,
    rescale: bool = True,
) -> FeatureFormat:
    """Standardise each column. Where most values are zero, only divide, so that training can skip them."""
    highs, lows = (dense(ends).ravel().astype(np.float64) for ends in (table.max(axis=0), table.min(axis=0)))
    sizes, shape = np.maximum(highs, -lows), table.shape[1:]
    if not np.isfinite(sizes).all():
        column = int(np.argmin(np.isfinite(sizes)))
        raise DigitnetError(
            msg(
                "Column {column!r} contains NaN or infinity. Fill it in first, for instance with "
                "sklearn.impute.SimpleImputer.",
                column=names[column] if names else column,
            )
        )
    if not (rescale and sizes.any()):
        return FeatureFormat(shape, names, label)
    filled = (dense(table[:: table.shape[0] // 200 + 1]) != 0).mean(axis=0)
    mostly_zero = filled.mean() < 0.5
    like_pixels = len(sizes) >= _WIDE and has_one_unit(sizes) and not (lows > sizes / 2).any()
    if mostly_zero and like_pixels and 1e-6 < sizes.max() < 1e6:
        return FeatureFormat(shape, names, label, common_scale=float(sizes.max()))

    fractions = np.full(table.shape[0], 1 / table.shape[0]) if weights is None else weights / weights.sum()
    middles, ranges = highs / 2 + lows / 2, np.where(highs > lows, highs - lows, 1)
    means, squares = np.zeros((2, len(sizes)))
    for part in chunks(table):
        values = (dense(table[part]) - middles) / ranges
        means += fractions[part] @ values
        squares += fractions[part] @ (values * values)
    deviations = np.sqrt(np.maximum(squares - means * means, 0)) * ranges
    sparse = mostly_zero & (filled < 0.5)
    centres, scales = np.where(sparse, 0, middles + means * ranges), np.where(sparse, sizes, deviations)
    return FeatureFormat(shape, names, label, tuple(centres), tuple(np.where(scales > 0, scales, 1)))
