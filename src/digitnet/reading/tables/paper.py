"""Tell a table from lined or squared paper."""

from __future__ import annotations

import numpy as np

from digitnet.reading.tables.flat import Flat
from digitnet.reading.tables.grid import Grid, Rules
from digitnet.reading.tables.tracing import Traces
from digitnet.reading.tables.writing import Contents

_DARKER = 2.2  # how many times darker than the paper's lines a pen is
_SHORTEST_LINE = 10  # strips; shorter curves may be writing
_FEWEST_LINES, _FEWEST_FAINT = 7, 4  # in one direction
_PAPER_QUANTILE = 0.15  # of the long curves' contrast
_RUN_ON, _MOST_RUN_ON = 40, 0.55  # pixels beyond the drawing; of the faint lines
_EVEN_GAP, _MOSTLY_EVEN = 0.15, 0.6  # of a gap, by which the next may differ; of the gaps
_SQUARE = 1.3  # a cell's longer side over its shorter
_ROOM_FOR_MORE = 0.4  # of the pitch
_WIDEST_MARGIN = 0.22  # of a lined sheet
_MANY_SQUARES = 150
_BLANK_LINES = 2  # rows, and as many columns
_IGNORED = 0.08  # of the ink lies across lines that the writer paid no heed to
_MOST_SQUARES = 16  # each way, in a table of equal squares; a sheet of squared paper has more


def paper_lines(across: Traces, down: Traces) -> float:
    """If a group is a table drawn over the paper's own lines: a darkness between the two. Or else 0.

    A printed table may have faint rules between dark ones too, but they end where the dark ones do.
    """
    long = [traces[(traces.lengths > _SHORTEST_LINE) & ~traces.is_edge] for traces in (across, down)]
    if max(map(len, long)) < _FEWEST_LINES or not min(map(len, long)):
        return 0.0
    paper = float(np.quantile(np.concatenate([one.contrast[one.seen] for one in long]), _PAPER_QUANTILE))
    drawn = [one.darker_than(_DARKER * paper) for one in long]
    if not len(drawn[0]) or not len(drawn[1]):
        return 0.0
    run_on = []
    for traces, dark, crossing in zip(long, drawn, drawn[::-1], strict=True):
        faint = traces[(traces.seen & (traces.contrast < _DARKER * paper)).sum(axis=1) > _SHORTEST_LINE]
        if len(faint) >= _FEWEST_FAINT:
            start = min(np.median(dark.ends[0]), np.mean(crossing.range, axis=0).min())
            end = max(np.median(dark.ends[1]), np.mean(crossing.range, axis=0).max())
            beyond = (faint.ends[0] < start - _RUN_ON) | (faint.ends[1] > end + _RUN_ON)
            run_on.append(beyond.mean() > _MOST_RUN_ON)
    pen = np.median(np.concatenate([one.darkness for one in drawn]))
    return max(_DARKER * paper, float(np.sqrt(1.3 * paper * pen))) if run_on and all(run_on) else 0.0


def is_squared_paper(flat: Flat, grid: Grid, shape: tuple[int, ...]) -> bool:
    """Equal squares: more than a puzzle has, many with no border, or running off a picture of this shape."""
    if not _has_equal_squares(grid):
        return False
    many = grid.shape[0] * grid.shape[1] > _MANY_SQUARES
    if min(grid.shape) > _MOST_SQUARES or (many and _borders(grid) <= 1):
        return True
    return _sides_off_the_picture(flat, grid, shape, many) >= 3 - many


def is_scrap_of_squared_paper(grid: Grid, contents: Contents) -> bool:
    """It has too few squares for `is_squared_paper`, or too fine ones. The writing then gives it away.

    A table has a frame, or headings along its rows or columns. This has neither.
    """
    has_blank_lines = all((~contents.inked.any(axis=axis)).sum() >= _BLANK_LINES for axis in (0, 1))
    return has_blank_lines and _borders(grid) < 4 and (_has_equal_squares(grid) or contents.cut > _IGNORED)


def is_lined_paper(upright: Grid) -> bool:
    """Evenly spaced rows, and nothing that runs down but a margin."""
    rules, levels = upright.columns, upright.columns.levels
    drawn = (levels[rules.is_line] - levels[0]) / np.ptp(levels)
    only_margin = (drawn < _WIDEST_MARGIN).all() or (drawn > 1 - _WIDEST_MARGIN).all()
    return bool(only_margin and _even_step(upright.rows))


def _has_equal_squares(grid: Grid) -> bool:
    steps = _even_step(grid.rows), _even_step(grid.columns)
    return 0 < max(steps) < _SQUARE * min(steps)


def _borders(grid: Grid) -> int:
    """How many of the four are drawn."""
    return sum(int(rules.is_line[[0, -1]].sum()) for rules in (grid.rows, grid.columns))


def _even_step(rules: Rules) -> float:
    """The distance between rules, if nearly all are evenly spaced, allowing for perspective; or else 0."""
    gaps = np.diff(rules.levels[rules.darkness > 0])
    if len(gaps) < 3:
        return 0.0
    even = abs(np.diff(gaps)) < _EVEN_GAP * gaps[1:] + 1
    return float(np.median(gaps)) if even.mean() >= _MOSTLY_EVEN else 0.0


def _sides_off_the_picture(flat: Flat, grid: Grid, shape: tuple[int, ...], ruled_too: bool) -> int:
    """On how many sides there is no room in the picture for the grid to go on: open ones, or any."""
    room = _ROOM_FOR_MORE * grid.pitch
    ys, xs = (
        np.r_[levels[0] - room, levels.mean(), levels[-1] + room]
        for levels in (grid.rows.levels, grid.columns.levels)
    )
    beyond = flat.locate(xs[[0, 2, 1, 1]], ys[[1, 1, 0, 2]])
    is_open = np.r_[grid.columns.darkness[[0, -1]], grid.rows.darkness[[0, -1]]] == 0
    return int((((beyond < 0) | (beyond > shape[::-1])).any(axis=1) & (is_open | ruled_too)).sum())
