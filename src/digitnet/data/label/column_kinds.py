"""What one column of a table could be, by its title and its values."""

import math
import re

import numpy as np

from digitnet.arrays import Array
from digitnet.data.decode.table import DataTable
from digitnet.data.find.names import LABEL_TITLES
from digitnet.data.label.classes import missing_label
from digitnet.errors import DigitnetError
from digitnet.language import listing, msg

_KEY_TITLE = re.compile(
    r"|unnamed: ?\d+|__index_level_\d+__|(image|row|sample)?[ _]?(id|index|no\.?)|row|序号|编号|学号"
)
_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")


def labels_in(table: DataTable, label: list[int]) -> Array | None:
    """None if the column is empty, as in a table that is to be filled in."""
    if len(label) > 1:
        titles = [table.titles[column] for column in label] if table.titles else []
        if titles and all("_" in title for title in titles) and is_one_hot(table, label):  # pd.get_dummies
            names: Array = np.array([title.split("_", 1)[1] for title in titles])
            return np.asarray(names[table.matrix(label).argmax(axis=1)])
        return table.matrix(label)
    if not label:
        return None
    cells = table.columns[label[0]]
    missing = np.isin(cells, _MISSING) if cells.dtype.kind == "U" else np.isnan(cells)
    if missing.all():
        return None
    if missing.any():
        raise missing_label(table.place(int(missing.argmax()), label[0]))
    words = np.flatnonzero(~np.isfinite(table.numbers(label[0])))
    if len(words) == 1 and len(table) > 15:
        raise DigitnetError(
            msg(
                "{place}: the label is {label!r}, where all others are numbers. Fix it or remove the row.",
                place=table.place(words[0], label[0]),
                label=str(cells[words[0]]),
            )
        )
    return cells


def titled_label(table: DataTable, columns: list[int]) -> list[int] | None:
    titled = [column for column in columns if table.title(column) in LABEL_TITLES]
    if len(titled) > 1 or ("x" in map(table.title, columns) and columns[-1] not in titled):
        titled = [column for column in titled if table.title(column) != "y"]  # it is a coordinate
    titled = [column for column in titled if table.title(column) == "label"] or titled
    if len(titled) > 1:
        raise ambiguous(table, titled)
    return titled or None


def has_key_title(table: DataTable, column: int) -> bool:
    return bool(table.titles and _KEY_TITLE.fullmatch(table.title(column)))


def ends_like_a_key(title: str) -> bool:
    return title.endswith(("id", "序号", "编号", "学号"))


def is_whole(table: DataTable, column: int) -> bool:
    values = table.numbers(column)
    return bool(np.isfinite(values).all() and not (values % 1).any())


def is_count(table: DataTable, column: int) -> bool:
    return bool((np.diff(table.numbers(column).astype(float)) == 1).all())


def is_unique(table: DataTable, column: int) -> bool:
    return len(np.unique(table.columns[column])) == len(table)


def is_one_hot(table: DataTable, columns: list[int]) -> bool:
    if len(columns) < 2 or not np.isin(table.numbers(columns[0]), (0, 1)).all():
        return False
    values = np.stack([table.numbers(column) for column in columns], axis=1)
    return bool(np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all())


def is_empty(table: DataTable, column: int) -> bool:
    cells = table.columns[column]
    return (
        cells.dtype.kind == "U"
        and not cells[0]
        and not (cells != "").any()
        and table.title(column) not in LABEL_TITLES
    )


def is_text(table: DataTable, column: int) -> bool:
    """Whether words are usual in this column. A stray one among numbers is damage instead."""
    if (cells := table.columns[column]).dtype.kind != "U":
        return False
    filled = ~np.isin(cells, _MISSING)
    words = np.count_nonzero(np.isnan(table.numbers(column)) & filled)
    return bool(words and (words == filled.sum() or words > max(1, len(table) / 10)))


def count_classes(table: DataTable, column: int) -> float:
    """How many whole numbers the column holds; infinite if it could not be labels."""
    count = len(np.unique(table.numbers(column)))
    return count if count > 1 and is_whole(table, column) else math.inf


def pixel_likeness(table: DataTable, column: int, neighbour: int) -> float:
    """From 0 to 1. A corner pixel follows the pixel beside it; a label does not, and is a whole number."""
    values, beside = (table.numbers(at).astype(float) for at in (column, neighbour))
    sound = np.isfinite(values) & np.isfinite(beside)
    values, beside = values[sound].clip(-1e9, 1e9), beside[sound].clip(-1e9, 1e9)
    if not len(values):
        return 0.0
    if (values % 1).any():
        return 1.0
    varied = len(values) >= 10 and values.std() > 0 and beside.std() > 0
    correlation = float(np.corrcoef(values, beside)[0, 1]) - 2 / math.sqrt(len(values)) if varied else 0.0
    return max(float(np.mean(values == beside)), correlation)


def ambiguous(table: DataTable, columns: list[int]) -> DigitnetError:
    return DigitnetError(
        msg(
            "In {name} the label could be any of {columns}. "
            "Say which with --labels first, last, none or a column's title.",
            name=table.name,
            columns=listing(map(table.describe, columns), 4),
        )
    )
