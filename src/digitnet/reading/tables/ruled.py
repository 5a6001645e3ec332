"""Read the cells of a grid of rules, whichever way up it is."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from digitnet.imaging.ink import shrink
from digitnet.imaging.pictures import Pixels
from digitnet.reading.cells import CellReading, read_cells
from digitnet.reading.hypotheses import GLANCE, SURE, Effort
from digitnet.reading.region import Region
from digitnet.reading.result import Box, Cell, Table
from digitnet.reading.strip import Floats
from digitnet.reading.tables.drafts import Draft, DraftNumber
from digitnet.reading.tables.erasing import table_ink
from digitnet.reading.tables.finding import Found
from digitnet.reading.tables.flat import Flat
from digitnet.reading.tables.grid import Grid
from digitnet.reading.tables.likeness import weigh_by_neighbours
from digitnet.reading.tables.paper import is_lined_paper, is_scrap_of_squared_paper
from digitnet.reading.tables.splitting import evenly, split_by_writing, without_false_rules
from digitnet.reading.tables.strokes import Indices, find_strokes
from digitnet.reading.tables.writing import Writing, gather

_LARGEST_PITCH = 80  # pixels; more detail is of no use to the networks
_ALIASES = 0.6  # under this scale, the picture is shrunk before it is straightened
_MOST_CUT = 0.4  # of the ink may lie across rules
_FEW_BANDS = 3  # rows or columns
_EVEN, _MOSTLY_EVEN, _FEWEST_BOXES = 0.12, 0.6, 3  # so many of the columns are so near their median width
_PROBES = 16  # cells read to tell which way up a table is
_CROSSED = 0.4  # of the columns' rules run through a blank row that is part of the table
_INSETS = 4, 4, -3, -3  # pixels, from a cell's rules to its picture

_FAINT, _NEEDED_IF_FAINT = 0.35, 0.7  # of the usual contrast: it may be a smudge, so it must read clearly
_BLOT = 0.5  # of the usual writing's size
_NO_NUMBER = 0.6  # a cell's `other`
_TWO_NUMBERS = 1.2  # digit heights, in a gap


class RuledTable:
    """A grid, straightened and with its rules taken out. It may still lie on its side."""

    def __init__(self, grey: Pixels, found: Found) -> None:
        self._shape = grey.shape
        self._flat, self.grid = _close_up(found.flat, found.grid)
        scale = self._flat.zoom / self._flat.picture_scale
        self._view, self._beyond = self._flat.cut(
            shrink(grey, scale) if scale < _ALIASES else grey, grey.shape[1]
        )
        ink, on_rules = table_ink(self._view, self.grid, found.paper_lines)
        ink[self._beyond] = 0
        self._strokes = find_strokes(ink, on_rules, self.grid)
        self.grid = without_false_rules(self._strokes, self.grid)
        self.contents = gather(self._strokes, self.grid)
        self.quarters, self._as_ruled = 0, self.grid
        self.is_paper = is_scrap_of_squared_paper(found.grid, self.contents)

    def turned(self, quarters: int) -> RuledTable:
        """The table as it is if so many quarter turns anticlockwise bring it upright."""
        table = copy(self)
        table.quarters = quarters
        table.grid, table.contents = split_by_writing(self._strokes, self.grid, self.contents, quarters)
        return table

    @property
    def may_hold_columns(self) -> bool:
        """With so few rules one way, a cell may be a whole column of numbers."""
        return min(self._as_ruled.shape) <= _FEW_BANDS

    @property
    def could_be_one(self) -> bool:
        """Whether rules part its columns, and the writer kept to them."""
        grid = self._as_ruled.transposed if self.quarters % 2 else self._as_ruled
        has_columns = grid.shape[1] > 1 and not is_lined_paper(grid)
        return has_columns and bool(self.contents.writing) and self.contents.cut < _MOST_CUT

    @property
    def skew(self) -> float:
        """The most degrees by which two of its rules miss a right angle."""
        corners = self._corners[..., 0] + 1j * self._corners[..., 1]
        angles = np.angle(np.diff(corners, axis=0)[:, :-1] / np.diff(corners, axis=1)[:-1], deg=True)
        return float(abs(angles - 90).max())

    @property
    def has_even_columns(self) -> bool:
        """As boxes for digits have. Upright strokes on lined paper are spaced far less evenly."""
        widths = np.diff((self.grid.rows if self.quarters % 2 else self.grid.columns).levels)
        even = (abs(widths / np.median(widths) - 1) < _EVEN).sum()
        return bool(even >= max(_FEWEST_BOXES, _MOSTLY_EVEN * len(widths)))

    @cached_property
    def _corners(self) -> Floats:
        """(rows + 1, columns + 1, 2): the crossings of the rules, in the picture."""
        return self._flat.locate(self.grid.columns.levels, self.grid.rows.levels[:, None])

    def outlines(self) -> list[Floats]:
        """Polygons in the picture that cover the table and all its writing."""
        margin = 3 + 0.1 * self.grid.pitch
        ys, xs = (
            np.r_[rules.spans[0, 0] - margin, rules.levels, rules.spans[-1, 1] + margin].astype(np.float32)
            for rules in (self.grid.rows, self.grid.columns)
        )
        points = self._flat.locate(xs, ys[:, None])
        boxes = np.array([writing.box for writing in self.contents.writing.values()], np.float32)
        return [
            np.concatenate([points[0], points[:, -1], points[-1, ::-1], points[::-1, 0]]),
            *self._flat.locate(boxes[:, [0, 2, 2, 0]], boxes[:, [1, 1, 3, 3]]),
        ]

    def clear_digits(self, quarters: int) -> float:
        """About how many digits are clear if the table is turned so, judged on a sample of its cells."""
        writings = list((self.turned(quarters) if self.may_hold_columns else self).contents.writing.values())
        sample = evenly(writings, _PROBES)
        readings = read_cells([writing.upright(quarters)[0] for writing in sample], GLANCE)
        digits = sum(
            ((1 - reading.other) * best.probability) ** 2 * len(best.digits)
            for writing, reading in zip(sample, readings, strict=True)
            for best in reading.best
            if writing.could_be(best.text, quarters)
        )
        return digits * len(writings) / max(len(sample), 1)

    def read(self, effort: Effort) -> Draft:
        writings, quarters = self.contents.writing, self.quarters
        inks, to_flat = zip(*(writing.upright(quarters) for writing in writings.values()), strict=True)
        readings = dict(zip(writings, read_cells(inks, effort), strict=True))
        boxes = np.array([writing.box for writing in writings.values()], np.float32)
        to_picture = self._flat.near((boxes[:, :2] + boxes[:, 2:]) / 2) @ np.array(to_flat)

        units = np.rot90(self._units_in_use(), quarters)
        owners = self.contents.owners.ravel()[units]
        cells = [[self._cell(unit, unit) for unit in row] for row in units.tolist()]
        places = {}
        for owner, first in zip(*np.unique(owners, return_index=True), strict=True):
            row, column = places[int(owner)] = divmod(int(first), owners.shape[1])
            cell, members = cells[row][column], owners == owner
            own = units[members]
            if len(own) > 1:
                height = int(members.any(axis=1).sum())
                cell = replace(self._cell(own.min(), own.max()), span=(height, len(own) // height))
            if owner in writings:
                image, other = self._image(own, writings[owner]), readings[owner].other
                cell = replace(cell, kind="other", image=image, confidence=other, unsure=other < SURE)
            cells[row][column] = cell
        entries = [
            DraftNumber(
                Region(matrix, *ink.shape[::-1]),
                ink,
                readings[owner].hypotheses,
                places[owner],
                self._is_doubtful(writings[owner], readings[owner]),
            )
            for owner, ink, matrix in zip(writings, inks, to_picture, strict=True)
            if self._is_number(writings[owner], readings[owner])
        ]
        table = Table(Box.around(cell.box for row in cells for cell in row), tuple(map(tuple, cells)))
        return weigh_by_neighbours(Draft(table, sorted(entries, key=lambda entry: entry.cell)))

    @cached_property
    def _usual_size(self) -> float:
        return float(np.median([min(writing.ink.shape) for writing in self.contents.writing.values()]))

    def _is_faint(self, writing: Writing) -> bool:
        return writing.contrast < _FAINT * self._strokes.contrast

    def _is_number(self, writing: Writing, reading: CellReading) -> bool:
        if max(writing.ink.shape) < _BLOT * self._usual_size or reading.other >= _NO_NUMBER:
            return False
        return not self._is_faint(writing) or reading.hypotheses[0].probability > _NEEDED_IF_FAINT

    def _is_doubtful(self, writing: Writing, reading: CellReading) -> bool:
        """Whatever the networks say: faint or cut writing, and a gap that may part two numbers."""
        best = reading.hypotheses[0]
        left, top, right, bottom = writing.box
        boxes = best.sweep.boxes[list(best.steps)]
        return (
            self._is_faint(writing)
            or writing.is_cut
            or bool(self._beyond[top:bottom, left:right].any())
            or not writing.could_be(best.text, self.quarters)
            or any(boxes[1:, 0] - boxes[:-1, 2] > _TWO_NUMBERS * reading.height)
        )

    def _units_in_use(self) -> Indices:
        """The positions, counted row by row, but for blank rows and columns around what is ruled."""
        inked, in_use = self.contents.inked, []
        for grid, has_ink in ((self.grid, inked.any(axis=1)), (self.grid.transposed, inked.any(axis=0))):
            is_line, drawn = grid.rows.is_line, grid.columns.drawn[grid.columns.is_line]
            is_crossed = (drawn > 0.5).sum(axis=0) > _CROSSED * len(drawn)
            used = np.flatnonzero(has_ink | is_line[:-1] & is_line[1:] & is_crossed)
            in_use.append(slice(used[0], used[-1] + 1))
        return np.arange(inked.size).reshape(inked.shape)[*in_use]

    def _cell(self, first: int, last: int) -> Cell:
        """An empty cell that reaches from one position to another."""
        (top, left), (bottom, right) = (divmod(unit, self.grid.shape[1]) for unit in (first, last))
        return Cell(
            "", "empty", Box.of_points(self._corners[top : bottom + 2, left : right + 2], self._shape)
        )

    def _image(self, units: Indices, writing: Writing) -> Pixels:
        """The cell inside its rules, and all its writing."""
        (top, left), (bottom, right) = (
            divmod(unit, self.grid.shape[1]) for unit in (units.min(), units.max())
        )
        rows, columns = self.grid.rows.spans, self.grid.columns.spans
        edges = np.array([columns[left, 1], rows[top, 1], columns[right + 1, 0], rows[bottom + 1, 0]])
        box = Box.around([Box(*map(round, edges + _INSETS)), writing.box])
        image = self._view[max(box.top, 0) : box.bottom, max(box.left, 0) : box.right]
        return np.rot90(image, self.quarters).copy()


def _close_up(flat: Flat, grid: Grid) -> tuple[Flat, Grid]:
    """A window on one grid, with as much detail as is useful, and the grid in its pixels."""
    grid = Grid(grid.rows.opened(), grid.columns.opened())
    zoom = min(flat.picture_scale, max(1, _LARGEST_PITCH / grid.pitch))
    margin = 0.5 * grid.pitch
    (top, bottom), (left, right) = (
        (float(rules.spans[0, 0]) - margin, float(rules.spans[-1, 1]) + margin)
        for rules in (grid.rows, grid.columns)
    )
    size = round((right - left) * zoom), round((bottom - top) * zoom)
    rows, columns = (
        replace(rules, spans=(rules.spans - start) * zoom)
        for rules, start in ((grid.rows, top), (grid.columns, left))
    )
    window = Flat(flat.mesh, flat.to_picture, flat.left + left, flat.top + top, *size, zoom)
    return window, Grid(rows, columns)
