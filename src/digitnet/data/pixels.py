"""From an array of any layout and scale to grey images of bytes, (n, height, width)."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from digitnet.data.raw import Array, Options, Raw
from digitnet.errors import DigitnetError

Range = tuple[float, float]
BYTES: Range = (0.0, 255.0)

_CHUNK_VALUES = 2**18  # converted at a time, so that the floats stay in the cache
_SAMPLE_VALUES = 200_000
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class _Scale(NamedTuple):
    low: float
    high: float
    steps: int = 255
    common: bool = False  # believed even where the values do not lie on its steps

    @property
    def span(self) -> float:
        return self.high - self.low


_SCALES = (
    _Scale(0, 1, common=True),
    _Scale(-1, 1, common=True),
    _Scale(0, 255, common=True),
    _Scale(0, 16, 16),  # optdigits, and scikit-learn's digits
    _Scale(0, 65535, 65535),
    _Scale(0, 255 / 256),
    _Scale(-1, 127 / 128),
    _Scale(-0.5, 0.5),
    _Scale(-128, 127),
    _Scale(0.01, 1),
    _Scale(-0.1307 / 0.3081, 0.8693 / 0.3081),  # standardised as in PyTorch's MNIST example
)


def arrange(raw: Raw, options: Options, expected: tuple[int, ...] | None) -> Array:
    """(n, height, width), with a last axis of 3 or 4 for colour; or (n, features) if no shape is known."""
    values = np.asarray(raw.images)
    if values.dtype.kind == "O":
        try:
            values = values.astype(np.float32)
        except (TypeError, ValueError):
            values = values.astype(str)
    if values.dtype.kind not in "buif" or not values.size or not 1 <= values.ndim <= 4:
        raise DigitnetError(
            f"There are no images in {raw.name}: its shape is {values.shape} and its type {values.dtype}. "
            "Give numbers shaped (n, height, width) or (n, pixels)."
        )
    if not raw.batch and _is_one_image(values, raw, options, expected):
        values = values[None]
    if values.ndim == 3 and 1 in values.shape[1:]:
        values = values.reshape(len(values), -1)
    if values.ndim == 4 and values.shape[1] in (1, 3, 4) and values.shape[3] > 4:
        values = np.moveaxis(values, 1, 3)
    if values.ndim == 4 and values.shape[3] not in (1, 3, 4):
        raise DigitnetError(
            f"The shape {values.shape} of {raw.name} has no axis of 1, 3 or 4 colour channels."
        )
    if values.ndim == 4 and values.shape[3] == 1:
        values = values[..., 0]
    if values.ndim <= 2:
        values = values.reshape(len(values), *_image_shape(values[0].size, raw, options, expected))
    if raw.transposed and values.ndim == 3:
        raw.notes.append("EMNIST stores its images transposed; they are turned upright.")
        values = values.swapaxes(1, 2)
    return values


def to_bytes(values: Array, pixel_range: Range) -> Array:
    """Grey unless it has an alpha channel, which is left for the picture reader to judge."""
    colour = values.ndim == 4 and values.shape[3] == 3
    if values.dtype == np.uint8 and pixel_range == BYTES and not colour:
        return np.ascontiguousarray(values)
    low, high = pixel_range
    result = np.empty(values.shape[:3] if colour else values.shape, np.uint8)
    for rows in chunks(values):
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = np.subtract(values[rows], low, dtype=np.float32)
            scaled *= 255 / (high - low)
        scaled = scaled @ _LUMA if colour else scaled
        scaled += 0.501  # rounds, and sends a half the same way whatever the scale was
        result[rows] = scaled.clip(0, 255, out=scaled)
    return result


def find_range(values: Array, extremes: Range, known: Range | None) -> Range:
    """The values of black and of white. `known` is what they were in the data that the model learnt from.

    One dim image says little by its extremes. But pixels were bytes once, so under the right scale
    they still lie on its 256 steps.
    """
    low, high = extremes
    sample = sample_rows(values, _SAMPLE_VALUES // values[0].size + 1).astype(float).ravel()

    def holds(scale: _Scale, slack: float = 1e-3) -> bool:
        return scale.low - slack * scale.span <= low and high <= scale.high + slack * scale.span

    def is_exact(scale: _Scale) -> bool:
        steps = (sample - scale.low) * (scale.steps / scale.span)
        return bool(np.abs(steps - np.rint(steps)).max() < 0.03)

    fitting = [scale for scale in _SCALES if holds(scale)]
    likely = [scale for scale in fitting if is_exact(scale)] or [scale for scale in fitting if scale.common]
    if low == high:  # a blank lies on the steps of many scales
        likely = [scale for scale in likely if scale.common] or likely
    # Black is nearly always present, so the scale that starts at it is preferred; then the narrowest.
    best = min(likely, key=lambda scale: (low - scale.low > 0.4 * scale.span, scale.span), default=None)
    well_used = best is not None and (high - best.low >= best.span / 2 or low == high)
    if known and holds(learnt := _Scale(*known), 0.02):
        starts_alike = learnt.low != 0 and abs(low - learnt.low) < 0.02 * learnt.span
        outdone = best is not None and well_used and (best.span < learnt.span or learnt.low < 0 <= low)
        if starts_alike or (not outdone and high - learnt.low >= learnt.span / 8):
            return known
    if best and (well_used or (best.low < 0 and is_exact(best))):
        return float(best.low), float(best.high)
    for scale in _SCALES if best is None else ():  # noise or resampling overshoots a little
        paper, ink = (np.quantile(sample, (0.5, 0.99)) - scale.low) / scale.span
        if scale.common and low < scale.low and abs(paper) < 0.08 and 0.75 < ink < 1.3:
            return float(scale.low), float(scale.high)
    low = 0.0 if low > 0 and low < high / 2 else low
    usual = float(np.quantile(sample[sample > low], 0.999)) if (sample > low).any() else high
    high = usual if high - low > 2 * (usual - low) else high  # a few wild values must not flatten the rest
    return (low, high) if high - low > 1e-20 else (min(low, 0.0), max(high, 1.0))


def extremes(source: str, values: Array) -> Range:
    low, high = float(values.min()), float(values.max())
    if not max(-low, high) < 1e30:  # also true of NaN
        row = next(row for row, image in enumerate(values) if not np.abs(image.astype(float)).max() < 1e30)
        raise DigitnetError(
            f"Row {row + 1} of {source} holds NaN or an infinite value. Mend it or remove it."
        )
    return low, high


def sample_rows(values: Array, count: int) -> Array:
    """Rows from all through the array, the same on every run."""
    return values[sample_positions(len(values), count)]


def sample_positions(length: int, count: int) -> Array:
    # Steps of the golden ratio, unlike even steps, cannot fall in time with classes that take turns.
    spread = np.arange(count) * 0.6180339887 % 1 * length
    return np.arange(length) if length <= count else np.unique(spread.astype(int))


def chunks(values: Array) -> Iterator[slice]:
    step = _CHUNK_VALUES // max(math.prod(values.shape[1:]), 1) + 1
    return (slice(start, start + step) for start in range(0, len(values), step))


def _is_one_image(values: Array, raw: Raw, options: Options, expected: tuple[int, ...] | None) -> bool:
    if raw.labels is not None:
        return raw.labels.size == 1 and len(values) != 1 and values.ndim < 4
    if values.ndim == 1:
        return True
    if values.ndim == 2:
        height, width = values.shape
        if values.shape in (expected, options.shape):
            return True
        if width == options.expected_pixels or height < 8 or max(height / width, width / height) > 4:
            return False
        # Neighbouring rows of a picture are more alike than distant ones; separate samples are not.
        rows = values.astype(np.float32)
        near, far = (np.abs(rows - np.roll(rows, shift, axis=0)).mean() for shift in (1, height // 3))
        return bool(near < 0.6 * far or (far == 0 and not options.fits_image(width)))
    if values.ndim == 3 and values.shape[2] in (1, 3, 4):
        return values.shape[1] != options.expected_pixels and (values.shape[2] > 1 or len(values) > 7)
    if (
        values.ndim == 3
        and len(values) == 3
        and values.dtype.kind == "f"
        and np.ptp(values, axis=(1, 2)).all()
    ):
        return bool(np.corrcoef(values.reshape(3, -1)).min() > 0.98)  # the channels of a PyTorch tensor
    return False


def _image_shape(
    pixels: int, raw: Raw, options: Options, expected: tuple[int, ...] | None
) -> tuple[int, ...]:
    if options.shape and math.prod(options.shape) != pixels:
        height, width = options.shape
        raise DigitnetError(
            f"A row of {raw.name} has {pixels} pixels, but {height}×{width} needs {height * width}."
        )
    if options.shape or pixels == options.expected_pixels:
        return options.shape or expected or (pixels,)
    if pixels >= 16 and (side := math.isqrt(pixels)) ** 2 == pixels:
        return side, side
    if expected:
        raise DigitnetError(
            f"A row of {raw.name} has {pixels} values, which is neither the model's "
            f"{options.expected_pixels} nor a square image. Give its shape, as in --shape 20x16."
        )
    if pixels > 60 and abs(pixels - (side := round(math.sqrt(pixels))) ** 2) <= 2:
        raise DigitnetError(
            f"A row of {raw.name} has {pixels} values, where {side}×{side} has {side**2}. "
            "Look for a missing or extra column, or give the shape, as in --shape 20x16."
        )
    raw.notes.append(
        f"{pixels} values make no square, so rows are used as they are. --shape makes them images."
    )
    return (pixels,)
