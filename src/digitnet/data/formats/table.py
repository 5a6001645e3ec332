"""A table of pixels and other columns, held as compactly as its values allow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from digitnet.data.raw import Array
from digitnet.errors import DigitnetError

LABEL_TITLES = frozenset(
    {"label", "labels", "class", "target", "targets", "digit", "y", "category", "标签", "类别", "数字"}
)


@dataclass
class Table:
    name: str
    titles: list[str] | None  # the header, if there is one
    width: int
    blocks: list[Array]  # runs of rows, (rows, the columns that are not apart): uint8 or floats
    apart: dict[int, Array]  # the columns that may be other than pixels, by position: text or numbers
    lines: Array | None = None  # each row's line in a text file
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    def place(self, row: int, column: int) -> str:
        where = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.name}, {where}, {self.describe(column)}"

    def describe(self, column: int) -> str:
        return (
            f"column {self.titles[column]!r}"
            if self.titles and self.titles[column]
            else f"column {column + 1}"
        )

    def column(self, position: int) -> Array:
        if position in self.apart:
            return self.apart[position]
        inner = position - sum(other < position for other in self.apart)
        return np.concatenate([block[:, inner] for block in self.blocks])

    def numbers(self, position: int) -> Array:
        """A column as floats, with NaN for each cell that is not a number."""
        column = self.column(position)
        if column.dtype.kind != "U":
            return column.astype(float)
        cells, rows = np.unique(column, return_inverse=True)
        return np.array([parse_number(cell) for cell in cells.tolist()])[rows]

    def matrix(self, columns: Sequence[int]) -> Array:
        """These columns as one array of finite numbers."""
        apart = {at: self.numbers(position) for at, position in enumerate(columns) if position in self.apart}
        bytes_only = all(np.isin(values, np.arange(256)).all() for values in apart.values())
        dtype = np.result_type(
            np.uint8 if bytes_only else np.float32, *{block.dtype for block in self.blocks}
        )
        inner = np.cumsum([position not in self.apart for position in range(self.width)]) - 1
        targets = [at for at in range(len(columns)) if at not in apart]
        source, target = _as_slice(inner[[columns[at] for at in targets]].tolist()), _as_slice(targets)
        matrix, start = np.empty((len(self), len(columns)), dtype), 0
        for block in self.blocks:
            rows = slice(start, start + len(block))
            matrix[rows, target] = block[:, source]
            with np.errstate(over="ignore"):
                for at, values in apart.items():
                    matrix[rows, at] = values[rows]
            if dtype.kind == "f" and not np.isfinite(matrix[rows]).all():
                row, at = np.argwhere(~np.isfinite(matrix[rows]))[0]
                cell = str(self.column(columns[at])[start + row])
                raise not_a_number(self.place(start + row, columns[at]), cell)
            start = rows.stop
        return matrix


def parse_number(cell: str) -> float:
    """The number in a cell, written with a decimal point or comma, or NaN."""
    try:
        return math.nan if "_" in cell or cell.endswith(",") else float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def not_a_number(place: str, cell: str) -> DigitnetError:
    cause = f"{cell[:40]!r} is not a pixel value" if cell.strip() else "the cell is empty"
    return DigitnetError(f"{place}: {cause}. Mend it or remove the row.")


def edge_columns(width: int, titles: list[str] | None) -> set[int]:
    """The columns where labels and row numbers are put, which must not widen the pixels' type."""
    named = {position for position, title in enumerate(titles or ()) if title.casefold() in LABEL_TITLES}
    return named | ({0, 1, width - 2, width - 1} & set(range(width)))


def arrow_matrix(columns: Any) -> Array:
    """An Arrow table of numbers as an array: bytes where that loses nothing, with NaN for nulls."""
    if not columns.num_columns or not columns.num_rows:
        return np.empty((columns.num_rows, columns.num_columns), np.uint8)
    (batch,) = columns.combine_chunks().to_batches()
    nulls = any(column.null_count for column in batch.columns)
    values: Array = batch.to_tensor(null_to_nan=nulls, row_major=False).to_numpy()
    if values.dtype == np.uint8:
        return values.copy(order="C")  # out of Arrow's pool, which is slow to give memory back
    with np.errstate(invalid="ignore", over="ignore"):
        are_bytes = all(np.array_equal(part.astype(np.uint8), part) for part in (values[:8], values))
        return values.astype(np.uint8 if are_bytes else np.float32, order="C")


def _as_slice(positions: list[int]) -> slice | list[int]:
    """A slice where the positions allow one, since it copies many times faster."""
    run = bool(positions) and positions == list(range(positions[0], positions[-1] + 1))
    return slice(positions[0], positions[-1] + 1) if run else positions
