"""Which columns of a table are the samples' values, which is the label, and which is a key."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from digitnet.arrays import Array, spread_positions
from digitnet.data.decode.table import LABEL_TITLES, Table
from digitnet.data.find.names import natural_order
from digitnet.data.label.classes import missing_label
from digitnet.data.options import Options
from digitnet.errors import DigitnetError
from digitnet.imaging.measures import rows_are_images
from digitnet.language import listing, msg
from digitnet.network.input_format import FeatureFormat, ImageFormat, InputFormat

_KEY_TITLE = re.compile(
    r"|unnamed: ?\d+|__index_level_\d+__|(image|row|sample)?[ _]?(id|index|no\.?)|\w+_id|row|序号|编号|学号"
)
_PIXEL_TITLE = re.compile(r"(pixel|pix|px|像素)\W?_?#(\W?_?#)?|#x#")
_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
_MOST_ONE_HOT_COLUMNS = 200


@dataclass(frozen=True)
class Columns:
    values: list[int]
    label: list[int]  # one, several for one-hot labels, or none
    key: int | None
    left_out: list[int]


def divide_columns(
    table: Table, options: Options, expected: InputFormat | None, *, labelled: bool
) -> Columns:
    """`labelled` says that there are labels elsewhere, so that none need be guessed here."""
    judge = _Judge(table, options, expected)
    columns = [at for at in range(len(table.columns)) if not _is_empty(table, at)]
    named = _named_features(table, expected)
    keys = [at for at in columns if at not in named and judge.is_key(at, columns)]
    columns = [at for at in columns if at not in keys and at not in named]
    label = judge.stated_label(columns, has_values=bool(named) or table.images is not None)
    rest = [at for at in columns if at not in (label or ())]
    others = rest if named or table.images is not None else judge.not_values(rest)
    if label is None and (named or (labelled and others)):
        label = []
    elif label is None:
        numeric = sorted({*rest} - {*others})
        label = _label_among(table, others) or judge.unmarked_label(numeric, labelled)
        is_feature = (
            label and label[0] in others and label[-1] != columns[-1] and not judge.fits(len(numeric))
        )
        if is_feature and numeric and _count_classes(table, columns[-1]) <= 20:  # the words may be a feature
            raise _ambiguous(table, [*label, columns[-1]])
    values = named or sorted({*columns} - {*label, *others})
    if table.images is None and not values:
        raise DigitnetError(msg("{name} has no columns of numbers.", name=table.name))
    taken = {*values, *label}
    left_out = [
        at for at in range(len(table.columns)) if at not in taken and (at in keys + others or table.title(at))
    ]
    return Columns(values if named else judge.in_order(values), label, next(iter(keys), None), left_out)


def labels_in(table: Table, label: list[int]) -> Array | None:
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


def titled_label(table: Table, columns: list[int]) -> list[int] | None:
    titled = [column for column in columns if table.title(column) in LABEL_TITLES]
    titled = [column for column in titled if table.title(column) != "y"] or titled  # y may be a coordinate
    titled = [column for column in titled if table.title(column) == "label"] or titled
    if len(titled) > 1:
        raise _ambiguous(table, titled)
    return titled or None


def has_key_title(table: Table, column: int) -> bool:
    return bool(table.titles and _KEY_TITLE.fullmatch(table.title(column)))


def is_unique(table: Table, column: int) -> bool:
    return len(np.unique(table.columns[column])) == len(table)


def is_one_hot(table: Table, columns: list[int]) -> bool:
    if len(columns) < 2 or not np.isin(table.numbers(columns[0]), (0, 1)).all():
        return False
    values = np.stack([table.numbers(column) for column in columns], axis=1)
    return bool(np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all())


def column_names(table: Table, columns: list[int]) -> tuple[str, ...]:
    """None, if the titles only number the columns or do not tell them apart."""
    names = tuple(table.titles[column] for column in columns) if table.titles else ()
    return names if len(set(names)) == len(names) and not all(map(str.isdecimal, names)) else ()


def titles_say_pixels(titles: tuple[str, ...]) -> bool | None:
    """True for pixel0, pixel1...; False for words; None if they say nothing."""
    patterns = {_pattern(title) for title in titles}
    if len(patterns) > 1:
        return False
    return True if any(map(_PIXEL_TITLE.fullmatch, patterns)) else None


@dataclass(frozen=True)
class _Judge:
    table: Table
    options: Options
    expected: InputFormat | None

    def fits(self, count: int) -> bool:
        """Whether a row of this many values can be one sample."""
        if self.options.shape or isinstance(self.expected, FeatureFormat):
            return count == math.prod(self.options.shape or self.expected.shape)  # type: ignore[union-attr]
        is_square = count >= 16 and math.isqrt(count) ** 2 == count
        return is_square or (self.expected is not None and count == math.prod(self.expected.shape))

    def is_key(self, column: int, columns: list[int]) -> bool:
        table, width, title = self.table, len(columns), self.table.title(column)
        if isinstance(self.options.labels, str) and self.options.labels.casefold() == title:
            return False
        if table.titles and not title.isdigit():
            is_bare = not title.endswith("_id")  # a student_id is a key, but a city_id is a feature
            return (
                has_key_title(table, column)
                and (column < 2 or bool(title))
                and (is_bare or is_unique(table, column))
            )
        if column != columns[0] or self.fits(width) or not is_unique(table, column):
            return False
        # Ten rows labelled 0 to 9 also look like a count, so a short table must have a column to spare.
        return self.fits(width - 2) or (
            len(table) > 100 and bool((np.diff(table.numbers(column).astype(float)) == 1).all())
        )

    def stated_label(self, columns: list[int], *, has_values: bool) -> list[int] | None:
        """By the user, or by a title. None if it has to be guessed."""
        table, choice = self.table, self.options.labels
        known = self.expected.label.casefold() if isinstance(self.expected, FeatureFormat) else ""
        if not has_values and self.expected and len(columns) == math.prod(self.expected.shape):
            return titled_label(table, columns) or []  # as in Kaggle's test.csv, whatever train.csv needed
        wanted = choice.strip().casefold() if isinstance(choice, str) else known
        if titled := [column for column in columns if wanted and table.title(column) == wanted]:
            return titled[:1]
        if not isinstance(choice, str):
            return titled_label(table, columns)
        if choice == "none":
            return titled_label(table, columns) or []
        if choice in ("first", "last"):
            return columns[:1] if choice == "first" else columns[-1:]
        if has_values and not columns:
            return []
        raise DigitnetError(
            msg(
                "There is no file {choice}, and {name} has no such column. "
                "Give --labels first, last, none or a column's title.",
                choice=choice,
                name=table.name,
            )
        )

    def not_values(self, columns: list[int]) -> list[int]:
        """Those that stand beside pixels, by their titles; or else those that hold words."""
        patterns = [_pattern(self.table.title(column)) for column in columns]
        if self.table.titles and columns:
            usual = Counter(patterns).most_common(1)[0][0]
            alike = [column for column, pattern in zip(columns, patterns, strict=True) if pattern == usual]
            if "#" in usual and len(alike) < len(columns) and self._are_pixels(self.in_order(alike)):
                return sorted({*columns} - {*alike})
        return [column for column in columns if _is_text(self.table, column)]

    def in_order(self, columns: list[int]) -> list[int]:
        """Pixels go by their titles: pixel10 may have been sorted before pixel2."""
        titles = [self.table.title(column) for column in columns]
        if len(set(map(_pattern, titles))) != 1 or not titles[0]:
            return columns
        natural = sorted(columns, key=lambda column: natural_order(self.table.title(column)))
        return natural if natural == columns or self._are_pixels(natural) else columns

    def unmarked_label(self, columns: list[int], labelled: bool) -> list[int]:
        """Where only the number of columns and their values can tell."""
        table, width = self.table, len(columns)
        worded = titles_say_pixels(tuple(map(table.title, columns))) is False and not self.expected
        if (
            width < 2
            or (self.fits(width) and not worded)
            or (labelled and (worded or not self.fits(width - 1)))
        ):
            return []
        if self.fits(width - 1) and not worded:
            first, last = _pixel_likeness(table, *columns[:2]), _pixel_likeness(table, *columns[:-3:-1])
            if abs(first - last) > 0.25:
                return columns[:1] if first < last else columns[-1:]
        for count in range(2, min(width, _MOST_ONE_HOT_COLUMNS)) if not worded else ():
            for ends in (columns[:count], columns[-count:]) if self.fits(width - count) else ():
                if is_one_hot(table, ends):
                    return ends
        if (self.expected or self.options.shape) and not self.fits(width - 1):
            return []  # the width is wrong, which a later stage says
        first, last = (_count_classes(table, column) for column in (columns[0], columns[-1]))
        if last < math.inf and 3 * last <= first:
            return columns[-1:]
        if first < math.inf and 3 * first <= last and not worded:  # such a table may well start with a flag
            return columns[:1]
        if labelled:
            return []
        raise _ambiguous(table, [columns[0], columns[-1]])

    def _are_pixels(self, columns: list[int]) -> bool:
        if isinstance(self.expected, ImageFormat) or self.options.shape:
            return True
        if says := titles_say_pixels(tuple(map(self.table.title, columns))):
            return says
        rows = spread_positions(len(self.table), 100)
        return self.expected is None and rows_are_images(
            np.stack([self.table.numbers(at)[rows] for at in columns], 1)
        )


def _named_features(table: Table, expected: InputFormat | None) -> list[int]:
    """A model's own columns, in its order."""
    if not (isinstance(expected, FeatureFormat) and expected.names) or all(
        t.isdecimal() or t.casefold() in LABEL_TITLES or not t for t in table.titles
    ):
        return []
    places = {table.title(at): at for at in range(len(table.titles))} | {
        t: at for at, t in enumerate(table.titles)
    }
    found = [places.get(name, places.get(name.strip().casefold(), -1)) for name in expected.names]
    if missing := [name for name, at in zip(expected.names, found, strict=True) if at < 0]:
        raise DigitnetError(
            msg(
                "{name} lacks columns that the model needs: {missing}. Add or rename them.",
                name=table.name,
                missing=listing(missing, 8),
            )
        )
    return found


