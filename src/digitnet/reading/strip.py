"""What the networks see of one line of writing. Training and reading share all of it.

A *region* is a piece of a picture that holds one line. Its *overview* shows the band finder
the whole height. The *strip* follows the band found, with the digits at a standard height.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.ink import FAINTEST_INK, Ink, find_ink, quantile, resize, shrink
from digitnet.imaging.pictures import Pixels

Floats: TypeAlias = NDArray[np.float32]

BLANK, OTHER = "", "?"  # between symbols; a letter or a scribble
MARKS = ".,-/:+"
SYMBOLS = (BLANK, *"0123456789", *MARKS, OTHER)
OTHER_INDEX = SYMBOLS.index(OTHER)

ROWS = 32  # of an overview and of a strip
DIGIT_HEIGHT = 22  # in a strip
OVERVIEW_WINDOW, OVERVIEW_STEP = 48, 8
STRIP_WINDOW, STRIP_STEP = 12, 4
NEIGHBOURS = {"shapes": 7, "symbols": 9}  # how many of the previous network's outputs each one sees

# Pixel values. Where the picture ends matters: a stroke along its edge is often a frame.
OUTSIDE, PAPER, FULL_INK = 0, 32, 192
TALLEST_REGION = 96  # pixels; even digits a quarter as high have all the detail of a strip

# The weights were trained with these: to change one is to train again.
_WIDEST_STROKE = 0.4  # of a region's height; anything wider is a shadow
_BAND_SMOOTHING = 1.2  # digit heights, so that one digit out of line does not bend the band
_FULL_OF_OVERVIEW = 0.99  # the quantile of its ink that becomes `FULL_INK`
_FULL_OF_STRIP, _DARKEST_COLUMNS = 0.8, 8  # likewise, of the columns' darkest pixels: the darker of the two
_DIGIT_ENDS = 2  # rows at the top and bottom of the digits, where a ruled line may be darker than they are


@dataclass(frozen=True)
class Band:
    """Where a line runs in its region: its middle at some columns, and its digits' height."""

    columns: Floats
    middles: Floats
    height: float

    @classmethod
    def through(cls, boxes: Floats) -> Band:
        """A smooth path through (n, 4) boxes, at a height that leans towards the taller ones."""
        heights = boxes[:, 3] - boxes[:, 1]
        height = float(np.average(heights, weights=heights**2))
        return cls.smooth(
            boxes[:, ::2].mean(axis=1), boxes[:, 1::2].mean(axis=1), heights, height, _BAND_SMOOTHING
        )

    @classmethod
    def smooth(cls, xs: Floats, ys: Floats, weights: Floats, height: float, reach: float) -> Band:
        """Average the points' `ys` over about `reach` digit heights to each side."""
        columns = np.arange(xs.min() - height, xs.max() + 1.5 * height, height / 2, dtype=np.float32)
        distances = ((columns[:, None] - xs) / (reach * height)) ** 2
        shares = np.exp((distances.min(axis=1, keepdims=True) - distances) / 2) * weights
        return cls(columns, shares @ ys / shares.sum(axis=1), height)

    def middle_at(self, columns: Floats) -> Floats:
        return np.interp(columns, self.columns, self.middles).astype(np.float32)


def region_ink(grey: Pixels) -> Ink:
    """Return a dark-on-light region's ink, at no more detail than the networks can use."""
    grey = shrink(grey, TALLEST_REGION / grey.shape[0])
    return find_ink(grey, grey.shape[0] * _WIDEST_STROKE)


def overview(ink: Ink) -> Pixels:
    """Return the whole region, `ROWS` high."""
    small = resize(ink, ink.shape[1] * ROWS / ink.shape[0], ROWS)
    return _to_pixels(small, quantile(small, _FULL_OF_OVERVIEW))


def cut_strip(ink: Ink, band: Band, *, stretch: float = 1.0, gamma: float = 1.0, rows: int = ROWS) -> Pixels:
    """Return the band straightened, as wide as the region; `stretch` widens the digits."""
    scale = DIGIT_HEIGHT / band.height
    scaled = resize(ink, max(STRIP_STEP, ink.shape[1] * scale * stretch), ink.shape[0] * scale)
    height, width = scaled.shape
    columns = np.arange(width, dtype=np.float32)
    middles = band.middle_at((columns + 0.5) * (ink.shape[1] / width)) * (height / ink.shape[0])
    ys = middles + (np.arange(rows, dtype=np.float32) - rows / 2)[:, None]
    strip = cv2.remap(scaled, np.tile(columns, (rows, 1)), ys, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    inside = (ys > -0.75) & (ys < height - 0.25)  # within the picture, or a quarter of a pixel beyond it
    margin = (rows - DIGIT_HEIGHT) // 2 + _DIGIT_ENDS
    # The darkest columns set the contrast, so that blank paper beside the digits does not.
    darkest = (strip * inside)[margin:-margin].max(axis=0)
    is_narrow = width <= 2 * _DARKEST_COLUMNS
    full = quantile(darkest, 1 if is_narrow else max(_FULL_OF_STRIP, 1 - _DARKEST_COLUMNS / width))
    if gamma != 1:
        strip = full ** (1 - gamma) * strip**gamma
    return cast(Pixels, _to_pixels(cast(Floats, strip), full) * inside)


def windows(columns: Floats, width: int, step: int = 1) -> Floats:
    """Slide over (length, depth) values, padded with zeros; return (steps, width * depth).

    Window `i` is centred on the `i`th group of `step` columns.
    """
    length, depth = columns.shape
    steps, margin = -(-length // step), (width - step) // 2
    padded = np.zeros((steps * step + 2 * margin, depth), columns.dtype)
    padded[margin : margin + length] = columns
    strides = step * padded.strides[0], padded.itemsize
    return np.ndarray((steps, width * depth), padded.dtype, padded, 0, strides).copy()


def _to_pixels(ink: Floats, full: float) -> Pixels:
    gain = (FULL_INK - PAPER) / max(full, FAINTEST_INK)
    return cast(Pixels, cv2.convertScaleAbs(ink, None, gain, PAPER))
