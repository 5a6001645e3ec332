"""Which columns of a table are pixels, which is the label, and which only number the rows."""

import math
import re
from collections import Counter

import numpy as np

from digitnet.data.entries import natural_order
from digitnet.data.formats.table import LABEL_TITLES, Table
from digitnet.data.raw import Array, Options, Raw
from digitnet.errors import DigitnetError

_INDEX_TITLE = re.compile(
    r"|unnamed: ?\d+|__index_level_\d+__|(image|row|sample)?[ _]?(id|index|no\.?)|row|序号|编号"
)
_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
_MOST_ONE_HOT_COLUMNS = 200
_SETTLE_IT = "Say which with --labels first, last, none or a column's title"


def split_table(table: Table, images: Array | list[bytes] | None, options: Options) -> Raw:
    """A table's pixels and labels. `images` is its column of whole images, if it has one."""
    columns = [column for column in range(table.width) if not _is_padding(table, column)]
    index = [column for column in columns[:2] if _is_index(table, column, options, len(columns))]
    columns = [column for column in columns if column not in index]
    only_pixels = images is None and len(columns) == options.expected_pixels  # as in Kaggle's test.csv
    label = [] if only_pixels else _chosen_label(table, columns, options.labels)
    if only_pixels and (titled := _titled_label(table, columns)):
        label = titled
    if label is None:
        label = _titled_label(table, columns)
    others = columns if images is not None else _other_columns(table, columns, label or [], options)
    others = [column for column in others if column not in (label or [])]
    if label is None:
        label = _label_among(table, others) if others or images is not None else None
    if label is None:
        label = _untitled_label(table, columns, options)
    unused = sorted({*index, *others} - {*label})
    taken = {*label, *unused}
    pixels = [column for column in columns if column not in taken]
    if len({_pattern(table, column) for column in pixels}) == 1:  # pixel10 may have been sorted before pixel2
        pixels.sort(key=lambda column: natural_order(_title(table, column)))
    if images is None and not pixels:
        raise DigitnetError(f"{table.name} has no columns of pixels.")

    notes = list(table.notes)
    if len(label) == 1:
        notes.append(f"The label is {table.describe(label[0])}.")
    elif label:
        notes.append(f"The label is one-hot, in columns {label[0] + 1} to {label[-1] + 1}.")
    if unused:
        notes.append(f"Not pixels, so left out: {', '.join(map(table.describe, unused[:5]))}.")
    images = table.matrix(pixels) if images is None else images
    return Raw(table.name, images, _labels(table, label), notes=notes, batch=True, table=True)


def labels_in(table: Table) -> tuple[Array, Array | None]:
    """From a table of nothing but labels: the labels, and the file names beside them if there are any."""
    columns = list(range(table.width))
    files = [at for at in columns if re.search(r"\.[a-zA-Z]{3,4}$", str(table.column(at)[-1]))][:1]
    if files and len(columns) > 1:
        columns.remove(files[0])
    label = _titled_label(table, columns)
    if label is None and len(columns) == 2 and _counts_rows(table, columns[0]):
        label = columns[1:]
    if label is None and files and not _is_one_hot(table, columns):
        label = [column for column in columns if not _is_index_title(table, column)][:1]
    if label is None and len(table) == 1:
        return np.concatenate([table.column(at).astype(str) for at in columns]), None
    labels = _labels(table, label or columns)
    if labels is None:
        raise DigitnetError(f"{table.name} holds no labels.")
    return labels, table.column(files[0]) if files else None


def _title(table: Table, column: int) -> str:
    return table.titles[column].casefold() if table.titles else ""


def _pattern(table: Table, column: int) -> str:
    return re.sub(r"\d+", "#", _title(table, column))


def _is_padding(table: Table, column: int) -> bool:
    cells = table.apart.get(column)
    return cells is not None and cells.dtype.kind == "U" and not _title(table, column) and not any(cells)


def _counts_rows(table: Table, column: int) -> bool:
    return len(np.unique(table.column(column))) == len(table)


def _is_text(table: Table, column: int) -> bool:
    """Whether words are usual in this column. A stray one among numbers is damage instead."""
    if column not in table.apart or table.apart[column].dtype.kind != "U":
        return False
    words = np.count_nonzero(np.isnan(table.numbers(column)) & (table.apart[column] != ""))
    return bool(words == len(table) or words > max(1, len(table) / 10))


def _is_index_title(table: Table, column: int) -> bool:
    return bool(table.titles and _INDEX_TITLE.fullmatch(_title(table, column)))


def _is_index(table: Table, column: int, options: Options, width: int) -> bool:
    if isinstance(options.labels, str) and options.labels.casefold() == _title(table, column):
        return False
    if table.titles and not _title(table, column).isdigit():
        return _is_index_title(table, column)
    if column > 0 or options.fits_image(width) or not _counts_rows(table, column):
        return False
    # Ten rows labelled 0 to 9 also look like a count, so a short table must have a column to spare.
    return options.fits_image(width - 2) or len(table) > 100


