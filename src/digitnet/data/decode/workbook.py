"""Excel workbooks. Each sheet is read as a text table would be, and formulas give their saved values."""

import io
import re
import string
from functools import lru_cache
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from digitnet.data.decode.table import DataTable
from digitnet.data.decode.text import parse_text
from digitnet.data.find.entries import Entry, damaged, list_zip
from digitnet.data.find.names import split_named
from digitnet.data.limits import MAX_CELLS, check_count
from digitnet.errors import DigitnetError
from digitnet.language import listing, msg

_FREE_CELLS = 2**20  # up to here, a sheet may be as sparse as it likes
_MOST_CELLS_PER_VALUE = 50
_LETTERS, _NUMBERS = string.ascii_letters.encode(), string.digits.encode()
_PLACE = re.compile(rb"""r=(?<!\wr=)["']([A-Za-z]*+\d{1,12})["'][^>/]*+>""")  # of a cell that is not empty


def read_workbook(entry: Entry) -> tuple[dict[str, DataTable], tuple[str, ...]]:
    """The sheets that are named for splits, or else the first one with a table; and notes."""
    name, content = str(entry), entry.read()
    for part in list_zip(entry) if content.startswith(b"PK") else ():
        if part.name.endswith(".xml"):
            _check_extent(name, part)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            title: sheet
            for title in workbook.sheet_names
            if (sheet := workbook.get_sheet_by_name(title, load_merged_cells=False)).height
        }
    except CalamineError as error:
        raise damaged(name, error) from error
    if not sheets:
        raise DigitnetError(msg("{name} is empty.", name=name))
    chosen = {split: title for title in reversed(sheets) if (split := split_named(title))}
    if "train" not in chosen:
        chosen = {"train": max(sheets, key=lambda title: min(sheets[title].height, sheets[title].width) > 1)}
    tables, notes = {}, list[str]()
    for split, title in chosen.items():
        sheet_name = f"{name} [{title}]" if len(sheets) > 1 else name
        tables[split], sheet_notes = parse_text(sheet_name, _as_text(sheets[title]))
        notes += sheet_notes
    if unread := [title for title in sheets if title not in chosen.values()]:
        notes.append(msg("Sheets that are not read: {names}.", names=listing(unread, 5)))
    return tables, tuple(notes)


def _as_text(sheet: Any) -> io.StringIO:
    @lru_cache(4096)  # pixels repeat
    def text(cell: object) -> str:
        if isinstance(cell, float | int):
            return repr(float(cell)).removesuffix(".0")
        return '"' + " ".join(str(cell).replace('"', '""').split()) + '"' if cell != "" else ""

    return io.StringIO("".join(";".join(map(text, row)) + "\n" for row in sheet.iter_rows()))


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def _check_extent(name: str, part: Entry) -> None:
    """The reader sets memory aside for every cell between the first value and the last."""
    rows = columns = values = 0
    with part.open() as stream:
        while piece := stream.read(2**22) + stream.readline(64):
            together = b" ".join(places := _PLACE.findall(piece))
            numbers, letters = ({*together.translate(None, rest).split()} for rest in (_LETTERS, _NUMBERS))
            rows, columns = max([rows, *map(int, numbers)]), max([columns, *map(_column_number, letters)])
            values += len(places)
            check_count(name, max(rows * columns, values), msg("cells"), MAX_CELLS)
    check_count(name, rows * columns, msg("cells"), max(_FREE_CELLS, _MOST_CELLS_PER_VALUE * values))
