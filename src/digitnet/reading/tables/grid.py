"""In a flat picture of a table, decide which lines are rules and where each is drawn.

Writing has straight strokes too, but only a rule runs the whole way from one crossing to the next.
Rules that run down are found in the transposed picture, so here "along" is x and "level" is y.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.pictures import Pixels
from digitnet.reading.strip import Floats
from digitnet.reading.tables.lines import Levels, Lines
from digitnet.reading.tables.mesh import connected

_NARROWEST = 9  # pixels between two rules; nearer ones are one double rule

Extents = tuple[tuple[float, float], tuple[float, float]]  # top and bottom; left and right


@dataclass(frozen=True)
class Rules:
    """The borders of a table in one direction. The outermost may be open: not drawn anywhere."""

    spans: Floats  # (rules, 2): the first and last level of each, which differ for a double rule
    drawn: Floats  # (rules, cells along): the fraction of each cell's side that is drawn
    darkness: Floats  # (rules,): 0 for an open border
    dotted: NDArray[np.bool_]  # (rules,)

    @property
    def levels(self) -> Floats:
        return cast(Floats, self.spans.mean(axis=1))

    def opened(self) -> Rules:
        """Writing goes on beyond the ends of the rules: give each open cell the room that the others have."""
        spans, room = self.spans.copy(), 1.1 * np.median(np.diff(self.levels))
        if not self.darkness[0]:
            spans[0] = min(spans[0, 0], spans[1, 0] - room)
        if not self.darkness[-1]:
            spans[-1] = max(spans[-1, 1], spans[-2, 1] + room)
        return replace(self, spans=spans)


@dataclass(frozen=True)
class Grid:
    rows: Rules
    columns: Rules

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.spans) - 1, len(self.columns.spans) - 1

    @cached_property
    def pitch(self) -> float:
        """The shorter side of a usual cell."""
        return min(float(np.median(np.diff(rules.levels))) for rules in (self.rows, self.columns))

    @property
    def transposed(self) -> Grid:
        return Grid(self.columns, self.rows)


def find_grids(flat: Pixels, seeds: tuple[Floats, Floats], extents: Extents) -> list[Grid]:
    """`seeds` are the levels of likely rows and columns, and `extents` say how far the rules reach."""
    lines = Lines(flat), Lines(cast(Pixels, cv2.transpose(flat)))

    def grids(seeds: tuple[Floats, Floats], extents: Extents, tries: int) -> list[Grid]:
        grid = _fit(lines, seeds, extents)
        if grid is None or not tries:
            return [grid] if grid else []
        found = []
        for rows, columns in _joined_parts(grid):
            if (len(rows), len(columns)) == (len(grid.rows.spans), len(grid.columns.spans)):
                return [grid]
            down, across = grid.rows.spans[rows], grid.columns.spans[columns]
            extents = (down[0, 0], down[-1, 1]), (across[0, 0], across[-1, 1])
            found += grids((down.mean(axis=1), across.mean(axis=1)), extents, tries - 1)
        return found

    return grids(seeds, extents, 2)


def _fit(lines: tuple[Lines, Lines], seeds: tuple[Floats, Floats], extents: Extents) -> Grid | None:
    """Choose the rules of each direction by their crossings with the other's, in turn."""
    candidates = [lines[way].candidates(extents[1 - way], extents[way]) for way in (0, 1)]
    spans = [_with_open_ends(np.c_[seeds[way], seeds[way]], extents[way]) for way in (0, 1)]
    chosen = list(candidates)
    for way in (0, 1, 0, 1):
        if len(spans[1 - way]) < 2 or not len(candidates[way]):
            return None
        chosen[way] = _choose(lines[way], candidates[way], spans[1 - way])
        if not len(chosen[way]):
            return None
        pitch = min(float(np.median(np.diff(span.mean(axis=1)))) for span in spans if len(span) > 1)
        spans[way] = _with_open_ends(_doubles(chosen[way], max(_NARROWEST, 0.25 * pitch)), extents[way])
    if len(spans[1]) < 2:
        return None
    return Grid(*(_rules(lines[way], chosen[way], spans[way], spans[1 - way]) for way in (0, 1)))


