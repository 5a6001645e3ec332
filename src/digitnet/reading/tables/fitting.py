"""In a flat picture of a table, decide which lines are rules and where each is drawn.

Writing has straight strokes too, but only a rule runs the whole way from one crossing to the next.
Rules that run down are found in the transposed picture, so here "along" is x and "level" is y.
"""

from __future__ import annotations

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.pictures import Pixels
from digitnet.reading.strip import Floats
from digitnet.reading.tables.grid import DRAWN, MISSING, Grid, Rules
from digitnet.reading.tables.lines import Levels, Lines, Sides
from digitnet.reading.tables.mesh import connected

_NARROWEST = 9  # pixels between two rules; nearer ones are one double rule
_SHORTEST_OPEN_CELL = 14  # pixels; a hand overshoots a corner by less
_SHORTEST_PARTIAL = 70, 150  # pixels that a rule runs at least, if along several cells, and if along one
_CLEARLY_DOTTED, _PERHAPS_DOTTED = 0.45, 0.1  # of a level's length
_ASSUMED = 0.9  # how much of a side counts as drawn where a rule cannot be measured
_REFITS = 2  # a part of a grid is fitted again by itself, and so are its parts
_FEWEST_CORNERS = 6  # of such a part: two cells
_DOUBLE = 0.25  # of the pitch: the most between a double rule's lines
_OPEN_CELL = 0.3  # and the least beyond a rule

# A level as a rule. Each is a fraction of its length, as in `Sides`.
_MOSTLY_WHOLE = 0.6
_BROKEN, _EVEN_OF_DARK = 0.55, 0.85  # so much of a broken one is even and meets, and so much of its dark part
_WEAK = 0.45  # likewise, where a rule is expected
_FAINTER = 0.4  # of the full rules' darkness
_SPACING_ERROR, _PLACE_ERROR = 0.15, 0.08  # of the usual gap, by which an expected one may be off
_USUAL_GAP = 0.3  # a quantile; a low one, as missing rules make gaps wide

# A side of a cell.
_UNEVEN = 1.6  # writing on a rule makes some of it uneven, so the even part counts so many times
_NEARLY_WHOLE, _IF_ADRIFT = 0.85, 0.45  # a shorter stretch that meets no crossing counts only so much
_SPARSE = 0.7  # of a dotted rule at most is dark
_GAP_DRAWN, _GAP_WIDTH = 0.6, 0.7  # between two boxes: of the side, and of the narrower box

Extents = tuple[tuple[float, float], tuple[float, float]]  # top and bottom; left and right


def find_grids(flat: Pixels, seeds: tuple[Floats, Floats], extents: Extents, floor: float) -> list[Grid]:
    """`seeds` are the levels of likely rows and columns, and `extents` say how far the rules reach."""
    lines = Lines(flat, floor), Lines(cast(Pixels, cv2.transpose(flat)), floor)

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

    return grids(seeds, extents, _REFITS)


def _fit(lines: tuple[Lines, Lines], seeds: tuple[Floats, Floats], extents: Extents) -> Grid | None:
    """Choose the rules of each direction by their crossings with the other's, in turn."""
    candidates = [lines[way].candidates(extents[1 - way], extents[way]) for way in (0, 1)]
    spans = [_with_open_ends(np.c_[seeds[way], seeds[way]], extents[way]) for way in (0, 1)]
    chosen = [seed.astype(np.intp) for seed in seeds]
    for way in (0, 1, 0, 1):
        if len(spans[1 - way]) < 2 or not len(candidates[way]):
            return None
        chosen[way] = _choose(lines[way], candidates[way], spans[1 - way])
        if not len(chosen[way]):
            return None
        pitch = min(float(np.median(np.diff(span.mean(axis=1)))) for span in spans if len(span) > 1)
        first, last = chosen[way][0] - 3, chosen[way][-1] + 3
        before, after = (
            lines[1 - way].overshoot(chosen[1 - way], start, end)
            for start, end in ((first, min(first, extents[way][0])), (last, max(last, extents[way][1])))
        )
        spans[way] = _with_open_ends(
            _doubles(chosen[way], np.clip(_DOUBLE * pitch, _NARROWEST, 2 * _NARROWEST)),
            (first - before, last + after),
        )
    if len(spans[1]) < 2:
        return None
    for way in (0, 1):
        crossing = _rules(lines[1 - way], chosen[1 - way], spans[1 - way], spans[way])
        spans[way] = _without_gaps_between_boxes(spans[way], crossing)
    return Grid(*(_rules(lines[way], chosen[way], spans[way], spans[1 - way]) for way in (0, 1)))


