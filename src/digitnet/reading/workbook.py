"""Write readings as an Excel workbook, or their tables as CSV."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import PurePath
from statistics import median
from typing import Any

import cv2

from digitnet.files import csv_encoded, never_a_formula
from digitnet.imaging.ink import resize
from digitnet.language import msg, translate
from digitnet.reading.result import Cell, Number, Reading, Table
from digitnet.reading.values import Value, column_values
from digitnet.shell import printable

_UNSURE = "#FFE08A"
_ROW_HEIGHT, _NARROWEST, _WIDEST, _DIGIT_WIDTH, _PADDING = 32, 48, 320, 9, 2  # pixels on the screen
_TALLEST = 4  # usual rows
_A4 = 9  # its number among paper sizes
_DETAIL = 2.5  # a picture's pixels for each of the screen's, so that it stays sharp when zoomed
_LONGEST_SHEET_NAME = 31


def workbook_bytes(pages: Iterable[tuple[str, Reading]]) -> bytes:
    """Return an .xlsx file of named pages: a sheet for each table, and one for all other numbers."""
    book = _Workbook()
    loose: list[tuple[str, int, list[tuple[str, bool]]]] = []
    for name, reading in pages:
        name = printable(name)
        for count, table in enumerate(reading.tables, 1):
            page = f" p{reading.page}" if reading.page > 1 else ""
            book.add_table(
                PurePath(name).stem, page + (f" t{count}" if len(reading.tables) > 1 else ""), table
            )
        loose += [(name, reading.page, [(n.text, n.unsure) for n in line]) for line in _loose_lines(reading)]
    if loose or not book.sheet_names:
        book.add_loose_numbers(loose)
    return book.close()


def grids_csv(readings: Iterable[Reading]) -> bytes:
    """Return the tables cell for cell, with a blank line between them. A page with none gives its lines."""
    file = io.StringIO()
    writer = csv.writer(file)
    for reading in readings:
        lines = [[number.text for number in line] for line in _loose_lines(reading)]
        for rows in filter(None, [table.to_rows() for table in reading.tables] or [lines]):
            if file.tell():
                writer.writerow([])
            writer.writerows(map(never_a_formula, row) for row in rows)
    return csv_encoded(file.getvalue())


def _loose_lines(reading: Reading) -> list[list[Number]]:
    return [list(line) for _, line in itertools.groupby(reading.loose_numbers, lambda number: number.line)]


class _Workbook:
    def __init__(self) -> None:
        import xlsxwriter

        self._file = io.BytesIO()
        self._book = xlsxwriter.Workbook(self._file, {"in_memory": True})
        self._format = cache(lambda **properties: self._book.add_format(properties))
        self.sheet_names: set[str] = set()

    def close(self) -> bytes:
        self._book.close()
        return self._file.getvalue()

    def add_table(self, stem: str, suffix: str, table: Table) -> None:
        sheet = self._add_sheet(stem, suffix)
        columns = list(zip(*table.cells, strict=True))
        # A row of usual writing is shown _ROW_HEIGHT high, and a header of several lines higher.
        usual = median(
            [len(cell.image) / cell.span[0] for row in table.cells for cell in row if cell.image is not None]
            or [1]
        )
        heights = [
            int(min(max(1, *(_size_of(cell)[1] / usual for cell in row)), _TALLEST) * _ROW_HEIGHT)
            for row in table.cells
        ]
        widths = [min(max(_NARROWEST, *map(_width_of, column, heights)), _WIDEST) for column in columns]
        for top, height in enumerate(heights):
            sheet.set_row_pixels(top, height)
        covered: set[tuple[int, int]] = set()
        for left, column in enumerate(columns):
            sheet.set_column_pixels(left, left, widths[left])
            values = column_values([cell.text for cell in column])
            for top, (cell, value) in enumerate(zip(column, values, strict=True)):
                if (top, left) in covered:
                    continue
                places = _merged_places(table, top, left, covered)
                covered.update(places)
                bottom, right = places[-1]
                if len(places) > 1:
                    sheet.merge_range(top, left, bottom, right, "", self._format(border=1))
                self._write(sheet, top, left, cell.text, value, cell.unsure, border=1, valign="vcenter")
                if cell.kind == "other":
                    room = sum(widths[left : right + 1]), sum(heights[top : bottom + 1])
                    _insert_picture(sheet, top, left, cell, room)

    def add_loose_numbers(self, lines: Sequence[tuple[str, int, list[tuple[str, bool]]]]) -> None:
        """A row for each line of writing: its file and page, then its numbers."""
        sheet = self._add_sheet(translate(msg("Outside tables") if self.sheet_names else msg("Numbers")), "")
        sheet.write_string(0, 0, translate(msg("File")), self._format(bold=True))
        sheet.write_row(
            0, 1, map(translate, (msg("Page"), msg("Numbers"))), self._format(bold=True, align="right")
        )
        for row, (name, page, numbers) in enumerate(lines, 1):
            sheet.write_string(row, 0, name)
            sheet.write_number(row, 1, page)
            for column, (text, unsure) in enumerate(numbers, 2):
                self._write(sheet, row, column, text, column_values([text])[0], unsure)
        longest = max((len(text) for *_, numbers in lines for text, _ in numbers), default=0)
        sheet.set_column(0, 0, min(max((len(name) for name, *_ in lines), default=8) + 2, 60))
        sheet.set_column(2, 2 + max((len(numbers) for *_, numbers in lines), default=0), max(longest + 2, 10))

    def _write(
        self, sheet: Any, row: int, column: int, text: str, value: Value | None, unsure: bool, **style: object
    ) -> None:
        if unsure:
            style["bg_color"] = _UNSURE
        if value:
            sheet.write_number(row, column, value.number, self._format(num_format=value.format, **style))
        elif text:
            sheet.write_string(row, column, text, self._format(num_format="@", align="right", **style))
        else:
            sheet.write_blank(row, column, None, self._format(**style))

    def _add_sheet(self, stem: str, suffix: str) -> Any:
        stem = re.sub(r"[\[\]:*?/\\'\n]|[^\0-\uffff]", "_", stem) or translate(msg("Table"))
        endings = (suffix if count == 1 else f"{suffix} ({count})" for count in itertools.count(1))
        names = (stem[: _LONGEST_SHEET_NAME - len(ending)] + ending for ending in endings)
        name = next(name for name in names if name.lower() not in self.sheet_names | {"history"})  # reserved
        self.sheet_names.add(name.lower())
        sheet = self._book.add_worksheet(name)
        sheet.set_paper(_A4)
        sheet.fit_to_pages(1, 0)  # one page wide, and as long as it needs
        return sheet


def _merged_places(table: Table, top: int, left: int, taken: set[tuple[int, int]]) -> list[tuple[int, int]]:
    """The positions that a cell covers. After corrections a merge may hide something: then there is none."""
    rows, columns = table.cells[top][left].span
    bottom, right = min(top + rows, len(table.cells)), min(left + columns, len(table.cells[0]))
    places = list(itertools.product(range(top, bottom), range(left, right)))
    free = all(table.cells[r][c].kind == "empty" and (r, c) not in taken for r, c in places[1:])
    return places if places and free else [(top, left)]


def _size_of(cell: Cell) -> tuple[float, float]:
    """The width and height of a cell's picture, for each position that it covers; 0 if none is shown."""
    if cell.kind != "other" or cell.image is None:
        return 0, 0
    return cell.image.shape[1] / cell.span[1], len(cell.image) / cell.span[0]


