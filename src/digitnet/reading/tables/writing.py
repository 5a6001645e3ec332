"""Give each stroke in a table to the cell that holds most of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.ink import Ink, quantile, resize
from digitnet.reading.region import Matrix, shift, turn
from digitnet.reading.result import Box
from digitnet.reading.strip import TALLEST_REGION
from digitnet.reading.tables.grid import MISSING, Grid
from digitnet.reading.tables.mesh import connected
from digitnet.reading.tables.strokes import Indices, Strokes

# A stroke that reaches into a second cell is two digits if it is deep and large there, or very deep.
_DEEP, _VERY_DEEP = 0.38, 0.8  # of the pitch; the tail of a 7 or a 9 reaches less far
_LARGE_PART = 0.25  # of its part in its main cell
_ON_A_BORDER = 0.1  # of the pitch

# What a cell keeps of its strokes.
_BORDER = 2  # pixels of paper around them
_LARGEST_PITCH, _SPECK = 80, 6  # pixels; the writing in a larger cell is seldom larger
_SMALLEST, _LEAST_INK = 0.14, 0.2  # of the pitch: its longest stroke's length, and its count of dark pixels
_MAIN_SIZE = 0.3  # of a digit's size
_DARK, _MAIN_CONTRAST, _VISIBLE = 0.55, 0.4, 0.3  # of the cell's contrast
_REACH_ACROSS, _REACH_ALONG = 0.25, 0.6  # heights of the main strokes, within which a point or a minus lies
_PALE = 0.4  # of the table's contrast. So pale a mark is a stain, if
_BAREST, _STAINED = 0.15, 0.1  # this quantile of its box has so much of its own contrast

# The outline of a number, in its height.
_WIDEST_DIGIT, _NARROWEST_DIGIT = 1.7, 0.3
_CROWDING = 0.7  # a power of the count of digits, as a longer number may be written more tightly
_LINE_GAP, _MAIN_LINE = 0.12, 0.66  # beyond such a gap, ink is dropped if the line has so much of it all
_PAPER_ABOVE, _PAPER_BESIDE = 0.35, 0.7


@dataclass(frozen=True)
class Writing:
    """What one cell holds, cropped. Its ink may reach into the neighbouring cells."""

    ink: Ink
    left: int
    top: int
    contrast: float
    is_cut: bool = False  # from a neighbour's, which it touched

    @property
    def box(self) -> Box:
        return Box(self.left, self.top, self.left + self.ink.shape[1], self.top + len(self.ink))

    def could_be(self, text: str, quarters: int) -> bool:
        """The networks find some digit in a word on its side, or in two lines. Its outline gives it away."""
        height, width = np.subtract(self._main_line(quarters)[0].shape, 3)
        too_narrow = text != "1" and width <= _NARROWEST_DIGIT * len(text) ** _CROWDING * height
        return bool(width < _WIDEST_DIGIT * len(text) * height and not too_narrow)

    def _main_line(self, quarters: int) -> tuple[Ink, int]:
        """The turned ink without a tick, a speck or an underline well away from it, and its first row."""
        ink = np.rot90(self.ink, quarters)
        profile = (ink > _VISIBLE * self.contrast).sum(axis=1)
        rows = np.flatnonzero(profile)
        if len(rows) and len(breaks := np.flatnonzero(np.diff(rows) > 2 + _LINE_GAP * len(rows))):
            line = max(np.split(rows, breaks + 1), key=lambda line: profile[line].sum())
            if profile[line].sum() > _MAIN_LINE * profile.sum():
                first = max(int(line[0]) - _BORDER, 0)
                return ink[first : line[-1] + 1 + _BORDER], first
        return ink, 0

    def upright(self, quarters: int) -> tuple[Ink, Matrix]:
        """The ink turned anticlockwise, with paper around it, and the way from there to the flat table."""
        ink, skipped = self._main_line(quarters)
        height = max(len(ink) - 2 * _BORDER, min(0.3 * ink.shape[1], 30), 8)  # a dash must not be magnified
        above, beside = round(_PAPER_ABOVE * height), round(_PAPER_BESIDE * height)
        padded = np.zeros((len(ink) + 2 * above, ink.shape[1] + 2 * beside), np.float32)
        padded[above:-above, beside:-beside] = ink
        to_flat = shift(self.left, self.top)
        if quarters:
            to_flat = to_flat @ np.linalg.inv(turn(self.ink.shape, 90 * quarters)[0])
        to_flat = to_flat @ shift(-beside, skipped - above)
        if len(padded) <= TALLEST_REGION:
            return padded, to_flat
        small = resize(padded, padded.shape[1] * TALLEST_REGION / len(padded), TALLEST_REGION)
        return small, to_flat @ np.diag([padded.shape[1] / small.shape[1], len(padded) / len(small), 1])


@dataclass(frozen=True)
class Contents:
    owners: Indices  # (rows, columns): the position, counted row by row, of each one's merged cell
    writing: dict[int, Writing]  # by owner; an empty cell has none
    cut: float  # the fraction of the ink that lies across a rule from its cell

    @property
    def inked(self) -> NDArray[np.bool_]:
        """(rows, columns): whether each position's cell holds writing."""
        return np.isin(self.owners, list(self.writing))