def _choose(lines: Lines, levels: Levels, crossings: Floats) -> Levels:
    dark, even, darkness = lines.measure(levels, crossings)
    lengths = np.diff(crossings.mean(axis=1))
    whole = (dark > 0.95) & (even > 0.6)
    run = longest = cells = most_cells = np.zeros(len(levels))
    for length, is_whole in zip(lengths, whole.T, strict=True):
        run, cells = (run + length) * is_whole, (cells + 1) * is_whole
        longest, most_cells = np.maximum(longest, run), np.maximum(most_cells, cells)
    full = (whole @ lengths > 0.6 * lengths.sum()) | (even @ lengths > 0.8 * lengths.sum())
    # Writing leaves many sides half drawn. A rule that stops leaves the rest blank.
    half_drawn = ((dark > 0.4) & ~whole) @ lengths
    partial = (longest > half_drawn) & (longest > np.where(most_cells > 1, 70, 150))
    if full.any():
        partial &= darkness > 0.4 * np.median(darkness[full])
    return cast(Levels, levels[full | partial | lines.is_dotted(levels, crossings)])


def _doubles(levels: Levels, nearest: float) -> Floats:
    groups = np.split(levels, np.flatnonzero(np.diff(levels) > nearest) + 1)
    return np.array([(group[0], group[-1]) for group in groups], np.float32)


def _with_open_ends(spans: Floats, extent: tuple[float, float]) -> Floats:
    """Add a border where the crossing rules run on, far enough for a cell, beyond the outermost rule."""
    least = max(14, 0.3 * float(np.diff(spans.mean(axis=1)).min(initial=100)))
    before = [(extent[0],) * 2] if spans[0, 0] - extent[0] > least else []
    after = [(extent[1],) * 2] if extent[1] - spans[-1, 1] > least else []
    return np.array([*before, *spans, *after], np.float32)


def _rules(lines: Lines, levels: Levels, spans: Floats, crossings: Floats) -> Rules:
    dark, even, darkness = lines.measure(levels, crossings)
    drawn = np.minimum(dark, 1.6 * even)
    dotted = lines.is_dotted(levels, crossings) & (drawn.mean(axis=1) < 0.7)
    drawn[dotted] = 0.9
    members = [(levels >= first) & (levels <= last) for first, last in spans]
    return Rules(
        spans,
        np.array([drawn[member].max(axis=0, initial=0) for member in members]),
        np.array([(darkness[member] + 1e-3).max(initial=0) for member in members]),
        np.array([dotted[member].any() for member in members]),
    )


def _joined_parts(grid: Grid) -> list[tuple[Levels, Levels]]:
    """The rows and columns of rules that each connected drawing uses, if it has a crossing."""
    corners = np.arange(len(grid.rows.spans) * len(grid.columns.spans)).reshape(len(grid.rows.spans), -1)
    across, down = _links(grid.rows, grid.columns), _links(grid.columns, grid.rows).T
    starts = np.concatenate([corners[:, :-1][across], corners[:-1][down]])
    ends = np.concatenate([corners[:, 1:][across], corners[1:][down]])
    labels = connected(corners.size, starts, ends).reshape(corners.shape)
    parts = []
    for label in np.flatnonzero(np.bincount(labels.ravel()) >= 6):
        rows, columns = (np.flatnonzero((labels == label).any(axis=axis)) for axis in (1, 0))
        if min(len(rows), len(columns)) > 1:
            parts.append((rows, columns))
    return parts


def _links(rules: Rules, crossing: Rules) -> NDArray[np.bool_]:
    """Which sides are drawn. Towards an open border the rules end unevenly, so there they count together."""
    links = rules.drawn > 0.8
    for end in (0, -1):
        if not crossing.darkness[end]:
            links[:, end] = np.median(rules.drawn[rules.darkness > 0, end]) > 0.4
            links[rules.darkness == 0, end] = False
    return links