def _chosen_label(table: Table, columns: list[int], choice: object) -> list[int] | None:
    """The column that the user named. Labels from elsewhere leave the table to be worked out."""
    if not isinstance(choice, str):
        return None
    titled = [
        column for column in columns if table.titles and _title(table, column) == choice.strip().casefold()
    ]
    places = {"first": columns[:1], "last": columns[-1:], "none": []}
    if titled or choice in places:
        return titled[:1] or places[choice]
    raise DigitnetError(f"There is no file {choice}, and {table.name} has no such column. {_SETTLE_IT}.")


def _titled_label(table: Table, columns: list[int]) -> list[int] | None:
    titled = [column for column in columns if _title(table, column) in LABEL_TITLES]
    titled = [column for column in titled if _title(table, column) == "label"] or titled
    if len(titled) > 1:
        raise _ambiguous(table, titled)
    return titled or None


def _other_columns(table: Table, columns: list[int], label: list[int], options: Options) -> list[int]:
    """Those that hold words, or whose titles break the pattern of the pixels' titles."""
    patterns = {column: _pattern(table, column) for column in columns if column not in label}
    if not patterns:
        return []
    usual, count = Counter(patterns.values()).most_common(1)[0]
    if table.titles and "#" in usual and 2 * count > len(patterns):
        return [column for column, pattern in patterns.items() if pattern != usual]
    if options.fits_image(len(patterns)):
        return []
    return [column for column in patterns if _is_text(table, column)]


def _label_among(table: Table, others: list[int]) -> list[int]:
    """The label, among columns that are known not to be pixels."""
    if _is_one_hot(table, others):
        return others
    if len(others) > 1 or len(table) > 100:
        others = [column for column in others if not _counts_rows(table, column)]
    if len(others) > 1:
        raise _ambiguous(table, others)
    return others


def _untitled_label(table: Table, columns: list[int], options: Options) -> list[int]:
    """The label, where only the number of columns and their values can tell."""
    width = len(columns)
    if options.fits_image(width):
        return []
    if not options.fits_image(width - 1):
        for count in range(2, min(width, _MOST_ONE_HOT_COLUMNS)):
            for ends in (columns[:count], columns[-count:]) if options.fits_image(width - count) else ():
                if _is_one_hot(table, ends):
                    return ends
        if options.labels is not None:
            return []
        raise DigitnetError(
            f"{table.name} has {width} column{'s' * (width != 1)}, which is no "
            f"{'image of that shape' if options.shape else 'square image'}, with or without a label. "
            "Give the shape, as in --shape 20x16, or the label's place, as in --labels first."
        )
    first, last = _pixel_likeness(table, *columns[:2]), _pixel_likeness(table, *columns[:-3:-1])
    if abs(first - last) > 0.25:
        return columns[:1] if first < last else columns[-1:]
    first, last = (len(np.unique(table.column(column))) for column in (columns[0], columns[-1]))
    if 3 < 3 * min(first, last) <= max(first, last):  # noise has more values than classes
        return columns[:1] if first < last else columns[-1:]
    raise _ambiguous(table, [columns[0], columns[-1]])


def _pixel_likeness(table: Table, column: int, neighbour: int) -> float:
    """From 0 to 1. A corner pixel follows the pixel beside it; a label does not, and is a whole number."""
    values, beside = table.numbers(column), table.numbers(neighbour)
    sound = np.isfinite(values) & np.isfinite(beside)
    values, beside = values[sound].clip(-1e9, 1e9), beside[sound].clip(-1e9, 1e9)
    if not len(values):
        return 0.0
    if (values % 1).any():
        return 1.0
    varied = len(values) >= 10 and values.std() > 0 and beside.std() > 0
    correlation = float(np.corrcoef(values, beside)[0, 1]) - 2 / math.sqrt(len(values)) if varied else 0.0
    return max(float(np.mean(values == beside)), correlation)


def _is_one_hot(table: Table, columns: list[int]) -> bool:
    if len(columns) < 2 or not np.isin(table.numbers(columns[0]), (0, 1)).all():
        return False
    values = np.stack([table.numbers(column) for column in columns], axis=1)
    return bool(np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all())


def _labels(table: Table, label: list[int]) -> Array | None:
    if len(label) > 1:
        titles = [table.titles[column] for column in label] if table.titles else []
        if titles and all("_" in title for title in titles) and _is_one_hot(table, label):  # pd.get_dummies
            names: Array = np.array([title.split("_", 1)[1] for title in titles])
            return np.asarray(names[table.matrix(label).argmax(axis=1)])
        return table.matrix(label)
    if not label:
        return None
    cells = table.column(label[0])
    missing = np.isin(cells, _MISSING) if cells.dtype.kind == "U" else np.isnan(cells)
    if missing.all():
        return None
    if missing.any():
        place = table.place(int(missing.argmax()), label[0])
        raise DigitnetError(f"{place}: the label is missing. Fill it in or remove the row.")
    words = np.flatnonzero(~np.isfinite(table.numbers(label[0])))
    if len(words) == 1 and len(table) > 15:
        raise DigitnetError(
            f"{table.place(words[0], label[0])}: the label is {str(cells[words[0]])!r}, "
            "where all others are numbers. Mend it or remove the row."
        )
    return cells


def _ambiguous(table: Table, columns: list[int]) -> DigitnetError:
    choices = " or ".join(map(table.describe, columns[:4]))
    return DigitnetError(f"In {table.name} the label could be {choices}. {_SETTLE_IT}.")
