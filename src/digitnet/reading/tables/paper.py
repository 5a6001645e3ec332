"""Tell a table from lined or squared paper."""

from __future__ import annotations

import numpy as np

from digitnet.reading.tables.flat import Flat
from digitnet.reading.tables.grid import Grid, Rules

_MOST_SQUARES = 16  # each way, in a table of equal squares; a sheet of squared paper has more


def is_paper(flat: Flat, grid: Grid, shape: tuple[int, ...]) -> bool:
    """`shape` is the picture's."""
    if min(grid.shape) < 2 and max(grid.shape) < 2:
        return True
    steps = _even_step(grid.rows), _even_step(grid.columns)
    if all(steps) and max(steps) < 1.3 * min(steps):
        return min(grid.shape) > _MOST_SQUARES or _sides_off_the_picture(flat, grid, shape) >= 3 - (
            grid.shape[0] * grid.shape[1] > 150
        )
    return False


def _even_step(rules: Rules) -> float:
    """The distance between rules, if nearly all are evenly spaced, allowing for perspective; or else 0."""
    gaps = np.diff(rules.levels[rules.darkness > 0])
    if len(gaps) < 3:
        return 0.0
    even = abs(np.diff(gaps)) < 0.15 * gaps[1:] + 1
    return float(np.median(gaps)) if even.mean() >= 0.6 else 0.0


def _sides_off_the_picture(flat: Flat, grid: Grid, shape: tuple[int, ...]) -> int:
    """On how many sides there is no room in the picture for the grid to go on."""
    ys, xs = (
        np.r_[rules.levels[0] - 0.4 * grid.pitch, rules.levels.mean(), rules.levels[-1] + 0.4 * grid.pitch]
        for rules in (grid.rows, grid.columns)
    )
    beyond = flat.locate(xs[[0, 2, 1, 1]], ys[[1, 1, 0, 2]])
    is_open = np.r_[grid.columns.darkness[[0, -1]], grid.rows.darkness[[0, -1]]] == 0
    is_open |= grid.shape[0] * grid.shape[1] > 150
    return int((((beyond < 0) | (beyond > shape[::-1])).any(axis=1) & is_open).sum())
