"""Find the connected strokes in a table's ink, leaving out grain and scraps of rules."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.ink import Ink, quantile
from digitnet.imaging.pictures import Pixels
from digitnet.reading.tables.grid import Grid

Indices = NDArray[np.intp]

_FAINTEST = 0.05  # of the paper's light
_SHOWS_THROUGH = 0.28  # of the usual writing's contrast; fainter marks are creases, or the back of the page
_ALWAYS_INK = 0.14  # however dark the rest is: pencil beside print
_OVER_GRAIN = 1.5
_EDGE_OF_PEAK, _EDGE_OF_FLOOR = 0.3, 0.55  # a stroke ends at the darker of these two
_FEWEST_DARK = 3  # pixels of a stroke that are over the floor
_OFF_THE_RULES = 0.4  # with less of it there, a stroke is a scrap of a rule
_LARGEST_POINT = 0.12  # of the pitch


@dataclass(frozen=True)
class Strokes:
    ink: Ink
    hidden: Pixels  # 1 near any stroke or scrap: what a cell must not show, unless it is its own
    ys: Indices  # of the strokes' pixels
    xs: Indices
    labels: Indices  # which stroke each pixel is of
    values: Ink  # each pixel's contrast, smoothed
    grain: float
    contrast: float  # of the usual writing

    @property
    def boxes(self) -> tuple[Indices, Indices]:
        """Each stroke's least and greatest (x, y)."""
        order = np.argsort(self.labels, kind="stable")
        starts = np.flatnonzero(np.diff(self.labels[order], prepend=-1))
        points = np.stack([self.xs[order], self.ys[order]], axis=1)
        return np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts) + 1


def find_strokes(ink: Ink, on_rules: Pixels, grid: Grid) -> Strokes:
    smooth = cast(Ink, cv2.GaussianBlur(ink, (5, 5), np.clip(grid.pitch / 70, 0.6, 1.1)))
    grain = quantile(smooth[::5, ::5], 0.5)
    floor = max(_FAINTEST, _OVER_GRAIN * grain)
    # Each cell has its own threshold, so that pencil is not lost beside print.
    clear = cv2.copyTo(smooth, 1 - on_rules)
    starts = [np.r_[0, rules.levels].astype(np.intp) for rules in (grid.rows, grid.columns)]
    bands = np.array([band.max(axis=0, initial=0) for band in np.split(clear, starts[0][1:])])
    peaks = np.maximum.reduceat(bands, starts[1], axis=1) - grain
    inked = peaks[1:-1, 1:-1][peaks[1:-1, 1:-1] > floor]
    usual = float(np.average(inked, weights=inked**2)) if len(inked) else floor
    floor = max(floor, min(_SHOWS_THROUGH * usual, _ALWAYS_INK))
    edges = grain + np.maximum(_EDGE_OF_PEAK * peaks, _EDGE_OF_FLOOR * floor)
    least = np.repeat(edges, np.diff(starts[1], append=ink.shape[1]), 1)
    mask = np.concatenate(
        [band > row for band, row in zip(np.split(smooth, starts[0][1:]), least, strict=True)]
    )

    count, image = cv2.connectedComponents(mask.view(np.uint8))
    ys, xs = np.divmod(np.flatnonzero(mask), mask.shape[1])
    labels, values = image[ys, xs].astype(np.intp), clear[ys, xs]
    sizes = np.bincount(labels, minlength=count)
    is_scrap = np.bincount(labels, values > 0, count) < _OFF_THE_RULES * sizes
    kept = ((np.bincount(labels, values > grain + floor, count) >= _FEWEST_DARK) & ~is_scrap)[labels]
    # What is too faint or small to be sure of stays in view: it may be a decimal point.
    shown = ~kept & ~(is_scrap & (sizes > (_LARGEST_POINT * grid.pitch) ** 2 + 10))[labels]
    mask[ys[shown], xs[shown]] = False
    hidden = cast(Pixels, cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)))
    return Strokes(
        ink, hidden, ys[kept], xs[kept], labels[kept], smooth[ys, xs][kept] - np.float32(grain), grain, usual
    )
