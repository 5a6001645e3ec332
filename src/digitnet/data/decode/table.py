"""A table, held a column at a time, each in the smallest type that loses nothing."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from digitnet.arrays import Array
from digitnet.errors import DigitnetError
from digitnet.language import msg

_LONGEST_CELL = 200  # no label is longer, and NumPy pads every cell to the longest
_BLOCK_ROWS = 1000
_ACCOUNTANTS_NEGATIVE = re.compile(r"\((\d.*)\)|(\d.*)-")  # (1.5) or 1.5-
_GROUPED = {  # by the decimal mark
    ".": re.compile(r"-?[1-9]\d{0,2}([, ']\d{3})+(\.\d+)?"),
    ",": re.compile(r"-?[1-9]\d{0,2}([. ']\d{3})+(,\d+)?"),
}


@dataclass(frozen=True, eq=False)
class DataTable:
    name: str
    titles: tuple[str, ...]  # the header; none if there is none
    columns: list[Array]  # uint8; float64, with NaN for an empty cell; or text
    lines: Array | None = None  # each row's line in the file
    images: Array | list[Any] | None = None  # a column that holds a whole image in each cell
    decimal_mark: str = "."

    def __len__(self) -> int:
        return len(self.columns[0] if self.images is None else self.images)

    def title(self, column: int) -> str:
        return self.titles[column].casefold() if self.titles else ""

    def describe(self, column: int) -> str:
        return msg("column {column}", column=repr(self.titles[column]) if self.title(column) else column + 1)

    def place(self, row: int, column: int) -> str:
        where = self.describe(column)
        if self.lines is None:
            return msg("{name}, sample {row}, {column}", name=self.name, row=row, column=where)
        return msg("{name}, line {line}, {column}", name=self.name, line=self.lines[row], column=where)

    def numbers(self, column: int) -> Array:
        """With NaN for each cell that is not a number."""
        if (cells := self.columns[column]).dtype.kind != "U":
            return cells
        different, rows = np.unique(cells, return_inverse=True)
        parsed = np.array([parse_number(cell, self.decimal_mark) for cell in different.tolist()])
        return narrowed(parsed)[rows]

    def matrix(self, columns: Sequence[int]) -> Array:
        """These columns as one array of finite numbers."""
        numbers = [self.numbers(column) for column in columns]
        for column, values in zip(columns, numbers, strict=True):
            if values.dtype != np.uint8 and not (finite := np.isfinite(values)).all():
                cell = str(self.columns[column][row := int(finite.argmin())])[:40]
                place = self.place(row, column)
                if cell in ("", "nan"):
                    raise DigitnetError(
                        msg("{place}: the value is missing. Fill it in or remove the row.", place=place)
                    )
                raise DigitnetError(
                    msg(
                        "{place}: {cell!r} is not a number. Fix it or remove the row.", place=place, cell=cell
                    )
                )
        matrix = np.empty((len(numbers[0]), len(numbers)), np.result_type(*{each.dtype for each in numbers}))
        for start in range(0, len(matrix), _BLOCK_ROWS):  # turned a block at a time, which stays in the cache
            block = slice(start, start + _BLOCK_ROWS)
            matrix[block] = np.array([values[block] for values in numbers], matrix.dtype).T
        return matrix


def parse_number(cell: str, decimal_mark: str = ".") -> float:
    """The number in a cell, or NaN. A mark that cannot be grouping thousands is a decimal mark."""
    cell = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")
    if len(cell) in (4, 5) and cell.lower() in ("true", "false"):
        return float(len(cell) == 4)
    if cell.endswith((")", "-")) and (negative := _ACCOUNTANTS_NEGATIVE.fullmatch(cell)):
        cell = "-" + (negative[1] or negative[2])
    if _GROUPED[decimal_mark].fullmatch(cell):
        cell = re.sub(f"[^-\\d{decimal_mark}]", "", cell)
    try:
        return math.nan if "_" in cell or cell.endswith(",") else float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def has_decimal_comma(cell: str) -> bool:
    return bool(re.fullmatch(r"-?[\d. ]*\d,\d+([eE][-+]?\d+)?", cell)) and not _GROUPED["."].fullmatch(cell)


def narrowed(numbers: Array) -> Array:
    """As bytes, if that loses nothing, and otherwise as float64."""
    if numbers.dtype == np.uint8:
        return numbers
    with np.errstate(invalid="ignore"):
        as_bytes = numbers.astype(np.uint8)
    return as_bytes if (as_bytes == numbers).all() else numbers.astype(np.float64)


def from_arrow(column: Any) -> Array:
    """An Arrow column as a `DataTable` holds it. Arrow's own conversion would import pandas."""
    from pyarrow import types

    pieces = getattr(column, "chunks", [column])
    if (types.is_integer(column.type) or types.is_floating(column.type)) and not column.null_count:
        return narrowed(np.concatenate([np.from_dlpack(piece) for piece in pieces]))
    cells = column.to_pylist()
    if types.is_boolean(column.type) or types.is_integer(column.type) or types.is_floating(column.type):
        return narrowed(np.array(cells, float))
    return np.array(["" if cell is None else str(cell).strip()[:_LONGEST_CELL] for cell in cells], str)


def joined(parts: Sequence[Array]) -> Array:
    """One column from its pieces. If any piece is text, all are."""
    if len({part.dtype.kind == "U" for part in parts}) == 2:
        parts = [
            part if part.dtype.kind == "U" else np.where(part == part, part.astype(str), "") for part in parts
        ]
    return np.concatenate(parts)
