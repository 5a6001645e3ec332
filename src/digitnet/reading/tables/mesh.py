"""Group the rules that cross each other, and find the mapping that makes each group straight."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.pictures import Pixels
from digitnet.reading.strip import Floats
from digitnet.reading.tables.tracing import STEP, Traces

_REACH = 10  # pixels by which a rule may stop short of one that it meets
_SHORTEST_GUIDE = 0.35  # of the group's longest rule in that direction
_CLOSEST_GUIDES = 7  # pixels
_MOST_LONE_COLUMNS = 14  # more are lined paper on its side
_MOST_GROUPS = 40
_LEAST_LENGTH = 40  # strips, in all the curves of a group
_LONGEST_STROKE = 11  # strips
_LONG, _FULL_LENGTH = 0.4, 0.7  # of the longest curve
_TALLEST_HEADER = 3.3  # usual rows
_EDGE_OVERHANG = 5 * STEP  # pixels, beyond the ends of the lines
_PARALLEL, _SQUARE = 0.15, 0.06  # differences of slope
_FEWEST_SQUARE, _MOSTLY_SQUARE = 3, 0.7  # of some short lines: a count, and a fraction


@dataclass(frozen=True)
class Guides:
    """The long rules of one direction, in order. Each is made straight at its `level`."""

    curves: Floats  # (rules, strips), as in `Traces`
    levels: Floats
    extent: tuple[float, float]  # the levels between which the rules of the other direction run

    def position(self, levels: Floats, along: Floats) -> Floats:
        """Where the curve of each level, between or beyond the guides, passes `along`."""
        index = np.interp(levels, self.levels, np.arange(len(self.levels))).astype(np.float32)
        offsets = self.curves - self.levels[:, None]
        before = index.astype(np.intp)
        first = _sample(offsets, before, along)
        second = _sample(offsets, np.minimum(before + 1, len(offsets) - 1), along)
        return cast(Floats, (levels + first + (second - first) * (index - before)).astype(np.float32))


@dataclass(frozen=True)
class Mesh:
    """The way from a flat table, whose rules are straight, to the picture in which they were traced."""

    rows: Guides
    columns: Guides

    def locate(self, xs: Floats, ys: Floats) -> tuple[Floats, Floats]:
        xs, ys = np.broadcast_arrays(xs, ys)
        x, y = xs, ys
        for _ in range(3):  # each depends only a little on the other
            x = self.columns.position(xs, y)
            y = self.rows.position(ys, x)
        return x, y


def crossing_groups(across: Traces, down: Traces) -> list[tuple[Traces, Traces]]:
    """Return the groups of curves that cross each other, the one with the most length first."""
    rows, columns = _crossings(across, down)
    has_line = ~(across.is_edge[rows] & down.is_edge[columns])  # or it is the sheet's corner
    rows, columns = rows[has_line], columns[has_line]
    groups = connected(len(across) + len(down), rows, len(across) + columns)
    lengths = np.bincount(groups, np.r_[across.lengths, down.lengths], len(groups))
    lengths[np.bincount(groups[rows], minlength=len(groups)) == 0] = 0
    largest = np.argsort(-lengths, kind="stable")[: min(_MOST_GROUPS, (lengths >= _LEAST_LENGTH).sum())]
    return [
        (
            _with_bands(across, groups[: len(across)] == group),
            _with_bands(down, groups[len(across) :] == group),
        )
        for group in largest
    ]


def _with_bands(traces: Traces, members: NDArray[np.bool_]) -> Traces:
    """No rule shows in a dark header. But its edges lie next to the table's rules, and are as long."""
    lines = members & ~traces.is_edge & (traces.lengths > _FULL_LENGTH * traces.lengths[members].max())
    if lines.sum() > 1:
        start, end = (np.median(ends[lines]) for ends in traces.ends)
        levels = traces.positions[:, min(int(start + end) // (2 * STEP), traces.positions.shape[1] - 1)]
        reach = _TALLEST_HEADER * np.median(np.diff(np.sort(levels[lines])))
        is_near = (levels > levels[lines].min() - reach) & (levels < levels[lines].max() + reach)
        misses = np.maximum(abs(traces.ends[0] - start), abs(traces.ends[1] - end))
        as_long = misses < 3 * STEP + 0.03 * (end - start)
        members = members | traces.is_edge & is_near & as_long
    return traces[members]


def fit_mesh(across: Traces, down: Traces) -> Mesh | None:
    across, down = _long(across), _long(down)
    if _could_be_rules(across, down) and _could_be_rules(down, across):
        return Mesh(_guides(across, down), _guides(down, across))
    return None


def fit_lone_columns(down: Traces, width: int) -> Mesh | None:
    """Rules that run down side by side and that nothing crosses, as in a ledger."""
    down = down[~down.is_edge & (down.lengths > 2 * _LONGEST_STROKE)]
    if len(down) > 1:
        down = down[down.lengths > _FULL_LENGTH * down.lengths.max()]
    if not 2 <= len(down) <= _MOST_LONE_COLUMNS or np.ptp(down.slopes) > _PARALLEL:
        return None
    xs, middle = STEP * np.arange(width // STEP + 2), down.range[0].mean()
    ends = np.array(
        [np.median(end) - np.median(down.slopes) * (xs - middle) for end in down.ends], np.float32
    )
    between = (xs > down.range[0].min() - STEP) & (xs < down.range[1].max() + STEP)
    across = Traces(ends, np.tile(between, (2, 1)).astype(np.float32), np.zeros(2, bool))  # in imagination
    mesh = Mesh(_guides(across, down), _guides(down, across))
    return mesh if len(mesh.columns.levels) > 1 and np.diff(mesh.columns.levels).min() > 3 * STEP else None


def connected(count: int, ones: NDArray[np.intp], others: NDArray[np.intp]) -> NDArray[np.intp]:
    """Label each of `count` things by the first to which a chain of pairs joins it."""
    labels = np.arange(count)
    while (labels[ones] != labels[others]).any():
        lowest = np.minimum(labels[ones], labels[others])
        np.minimum.at(labels, np.concatenate([labels[ones], labels[others]]), np.tile(lowest, 2))
        labels = labels[labels]
    return labels


def _crossings(across: Traces, down: Traces) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The pairs of curves that cross or meet."""
    (left, right), (top, bottom) = across.ends, down.ends
    (y_low, y_high), (x_low, x_high) = across.range, down.range
    near = (left[:, None] - _REACH < x_high) & (right[:, None] + _REACH > x_low)
    rows, columns = np.nonzero(near & (top - _REACH < y_high[:, None]) & (bottom + _REACH > y_low[:, None]))
    x = (x_low + x_high)[columns] / 2
    for _ in range(3):
        y = _sample(across.positions, rows, x)
        x = _sample(down.positions, columns, y)
    meet = (left[rows] - _REACH < x) & (x < right[rows] + _REACH)
    meet &= (top[columns] - _REACH < y) & (y < bottom[columns] + _REACH)
    return rows[meet], columns[meet]


def _sample(curves: Floats, which: NDArray[np.intp], along: Floats) -> Floats:
    strips = along / STEP
    before = np.clip(strips.astype(np.intp), 0, curves.shape[1] - 2)
    first = curves[which, before]
    return cast(Floats, first + (curves[which, before + 1] - first) * (strips - before).astype(np.float32))


def _long(traces: Traces) -> Traces:
    """The longest curves. A shadow has edges too, so an edge counts only if it ends by where the lines do."""
    is_long_line = ~traces.is_edge & (traces.lengths > _LONG * traces.lengths.max())
    fits = np.ones(len(traces), bool)
    if is_long_line.sum() > 1:
        starts, ends = traces.ends
        first, last = starts[is_long_line].min(), ends[is_long_line].max()
        fits = (starts > first - _EDGE_OVERHANG) & (ends < last + _EDGE_OVERHANG)
    lengths = traces.lengths * np.where(traces.is_edge, 0.5 * fits, 1)
    order = np.argsort(-lengths, kind="stable")
    return traces[order[lengths[order] >= _SHORTEST_GUIDE * lengths.max()]]


def _could_be_rules(traces: Traces, others: Traces) -> bool:
    """Lines as short as a digit's strokes must be several, and square to those that they meet."""
    if traces.lengths.max() > _LONGEST_STROKE:
        return True
    square = abs(traces.slopes + np.median(others.slopes)) < _SQUARE
    return bool(square.sum() >= max(_FEWEST_SQUARE, _MOSTLY_SQUARE * len(traces)))


def _guides(traces: Traces, others: Traces) -> Guides:
    """Take the curves from the longest down. Beyond its ends, each keeps its place between longer ones."""
    strips = np.arange(traces.positions.shape[1])
    inside = slice(max(0, int(traces.ends[0].min()) // STEP), int(traces.ends[1].max()) // STEP + 1)
    curves: list[Floats] = []
    for curve, seen in zip(_smoothed(traces.positions), traces.seen, strict=True):
        first, last = np.flatnonzero(seen)[[0, -1]]
        place = sum(other[(first + last) // 2] < curve[(first + last) // 2] for other in curves)
        if 0 < place < len(curves):
            above, room = curves[place - 1], np.maximum(curves[place] - curves[place - 1], 1)
            curve = above + room * ((curve - above) / room)[np.clip(strips, first, last)]
        gaps = [curve - other for other in curves[max(place - 1, 0) : place]]
        gaps += [other - curve for other in curves[place : place + 1]]
        if all(gap[inside].min() > _CLOSEST_GUIDES for gap in gaps):
            curves.insert(place, curve)
    stacked = np.array(curves, np.float32)
    levels = stacked[:, inside].mean(axis=1)
    # Where the other rules end, as levels of these.
    others = others if others.is_edge.all() else others[~others.is_edge]
    ends = np.concatenate(others.ends)
    along = _sample(others.positions, np.tile(np.arange(len(others)), 2), ends)
    passing = _sample(stacked, np.arange(len(stacked))[:, None], along)
    nearest = abs(passing - ends).argmin(axis=0)
    reached = ends - passing[nearest, np.arange(len(ends))] + levels[nearest]
    return Guides(stacked, levels, (min(reached.min(), levels[0]), max(reached.max(), levels[-1])))


def _smoothed(curves: Floats) -> Floats:
    """Without the kinks that writing on a rule gives it."""
    padded = np.pad(curves, ((0, 0), (4, 4)), "reflect", reflect_type="odd")
    medians = np.median(np.lib.stride_tricks.sliding_window_view(padded, 5, axis=1), axis=2)
    return cast(Floats, cv2.blur(medians, (5, 1))[:, 2:-2])


def slant(grey: Pixels) -> float:
    """The degrees, within 45, by which a picture must be turned anticlockwise to level most of its edges."""
    across, down = (cv2.Scharr(cv2.GaussianBlur(grey, (5, 5), 1), cv2.CV_32F, 1 - y, y) for y in (0, 1))
    # Averaged with doubled angles, the two sides of a line agree, and writing cancels out.
    cosine, sine = (cv2.blur(part, (9, 9))[::3, ::3] for part in (across**2 - down**2, 2 * across * down))
    degrees = np.degrees(np.arctan2(sine, cosine) / 2).round().astype(np.intp) % 90
    votes = np.bincount(degrees.ravel(), np.sqrt(np.hypot(cosine, sine)).ravel(), 90)
    smooth = np.convolve(np.tile(votes, 3), np.hanning(21), "same")[90:180]
    return float((smooth.argmax() + 45) % 90 - 45)
