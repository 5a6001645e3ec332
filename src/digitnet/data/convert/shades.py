"""From values on any scale to shades from 0 to 255."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from digitnet.arrays import Array, chunks, spread_sample
from digitnet.compiler.threads import threads_for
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

_JUDGED_VALUES, _JUDGED_IMAGES = 50_000, 2_000
_CHUNK_VALUES = 2**20


def training_scale(name: str, values: Array, pixel_range: tuple[float, float] | None) -> KnownScale:
    """One scale for the whole training set."""
    tops = spread_sample(values, _JUDGED_IMAGES).reshape(-1, values[0].size).max(axis=1).astype(np.float64)
    if values.dtype == np.uint8 and tops.max() > FAINT and not pixel_range:
        scale, extent = BYTES, BYTES[:2]
    else:
        least, most = check_finite(name, values)
        sample = np.append(spread_sample(values, _JUDGED_VALUES // values[0].size + 1), (least, most))
        scale = with_steps(sample, *pixel_range) if pixel_range else scale_of_all(sample, least, most)
        extent = min(least, scale.black), max(most, scale.white)
    tops = (tops - scale.black) / scale.span
    return KnownScale(scale, extent, float(tops[tops > 0].min(initial=1)), has_paper=False)


def to_shades(
    name: str, values: Array, scale: Scale | ImageFormat, *, rounded: bool = False
) -> tuple[Array, list[tuple[float, float]]]:
    """The images, as bytes or else float32, and the scales that they were on.

    Given a model's format in place of a scale, each sample's scale is found from its own values.
    """
    flat = values.reshape(len(values), -1)
    if values.dtype == np.uint8 and _are_shades(flat, scale):
        return values, [BYTES[:2]]

    def convert(rows: slice) -> tuple[slice, Array, Array]:
        scales = (
            np.array([scale]) if isinstance(scale, Scale) else _scales(name, flat[rows], scale, rows.start)
        )
        scales = scales[:1] if (scales == scales[0]).all() else scales
        were_bytes = not isinstance(scale, Scale) and bool((scales[:, 2] == BYTES.steps).all())
        return rows, _shades(flat[rows], scales, rounded, were_bytes), scales

    images, seen, threads = np.empty(flat.shape, np.uint8), set(), threads_for(flat.size)
    with ThreadPoolExecutor(threads) as pool:
        for rows, shades, scales in (pool.map if threads > 1 else map)(convert, chunks(flat, _CHUNK_VALUES)):
            seen |= {*map(tuple, scales[:, :2].tolist())}
            if shades.dtype != np.uint8:
                check_finite(name, shades, rows.start)
                images = images.astype(np.float32, copy=False)
            images[rows] = shades
    return images.reshape(values.shape), sorted(seen)


def _are_shades(images: Array, scale: Scale | ImageFormat) -> bool:
    """Of bytes. Only faint ones could be on another scale than a model of bytes expects."""
    if isinstance(scale, Scale):
        return scale[:2] == BYTES[:2]
    return scale.scale == BYTES and bool(images.max(axis=1).min() > FAINT)


def check_finite(name: str, values: Array, first: int = 0) -> tuple[float, float]:
    """`first` is the first sample's number. Returns the least and the greatest value."""
    least, most = float(values.min()), float(values.max())
    if not max(-least, most) < 1e30:  # also true of NaN
        row = next(row for row, each in enumerate(values) if not np.abs(each.astype(float)).max() < 1e30)
        raise DigitnetError(
            msg(
                "Sample {row} of {name} holds NaN or an infinite value. Fix it or remove it.",
                row=first + row,
                name=name,
            )
        )
    return least, most


def _shades(values: Array, scales: Array, rounded: bool, were_bytes: bool) -> Array:
    """A sample that was bytes once becomes bytes again. Any other is neither rounded nor clipped."""
    if values.dtype == np.uint8 and (scales[:, :2] == BYTES[:2]).all():
        return values
    floats = np.result_type(values.dtype, np.float32)
    blacks, gains = (part.astype(floats) for part in (scales[:, :1], 255 / (scales[:, 1:2] - scales[:, :1])))
    with np.errstate(all="ignore"):
        exact = np.multiply(values - blacks if blacks.any() else values, gains, dtype=floats)
        if were_bytes:  # finding the scales has shown it
            return np.asarray(np.rint(exact, out=exact), np.uint8)
        whole = exact + floats.type(0.501)  # sends a half the same way, whatever the scale was
        as_bytes: Array = (whole.clip(0, 255) if rounded else whole).astype(np.uint8)
        errors = np.abs(np.subtract(exact, as_bytes, out=whole), out=whole)
    if errors.max() < (np.inf if rounded else ON_A_STEP):
        return as_bytes
    return np.where(errors.max(axis=1, keepdims=True) < ON_A_STEP, as_bytes, exact)


def _scales(name: str, images: Array, expected: ImageFormat, first: int) -> Array:
    scales = find_scales(
        images, KnownScale(expected.scale, expected.extent, expected.dimmest, expected.paper)
    )
    if (unknown := np.isnan(scales[:, 0])).any():
        check_finite(name, images, first)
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