def gather(strokes: Strokes, grid: Grid) -> Contents:
    rows, columns = grid.shape
    outside = rows * columns
    row = np.searchsorted(grid.rows.levels, np.arange(len(strokes.ink)))[strokes.ys]
    column = np.searchsorted(grid.columns.levels, np.arange(strokes.ink.shape[1]))[strokes.xs]
    numbering = np.pad(np.arange(outside).reshape(rows, columns), 1, constant_values=outside)
    owners = _merges(grid, strokes, numbering[row, column])
    places = np.append(owners.ravel(), outside)[numbering[row, column]]
    given, is_cut = _share_out(strokes, places, row, outside + 1, grid.pitch)
    inside = given < outside
    order = np.lexsort((strokes.labels, given))
    writing = {}
    for pixels in np.split(order, np.flatnonzero(np.diff(given[order])) + 1):
        if not len(pixels) or not inside[pixels[0]]:
            continue
        if found := _crop(strokes, pixels, min(grid.pitch, _LARGEST_PITCH), bool(is_cut[pixels].any())):
            writing[int(given[pixels[0]])] = found
    astray = (given != places) | is_cut
    return Contents(owners, writing, float(astray[inside].mean()) if inside.any() else 0.0)


def _merges(grid: Grid, strokes: Strokes, places: Indices) -> Indices:
    """Cells with no rule between them are one, if they make a rectangle and are not filled in one by one."""
    own = np.arange(grid.shape[0] * grid.shape[1]).reshape(grid.shape)
    below, beside = grid.rows.drawn[1:-1] < MISSING, grid.columns.drawn[1:-1].T < MISSING
    if not (below.any() or beside.any()):
        return own
    links = np.c_[own[:-1][below], own[1:][below]], np.c_[own[:, :-1][beside], own[:, 1:][beside]]
    owners, *strips = (
        connected(own.size, *pairs.T).reshape(own.shape) for pairs in (np.vstack(links), *links)
    )
    for members, rows, columns in _groups(owners):
        if members.sum() < len(rows) * len(columns):  # of any other shape, make as few strips as can be
            owners[members] = min((strip[members] for strip in strips), key=lambda labels: len(set(labels)))

    is_inked = np.bincount(places, minlength=own.size + 1) > grid.pitch
    for members, rows, columns in _groups(owners):
        if is_inked[own[members]].sum() > 1:
            within = np.append(members, False)[places]
            gaps = (
                strokes.ys[within, None] - grid.rows.levels[rows[1:]],
                strokes.xs[within, None] - grid.columns.levels[columns[1:]],
            )
            runs_across = any((abs(gap) < _ON_A_BORDER * grid.pitch).any() for gap in gaps)
            if not runs_across:
                owners[members] = own[members]
    return owners


def _groups(owners: Indices) -> Iterator[tuple[NDArray[np.bool_], Indices, Indices]]:
    """Each set of several positions with one owner, and its rows and columns."""
    for owner in np.flatnonzero(np.bincount(owners.ravel()) > 1):
        members = owners == owner
        yield members, np.flatnonzero(members.any(axis=1)), np.flatnonzero(members.any(axis=0))


