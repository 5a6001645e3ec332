"""Which axis of an array counts its samples."""

import math
from contextlib import suppress

import numpy as np

from digitnet.arrays import Array
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.input_format import FeatureFormat, InputFormat


def as_numbers(name: str, values: Array) -> Array:
    if values.dtype.kind == "O":
        with suppress(TypeError, ValueError):
            values = values.astype(np.float64)
    if values.dtype.kind not in "buif" or not values.size or not 1 <= values.ndim <= 4:
        raise DigitnetError(
            msg(
                "There are no samples in {name}: its shape is {shape} and its type {type}. "
                "Give numbers shaped (n, height, width) or (n, values).",
                name=name,
                shape=values.shape,
                type=str(values.dtype),
            )
        )
    return values.view(np.uint8) if values.dtype == bool else values


def samples_first(
    values: Array, labels: Array | None, shape: tuple[int, int] | None, expected: InputFormat | None
) -> Array:
    """One sample gets an axis of its own. MATLAB's samples, which come last, are moved to the front."""
    size = math.prod(shape or (expected.shape if expected else (0,)))
    counts = labels.shape if labels is not None and labels.size > 1 else ()
    if len(values) not in counts and values.shape[-1] in counts:
        return np.moveaxis(values, -1, 0)
    if labels is not None:
        is_one = labels.size == 1 and len(values) != 1 and values.ndim < 4
    elif isinstance(expected, FeatureFormat):
        is_one = values.size == size
    else:
        is_one = values.shape in (shape, expected and expected.shape) or _is_one_image(values, size)
    return values[None] if is_one else values


def tiles_of(sheet: Array, shape: tuple[int, int]) -> Array | None:
    """The images on a sheet, line by line; None if it is not a whole number of them."""
    (down, below), (across, beside) = map(divmod, sheet.shape[:2], shape)
    if below or beside or down * across < 2:
        return None
    tiles = sheet.reshape(down, shape[0], across, shape[1], *sheet.shape[2:]).swapaxes(1, 2)
    return tiles.reshape(-1, *tiles.shape[2:])


def _is_one_image(values: Array, size: int) -> bool:
    if values.ndim == 2:
        height, width = values.shape
        if width == size or height < 8 or max(height / width, width / height) > 4:
            return False
        # Neighbouring rows of a picture are more alike than distant ones; separate samples are not.
        rows = values.astype(np.float32)
        near, far = (np.abs(rows - np.roll(rows, shift, axis=0)).mean() for shift in (1, height // 3))
        return bool(near < 0.6 * far or (far == 0 and math.isqrt(width) ** 2 != width))
    if values.ndim == 3 and values.shape[2] in (1, 3, 4):
        return values.shape[1] != size and (values.shape[2] > 1 or len(values) > 7)
    is_float_triple = values.ndim == 3 and len(values) == 3 and values.dtype.kind == "f"
    if is_float_triple and np.ptp(values, axis=(1, 2)).all():
        return bool(np.corrcoef(values.reshape(3, -1)).min() > 0.98)  # the channels of a PyTorch tensor
    return values.ndim == 1
