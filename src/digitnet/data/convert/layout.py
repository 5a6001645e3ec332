"""From samples of any layout to images: their shape and their colour channels."""

import math

import numpy as np

from digitnet.arrays import Array, chunks
from digitnet.data.label.attach import Labelled
from digitnet.errors import DigitnetError
from digitnet.language import msg

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def arrange(labelled: Labelled, shape: tuple[int, int] | None, expected: tuple[int, ...] | None) -> Array:
    """(n, height, width), with a last axis of 3 or 4 for colour; or (n, pixels) if no shape is known."""
    values = np.asarray(labelled.samples)
    if values.ndim == 4 and values.shape[1] in (1, 3, 4) and values.shape[3] > 4:
        values = np.moveaxis(values, 1, 3)
    if values.ndim == 4 and values.shape[3] not in (1, 3, 4):
        raise DigitnetError(
            msg(
                "The shape {shape} of {name} has no axis of 1, 3 or 4 colour channels.",
                shape=values.shape,
                name=labelled.name,
            )
        )
    if values.ndim == 4 and values.shape[3] == 1:
        values = values[..., 0]
    if values.ndim == 2:
        values = values.reshape(len(values), *_image_shape(labelled.name, values.shape[1], shape, expected))
    return _row_major(values.swapaxes(1, 2) if labelled.transposed and values.ndim == 3 else values)


def _row_major(values: Array) -> Array:
    """MATLAB's samples lie across the memory. Gathering some at a time is five times as fast as at once."""
    if not 0 < values.strides[0] < values.strides[-1]:
        return np.ascontiguousarray(values)
    result = np.empty(values.shape, values.dtype)
    for rows in chunks(values, 2**21):
        result[rows] = np.moveaxis(np.moveaxis(values[rows], 0, -1).copy(), -1, 0)
    return result


def to_grey(images: Array) -> Array:
    """Of (..., 3) colours. Those that are bytes give bytes."""
    grey = np.empty(images.shape[:-1], images.dtype)
    for rows in chunks(images):
        exact = images[rows].astype(np.float32) @ _LUMA
        grey[rows] = exact + 0.501 if images.dtype == np.uint8 else exact
    return grey


def _image_shape(
    name: str, pixels: int, shape: tuple[int, int] | None, expected: tuple[int, ...] | None
) -> tuple[int, ...]:
    side = math.isqrt(pixels)
    for likely in (shape,) if shape else (expected, (side, side) if side >= 4 else None):
        if likely and math.prod(likely) == pixels:
            return likely
    if wanted := shape or expected:
        raise DigitnetError(
            msg(
                "A sample of {name} has {pixels} values, where {shape} needs {needed}. "
                "Look for a missing or extra "
                "column, or give the samples' own shape, as in --shape 20x16.",
                name=name,
                pixels=pixels,
                shape=size_text(wanted),
                needed=math.prod(wanted),
            )
        )
    return (pixels,)


def size_text(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))
