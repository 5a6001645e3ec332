"""Delimited text. Its first lines give the dialect; Arrow then parses it a block at a time."""

import csv
import io
import itertools
import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv

from digitnet.arrays import Array
from digitnet.data.decode.table import (
    LABEL_TITLES,
    Table,
    from_arrow,
    has_decimal_comma,
    joined,
    parse_number,
)
from digitnet.data.find.entries import Entry, encoding_of, undecodable
from digitnet.data.limits import MAX_COLUMNS, MAX_LINES, check_count
from digitnet.errors import DigitnetError
from digitnet.language import msg

_DELIMITERS = (";", "\t", "|", ",", " ")  # a space stands for any run of blanks
_HEAD_LINES, _HEAD_BYTES = 24, 2**21
_BLOCK_CELLS = 2**22
_LONGEST_LINE = 32 * MAX_COLUMNS

Line = tuple[int, str]  # its number, from 1, and its text


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    decimal_mark: str
    width: int
    titles: tuple[str, ...]
    header: str  # its line, which comes again where two files were joined


def read_text(entry: Entry, encoding: str | None) -> tuple[Table, tuple[str, ...]]:
    """The table, and notes."""
    name, head = str(entry), entry.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:  # end at a whole line, in UTF-16 too
        end = head.rfind(b"\n") + 1
        head = head[: end + (end % 2 and head[end : end + 1] == b"\0")]
    found = encoding or encoding_of(head, name)
    with entry.open() as stream, io.TextIOWrapper(stream, found) as text:
        try:
            table, notes = parse_lines(name, _lines(name, text))
        except UnicodeError as error:
            raise undecodable(name) from error
    if found != "utf_8" and not encoding:
        notes = (
            msg("{name} is read as {encoding} text.", name=entry.name, encoding=found.replace("_", "-")),
            *notes,
        )
    return table, notes


