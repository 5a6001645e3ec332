"""Which columns of a table are the samples' values, which is the label, and which is a key."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from digitnet.arrays import spread_positions
from digitnet.data.decode.table import DataTable
from digitnet.data.find.names import LABEL_TITLES, natural_order
from digitnet.data.label.column_kinds import (
    ambiguous,
    count_classes,
    ends_like_a_key,
    has_key_title,
    is_count,
    is_empty,
    is_one_hot,
    is_text,
    is_unique,
    is_whole,
    pixel_likeness,
    titled_label,
)
from digitnet.data.options import Options
from digitnet.errors import DigitnetError
from digitnet.imaging.measures import rows_are_images
from digitnet.language import listing, msg
from digitnet.network.input_format import FeatureFormat, ImageFormat, InputFormat

_PIXEL_TITLE = re.compile(r"(pixel|pix|px|像素)\W?_?#(\W?_?#)?|#x#")
_MOST_ONE_HOT_COLUMNS = 200
_FEW_CLASSES = 20


@dataclass(frozen=True)
class Columns:
    values: list[int]
    label: list[int]  # one, several for one-hot labels, or none
    key: int | None
    left_out: list[int]


def divide_columns(
    table: DataTable, options: Options, expected: InputFormat | None, *, labelled: bool
) -> Columns:
    """`labelled` says that there are labels elsewhere, so that none need be guessed here."""
    rules = _ColumnRules(table, options, expected)
    named = _named_features(table, expected)
    filled = [at for at in sorted({*range(len(table.columns))} - {*named}) if not is_empty(table, at)]
    keys = [at for at in filled if rules.is_key(at, filled)]
    columns = [at for at in filled if at not in keys]
    has_values = bool(named) or table.images is not None
    label = rules.stated_label(columns, has_values=has_values)
    rest = [at for at in columns if at not in (label or ())]
    others = rest if has_values else rules.not_values(rest)
    if label is None:
        label = [] if named or (labelled and others) else rules.guessed_label(columns, others, labelled)
    values = named or rules.in_order(sorted({*columns} - {*label, *others}))
    if table.images is None and not values:
        raise DigitnetError(
            msg(
                "{name} has no columns of numbers. If it lists pictures, give the folder that they are in, "
                "and this file with --labels.",
                name=table.name,
            )
        )
    unused = sorted({*range(len(table.columns))} - {*values, *label})
    left_out = [at for at in unused if at in filled or table.title(at)]
    return Columns(values, label, keys[0] if keys else None, left_out)


def column_names(table: DataTable, columns: list[int]) -> tuple[str, ...]:
    """None, if the titles only number the columns or do not tell them apart."""
    names = tuple(table.titles[column] for column in columns) if table.titles else ()
    return names if len(set(names)) == len(names) and not all(map(str.isdecimal, names)) else ()


def label_column(table: DataTable, columns: Columns) -> str:
    """How to find the labels again in a table like this one, however few its rows."""
    if len(columns.label) != 1 or not columns.values:
        return ""
    (label,) = columns.label
    if table.titles:
        return table.titles[label]
    return "first" if label < min(columns.values) else "last" if label > max(columns.values) else ""


def titles_say_pixels(titles: tuple[str, ...]) -> bool | None:
    """True for pixel0, pixel1...; False for words; None if they say nothing."""
    patterns = {_pattern(title) for title in titles}
    if len(patterns) > 1:
        return False
    return True if any(map(_PIXEL_TITLE.fullmatch, patterns)) else None


@dataclass(frozen=True)
class _ColumnRules:
    table: DataTable
    options: Options
    expected: InputFormat | None

    def fits(self, count: int) -> bool:
        """Whether a row of this many values can be one sample."""
        if self.options.shape or isinstance(self.expected, FeatureFormat):
            return count == math.prod(self.options.shape or self.expected.shape)  # type: ignore[union-attr]
        is_square = count >= 16 and math.isqrt(count) ** 2 == count
        return is_square or (self.expected is not None and count == math.prod(self.expected.shape))

    def is_one_sample(self, columns: list[int]) -> bool:
        """A square number of columns is not enough: 16 or 25 features are common."""
        return self.fits(len(columns)) and (self.expected is not None or self._are_pixels(columns))

    def is_key(self, column: int, columns: list[int]) -> bool:
        table, width, title = self.table, len(columns), self.table.title(column)
        if title in LABEL_TITLES or title == self._stated_title:
            return False
        if has_key_title(table, column):
            return bool(title) or column < 2
        if ends_like_a_key(title):  # a student_id is a key, but a city_id is a feature
            return is_unique(table, column) and (is_text(table, column) or is_whole(table, column))
        if column != columns[0] or not is_unique(table, column):
            return False
        # Ten rows labelled 0 to 9 also look like a count, so a short table must have a column to spare.
        counts_rows = len(table) > 100 and is_count(table, column)
        if title and not title.isdigit():
            return counts_rows and table.numbers(column)[0] <= 1  # years count too, but not from 0 or 1
        return not self.fits(width) and (counts_rows or self._has_one_to_spare(columns[1:]))

    def stated_label(self, columns: list[int], *, has_values: bool) -> list[int] | None:
        """By the user, or by a title. None if it has to be guessed."""
        table, choice = self.table, self.options.labels
        known = self.expected.label.casefold() if isinstance(self.expected, FeatureFormat) else ""
        if not has_values and self.expected and len(columns) == math.prod(self.expected.shape):
            return titled_label(table, columns) or []  # as in Kaggle's test.csv, whatever train.csv needed
        wanted = self._stated_title or known
        if titled := [column for column in columns if wanted and table.title(column) == wanted]:
            return titled[:1]
        if choice is None and known in ("first", "last") and not table.titles:
            assert self.expected is not None
            choice = known if len(columns) == self.expected.shape[0] + 1 else None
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
        return [column for column in columns if is_text(self.table, column)]

    def in_order(self, columns: list[int]) -> list[int]:
        """Pixels go by their titles: pixel10 may have been sorted before pixel2."""
        titles = [self.table.title(column) for column in columns]
        if len(set(map(_pattern, titles))) != 1 or not titles[0]:
            return columns
        natural = sorted(columns, key=lambda column: natural_order(self.table.title(column)))
        return natural if natural == columns or self._are_pixels(natural) else columns

    def guessed_label(self, columns: list[int], others: list[int], labelled: bool) -> list[int]:
        """`others` are those of the columns that are known not to be values."""
        table, numeric = self.table, sorted({*columns} - {*others})
        if is_one_hot(table, others):
            return others
        likely = [at for at in others if self._could_be_classes(at, alone=len(others) == 1)]
        if not likely:
            return self._label_among_numbers(numeric, labelled)
        last = columns[-1]
        if last in numeric and not self.fits(len(numeric)):
            among_features = numeric[0] < likely[0]  # a label stands at one end
            if among_features or count_classes(table, last) <= _FEW_CLASSES:
                likely.append(last)  # the words may be a feature
        if len(likely) > 1:
            raise ambiguous(table, likely)
        return likely

    def _could_be_classes(self, column: int, *, alone: bool) -> bool:
        """It is no name for each row; and in training data, no remark on a few rows or the same on all."""
        table, cells = self.table, self.table.columns[column]
        if is_unique(table, column):
            return alone and len(table) <= 100
        is_remark = cells.dtype.kind == "U" and (np.mean(cells == "") > 0.5 or (cells == cells[0]).all())
        return self.expected is not None or not is_remark

    def _label_among_numbers(self, columns: list[int], labelled: bool) -> list[int]:
        table = self.table
        if len(columns) < 2:
            return []
        worded = titles_say_pixels(tuple(map(table.title, columns))) is False and not self.expected
        if not worded and (label := self._label_beside_sample(columns)) is not None:
            return label
        if (self.expected or self.options.shape) and not self.fits(len(columns) - 1):
            return []  # the width is wrong, which a later stage says
        if labelled and (worded or not self._has_one_to_spare(columns)):
            return []
        first, last = (count_classes(table, column) for column in (columns[0], columns[-1]))
        if last < math.inf and 3 * last <= first:
            return columns[-1:]
        if first < math.inf and 3 * first <= last and not worded:  # such a table may well start with a flag
            return columns[:1]
        if labelled:
            return []
        raise ambiguous(table, [columns[0], columns[-1]])

    def _has_one_to_spare(self, columns: list[int]) -> bool:
        return self.is_one_sample(columns[1:]) or self.is_one_sample(columns[:-1])

    def _label_beside_sample(self, columns: list[int]) -> list[int] | None:
        """What is left of a row once a sample is taken from it. None if that cannot be told."""
        if self.is_one_sample(columns):
            return []
        if self._has_one_to_spare(columns):
            first = pixel_likeness(self.table, columns[0], columns[1])
            last = pixel_likeness(self.table, columns[-1], columns[-2])
            if abs(first - last) > 0.25:
                return columns[:1] if first < last else columns[-1:]
        for count in range(2, min(len(columns), _MOST_ONE_HOT_COLUMNS)):
            for ends in (columns[:count], columns[-count:]):
                if self.fits(len(columns) - count) and is_one_hot(self.table, ends):
                    return ends
        return None

    @property
    def _stated_title(self) -> str | None:
        return self.options.labels.strip().casefold() if isinstance(self.options.labels, str) else None

    def _are_pixels(self, columns: list[int]) -> bool:
        if isinstance(self.expected, ImageFormat) or self.options.shape or self.options.pixel_range:
            return True
        if says := titles_say_pixels(tuple(map(self.table.title, columns))):
            return says
        rows = spread_positions(len(self.table), 100)
        return self.expected is None and rows_are_images(
            np.stack([self.table.numbers(at)[rows] for at in columns], 1)
        )


def _named_features(table: DataTable, expected: InputFormat | None) -> list[int]:
    """A model's own columns, in its order."""
    if not (isinstance(expected, FeatureFormat) and expected.names):
        return []
    if all(not title or title.isdecimal() or title.casefold() in LABEL_TITLES for title in table.titles):
        return []  # they go by position
    places = {title.casefold(): at for at, title in enumerate(table.titles)}
    places |= {title: at for at, title in enumerate(table.titles)}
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
