"""Tell ink from paper, whatever their colours and however the paper is lit."""

from __future__ import annotations

from typing import TypeAlias, TypeVar, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.pictures import Pixels

Ink: TypeAlias = NDArray[np.float32]
"""(h, w): 0 on paper, and the share of the paper's light that is missing elsewhere."""

FAINTEST_INK = 0.035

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


def darkness_of_ink(picture: Pixels) -> float:
    """Return from 1, for clearly dark ink on light paper, to -1, for light ink on a dark ground.

    Beside a stroke, most of the neighbourhood has the paper's shade. The edge of a shadow or a
    table has as much of one shade as of the other, and so casts no vote.
    """
    step = max(picture.shape[:2]) // 1024 + 1
    grey = picture[::step, ::step]
    if grey.ndim == 3:
        grey = cast(Pixels, cv2.cvtColor(grey, cv2.COLOR_RGB2GRAY))
    height, width = grey.shape
    scale = min(1.0, 160 / (height * width) ** 0.5)
    grey = resize(grey, width * scale, height * scale)
    if max(height, width) <= 32:  # a tight, bold digit may cover more than its paper does
        usual = np.full_like(grey, np.median(np.r_[grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
    else:
        size = max(16, min(16 * width // height, 256)), max(16, min(16 * height // width, 256))
        coarse = cv2.resize(grey, size, interpolation=cv2.INTER_NEAREST_EXACT)
        usual = resize(cast(Pixels, cv2.medianBlur(coarse, 15)), grey.shape[1], grey.shape[0])
    near = np.ones((3, 3), np.uint8)
    lightest, darkest = cv2.dilate(grey, near).astype(np.float32), cv2.erode(grey, near).astype(np.float32)
    contrast = lightest - darkest
    lean = np.clip(2 * usual.astype(np.float32) - lightest - darkest, -contrast, contrast)
    return float((lean * contrast).sum() / ((contrast * contrast).sum() + 1e-6))


def dark_on_light(picture: Pixels, *, invert: bool) -> Pixels:
    """Return grey pixels in which a pen of any colour, even yellow, is darker than its paper."""
    if invert:
        picture = 255 - picture
    if picture.ndim == 2:
        return picture
    red, green, blue = cv2.split(picture)
    darkest = cv2.min(cv2.min(red, green), blue)
    return cast(Pixels, cv2.addWeighted(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), 0.6, darkest, 0.4, 0))


def find_ink(grey: Pixels, widest_stroke: float) -> Ink:
    """Measure dark-on-light pixels against the paper around them, which takes shadows away."""
    size = max(3, int(widest_stroke) | 1)
    paper = cv2.morphologyEx(cv2.blur(grey, (2, 2)), cv2.MORPH_CLOSE, np.ones((size, size), np.uint8))
    paper = cv2.max(paper, grey).astype(np.float32)
    ink = (paper - grey) / (paper + 16)  # the constant keeps noise in black areas from counting
    grain = quantile(ink[::2, ::2], 0.4)
    return np.maximum(ink - np.float32(grain), 0, dtype=np.float32)


def quantile(values: NDArray[np.float32], share: float) -> float:
    """As np.quantile without interpolation, in a tenth of its time on small arrays."""
    rank = int(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])
