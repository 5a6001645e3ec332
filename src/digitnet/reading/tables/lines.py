"""Measure how fully a line is drawn at a given level of a flat picture.

Lines that run down are measured in the transposed picture, so here "along" is x and a "level" is y.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from digitnet.imaging.pictures import Pixels
from digitnet.reading.strip import Floats

Levels = NDArray[np.intp]

_THICKEST = 13  # pixels; a thicker line is seen as two edges
_FAINTEST = 0.012  # of the paper's light
_UNITS = 500  # contrasts are kept as bytes, in which this is all of the paper's light
_UNBROKEN = 11  # pixels along a line, more than the width of a stroke that crosses it
_CHUNK = 12  # pixels along a line, enough to average out dots and noise
_FEWEST_CHUNKS = 10
_BLACK_LEVEL = 24.0  # grey levels; keeps noise in black areas from counting
_NOISE_QUANTILE, _OVER_NOISE = 0.35, 1.5
_STILL_THERE = 0.3  # of a line's usual contrast
_STEADY = 0.55  # of the darkest nearby, which a rule keeps up and a stroke across it does not
_WHOLLY_DARK, _MOSTLY_EVEN = 0.95, 0.6  # of a side
_FILLED = 0.55  # of the usual band's brightness
_COST_OF_A_GAP, _LOST = 4, -25  # a dark pixel counts 1; at this sum, a line has ended
_DOT_DEPTHS, _OVER_CLUTTER = (0.4, 2), 1.5  # of a dotted line's usual depth; of what varies beside it
_MOST_BARE = 0.12  # of its chunks


class Sides(NamedTuple):
    """For each level, and each stretch from one crossing to the next."""

    dark: Floats  # (levels, stretches): the fraction that is dark
    even: Floats  # the fraction that is evenly dark, as a rule is and writing is not
    alone: Floats  # the fraction that has bare paper on both sides
    meets: Floats  # 1 if it is dark right up to both crossings, and 0.5 if to one
    darkness: Floats  # (levels,)

    @property
    def whole(self) -> NDArray[np.bool_]:
        """Whether a line runs from end to end."""
        return (self.dark > _WHOLLY_DARK) & (self.even > _MOSTLY_EVEN)


class Lines:
    def __init__(self, grey: Pixels, floor: float) -> None:
        """Lines fainter than `floor`, a fraction of the paper's light, are the paper's own."""
        self._grey = grey
        smooth = cv2.GaussianBlur(grey, (3, 3), 0.8)
        paper = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, _down(_THICKEST))
        fills = cv2.morphologyEx(paper, cv2.MORPH_OPEN, _down(2 * _THICKEST + 1))
        near, far = (cv2.morphologyEx(fills, cv2.MORPH_GRADIENT, _down(size)) for size in (5, 13))
        self._edges = cv2.addWeighted(near, 2.5, far, -1.5, -6)  # a shadow's edge is softer than a fill's
        self._lines = cv2.subtract(paper, smooth)
        light = cv2.add(cv2.dilate(paper, _down(5)), np.array(_BLACK_LEVEL))
        self._contrast = cv2.divide(cv2.add(self._lines, self._edges), light, scale=_UNITS)
        self._unbroken = cv2.erode(self._contrast, _along(_UNBROKEN))
        noise = np.quantile(cv2.dilate(self._contrast[:, ::9], _down(5)), _NOISE_QUANTILE)
        self._floor = max(max(_FAINTEST, floor) * _UNITS, _OVER_NOISE * float(noise))
        self._faintest = max(0.6 * _FAINTEST, floor)

    def candidates(self, along: tuple[float, float], across: tuple[float, float]) -> Levels:
        """The levels at which more is in line than just above and below."""
        part = np.s_[:, max(0, int(along[0])) : int(along[1]) + 1 : 2]
        profile = self._unbroken[part].mean(axis=1) + 0.3 * self._contrast[part].mean(axis=1)
        profile = np.convolve(profile, (1, 2, 1), "same")
        is_peak = profile == cv2.dilate(profile[:, None], _down(7)).ravel()
        is_peak[1:] &= profile[1:] > profile[:-1]
        levels = np.flatnonzero(is_peak)
        return levels[(levels > across[0] - 6) & (levels < across[1] + 6)]

    def measure(self, levels: Levels, crossings: Floats) -> Sides:
        """`crossings` has the first and last position of each rule that runs the other way."""
        rows = self._rows(levels, np.arange(-2, 3))  # a rule may waver
        contrast, unbroken = self._contrast[rows].max(axis=1), self._unbroken[rows].max(axis=1)
        unbroken = cv2.dilate(unbroken, _along(_UNBROKEN))
        starts = np.clip(crossings[:-1, 1].astype(np.intp) + 2, 0, contrast.shape[1] - 2)
        ends = np.clip(crossings[1:, 0].astype(np.intp) - 1, starts + 1, contrast.shape[1] - 1)
        inside = np.sort(unbroken[:, starts[0] : ends[-1]], axis=1, kind="stable")
        darkness = inside[np.arange(len(levels)), -1 - (inside > self._floor).sum(axis=1) // 2]
        clear = contrast > np.maximum(self._floor, _STILL_THERE * darkness)[:, None]
        # Where something crosses it, a line has no contrast with what is above and below, but is no lighter.
        grey = self._grey[rows].min(axis=1)
        lightest_near = cv2.dilate(grey * clear, _along(17))
        darkest_near = cv2.erode(np.where(clear, grey, np.uint8(255)), _along(17))
        crossed = ~clear & (lightest_near > 0) & (grey <= 0.5 * darkest_near + 0.5 * lightest_near)
        bridged = cv2.morphologyEx(
            np.where(crossed, np.uint8(255), contrast), cv2.MORPH_OPEN, _along(_UNBROKEN)
        )
        is_steady = np.maximum(unbroken, bridged) > _STEADY * cv2.dilate(contrast, _along(5))
        dark, even = crossed | clear, crossed | (clear & is_steady)
        beside = self._grey[self._rows(levels, (-7, -5, 5, 7))]
        alone = beside.min(axis=1) > 0.3 * grey + 0.7 * beside.max(axis=1)

        def fractions(where: NDArray[np.bool_]) -> Floats:
            sums = where.cumsum(axis=1, dtype=np.float32)
            return cast(Floats, (sums[:, ends] - sums[:, starts]) / (ends - starts))

        meets = (dark[:, starts + 1].astype(np.float32) + dark[:, ends - 2]) / 2
        return Sides(
            fractions(dark), fractions(even), fractions(alone), meets, darkness.astype(np.float32) / _UNITS
        )

    def overshoot(self, levels: Levels, start: float, end: float) -> float:
        """How far most of these lines run on from `start`, towards `end`."""
        along = np.linspace(start, end, int(abs(end - start)) + 1).astype(np.intp)
        contrast = self._contrast[self._rows(levels, np.arange(-3, 4))].max(axis=1)
        least = np.maximum(self._floor, _STILL_THERE * np.median(contrast, axis=1))
        dark = contrast.take(along, axis=1, mode="clip") > least[:, None]
        reaches = np.cumsum(np.where(dark, 1, -_COST_OF_A_GAP), axis=1)
        reaches = np.where(np.minimum.accumulate(reaches, axis=1) < _LOST, 0, reaches).argmax(axis=1)
        return float(np.sort(reaches)[len(reaches) // 2])

    def is_filled(self, levels: Levels, crossings: Floats) -> NDArray[np.bool_]:
        """Whether each stretch between crossings is a dark band that hides these rules."""
        shades = np.quantile(self._grey[levels[0] : levels[-1] + 1 : 8], 0.6, axis=0)
        bands = np.array(
            [np.median(shades[int(start) : int(end) + 1]) for start, end in pairwise(crossings.mean(axis=1))]
        )
        return np.asarray(bands < _FILLED * np.median(bands))

    def is_edge(self, levels: Levels, crossings: Floats) -> NDArray[np.bool_]:
        """Whether a level is mostly the edge of a dark area, not a line."""
        part = np.s_[self._rows(levels, np.arange(-2, 3)), int(crossings[0, 1]) : int(crossings[-1, 0]) : 3]
        return np.asarray((self._edges[part].max(axis=1) > self._lines[part].max(axis=1)).mean(axis=1) > 0.5)

    def _rows(self, levels: Levels, offsets: ArrayLike) -> Levels:
        return np.clip(np.add(levels[:, None], offsets), 0, len(self._grey) - 1)

    def dottedness(self, levels: Levels, crossings: Floats) -> Floats:
        """The fraction of each level that is a thin line on average: a dotted or a very faint rule.

        Writing may lie beside it or on it, but with stretches of bare paper the answer is 0.
        """
        start = int(crossings[0, 1])
        count = (int(crossings[-1, 0]) - start) // _CHUNK
        if count < _FEWEST_CHUNKS:
            return np.zeros(len(levels), np.float32)
        rows = self._rows(levels, (-8, -6, -4, -1, 0, 1, 4, 6, 8))
        around = self._grey[rows, start : start + count * _CHUNK].reshape(*rows.shape, count, _CHUNK)
        above, middle, below = np.split(around.mean(axis=3, dtype=np.float32), 3, axis=1)
        paper = np.minimum(above[:, 1:].max(axis=1), below[:, :2].max(axis=1))
        depth = (paper - middle.min(axis=1)) / (paper + _BLACK_LEVEL)
        clutter = np.maximum(np.ptp(above, axis=1), np.ptp(below, axis=1)) / (paper + _BLACK_LEVEL)
        usual = np.sort(depth)[:, count // 2, None]
        least, most = _DOT_DEPTHS
        is_clear = (depth > least * usual) & (depth < most * usual) & (depth > _OVER_CLUTTER * clutter)
        is_bare = (depth < _STILL_THERE * usual) & (clutter < usual)
        is_line = (usual[:, 0] > self._faintest) & (is_bare.mean(axis=1) < _MOST_BARE)
        return cast(Floats, is_clear.mean(axis=1) * is_line)


def _along(size: int) -> Pixels:
    return np.ones((1, size), np.uint8)


def _down(size: int) -> Pixels:
    return np.ones((size, 1), np.uint8)
