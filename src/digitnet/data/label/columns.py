"""Which columns of a table are the samples' values, which is the label, and which is a key."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from digitnet.arrays import spread_positions
from digitnet.data.decode.table import LABEL_TITLES, DataTable
from digitnet.data.find.names import natural_order
from digitnet.data.label.column_kinds import (
    ambiguous,
    count_classes,
    has_key_title,
    is_empty,
    is_one_hot,
    is_text,
    is_unique,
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
    columns = [at for at in range(len(table.columns)) if not is_empty(table, at)]
    named = _named_features(table, expected)
    keys = [at for at in columns if at not in named and rules.is_key(at, columns)]
    columns = [at for at in columns if at not in keys and at not in named]
    label = rules.stated_label(columns, has_values=bool(named) or table.images is not None)
    rest = [at for at in columns if at not in (label or ())]
    others = rest if named or table.images is not None else rules.not_values(rest)
    if label is None and (named or (labelled and others)):
        label = []
    elif label is None:
        numeric = sorted({*rest} - {*others})
        label = _label_among(table, others) or rules.unmarked_label(numeric, labelled)
        is_feature = (
            label and label[0] in others and label[-1] != columns[-1] and not rules.fits(len(numeric))
        )
        if is_feature and numeric and count_classes(table, columns[-1]) <= 20:  # the words may be a feature
            raise ambiguous(table, [*label, columns[-1]])
    values = named or sorted({*columns} - {*label, *others})
    if table.images is None and not values:
        raise DigitnetError(msg("{name} has no columns of numbers.", name=table.name))
    taken = {*values, *label}
    left_out = [
        at for at in range(len(table.columns)) if at not in taken and (at in keys + others or table.title(at))
    ]
    return Columns(values if named else rules.in_order(values), label, next(iter(keys), None), left_out)


def column_names(table: DataTable, columns: list[int]) -> tuple[str, ...]:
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
        return [column for column in columns if is_text(self.table, column)]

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
            first, last = pixel_likeness(table, *columns[:2]), pixel_likeness(table, *columns[:-3:-1])
            if abs(first - last) > 0.25:
                return columns[:1] if first < last else columns[-1:]
        for count in range(2, min(width, _MOST_ONE_HOT_COLUMNS)) if not worded else ():
            for ends in (columns[:count], columns[-count:]) if self.fits(width - count) else ():
                if is_one_hot(table, ends):
                    return ends
        if (self.expected or self.options.shape) and not self.fits(width - 1):
            return []  # the width is wrong, which a later stage says
        first, last = (count_classes(table, column) for column in (columns[0], columns[-1]))
        if last < math.inf and 3 * last <= first:
            return columns[-1:]
        if first < math.inf and 3 * first <= last and not worded:  # such a table may well start with a flag
            return columns[:1]
        if labelled:
            return []
        raise ambiguous(table, [columns[0], columns[-1]])

    def _are_pixels(self, columns: list[int]) -> bool:
        if isinstance(self.expected, ImageFormat) or self.options.shape:
            return True
        if says := titles_say_pixels(tuple(map(self.table.title, columns))):
            return says
        rows = spread_positions(len(self.table), 100)
        return self.expected is None and rows_are_images(
            np.stack([self.table.numbers(at)[rows] for at in columns], 1)
        )


def _named_features(table: DataTable, expected: InputFormat | None) -> list[int]:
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


def _label_among(table: DataTable, others: list[int]) -> list[int]:
    """The label, among columns that are known not to be values."""
    if is_one_hot(table, others):
        return others
    if len(others) > 1 or len(table) > 100:
        others = [column for column in others if not is_unique(table, column)]
    if len(others) > 1:
        raise ambiguous(table, others)
    return others
