"""Measure how fully a line is drawn at a given level of a flat picture.

Lines that run down are measured in the transposed picture, so here "along" is x and a "level" is y.
"""

from __future__ import annotations

from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.pictures import Pixels
from digitnet.reading.strip import Floats

Levels = NDArray[np.intp]

_THICKEST = 13  # pixels; a thicker line is seen as two edges
_FAINTEST = 0.012  # of the paper's light
_UNITS = 500  # contrasts are kept as bytes, in which this is all of the paper's light
_CHUNK = 24  # pixels along a line, enough to average out dots and noise


class Sides(NamedTuple):
    """For each level, and each stretch from one crossing to the next."""

    dark: Floats  # (levels, stretches): the fraction that is dark
    even: Floats  # the fraction that is evenly dark, as a rule is and writing is not
    darkness: Floats  # (levels,)


class Lines:
    def __init__(self, grey: Pixels) -> None:
        self._grey = grey
        smooth = cv2.GaussianBlur(grey, (3, 3), 0.8)
        paper = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, _down(_THICKEST))
        fills = cv2.morphologyEx(paper, cv2.MORPH_OPEN, _down(2 * _THICKEST + 1))
        edges = cv2.subtract(cv2.morphologyEx(fills, cv2.MORPH_GRADIENT, _down(3)), np.array(8.0))
        light = cv2.add(cv2.dilate(paper, _down(5)), np.array(24.0))
        self._contrast = cv2.divide(cv2.add(cv2.subtract(paper, smooth), edges), light, scale=_UNITS)
        self._unbroken = cv2.erode(self._contrast, _down(11).T)
        noise = np.quantile(cv2.dilate(self._contrast[:, ::9], _down(5)), 0.35)
        self._floor = max(_FAINTEST * _UNITS, 1.5 * float(noise))

    def candidates(self, along: tuple[float, float], across: tuple[float, float]) -> Levels:
        """The levels at which more is in line than just above and below."""
        part = np.s_[:, max(0, int(along[0])) : int(along[1]) + 1 : 2]
        profile = self._unbroken[part].mean(axis=1) + 0.3 * self._contrast[part].mean(axis=1)
        profile = np.convolve(profile, (1, 2, 1), "same")
        is_peak = profile == cv2.dilate(profile, _down(7)).ravel()
        is_peak[1:] &= profile[1:] > profile[:-1]
        levels = np.flatnonzero(is_peak)
        return levels[(levels > across[0] - 6) & (levels < across[1] + 6)]

    def measure(self, levels: Levels, crossings: Floats) -> Sides:
        """`crossings` has the first and last position of each rule that runs the other way."""
        rows = np.clip(levels[:, None] + np.arange(-2, 3), 0, len(self._grey) - 1)  # a rule may waver
        contrast, unbroken = self._contrast[rows].max(axis=1), self._unbroken[rows].max(axis=1)
        unbroken = cv2.dilate(unbroken, _down(11).T)
        starts = np.minimum(crossings[:-1, 1].astype(np.intp) + 5, contrast.shape[1] - 2)
        ends = np.maximum(crossings[1:, 0].astype(np.intp) - 4, starts + 1)
        inside = np.sort(unbroken[:, starts[0] : ends[-1]], axis=1, kind="stable")
        darkness = inside[np.arange(len(levels)), -1 - (inside > self._floor).sum(axis=1) // 2]
        dark = contrast > np.maximum(self._floor, 0.25 * darkness)[:, None]
        even = dark & (unbroken > 0.55 * cv2.dilate(contrast, _down(5).T))

        def fractions(where: NDArray[np.bool_]) -> Floats:
            sums = where.cumsum(axis=1, dtype=np.float32)
            return cast(
                Floats, (sums[:, np.minimum(ends, sums.shape[1] - 1)] - sums[:, starts]) / (ends - starts)
            )

        return Sides(fractions(dark), fractions(even), darkness.astype(np.float32) / _UNITS)

    def is_dotted(self, levels: Levels, crossings: Floats) -> NDArray[np.bool_]:
        """Whether a level is thinly dark on average, nearly all along: a dotted or a very faint rule."""
        start = int(crossings[0, 1])
        count = (int(crossings[-1, 0]) - start) // _CHUNK
        if count < 6:
            return np.zeros(len(levels), bool)
        rows = np.clip(levels[:, None] + (-8, -6, -4, -1, 0, 1, 4, 6, 8), 0, len(self._grey) - 1)
        around = self._grey[rows, start : start + count * _CHUNK].reshape(*rows.shape, count, _CHUNK)
        above, middle, below = np.split(around.mean(axis=3, dtype=np.float32), 3, axis=1)
        paper = np.minimum(above.min(axis=1), below.min(axis=1))
        depth = paper - middle.min(axis=1)
        clutter = np.maximum(np.ptp(above, axis=1), np.ptp(below, axis=1))
        clear = (depth > 0.6 * _FAINTEST * (paper + 24)) & (depth > clutter)
        return cast("NDArray[np.bool_]", clear.mean(axis=1) > 0.65)


def _down(size: int) -> Pixels:
    return np.ones((size, 1), np.uint8)