def _pattern(title: str) -> str:
    return re.sub(r"\d+", "#", title.casefold())


def _is_empty(table: Table, column: int) -> bool:
    cells = table.columns[column]
    return (
        cells.dtype.kind == "U"
        and not cells[0]
        and not (cells != "").any()
        and table.title(column) not in LABEL_TITLES
    )


def _is_text(table: Table, column: int) -> bool:
    """Whether words are usual in this column. A stray one among numbers is damage instead."""
    if (cells := table.columns[column]).dtype.kind != "U":
        return False
    filled = ~np.isin(cells, _MISSING)
    words = np.count_nonzero(np.isnan(table.numbers(column)) & filled)
    return bool(words and (words == filled.sum() or words > max(1, len(table) / 10)))


def _label_among(table: Table, others: list[int]) -> list[int]:
    """The label, among columns that are known not to be values."""
    if is_one_hot(table, others):
        return others
    if len(others) > 1 or len(table) > 100:
        others = [column for column in others if not is_unique(table, column)]
    if len(others) > 1:
        raise _ambiguous(table, others)
    return others


def _count_classes(table: Table, column: int) -> float:
    """How many whole numbers the column holds; infinite if it could not be labels."""
    values = np.unique(table.numbers(column))
    return (
        len(values) if len(values) > 1 and np.isfinite(values).all() and not (values % 1).any() else math.inf
    )


def _pixel_likeness(table: Table, column: int, neighbour: int) -> float:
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


def _ambiguous(table: Table, columns: list[int]) -> DigitnetError:
    return DigitnetError(
        msg(
            "In {name} the label could be any of {columns}. "
            "Say which with --labels first, last, none or a column's title.",
            name=table.name,
            columns=listing(map(table.describe, columns), 4),
        )
    )