def _width_of(cell: Cell, row_height: int) -> int:
    width, height = _size_of(cell)
    return (
        int(width * min(1, row_height / height)) + 2 * _PADDING
        if width
        else (len(cell.text) + 1) * _DIGIT_WIDTH
    )


def _insert_picture(sheet: Any, row: int, column: int, cell: Cell, room: tuple[int, int]) -> None:
    if cell.image is None:
        return
    height, width = cell.image.shape[:2]
    scale = min((room[0] - 2 * _PADDING) / width, (room[1] - 2 * _PADDING) / height, 1)
    kept = min(_DETAIL * scale, 1)
    image: Any = resize(cell.image, width * kept, height * kept)
    if image.ndim == 2:  # white paper and dark ink, whatever the light was
        image = cv2.normalize(image, image.copy(), 0, 255 * 1.1, cv2.NORM_MINMAX)
    options = {
        "image_data": io.BytesIO(replace(cell, image=image).png()),
        "x_scale": scale / kept,
        "y_scale": scale / kept,
        "x_offset": (room[0] - scale * width) // 2,
        "y_offset": (room[1] - scale * height) // 2,
        "object_position": 1,  # moves and is sorted with its cell
        "description": translate(msg("Writing that is not a number")),
    }
    sheet.insert_image(row, column, "cell.png", options)
