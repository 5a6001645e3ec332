"""Correct a grid by its writing: some lines are no rules, and some rows and columns have none."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import TypeVar

import numpy as np

from digitnet.reading.cells import read_cells
from digitnet.reading.hypotheses import GLANCE
from digitnet.reading.tables.grid import MISSING, Grid
from digitnet.reading.tables.strokes import Strokes
from digitnet.reading.tables.writing import Contents, Writing, gather

_MOST_GLANCES = 5  # for one new row or column
_MOST_PARTS_READ = 4
_SHORTEST_LINE = 8  # pixels

# A false rule runs through the middle half of most large strokes beside it.
_LARGE_STROKE, _MOST_STROKES = 0.15, 0.55  # of the pitch; of those strokes

# The pieces into which a cell's writing parts: lines, or numbers along a line.
_DARK = 0.4  # of the writing's contrast
_THIN = 0.08  # of the fullest row of pixels; tails that cross between two lines have less
_ROOM_FOR_TWO = 1.6  # heights of a line
_SMALL_PIECE = 0.4  # of the usual one
_MANY_PARTED, _FULL_PART = 0.4, 0.6  # of the band's cells; of those that part, with a piece in one place
_WORD, _LEGIBLE, _ENOUGH_NUMBERS = 0.4, 0.6, 0.4  # a piece's `other` and probability; a fraction of pieces

_Thing = TypeVar("_Thing")
_Run = tuple[int, int, Writing]  # where a piece of writing starts and ends across the rules, and the piece


def without_false_rules(strokes: Strokes, grid: Grid) -> Grid:
    """Drop a line that runs through the middle of the writing: it is a crease, or crosses a row out."""
    lows, highs = strokes.boxes
    large = (highs - lows).min(axis=1) > _LARGE_STROKE * grid.pitch
    lows, highs = lows[large], highs[large]
    for across in (1, 0):
        levels, along = grid.rows.levels, (lows + highs)[:, 1 - across] / 2
        cell = np.searchsorted(grid.columns.levels[1:-1], along)
        depth = (levels[:, None] - lows[:, across]) / (highs - lows)[:, across]
        through = (abs(depth - 0.5) < 0.25) & (grid.rows.drawn[:, cell] > MISSING)
        band = np.searchsorted(levels, (lows + highs)[:, across] / 2) - np.arange(len(levels))[:, None]
        dropped = through.sum(axis=1) > np.maximum(1, _MOST_STROKES * ((band == 0) | (band == 1)).sum(axis=1))
        dropped[[0, -1]] = False
        grid = (grid.without_rows(dropped) if dropped.any() else grid).transposed
    return grid


def split_by_writing(
    strokes: Strokes, grid: Grid, contents: Contents, quarters: int
) -> tuple[Grid, Contents]:
    """Split into lines first, and then at wide gaps along them."""
    for into_lines in (True, False):
        axis = (quarters + (not into_lines)) % 2
        bands = defaultdict(list)
        for owner, writing in contents.writing.items():
            bands[divmod(owner, grid.shape[1])[axis]].append(writing)
        seen = grid.transposed if axis else grid
        starts, ends = seen.rows.spans[:-1, 1] + _SHORTEST_LINE, seen.rows.spans[1:, 0] - _SHORTEST_LINE
        levels = [
            level
            for band, writings in sorted(bands.items())
            for level in _cuts(writings, axis, into_lines, quarters)
            if starts[band] < level < ends[band]
        ]
        if levels:
            seen = seen.with_more_rows(np.array(levels, np.float32))
            grid = seen.transposed if axis else seen
            contents = gather(strokes, grid)
    return grid, contents


def _cuts(writings: list[Writing], axis: int, into_lines: bool, quarters: int) -> list[float]:
    """Where to cut one row or column: most of its cells must part there, into numbers."""
    parted = [runs for writing in writings if len(runs := _runs(writing, axis, into_lines)) > 1]
    if len(parted) < max(2, _MANY_PARTED * len(writings)):
        return []
    runs = [run for runs in parted for run in runs]
    starts, ends = np.array([run[:2] for run in runs], float).T
    middles = (starts + ends) / 2
    if into_lines:  # neighbouring lines may overlap a little, or touch
        usual = np.median(ends - starts)
        single = ends - starts < _ROOM_FOR_TWO * usual
        starts, ends = middles[single] - usual / 4, middles[single] + usual / 4
    order = np.argsort(starts)
    starts, ends = starts[order], np.maximum.accumulate(ends[order])
    cuts = ((starts[1:] + ends[:-1]) / 2)[starts[1:] > ends[:-1]]
    if not len(cuts):
        return []
    parts = np.searchsorted(cuts, middles)
    full = np.flatnonzero(np.bincount(parts) >= _FULL_PART * len(parted))
    of_numbers = (
        _are_numbers([runs[index][2] for index in np.flatnonzero(parts == part)], quarters)
        for part in evenly(full.tolist(), _MOST_PARTS_READ)
    )
    return cuts.tolist() if len(full) > 1 and any(of_numbers) and any(of_numbers) else []  # two of them


def _are_numbers(writings: list[Writing], quarters: int) -> bool:
    """Whether about half are. A tick passes for a 1, so that does not count."""
    sample = evenly(writings, _MOST_GLANCES)
    readings = read_cells([writing.upright(quarters)[0] for writing in sample], GLANCE)
    numbers = sum(
        reading.other < _WORD
        and best.probability > _LEGIBLE
        and best.text != "1"
        and writing.could_be(best.text, quarters)
        for writing, reading in zip(sample, readings, strict=True)
        for best in reading.best
    )
    return numbers >= _ENOUGH_NUMBERS * len(sample)


def evenly(things: list[_Thing], most: int) -> list[_Thing]:
    return [things[index] for index in np.linspace(0, len(things) - 1, min(most, len(things))).astype(int)]


def _runs(writing: Writing, axis: int, into_lines: bool) -> list[_Run]:
    ink = writing.ink.T if axis else writing.ink
    if len(ink) < (2 * _SHORTEST_LINE + 6 if into_lines else _ROOM_FOR_TWO * ink.shape[1]):
        return []
    profile = (ink > _DARK * writing.contrast).sum(axis=1)
    filled = np.flatnonzero(profile > (_THIN * profile.max() if into_lines else 0))
    if not len(filled):
        return []
    breaks = np.flatnonzero(np.diff(filled) > (1 if into_lines else ink.shape[1]))
    starts, ends = filled[np.r_[0, breaks + 1]], filled[np.r_[breaks, -1]] + 1
    large = ends - starts >= (
        max(_SHORTEST_LINE, _SMALL_PIECE * np.median(ends - starts)) if into_lines else 2
    )
    if large.sum() < 2:
        return []
    runs = []
    for start, end in zip(starts[large].tolist(), ends[large].tolist(), strict=True):
        piece, offset = ink[max(0, start - 2) : end + 2], writing.left if axis else writing.top
        used = np.flatnonzero((piece > _DARK * writing.contrast).any(axis=0))
        piece = piece[:, max(0, used[0] - 2) : used[-1] + 3]
        runs.append((offset + start, offset + end, replace(writing, ink=piece.T if axis else piece)))
    return runs
