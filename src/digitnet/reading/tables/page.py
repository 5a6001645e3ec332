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


@dataclass(frozen=True)
class RuledPage:
    drafts: list[Draft]
    rotation: int  # degrees anticlockwise that bring the writing upright
    rest: Pixels  # the page with the tables painted out


def read_ruled(grey: Pixels, effort: Effort) -> RuledPage | None:
    """Return None unless a dark-on-light picture has a ruled table with a number in it."""
    tables = [RuledTable(grey, found) for found in find_ruled(grey)]
    tables = [table for table in tables if table.contents.writing]
    if not tables:
        return None
    # Most pages are upright and read well, and then no other turn is tried.
    read = _read(tables, 0, effort)
    quarters = 0 if _reads_well([draft for _, draft in read]) else _best_turn(tables)
    if quarters:
        read = _read(tables, quarters, effort)
    read = [(table, draft) for table, draft in read if _is_table(draft, table)]
    if not read:
        return None
    return RuledPage(
        [draft for _, draft in read], 90 * quarters, _painted_out(grey, [table for table, _ in read])
    )


def _read(tables: list[RuledTable], quarters: int, effort: Effort) -> list[tuple[RuledTable, Draft]]:
    turned = [table.turned(quarters) for table in tables]
    return [(table, table.read(effort)) for table in turned if table.could_be_one]


def _reads_well(drafts: list[Draft]) -> bool:
    entries = [entry for draft in drafts for entry in draft.entries]
    clear = [
        entry.rivals[0].text for entry in entries if entry.rivals[0].probability > SURE and not entry.doubted
    ]
    # The other digits are digits upside down too.
    return len(clear) > 0.7 * len(entries) and sum(not set(text).isdisjoint("23457") for text in clear) > max(
        4, 0.3 * len(entries)
    )


def _best_turn(tables: list[RuledTable]) -> int:
    """Some digits look like others when turned, so the page stays as it is unless that is clearly worse."""
    shapes = [one.ink.shape for table in tables for one in table.contents.writing.values()]
    is_level = np.mean([width > 1.6 * height for height, width in shapes]) > 0.7
    turns = (0, 2) if is_level and not any(table.may_hold_columns for table in tables) else (0, 1, 2, 3)
    scores = [sum(table.clear_digits(quarters) for table in tables) for quarters in turns]
    scores[0] = 1.4 * scores[0] + 1
    return turns[int(np.argmax(scores))]


def _is_table(draft: Draft, table: RuledTable) -> bool:
    """Wood grain makes grids too, but with no clear numbers except for 1s. So does one number on a cheque."""
    entries, cells = draft.entries, draft.table.cells
    if sum(map(len, cells)) < 20 and (len(entries) < 2 or table.skew > 22):
        return False
    if len(entries) < 4 or len({entry.cell[0] for entry in entries}) < 2:
        written_rows = sum(any(cell.kind != "empty" for cell in row) for row in cells)
        if not (table.skew < 14 and (written_rows > 1 or table.has_even_columns)):
            return False
    clear = [entry.rivals[0] for entry in entries if entry.rivals[0].probability > 0.7]
    if sum(bool(best.digits.strip("1")) for best in clear) > 0.1 * len(entries):
        return True
    grid = table.grid
    is_neat = min(grid.shape) > 1 and all(
        rules.drawn[1:-1].mean() > 0.9 for rules in (grid.rows, grid.columns)
    )
    return is_neat and len(clear) > 0.5 * len(entries) > 1


def _painted_out(grey: Pixels, tables: list[RuledTable]) -> Pixels:
    mask = np.zeros_like(grey)
    for table in tables:
        for outline in table.outlines():
            cv2.fillPoly(mask, [outline.round().astype(np.int32)], (1,))
    step = max(grey.shape) // 150 + 1
    paper = cast(Pixels, cv2.blur(find_paper(np.ascontiguousarray(grey[::step, ::step]), 15), (3, 3)))
    return cast(Pixels, cv2.copyTo(resize(paper, *grey.shape[::-1]), mask, grey.copy()))