def parse_lines(name: str, lines: Iterator[Line]) -> tuple[Table, tuple[str, ...]]:
    lines = (line for line in lines if line[1].lstrip(' \t\n,;|"\x1a'))  # blank rows
    head = list(itertools.islice(lines, _HEAD_LINES))
    if not head:
        raise DigitnetError(msg("{name} is empty.", name=name))
    try:
        dialect, above = _find_dialect(name, head)
        rows = _rows(name, dialect, itertools.chain(head[len(above) :], lines))
        blocks, numbers = [], []
        while block := list(itertools.islice(rows, _BLOCK_CELLS // dialect.width + 64)):
            blocks.append(_parse(dialect, "".join([line for _, line in block]).encode()))
            numbers.append(np.array([number for number, _ in block]))
            check_count(name, block[-1][0] * dialect.width)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise DigitnetError(
            msg("{name} is not a regular table: {reason:.200}", name=name, reason=str(error))
        ) from error
    if not blocks:
        raise DigitnetError(msg("{name} has a header and no rows.", name=name))
    columns = [joined([block.pop() for block in blocks]) for _ in range(dialect.width)][::-1]
    notes = tuple(
        msg("Line {line} is taken for a title: {text!r}.", line=n, text=line.strip()[:40])
        for n, line in above
    )
    return Table(
        name, dialect.titles, columns, np.concatenate(numbers), decimal_mark=dialect.decimal_mark
    ), notes


def _lines(name: str, text: io.TextIOWrapper) -> Iterator[Line]:
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE:
            raise DigitnetError(
                msg(
                    "{name} has a line longer than the limit of {limit:,} characters.",
                    name=name,
                    limit=_LONGEST_LINE,
                )
            )
        if number > MAX_LINES:
            check_count(name, number, msg("lines"), MAX_LINES)
        yield number, line.removeprefix("\ufeff")


def _cells(line: str, delimiter: str) -> list[str]:
    """Without the empty ones at the end."""
    line = " ".join(line.split()) if delimiter == " " else line.rstrip(f"{delimiter} \t\n\x1a")
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _is_number(cell: str) -> bool:
    return not math.isnan(parse_number(cell, "," if has_decimal_comma(cell) else "."))


def _find_dialect(name: str, head: list[Line]) -> tuple[_Dialect, list[Line]]:
    """The dialect, and the lines that stand above the table."""

    def merit(delimiter: str) -> tuple[int, int]:
        lines = [line[:4000] for _, line in head[-3:] if delimiter in line.strip()]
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
        titles = [""] * (len(titles) == width - 1) + titles  # R leaves out the title of its row names
        if len(titles) < width:
            raise _wrong_width(name, head[start][0], len(titles), width)
    body = "".join(line for _, line in head[start + bool(titles) :])
    comma = "," in body and delimiter == ";" and "." not in body
    comma = comma or any(has_decimal_comma(cell) for row in rows[start:] for cell in row if "," in cell)
    return _Dialect(delimiter, "," if comma else ".", len(titles) or width, tuple(titles), header), head[
        :start
    ]


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    numbers = [parse_number(cell) for cell in first if _is_number(cell)]
    if any(cell.casefold() in LABEL_TITLES - {"y"} for cell in first) and len({*numbers}) == len(numbers):
        return True
    if len(numbers) >= 4 and numbers[0] in (0, 1) and all(b == a + 1 for a, b in itertools.pairwise(numbers)):
        return True  # pandas numbers the columns that have no names
    usual = statistics.median([sum(map(_is_number, row)) for row in below] or [len(first)])
    return 2 * len(numbers) < min(len(first), usual)


def _rows(name: str, dialect: _Dialect, lines: Iterator[Line]) -> Iterator[Line]:
    """Lines of exactly the table's width. Only those that differ are taken apart."""
    delimiter, width = dialect.delimiter, dialect.width
    for number, line in lines:
        while '"' in line and line.count('"') % 2 and (more := next(lines, None)):  # a break inside a cell
            line = f"{line.rstrip()} {more[1]}"
            check_count(
                msg("{name}, line {line}", name=name, line=number),
                len(line),
                msg("characters"),
                _LONGEST_LINE,
            )
        if line == dialect.header:
            continue
        line = " ".join(line.split()) + "\n" if delimiter == " " else line
        if line.count(delimiter) != width - 1 or line[-1] != "\n":
            line = _fitted(name, number, line, dialect)
        yield number, line


def _fitted(name: str, number: int, line: str, dialect: _Dialect) -> str:
    """The line with its empty cells at the end made up or cut off. Only titled columns may be missing."""
    bare, delimiter = line.rstrip(f"{dialect.delimiter} \t\n\x1a"), dialect.delimiter
    count = len(_cells(line, delimiter)) if '"' in line else bare.count(delimiter) + 1
    if count > dialect.width or (count < dialect.width and not dialect.titles):
        raise _wrong_width(name, number, count, dialect.width)
    return bare + delimiter * (dialect.width - count) + "\n"


def _parse(dialect: _Dialect, content: bytes) -> list[Array]:
    """Arrow works out each column's type. Labels and ids stay text, so that 007 is not 7."""
    names = list(map(str, range(dialect.width)))
    titled = (
        name for name, title in zip(names, dialect.titles, strict=False) if title.casefold() in LABEL_TITLES
    )
    buffer = pa.allocate_buffer(
        len(content)
    )  # Arrow's threads may outlive Python, so must not hold its bytes
    memoryview(buffer).cast("B")[:] = content
    table = pyarrow.csv.read_csv(
        buffer,
        pyarrow.csv.ReadOptions(block_size=max(len(content) // 4, _LONGEST_LINE * 4), column_names=names),
        pyarrow.csv.ParseOptions(delimiter=dialect.delimiter),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys((names[0], names[-1], *titled), pa.string()),
            decimal_point=dialect.decimal_mark,
            null_values=[""],
        ),
    )
    return list(map(from_arrow, table.columns))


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
