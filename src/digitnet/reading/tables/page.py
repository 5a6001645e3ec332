"""Read the ruled tables of a page, and leave the rest of it to be read as lines."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from digitnet.imaging.ink import find_paper, resize
from digitnet.imaging.pictures import Pixels
from digitnet.reading.hypotheses import Effort
from digitnet.reading.tables.entries import Draft
from digitnet.reading.tables.finding import find_ruled
from digitnet.reading.tables.ruled import RuledTable

_MOST_CUT = 0.2  # of the ink may lie across rules; with more, the writer took no notice of them


@dataclass(frozen=True)
class RuledPage:
    drafts: list[Draft]
    rotation: int  # degrees anticlockwise that bring the writing upright
    rest: Pixels  # the page with the tables painted out


def read_ruled(grey: Pixels, effort: Effort) -> RuledPage | None:
    """Return None unless a dark-on-light picture has a ruled table with a number in it."""
    tables = [RuledTable(grey, flat, grid) for flat, grid in find_ruled(grey)]
    tables = [table for table in tables if table.contents.writing and table.contents.cut < _MOST_CUT]
    if not tables:
        return None
    quarters = _way_up(max(tables, key=lambda table: len(table.contents.writing)))
    read = [(table, table.read(quarters, effort)) for table in tables]
    read = [(table, draft) for table, draft in read if _is_table(draft)]
    if not read:
        return None
    return RuledPage(
        [draft for _, draft in read], 90 * quarters, _painted_out(grey, [table for table, _ in read])
    )


def _way_up(table: RuledTable) -> int:
    """Some digits look like others when turned, so upright wins unless it is clearly worse."""
    upright = table.clear_digits(0)
    if upright > 0.75:
        return 0
    turned = [table.clear_digits(quarters) for quarters in (1, 2, 3)]
    return int(np.argmax([1.25 * upright + 0.08, *turned]))


def _is_table(draft: Draft) -> bool:
    """Wood grain and window frames make grids too, but no clear numbers except for 1s."""
    if len(draft.table.cells[0]) < 2:
        return False
    if len(draft.entries) < 2 and sum(map(len, draft.table.cells)) < 12:
        return False
    clear = [entry.rivals[0] for entry in draft.entries if entry.rivals[0].probability > 0.7]
    return any(best.digits.strip("1") for best in clear) or len(clear) > 0.5 * len(draft.entries) > 1


def _painted_out(grey: Pixels, tables: list[RuledTable]) -> Pixels:
    mask = np.zeros_like(grey)
    for table in tables:
        for outline in table.outlines():
            cv2.fillPoly(mask, [outline.round().astype(np.int32)], (1,))
    step = max(grey.shape) // 150 + 1
    paper = cast(Pixels, cv2.blur(find_paper(np.ascontiguousarray(grey[::step, ::step]), 15), (3, 3)))
    return cast(Pixels, cv2.copyTo(resize(paper, *grey.shape[::-1]), mask, grey.copy()))
