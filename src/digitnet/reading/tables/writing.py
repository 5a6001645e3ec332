"""Give each stroke in a table to the cell that holds most of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.ink import Ink, quantile, resize
from digitnet.imaging.pictures import Pixels
from digitnet.reading.region import Matrix, shift, turn
from digitnet.reading.result import Box
from digitnet.reading.strip import TALLEST_REGION
from digitnet.reading.tables.grid import Grid
from digitnet.reading.tables.mesh import connected

Indices = NDArray[np.intp]
_FAINTEST = 0.055  # of the paper's light; anything fainter is grain, or shows through from the back


@dataclass(frozen=True)
class Writing:
    """What one cell holds, cropped. Its ink may reach into the neighbouring cells."""

    ink: Ink
    left: int
    top: int
    contrast: float

    @property
    def box(self) -> Box:
        return Box(self.left, self.top, self.left + self.ink.shape[1], self.top + len(self.ink))

    def upright(self, quarters: int) -> tuple[Ink, Matrix]:
        """The ink turned anticlockwise, with paper around it, and the way from there to the flat table."""
        ink = np.rot90(self.ink, quarters)
        height = max(len(ink) - 4, min(0.3 * ink.shape[1], 30), 8)  # a dash must not be magnified
        above, beside = round(0.35 * height), round(0.7 * height)
        padded = np.zeros((len(ink) + 2 * above, ink.shape[1] + 2 * beside), np.float32)
        padded[above:-above, beside:-beside] = ink
        to_flat = shift(self.left, self.top)
        if quarters:
            to_flat = to_flat @ np.linalg.inv(turn(self.ink.shape, 90 * quarters)[0])
        to_flat = to_flat @ shift(-beside, -above)
        if len(padded) <= TALLEST_REGION:
            return padded, to_flat
        small = resize(padded, padded.shape[1] * TALLEST_REGION / len(padded), TALLEST_REGION)
        return small, to_flat @ np.diag([padded.shape[1] / small.shape[1], len(padded) / len(small), 1])


@dataclass(frozen=True)
class Contents:
    owners: Indices  # (rows, columns): the position, counted row by row, of each one's merged cell
    writing: dict[int, Writing]  # by owner; an empty cell has none
    cut: float  # the fraction of the ink that lies across a rule from its cell


def gather(ink: Ink, on_rules: Pixels, grid: Grid) -> Contents:
    rows, columns = grid.shape
    outside = rows * columns
    row_of, column_of = (
        np.searchsorted(rules.levels, np.arange(size))
        for rules, size in ((grid.rows, len(ink)), (grid.columns, ink.shape[1]))
    )
    smooth = cast(Ink, cv2.GaussianBlur(ink, (3, 3), 0.7))
    grain = quantile(smooth[::5, ::5], 0.5)
    floor = grain + max(_FAINTEST, 1.5 * grain)
    # Each cell has its own contrast, so that pencil is not lost beside print.
    clear = np.where(on_rules, 0, smooth)
    peaks = _per_cell(np.maximum, clear, row_of, column_of, grid.shape)
    least = np.maximum(grain + 0.3 * (peaks - grain), grain + 0.6 * (floor - grain)).astype(np.float32)
    mask = smooth > np.repeat(
        np.repeat(least, np.bincount(column_of, minlength=columns + 2), 1),
        np.bincount(row_of, minlength=rows + 2),
        0,
    )
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    ys, xs = np.divmod(np.flatnonzero(mask), mask.shape[1])
    marks = labels[ys, xs].astype(np.intp)

    # A scrap of a rule has little that is dark away from it.
    values = clear[ys, xs]
    strongest = np.zeros(count, np.float32)
    np.maximum.at(strongest, marks, values)
    off_rules = np.bincount(marks, values > 0, count) / np.bincount(marks, minlength=count).clip(1)
    kept = ((strongest > floor) & (off_rules > 0.35))[marks]
    ys, xs, marks = ys[kept], xs[kept], marks[kept]

    numbering = np.pad(np.arange(outside).reshape(rows, columns), 1, constant_values=outside)
    places = numbering[row_of[ys], column_of[xs]]
    owners = _merges(grid, marks, places)
    places = np.append(owners.ravel(), outside)[places]
    given = _share_out(marks, places, ys, xs, outside + 1, grid.pitch)
    inside = given < outside
    cut = float((given != places)[inside].mean()) if inside.any() else 0.0

    foreign = cast(Pixels, cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8))) | on_rules
    order = np.argsort(given, kind="stable")
    writing = {}
    for pixels in np.split(order, np.flatnonzero(np.diff(given[order])) + 1):
        if len(pixels) and (owner := int(given[pixels[0]])) < outside:
            found = _crop(ink, foreign, ys[pixels], xs[pixels], marks[pixels], grain, grid.pitch)
            if found:
                writing[owner] = found
    return Contents(owners, writing, cut)


def _per_cell(
    reduce: np.ufunc, values: Ink, row_of: Indices, column_of: Indices, shape: tuple[int, int]
) -> Ink:
    """One value for each cell, and for each part of the margin around the table."""
    for axis, index in enumerate((row_of, column_of)):
        starts = np.searchsorted(index, np.arange(shape[axis] + 2)).clip(max=len(index) - 1)
        values = (
            reduce.reduceat(values, starts, axis)
            if axis
            else np.array([part.max(axis=0, initial=0) for part in np.split(values, starts[1:])])
        )
    return values


def _merges(grid: Grid, marks: Indices, places: Indices) -> Indices:
    """Cells with no rule between them are one, if they make a rectangle and are not filled in one by one."""
    own = np.arange(grid.shape[0] * grid.shape[1]).reshape(grid.shape)
    below, beside = grid.rows.drawn[1:-1] < 0.4, grid.columns.drawn[1:-1].T < 0.4
    if not (below.any() or beside.any()):
        return own
    ones, others = np.r_[own[:-1][below], own[:, :-1][beside]], np.r_[own[1:][below], own[:, 1:][beside]]
    owners = connected(own.size, ones, others).reshape(own.shape)
    pairs, sizes = np.unique(marks * (own.size + 1) + places, return_counts=True)
    pair_marks, pair_places = np.divmod(pairs[sizes > 0.15 * grid.pitch], own.size + 1)
    for owner in np.flatnonzero(np.bincount(owners.ravel()) > 1):
        members = owners == owner
        is_rectangle = members.sum() == members.any(axis=0).sum() * members.any(axis=1).sum()
        within = np.isin(pair_places, own[members])
        straddled = len(set(pair_marks[within])) < within.sum()
        if not is_rectangle or (len(set(pair_places[within])) > 1 and not straddled):
            owners[members] = own[members]
    return owners


def _share_out(
    marks: Indices, places: Indices, ys: Indices, xs: Indices, count: int, pitch: float
) -> Indices:
    """Each pixel's cell. A mark with a whole digit's worth in a second cell is two that touch."""
    pairs, pair_of, sizes = np.unique(marks * count + places, return_inverse=True, return_counts=True)
    pair_marks, pair_places = np.divmod(pairs, count)
    extents = []
    for positions in (ys, xs):
        low, high = np.full(len(pairs), positions.max(initial=0)), np.zeros(len(pairs), np.intp)
        np.minimum.at(low, pair_of, positions)
        np.maximum.at(high, pair_of, positions)
        extents.append(high - low)
    main = np.zeros(marks.max(initial=0) + 1, np.intp)
    order = np.argsort(sizes, kind="stable")
    main[pair_marks[order]] = order  # the largest is written last
    largest = main[pair_marks]
    same_row = np.minimum(*extents) > 0.3 * pitch
    stands_alone = (np.maximum(*extents) > 0.45 * pitch) & same_row & (sizes > 0.25 * sizes[largest])
    return cast(Indices, np.where(stands_alone, pair_places, pair_places[largest])[pair_of])


def _crop(
    ink: Ink, foreign: Pixels, ys: Indices, xs: Indices, marks: Indices, grain: float, pitch: float
) -> Writing | None:
    """The cell's own strokes, and whatever faint ink lies among them. None if there are only specks."""
    order = np.argsort(marks, kind="stable")
    ys, xs, marks = ys[order], xs[order], marks[order]
    starts = np.flatnonzero(np.diff(marks, prepend=-1))
    points = np.stack([xs, ys], axis=1)
    lows, highs = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts) + 1
    sizes = (highs - lows).max(axis=1)
    values = ink[ys, xs]
    peaks = np.maximum.reduceat(values, starts)
    if sizes.max() < max(5, 0.13 * min(pitch, 100)):
        return None
    large = sizes >= min(0.4 * sizes.max(), 0.25 * pitch)
    large &= peaks > 0.45 * peaks[large].max()
    low, high = lows[large].min(axis=0), highs[large].max(axis=0)
    reach = 0.6 * (highs - lows)[large].max(axis=0).min()
    near = ((lows < high + reach) & (highs > low - reach)).all(axis=1) & (peaks > 0.3 * peaks.max()) | large
    left, top = np.maximum(lows[near].min(axis=0) - 2, 0)
    right, bottom = highs[near].max(axis=0) + 2
    window = np.s_[top:bottom, left:right]
    own = np.zeros(ink[window].shape, np.uint8)
    chosen = np.repeat(near, np.diff(starts, append=len(marks)))
    own[ys[chosen] - top, xs[chosen] - left] = 1
    visible = cv2.dilate(own, np.ones((3, 3), np.uint8)) >= foreign[window]
    return Writing(
        np.maximum(ink[window] - np.float32(grain), 0) * visible,
        int(left),
        int(top),
        float(peaks.max() - grain),
    )
