"""Read the ruled tables of a page, and leave the rest of it to be read as lines."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from digitnet.imaging.ink import find_paper, resize
from digitnet.imaging.pictures import Pixels
from digitnet.reading.hypotheses import SURE, Effort
from digitnet.reading.tables.drafts import Draft
from digitnet.reading.tables.finding import find_ruled
from digitnet.reading.tables.ruled import RuledTable

# Which way is up. Most pages are upright and read well, and then no other turn is tried.
_ONE_WAY_UP = "23457"  # the other digits are digits upside down too
_MOSTLY_SURE = 0.7  # of the numbers
_FEW_ONE_WAY, _SOME_ONE_WAY = 4, 0.3  # numbers with such a digit: a count, and a fraction of all
_TURN_FACTOR, _TURN_LEAD = 1.15, 1  # a turn must give so many times the clear digits, and so many more
_DOUBTING_LEAD = 0.4  # if it gives only so many more, the page stays as it lies but is unsure
_WIDE, _MOSTLY_WIDE = 1.6, 0.7  # so much of the writing, so much wider than high, is not on its side

# Whether a grid is a table. Skew is in degrees.
_SMALL_GRID, _MOST_SKEW_IF_SMALL = 20, 22  # cells
_FEW_NUMBERS, _MOST_SKEW_IF_FEW = 4, 14
_LEGIBLE = 0.7  # a number's probability
_SOME_CURVED = 0.1  # of the numbers, that are legible and not all 1s
_NEATLY_DRAWN = 0.9  # of the inner rules' length

_PAPER_SIDE, _PAPER_STROKE = 150, 15  # pixels: of the copy that gives the bare paper, and of what it hides


@dataclass(frozen=True)
class RuledPage:
    drafts: list[Draft]
    rotation: int  # degrees anticlockwise that bring the writing upright
    is_disputed: bool  # another way up reads a little better
    rest: Pixels  # the page with the tables painted out


def read_ruled(grey: Pixels, effort: Effort) -> RuledPage | None:
    """Return None unless a dark-on-light picture has a ruled table with a number in it."""
    tables = [RuledTable(grey, found) for found in find_ruled(grey)]
    tables = [table for table in tables if table.contents.writing and not table.is_paper]
    if not tables:
        return None
    read = _read(tables, 0, effort)
    quarters, is_disputed = (0, False) if _reads_well([draft for _, draft in read]) else _best_turn(tables)
    if quarters:
        read = _read(tables, quarters, effort)
    read = [(table, draft) for table, draft in read if _is_table(draft, table)]
    if not read:
        return None
    rest = _painted_out(grey, [table for table, _ in read])
    return RuledPage([draft for _, draft in read], 90 * quarters, is_disputed, rest)


def _read(tables: list[RuledTable], quarters: int, effort: Effort) -> list[tuple[RuledTable, Draft]]:
    turned = [table.turned(quarters) for table in tables]
    return [(table, table.read(effort)) for table in turned if table.could_be_one]


def _reads_well(drafts: list[Draft]) -> bool:
    entries = [entry for draft in drafts for entry in draft.entries]
    sure = [entry.best.text for entry in entries if entry.best.probability > SURE and not entry.doubted]
    one_way = sum(not set(text).isdisjoint(_ONE_WAY_UP) for text in sure)
    needed = max(_FEW_ONE_WAY, _SOME_ONE_WAY * len(entries))
    return len(sure) > _MOSTLY_SURE * len(entries) and one_way > needed


def _best_turn(tables: list[RuledTable]) -> tuple[int, bool]:
    """The quarter turns that bring the page upright, and whether that is disputed."""
    shapes = [one.ink.shape for table in tables for one in table.contents.writing.values()]
    is_level = np.mean([width > _WIDE * height for height, width in shapes]) > _MOSTLY_WIDE
    turns = (0, 2) if is_level and not any(table.may_hold_columns for table in tables) else (0, 1, 2, 3)
    scores = {quarters: sum(table.clear_digits(quarters) for table in tables) for quarters in turns}
    best = max(scores, key=scores.__getitem__)
    if scores[best] > _TURN_FACTOR * scores[0] + _TURN_LEAD:
        return best, False
    return 0, scores[best] > scores[0] + _DOUBTING_LEAD


def _is_table(draft: Draft, table: RuledTable) -> bool:
    """Wood grain makes grids too, but with no clear numbers except for 1s. So does one number on a cheque."""
    entries, cells = draft.entries, draft.table.cells
    if sum(map(len, cells)) < _SMALL_GRID and (len(entries) < 2 or table.skew > _MOST_SKEW_IF_SMALL):
        return False
    if len(entries) < _FEW_NUMBERS or len({entry.cell[0] for entry in entries}) < 2:
        written_rows = sum(any(cell.kind != "empty" for cell in row) for row in cells)
        if not (table.skew < _MOST_SKEW_IF_FEW and (written_rows > 1 or table.has_even_columns)):
            return False
    clear = [entry.best for entry in entries if entry.best.probability > _LEGIBLE]
    if sum(bool(best.digits.strip("1")) for best in clear) > _SOME_CURVED * len(entries):
        return True
    grid = table.grid
    is_neat = min(grid.shape) > 1 and all(
        rules.drawn[1:-1].mean() > _NEATLY_DRAWN for rules in (grid.rows, grid.columns)
    )
    return is_neat and len(clear) > len(entries) / 2 > 1


def _painted_out(grey: Pixels, tables: list[RuledTable]) -> Pixels:
    mask = np.zeros_like(grey)
    for table in tables:
        for outline in table.outlines():
            cv2.fillPoly(mask, [outline.round().astype(np.int32)], (1,))
    step = max(grey.shape) // _PAPER_SIDE + 1
    paper = cast(
        Pixels, cv2.blur(find_paper(np.ascontiguousarray(grey[::step, ::step]), _PAPER_STROKE), (3, 3))
    )
    return cast(Pixels, cv2.copyTo(resize(paper, *grey.shape[::-1]), mask, grey.copy()))
