"""Follow the rules that run across a picture, however they lean or bend.

The picture is cut into upright strips. In each, a rule is a place where a short stretch is dark from end
to end, which writing seldom is. Such places are linked from strip to strip. Upright rules are traced in
the transposed picture, so here "along" is x and "across" is y.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.pictures import Pixels
from digitnet.reading.strip import Floats

STEP = 8  # pixels from one strip to the next; a stretch reaches that far to each side
_STEEPEST = 4  # pixels that a rule may rise in one step
_THICKEST = 11  # pixels; a thicker rule is traced by its two edges
_FAINTEST = 0.012  # of the paper's light
_SHORTEST = 4  # strips
_LONGEST_GAP = 12  # strips
_MOST_UNLIKE = 4  # the ratio of darkness at which a piece is no longer the same rule
_MOST_PIECES = 700  # the longest are kept; wood grain gives thousands
_MISS, _MISS_PER_STRIP = 2, 0.15  # pixels by which two pieces of one rule may be out of line, over a gap
_FAINTEST_EDGE = 0.04  # of the paper's light


@dataclass(frozen=True)
class Traces:
    """Curves, each as its position in every strip. Beyond its ends a curve goes straight on."""

    positions: Floats  # (curves, strips)
    contrast: Floats  # (curves, strips): 0 where the curve was not seen
    is_edge: NDArray[np.bool_]  # (curves,): it is the edge of a dark area, not a line

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, chosen: NDArray[Any]) -> Traces:
        return Traces(self.positions[chosen], self.contrast[chosen], self.is_edge[chosen])

    def darker_than(self, least: float) -> Traces:
        """Only the stretches that are so dark, and longer than a stroke of writing."""
        dark, long = (self.contrast > least).view(np.uint8), np.ones((1, 7), np.uint8)
        contrast = self.contrast * cv2.morphologyEx(dark, cv2.MORPH_OPEN, long, borderValue=(0,))
        kept = contrast.any(axis=1) & ~self.is_edge
        return Traces(self.positions, contrast.astype(np.float32), self.is_edge)[kept]

    @cached_property
    def seen(self) -> NDArray[np.bool_]:
        return self.contrast > 0

    @cached_property
    def lengths(self) -> NDArray[np.intp]:
        """In how many strips each curve was seen."""
        return cast("NDArray[np.intp]", self.seen.sum(axis=1))

    @property
    def range(self) -> tuple[Floats, Floats]:
        """Each curve's lowest and highest position where it was seen."""
        return (
            self.positions.min(axis=1, where=self.seen, initial=np.inf),
            self.positions.max(axis=1, where=self.seen, initial=-np.inf),
        )

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """Where each curve starts and stops, in pixels."""
        seen = self.seen
        first, last = seen.argmax(axis=1), seen.shape[1] - 1 - seen[:, ::-1].argmax(axis=1)
        return (STEP * (first - 1)).astype(np.float32), (STEP * (last + 1)).astype(np.float32)

    @cached_property
    def darkness(self) -> Floats:
        """Each curve's median contrast."""
        return np.sort(self.contrast)[np.arange(len(self)), -1 - self.lengths // 2]

    @property
    def slopes(self) -> Floats:
        first, last = (np.clip(end // STEP, 0, self.seen.shape[1] - 1).astype(np.intp) for end in self.ends)
        rows = np.arange(len(self))
        return cast(
            Floats, (self.positions[rows, last] - self.positions[rows, first]) / (STEP * (last - first))
        )


def trace(columns: Pixels) -> Traces:
    """Trace the curves of a dark-on-light picture, given as (x, y): one row for each of its columns."""
    line, edge, rise = _look_in_strips(columns)
    contrast = line + edge
    strips, ys = _peaks(contrast)
    above, at, below = (contrast[strips, ys + offset] for offset in (-1, 0, 1))
    exact = ys + np.clip((below - above) / (2 * (2 * at - above - below) + 1e-6), -0.5, 0.5)
    labels = _link(strips, ys, rise[strips, ys], contrast.shape)
    sizes = np.bincount(labels)
    kept = np.argsort(-sizes, kind="stable")[: min(_MOST_PIECES, (sizes >= _SHORTEST).sum())]
    index = np.full(len(sizes), -1)
    index[kept] = np.arange(len(kept))
    on_piece = index[labels] >= 0
    # For each piece and strip: its position, contrast, and the part of that which is an edge's.
    pieces = np.zeros((3, len(kept), len(contrast)), np.float32)
    measures = np.array([exact, at, edge[strips, ys]])
    pieces[:, index[labels][on_piece], strips[on_piece]] = measures[:, on_piece]
    positions, contrasts, edges = _join(pieces)
    is_edge = (2 * edges > contrasts).sum(axis=1) > (contrasts > 0).sum(axis=1) / 2
    return Traces(_completed(positions, contrasts > 0), contrasts, is_edge)


def _look_in_strips(columns: Pixels) -> tuple[Floats, Floats, NDArray[np.int8]]:
    """(strips, y) arrays: the contrast of a line, that of an edge, and the rise for which it is darkest."""
    count, height = -(-len(columns) // STEP), columns.shape[1]
    padded = cv2.copyMakeBorder(columns, STEP, 2 * STEP, _STEEPEST, _STEEPEST, cv2.BORDER_REPLICATE)
    padded = cv2.GaussianBlur(padded, (3, 5), 0.7, sigmaY=1.0)
    darkest, rises = np.full((count, height), 255, np.uint8), np.zeros((count, height), np.int8)
    for rise in sorted(range(-_STEEPEST, _STEEPEST + 1), key=abs):
        lightest = np.zeros((count, height), np.uint8)
        for x in range(-STEP, STEP + 1, 2):
            y = _STEEPEST + round(rise * x / STEP)
            np.maximum(lightest, padded[STEP + x :: STEP][:count, y : y + height], out=lightest)
        rises += (lightest < darkest) * (np.int8(rise) - rises)
        np.minimum(darkest, lightest, out=darkest)
    paper = cv2.morphologyEx(darkest, cv2.MORPH_CLOSE, np.ones((1, _THICKEST), np.uint8))
    per_light = 1 / (cv2.dilate(paper, np.ones((1, 5), np.uint8)) + np.float32(32))
    line = cv2.subtract(paper, darkest) * per_light
    fills = cv2.morphologyEx(paper, cv2.MORPH_OPEN, np.ones((1, _THICKEST), np.uint8))
    edge = cv2.morphologyEx(fills, cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8)) * per_light
    smooth = cv2.blur(line, (3, 1)), cv2.blur(np.maximum(edge - np.float32(_FAINTEST_EDGE), 0), (5, 1))
    return cast(Floats, smooth[0]), cast(Floats, smooth[1]), rises


def _peaks(contrast: Floats) -> tuple[NDArray[np.intp], ...]:
    highest = cv2.dilate(contrast, np.ones((1, 7), np.uint8))
    is_peak = (contrast == highest) & (contrast > _FAINTEST)
    is_peak[:, 1:] &= contrast[:, 1:] > contrast[:, :-1]
    is_peak[:, [0, -1]] = False
    return np.divmod(np.flatnonzero(is_peak), contrast.shape[1])


def _link(
    strips: NDArray[np.intp], ys: NDArray[np.intp], rises: NDArray[np.int8], shape: tuple[int, ...]
) -> NDArray[np.intp]:
    """Label each peak by the first of its chain. Two peaks are linked if each points to the other."""
    margin = _STEEPEST + 2
    nearby = np.full((shape[0] + 2, shape[1] + 2 * margin), -1, np.int32)
    own = np.arange(len(ys))
    for offset in (2, -2, 1, -1, 0):
        nearby[strips + 1, ys + margin + offset] = own
    before, after = nearby[strips, ys + margin - rises], nearby[strips + 2, ys + margin + rises]
    labels = np.where((before >= 0) & (after[before] == own), before, own)
    for _ in range(shape[0].bit_length()):
        labels = labels[labels]
    return labels


def _join(pieces: Floats) -> Floats:
    """Bridge the gaps between pieces that continue each other, the best fits first."""
    seen = pieces[1] > 0
    if not len(seen):
        return pieces
    lengths, first = seen.sum(axis=1), seen.argmax(axis=1)
    last = first + lengths - 1
    gaps = first - last[:, None]
    shorter, longer = np.minimum(lengths, lengths[:, None]), np.maximum(lengths, lengths[:, None])
    left, right = np.nonzero(
        (gaps > 0) & (gaps <= np.minimum(_LONGEST_GAP, 2 + np.minimum(shorter, longer - 2)))
    )
    positions = _completed(pieces[0], seen)
    # The longer piece, carried straight on, must meet the other at two places.
    leads = lengths[left] > lengths[right]
    near, far = np.where(leads, first[right], last[left]), np.where(leads, first[right] + 3, last[left] - 3)
    misses = np.maximum(*(abs(positions[left, x] - positions[right, x]) for x in (near, far)))
    gaps = gaps[left, right]
    darkness = pieces[1].sum(axis=1) / lengths
    alike = abs(np.log(darkness[left] / darkness[right])) < np.log(_MOST_UNLIKE)
    fitting = np.flatnonzero((misses < _MISS + _MISS_PER_STRIP * gaps) & alike)
    fitting = fitting[np.argsort((gaps + misses)[fitting])]
    following: dict[int, int] = {}
    continued: set[int] = set()
    for one, other in zip(left[fitting].tolist(), right[fitting].tolist(), strict=True):
        if one not in following and other not in continued:
            following[one] = other
            continued.add(other)
    for one in sorted(following, key=lambda one: -first[one]):
        pieces[:, one] += pieces[:, following[one]]
    return np.delete(pieces, list(continued), axis=1)


def _completed(positions: Floats, seen: NDArray[np.bool_], reach: int = 16) -> Floats:
    """Fill each curve's gaps, and carry it straight on from the `reach` strips at each end."""
    count, width = seen.shape
    if not count:
        return positions
    known = np.flatnonzero(seen)
    filled = np.interp(np.arange(seen.size), known, positions.ravel()[known]).reshape(seen.shape)
    first, last = seen.argmax(axis=1)[:, None], width - 1 - seen[:, ::-1].argmax(axis=1)[:, None]
    xs, rows = np.arange(width), np.arange(count)[:, None]
    for end, inwards in ((first, 1), (last, -1)):
        near = (end + inwards * np.minimum(last - first, reach) * np.linspace(0, 1, 6)).round().astype(int)
        ys = filled[rows, near]
        # Medians by sorting, as np.median's overhead would be much of a small picture's time.
        slope = np.sort((ys[:, 3:] - ys[:, :3]) / (near[:, 3:] - near[:, :3] + 1e-9))[:, 1:2]
        straight = np.sort(ys - slope * near)[:, 2:4].sum(axis=1, keepdims=True) / 2 + slope * xs
        filled = np.where((xs - end) * inwards < 0, straight, filled)
    return filled.astype(np.float32)
