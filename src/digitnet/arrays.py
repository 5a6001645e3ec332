"""Names for the kinds of array that pass between the layers of the package, and ways to go through them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Rows = NDArray[Any]  # (n, features): uint8 where the values are bytes, and otherwise floats
Labels = NDArray[np.int32]  # (n,): positions in a tuple of class names
Floats = NDArray[np.float32]
Weights = dict[str, NDArray[Any]]  # named and shaped as in the PyTorch module's state_dict


def chunks(array: Any, values: int = 2**17) -> Iterator[slice]:
    """Slices of the first axis with about this many values each; by default, few enough for the cache."""
    step = values // max(math.prod(array.shape[1:]), 1) + 1
    return (slice(start, start + step) for start in range(0, array.shape[0], step))


def spread_positions(length: int, count: int) -> NDArray[np.intp]:
    """At most `count` positions from all through an array, the same on every run."""
    if length <= count:
        return np.arange(length)
    # Steps of the golden ratio, unlike even steps, cannot fall in time with classes that take turns.
    return np.unique((np.arange(count) * 0.6180339887 % 1 * length).astype(np.intp))


def spread_sample(array: Array, count: int = 200) -> Array:
    return array[spread_positions(len(array), count)]
