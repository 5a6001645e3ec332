"""From samples of any layout and scale to images from 0 to 255."""

import math

import numpy as np

from digitnet.arrays import Array, chunks, spread_sample
from digitnet.data.label.attach import Labelled
from digitnet.errors import DigitnetError
from digitnet.imaging.scale import (
    BYTES,
    FAINT,
    ON_A_STEP,
    KnownScale,
    Scale,
    find_scales,
    scale_of_all,
    with_steps,
)
from digitnet.language import msg
from digitnet.network.input_format import ImageFormat

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_JUDGED_VALUES = 50_000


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
    return values.swapaxes(1, 2) if labelled.transposed and values.ndim == 3 else values


def check_finite(name: str, values: Array) -> tuple[float, float]:
    """Returns the least and the greatest value."""
    least, most = float(values.min()), float(values.max())
    if not max(-least, most) < 1e30:  # also true of NaN
        row = next(row for row, each in enumerate(values) if not np.abs(each.astype(float)).max() < 1e30)
        raise DigitnetError(
            msg(
                "Sample {row} of {name} holds NaN or an infinite value. Fix it or remove it.",
                row=row,
                name=name,
            )
        )
    return least, most


def training_scale(name: str, values: Array, pixel_range: tuple[float, float] | None) -> KnownScale:
    """One scale for the whole training set."""
    least, most = check_finite(name, values)
    if values.dtype == np.uint8 and most > FAINT and not pixel_range:
        scale = BYTES
    else:
        sample = spread_sample(values, _JUDGED_VALUES // values[0].size + 1).ravel().astype(np.float64)
        scale = (
            with_steps(np.append(sample, (least, most)), *pixel_range)
            if pixel_range
            else scale_of_all(sample, least, most)
        )
    tops = (values.max(axis=tuple(range(1, values.ndim))).astype(np.float64) - scale.black) / scale.span
    extent = min(least, scale.black), max(most, scale.white)
    return KnownScale(scale, extent, float(tops[tops > 0].min(initial=1)), has_paper=False)


def to_shades(
    name: str, values: Array, scale: Scale | ImageFormat, *, rounded: bool = False
) -> tuple[Array, set[tuple[float, float]]]:
    """The values from 0 to 255, as bytes if they all are; and the scales that they were on.

    Given a model's format in place of a scale, each sample's scale is found from its own values.
    """
    if values.dtype == np.uint8 and isinstance(scale, Scale) and scale[:2] == BYTES[:2]:
        return np.ascontiguousarray(values), {(0, 255)}
    shades, seen = np.empty((len(values), values[0].size), np.uint8), set()
    for rows in chunks(values, 2**18):
        part = values[rows].reshape(-1, shades.shape[1])
        if part.dtype.kind == "f" and not float(np.abs(part).max()) < 1e30:
            check_finite(name, values)
        scales = (
            np.array([scale] * len(part))
            if isinstance(scale, Scale)
            else _scales(name, part, scale, rows.start)
        )
        seen |= (
            {*map(tuple, np.unique(scales[:, :2], axis=0).tolist())}
            if np.ptp(scales, axis=0).any()
            else {tuple(scales[0, :2].tolist())}
        )
        if part.dtype == np.uint8 and (scales[:, :2] == BYTES[:2]).all():
            shades[rows] = part
            continue
        floats = np.result_type(part.dtype, np.float32)
        exact = (part - scales[:, :1].astype(floats)) * (255 / (scales[:, 1:2] - scales[:, :1])).astype(
            floats
        )
        whole = np.floor(exact + 0.501).clip(0, 255)  # sends a half the same way, whatever the scale was
        between = np.abs(exact - whole).max(axis=1) >= (np.inf if rounded else ON_A_STEP)
        if between.any():
            shades, whole[between] = (
                shades if shades.dtype != np.uint8 else _as_floats(shades, rows.start),
                exact[between],
            )
        shades[rows] = whole
    return shades.reshape(values.shape), seen


def to_grey(images: Array) -> Array:
    """Of (..., 3) colours. Those that are bytes give bytes."""
    grey = np.empty(images.shape[:-1], images.dtype)
    for rows in chunks(images):
        exact = images[rows].astype(np.float32) @ _LUMA
        grey[rows] = exact + 0.501 if images.dtype == np.uint8 else exact
    return grey


def _as_floats(shades: Array, filled: int) -> Array:
    floats = np.empty(shades.shape, np.float32)
    floats[:filled] = shades[:filled]
    return floats


def _scales(name: str, images: Array, expected: ImageFormat, first: int) -> Array:
    scales = find_scales(
        images, KnownScale(expected.scale, expected.extent, expected.dimmest, expected.paper)
    )
    if (unknown := np.isnan(scales[:, 0])).any():
        row = int(unknown.argmax())
        raise DigitnetError(
            msg(
                "The values of sample {row} of {name} run from {least:.4g} to {most:.4g}, which does not "
                "show their "
                "scale. Say which values are black and white, as in --pixel-range 0,1 (in Python, "
                "pixel_range=(0, 1)). "
                "The model learnt from values from {black:.4g} to {white:.4g}.",
                row=first + row,
                name=name,
                least=float(images[row].min()),
                most=float(images[row].max()),
                black=expected.scale.black,
                white=expected.scale.white,
            )
        )
    return scales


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