def _share_out(
    strokes: Strokes, places: Indices, rows: Indices, count: int, pitch: float
) -> tuple[Indices, NDArray[np.bool_]]:
    """Each pixel's cell, and whether its stroke was cut: one that goes deep into two cells is two digits."""
    pairs, first, pair_of, sizes = np.unique(
        strokes.labels * count + places, return_index=True, return_inverse=True, return_counts=True
    )
    pair_labels, pair_places = np.divmod(pairs, count)
    extents = []
    for positions in (strokes.ys, strokes.xs):
        low, high = np.full(len(pairs), positions.max(initial=0)), np.zeros(len(pairs), np.intp)
        np.minimum.at(low, pair_of, positions)
        np.maximum.at(high, pair_of, positions)
        extents.append(high - low)
    main = np.zeros(strokes.labels.max(initial=0) + 1, np.intp)
    order = np.argsort(sizes, kind="stable")
    main[pair_labels[order]] = order  # the largest is written last
    largest = main[pair_labels]
    depth = np.where(rows[first] == rows[first][largest], extents[1], extents[0])
    is_own = (depth > _DEEP * pitch) & (sizes > _LARGE_PART * sizes[largest]) | (depth > _VERY_DEEP * pitch)
    is_own &= pair_places != pair_places[largest]
    is_cut = np.bincount(pair_labels, is_own) > 0
    return np.where(is_own, pair_places, pair_places[largest])[pair_of], is_cut[strokes.labels]


def _crop(strokes: Strokes, pixels: Indices, pitch: float, is_cut: bool) -> Writing | None:
    """A cell's own strokes, and whatever faint ink lies among them. None if there are only specks."""
    points = np.stack([strokes.xs[pixels], strokes.ys[pixels]], axis=1)
    starts = np.flatnonzero(np.diff(strokes.labels[pixels], prepend=-1))
    lows, highs = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts) + 1
    sizes, peaks = (highs - lows).max(axis=1), np.maximum.reduceat(strokes.values[pixels], starts)
    if sizes.max() < max(_SPECK, _SMALLEST * pitch):
        return None
    # Digits that touch make one long stroke, which must not make the others look like specks.
    digit_size = np.minimum(sizes, np.maximum(_WIDEST_DIGIT * (highs - lows).min(axis=1), pitch / 2)).max()
    kept = sizes >= max(_MAIN_SIZE * digit_size, _SPECK)
    contrast = float(peaks[kept].max())
    if np.count_nonzero(strokes.values[pixels] > _DARK * contrast) < _LEAST_INK * pitch:
        return None
    kept &= peaks > _MAIN_CONTRAST * contrast
    if not kept.all():  # points and loose pieces count only near the digits
        low, high = lows[kept].min(axis=0), highs[kept].max(axis=0)
        reach = min(high - low) * np.where(high - low == max(high - low), _REACH_ALONG, _REACH_ACROSS)
        kept |= ((lows < high + reach) & (highs > low - reach)).all(axis=1) & (peaks > _VISIBLE * contrast)
    left, top = np.maximum(lows[kept].min(axis=0) - _BORDER, 0).tolist()
    right, bottom = (highs[kept].max(axis=0) + _BORDER).tolist()
    ink = strokes.ink[top:bottom, left:right]
    if contrast < _PALE * strokes.contrast and quantile(ink, _BAREST) - strokes.grain > _STAINED * contrast:
        return None  # a mottled shadow or a stain, with no bare paper in it
    own = np.zeros(ink.shape, np.uint8)
    xs, ys = points[((points >= (left, top)) & (points < (right, bottom))).all(axis=1)].T
    own[ys - top, xs - left] = 1
    visible = cv2.dilate(own, np.ones((3, 3), np.uint8)) >= strokes.hidden[top:bottom, left:right]
    return Writing(np.maximum(ink - np.float32(strokes.grain), 0) * visible, left, top, contrast, is_cut)