def _choose(lines: Lines, levels: Levels, crossings: Floats) -> Levels:
    """The levels that are rules: full, broken, dotted, or drawn along only some of the cells."""
    sides = lines.measure(levels, crossings)
    lengths = np.diff(crossings.mean(axis=1))
    # Of each level's whole length. A column of 1s is about 0.6 even, but it stops short of the crossings.
    whole, dark, even, alone = (
        part @ lengths / lengths.sum() for part in (sides.whole, sides.dark, sides.even, sides.alone)
    )
    meets = sides.meets.mean(axis=1)
    full = (whole > _MOSTLY_WHOLE) | (even > DRAWN)
    broken = (even > np.maximum(_BROKEN, _EVEN_OF_DARK * dark)) & (meets > _BROKEN) & (alone > 0.5)
    like_the_rest = sides.darkness > _FAINTER * np.median(sides.darkness[full]) if full.any() else True
    solid = full | ((broken | _is_partial(sides, lengths)) & like_the_rest)
    dottedness = lines.dottedness(levels, crossings)
    dotted = dottedness > _CLEARLY_DOTTED
    # Where evenly spaced rules leave one out, less evidence will do.
    weak = np.minimum(even, meets) > _WEAK
    if (dotted & ~solid).any():
        weak |= dottedness > _PERHAPS_DOTTED
    return cast(Levels, levels[solid | dotted | (weak & _is_expected(levels, levels[solid | dotted]))])


def _is_partial(sides: Sides, lengths: Floats) -> NDArray[np.bool_]:
    """Writing leaves many sides half drawn, and is crowded. A rule that stops leaves the rest blank."""
    run = longest = cells = most_cells = np.zeros(len(sides.darkness))
    for length, is_whole in zip(lengths, sides.whole.T, strict=True):
        run, cells = (run + length) * is_whole, (cells + 1) * is_whole
        longest, most_cells = np.maximum(longest, run), np.maximum(most_cells, cells)
    half_drawn = ((sides.dark > MISSING) & ~sides.whole) @ lengths
    is_alone = (sides.alone * sides.whole) @ lengths > 0.5 * (sides.whole @ lengths)
    return np.asarray(
        is_alone & (longest > np.maximum(half_drawn, np.where(most_cells > 1, *_SHORTEST_PARTIAL)))
    )


def _is_expected(levels: Levels, rules: Levels) -> NDArray[np.bool_]:
    """Whether each level parts a gap between two rules into the spacing that others have."""
    gaps = np.diff(rules)
    if (gaps > _NARROWEST).sum() < 2:
        return np.zeros(len(levels), bool)
    index = (np.searchsorted(rules, levels) - 1).clip(0, len(gaps) - 1)
    step = np.quantile(gaps[gaps > _NARROWEST], _USUAL_GAP, method="lower")
    parts = np.maximum(np.round(gaps[index] / step), 1)
    place = (levels - rules[index]) / gaps[index] * parts
    fits = (abs(gaps[index] / parts / step - 1) < _SPACING_ERROR) & (
        abs(place - place.round()) < _PLACE_ERROR
    )
    return cast("NDArray[np.bool_]", fits & (place > 0.5) & (place < parts - 0.5))


def _doubles(levels: Levels, nearest: float) -> Floats:
    groups = np.split(levels, np.flatnonzero(np.diff(levels) > nearest) + 1)
    return np.array([(group[0], group[-1]) for group in groups], np.float32)


