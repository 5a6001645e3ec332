"""Tell ink from paper, whatever their colours and however the paper is lit."""

from __future__ import annotations

from typing import TypeAlias, TypeVar, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.paper import has_light_paper
from digitnet.imaging.pictures import Pixels

Ink: TypeAlias = NDArray[np.float32]
"""(h, w): 0 on paper, and the fraction of the paper's light that is missing elsewhere."""

FAINTEST_INK = 0.035
SMALL_SIDE = 32  # a picture this small is one digit, evenly lit

_VOTES = np.clip(np.arange(256, dtype=np.float32) - 3, 0, 100) ** 2  # by a pixel's change; grain has none
_Value = TypeVar("_Value", np.uint8, np.float32)


def resize(image: NDArray[_Value], width: float, height: float) -> NDArray[_Value]:
    """Resample without aliasing; sizes are rounded, to one pixel at least."""
    size = max(1, round(width)), max(1, round(height))
    shrinks = size[0] * size[1] < image.shape[0] * image.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cast("NDArray[_Value]", cv2.resize(image, size, interpolation=method))


def shrink(grey: Pixels, scale: float) -> Pixels:
    """Scale dark-on-light pixels down, first widening strokes that would otherwise fade away."""
    if scale >= 1:
        return grey
    reach = int(0.5 / scale)
    if reach > 1:
        grey = cast(Pixels, cv2.erode(grey, np.ones((reach, reach), np.uint8)))
    return resize(grey, grey.shape[1] * scale, grey.shape[0] * scale)


def darkness_of_ink(picture: Pixels, *, expect_light_paper: bool = True) -> float:
    """Return from 1, for clearly dark ink on light paper, to -1, for light ink on a dark ground.

    A median filter wipes out strokes but keeps the edges of shadows and tables, so the pixels
    that it changes are ink. It is tried at every scale, as the pen's width is not known.
    """
    step = max(picture.shape[:2]) // 1200 + 1
    grey = picture[::step, ::step]
    if grey.ndim == 3:
        grey = cast(Pixels, cv2.cvtColor(grey, cv2.COLOR_RGB2GRAY))
    if max(grey.shape) <= SMALL_SIDE:  # too small for the filter
        return 1.0 if has_light_paper(grey[None], expected=expect_light_paper)[0] else -1.0
    darker = lighter = 0.0
    while True:
        usual = cv2.medianBlur(grey, 5 if grey.size > 2500 else 9)
        darker += cv2.sumElems(cv2.LUT(cv2.subtract(usual, grey), _VOTES))[0] / grey.size**0.3
        lighter += cv2.sumElems(cv2.LUT(cv2.subtract(grey, usual), _VOTES))[0] / grey.size**0.3
        if min(grey.shape) < 24:
            return float((darker - lighter) / (darker + lighter + 1e-6))
        grey = resize(grey, grey.shape[1] / 2, grey.shape[0] / 2)


def dark_on_light(picture: Pixels, *, invert: bool) -> Pixels:
    """Return grey pixels in which a pen of any colour, even yellow, is darker than its paper."""
    if invert:
        picture = 255 - picture
    if picture.ndim == 2:
        return picture
    red, green, blue = cv2.split(picture)
    darkest = cv2.min(cv2.min(red, green), blue)
    return cast(Pixels, cv2.addWeighted(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), 0.6, darkest, 0.4, 0))


def find_paper(grey: Pixels, widest_stroke: float) -> Pixels:
    """Return dark-on-light pixels as they would be without their ink."""
    size = max(3, int(widest_stroke) | 1)
    closed = cv2.morphologyEx(cv2.blur(grey, (2, 2)), cv2.MORPH_CLOSE, np.ones((size, size), np.uint8))
    return cast(Pixels, cv2.max(closed, grey))


def find_ink(grey: Pixels, widest_stroke: float) -> Ink:
    """Measure dark-on-light pixels against the paper around them, which takes shadows away."""
    paper = find_paper(grey, widest_stroke).astype(np.float32)
    ink = (paper - grey) / (paper + 16)  # the constant keeps noise in black areas from counting
    grain = quantile(ink[::2, ::2], 0.4)
    return np.maximum(ink - np.float32(grain), 0, dtype=np.float32)


def quantile(values: NDArray[np.float32], fraction: float) -> float:
    """As np.quantile without interpolation, in a tenth of its time on small arrays."""
    rank = int(fraction * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])
