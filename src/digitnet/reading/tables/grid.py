"""The borders of a flat table's rows and columns, and how fully each is drawn."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from digitnet.reading.strip import Floats

MISSING = 0.4  # a side with less of it drawn is not there
DRAWN = 0.8  # and so much joins two crossings
_OPEN_ROOM, _MOST_OPENED = 1.1, 1.4  # of the usual cell; of the open cell's own size


@dataclass(frozen=True)
class Rules:
    """The borders of a table in one direction. The outermost may be open: not drawn anywhere."""

    spans: Floats  # (rules, 2): the first and last level of each, which differ for a double rule
    drawn: Floats  # (rules, cells along): the fraction of each cell's side that is drawn
    darkness: Floats  # (rules,): 0 for an open border
    dotted: NDArray[np.bool_]  # (rules,)
    is_edge: NDArray[np.bool_]  # (rules,): of a shaded area, or of the sheet

    @property
    def levels(self) -> Floats:
        return cast(Floats, self.spans.mean(axis=1))

    @property
    def is_line(self) -> NDArray[np.bool_]:
        return (self.darkness > 0) & ~self.is_edge

    def opened(self) -> Rules:
        """Writing goes on beyond the ends of the rules: give each open cell the room that the others have."""
        spans, sizes = self.spans.copy(), np.diff(self.levels)
        room = _OPEN_ROOM * np.median(sizes)
        if not self.darkness[0]:
            spans[0] = spans[1, 0] - np.clip(room, sizes[0], _MOST_OPENED * sizes[0])
        if not self.darkness[-1]:
            spans[-1] = spans[-2, 1] + np.clip(room, sizes[-1], _MOST_OPENED * sizes[-1])
        return replace(self, spans=spans)

    def without(self, dropped: NDArray[np.bool_]) -> Rules:
        return Rules(*(values[~dropped] for values in astuple(self)))

    def with_more(self, levels: Floats) -> Rules:
        """With borders that are not drawn, but that the writing keeps to."""
        places = np.searchsorted(self.levels, levels)
        return Rules(
            np.insert(self.spans, places, levels[:, None], axis=0),
            np.insert(self.drawn, places, 1, axis=0),
            np.insert(self.darkness, places, 0),
            np.insert(self.dotted, places, False),
            np.insert(self.is_edge, places, False),
        )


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

    def without_rows(self, dropped: NDArray[np.bool_]) -> Grid:
        """Drop some of the inner rules."""
        drawn = np.maximum.reduceat(self.columns.drawn, np.flatnonzero(~dropped)[:-1], axis=1)
        return Grid(self.rows.without(dropped), replace(self.columns, drawn=drawn))

    def with_more_rows(self, levels: Floats) -> Grid:
        rows = self.rows.with_more(levels)
        was_in = np.searchsorted(self.rows.levels, rows.levels[1:]) - 1
        return Grid(rows, replace(self.columns, drawn=self.columns.drawn[:, was_in]))


def columns_only(levels: Floats, top: float, bottom: float) -> Grid:
    """One open row, with a column between the rules at `levels` and one more on each side."""

    def rules(levels: Floats, cells: int) -> Rules:
        darkness, never = np.pad(np.ones(len(levels) - 2, np.float32), 1), np.zeros(len(levels), bool)
        return Rules(
            np.c_[levels, levels].astype(np.float32),
            darkness[:, None].repeat(cells, 1),
            darkness,
            never,
            never,
        )

    room = np.median(np.diff(levels))
    return Grid(
        rules(np.array([top, bottom]), len(levels) + 1),
        rules(np.r_[levels[0] - room, levels, levels[-1] + room], 1),
    )