def _without_gaps_between_boxes(spans: Floats, crossing: Rules) -> Floats:
    """Boxes in a row may stand a little apart. The two sides at each gap are then one double rule."""
    sizes = spans[1:, 0] - spans[:-1, 1]
    is_narrow = sizes[1:-1] < _GAP_WIDTH * np.minimum(sizes[:-2], sizes[2:])
    is_gap = is_narrow & (crossing.drawn.max(axis=0)[1:-1] < _GAP_DRAWN)
    if is_gap.sum() < 2 or 3 * is_gap.sum() < len(is_gap):
        return spans
    is_cell = np.r_[True, ~is_gap, True]
    return np.stack([spans[np.r_[True, is_cell], 0], spans[np.r_[is_cell, True], 1]], axis=1)


def _with_open_ends(spans: Floats, extent: tuple[float, float]) -> Floats:
    """Add a border where the crossing rules run on, far enough for a cell, beyond the outermost rule."""
    least = max(_SHORTEST_OPEN_CELL, _OPEN_CELL * float(np.diff(spans.mean(axis=1)).min(initial=100)))
    before = [(extent[0],) * 2] if spans[0, 0] - extent[0] > least else []
    after = [(extent[1],) * 2] if extent[1] - spans[-1, 1] > least else []
    return np.array([*before, *spans, *after], np.float32)


def _rules(lines: Lines, levels: Levels, spans: Floats, crossings: Floats) -> Rules:
    dark, even, _, meets, darkness = lines.measure(levels, crossings)
    drawn = np.minimum(dark, _UNEVEN * even)
    drawn[(meets == 0) & (drawn < _NEARLY_WHOLE)] *= _IF_ADRIFT  # writing, in the middle of a merged cell
    dotted = (lines.dottedness(levels, crossings) > _PERHAPS_DOTTED) & (drawn.mean(axis=1) < _SPARSE)
    drawn[dotted] = drawn[:, lines.is_filled(levels, crossings)] = _ASSUMED
    is_edge = lines.is_edge(levels, crossings)
    members = [(levels >= first) & (levels <= last) for first, last in spans]
    return Rules(
        spans,
        np.array([drawn[member].max(axis=0, initial=0) for member in members]),
        np.array([(darkness[member] + 1e-3).max(initial=0) for member in members]),
        np.array([dotted[member].any() for member in members]),
        np.array([member.any() and is_edge[member].all() for member in members]),
    )


def _joined_parts(grid: Grid) -> list[tuple[Levels, Levels]]:
    """The rows and columns of rules that each connected drawing uses, if it has a crossing."""
    corners = np.arange(len(grid.rows.spans) * len(grid.columns.spans)).reshape(len(grid.rows.spans), -1)
    across, down = _links(grid.rows, grid.columns), _links(grid.columns, grid.rows).T
    starts = np.concatenate([corners[:, :-1][across], corners[:-1][down]])
    ends = np.concatenate([corners[:, 1:][across], corners[1:][down]])
    labels = connected(corners.size, starts, ends).reshape(corners.shape)
    parts = []
    for label in np.flatnonzero(np.bincount(labels.ravel()) >= _FEWEST_CORNERS):
        rows, columns = (np.flatnonzero((labels == label).any(axis=axis)) for axis in (1, 0))
        if min(len(rows), len(columns)) > 1:
            parts.append((rows, columns))
    return parts


def _links(rules: Rules, crossing: Rules) -> NDArray[np.bool_]:
    """Which sides join two crossings of one table."""
    is_ruled = rules.drawn[rules.darkness > 0].mean(axis=0) > MISSING  # then a gap in one is only a break
    links: NDArray[np.bool_] = rules.drawn > np.where(is_ruled, MISSING, DRAWN)
    lines = links & ~rules.is_edge[:, None]
    if lines.any():
        # A stray line or a crease may bridge the gap between two tables. A frame or a box is no stray.
        first, *_, last = np.flatnonzero(lines[:, lines.sum(axis=0).argmax()]).repeat(2)
        is_boxed = (lines[first] & lines[last]) | (lines[1:] & lines[:-1]).any(axis=0)
        links &= is_ruled | is_boxed | (links.sum(axis=0) >= 0.5 * links.sum(axis=0).max())
    for end in (0, -1):
        if not crossing.darkness[end]:  # an open border is where most rules end, but some stop short
            links[:, end] = rules.darkness > 0
    return links
