"""How a text table is written, as its first lines show."""

import csv
import itertools
import math
import statistics
from dataclasses import dataclass
from functools import lru_cache

from digitnet.data.decode.table import has_decimal_comma, parse_number
from digitnet.data.find.names import LABEL_TITLES
from digitnet.data.limits import MAX_COLUMNS, check_count
from digitnet.errors import DigitnetError
from digitnet.language import msg

_DELIMITERS = (";", "\t", "|", ",", " ")  # a space stands for any run of blanks

Line = tuple[int, str]  # its number, from 1, and its text


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal_mark: str
    width: int
    titles: tuple[str, ...]
    header: str  # its line, which comes again where two files were joined

    def fitted(self, name: str, number: int, line: str) -> str:
        """The line with exactly `width` cells. Empty ones at its end are cut off or made up."""
        delimiter = self.delimiter
        bare = _trimmed(line, delimiter)
        count = len(_cells(line, delimiter)) if '"' in line else bare.count(delimiter) + 1
        if count > self.width or (count < self.width and not self.titles):
            raise _wrong_width(name, number, count, self.width)
        return bare + delimiter * (self.width - count) + "\n"


def _trimmed(line: str, delimiter: str) -> str:
    """Without the empty cells at its end."""
    return " ".join(line.split()) if delimiter == " " else line.rstrip(f"{delimiter} \t\n\x1a")


def _cells(line: str, delimiter: str) -> list[str]:
    cells = csv.reader([_trimmed(line, delimiter)], delimiter=delimiter, skipinitialspace=True)
    return list(map(str.strip, next(cells, [])))


@lru_cache(1024)
def _is_number(cell: str) -> bool:
    return not math.isnan(parse_number(cell, "," if has_decimal_comma(cell) else "."))


def find_dialect(name: str, head: list[Line]) -> tuple[Dialect, list[Line]]:
    """The dialect, and the lines that stand above the table."""

    def merit(delimiter: str) -> tuple[int, int]:
        lines = [line[:1000] for _, line in head[-3:] if delimiter in line.strip()]
        cells = [cell for line in lines for cell in _cells(line, delimiter)]
        return sum(map(_is_number, cells)), len(cells) * (delimiter != " ")

    delimiter = max(_DELIMITERS, key=merit)
    rows = [_cells(line, delimiter) for _, line in head]
    longest = max(map(len, rows))
    width = statistics.mode(len(row) for row in reversed(rows) if 4 * len(row) >= longest)
    check_count(name, longest, msg("columns"), MAX_COLUMNS)
    start = 0
    while 2 * len(rows[start]) <= width and not all(map(_is_number, rows[start])):
        start += 1
    titles, header = [], ""
    if _is_header(rows[start], rows[start + 1 : start + 6]):
        titles, header = rows[start], head[start][1]
        titles[:1] = [title.lstrip("# ") for title in titles[:1]]  # np.savetxt makes the header a comment
        titles = titles[1:] if len(titles) > width and not titles[0] else titles
        if len(titles) == width - 1:  # R leaves out the title of its row names
            titles = ["", *titles]
        if len(titles) < width:
            raise _wrong_width(name, head[start][0], len(titles), width)
    body = "".join(line for _, line in head[start + bool(titles) :])
    comma = "," in body and delimiter == ";" and "." not in body
    comma = comma or any(map(has_decimal_comma, set().union(*rows[start:])))
    dialect = Dialect(delimiter, "," if comma else ".", len(titles) or width, tuple(titles), header)
    return dialect, head[:start]


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    numbers = [parse_number(cell) for cell in first if _is_number(cell)]
    if any(cell.casefold() in LABEL_TITLES - {"y"} for cell in first) and len({*numbers}) == len(numbers):
        return True
    # pandas numbers the columns that have no names. A few such numbers could also be a row of data.
    if numbers[:1] in ([0], [1]) and all(b == a + 1 for a, b in itertools.pairwise(numbers)):
        has_fractions = ["." in "".join(row) for row in (first, *below)]
        stands_out = len(numbers) > 2 and not has_fractions[0] and any(has_fractions)
        if len(numbers) >= 8 or (numbers[0] == 0 and (len(numbers) >= 4 or stands_out)):
            return True
    usual = statistics.median([sum(map(_is_number, row)) for row in below] or [len(first)])
    return 2 * len(numbers) < min(len(first), usual)


def _wrong_width(name: str, line: int, count: int, width: int) -> DigitnetError:
    return DigitnetError(
        msg(
            "{name}, line {line}: it has {count} cells, where other rows have {width}. Fix it or remove it.",
            name=name,
            line=line,
            count=count,
            width=width,
        )
    )
