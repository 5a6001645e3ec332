"""Delimited text. Its first lines give the dialect; Arrow then parses it a block at a time, in threads."""

import codecs
import csv
import io
import math
import os
import statistics
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.csv

from digitnet.data.entries import Entry, undecodable
from digitnet.data.formats.table import (
    LABEL_TITLES,
    Table,
    arrow_matrix,
    edge_columns,
    not_a_number,
    parse_number,
)
from digitnet.data.limits import MAX_COLUMNS, MAX_LINES, check_count
from digitnet.data.raw import Array
from digitnet.errors import DigitnetError

_DELIMITERS = (";", "\t", "|", ",", " ")  # a space stands for any run of blanks
_HEAD_LINES = 24
_BLOCK_CHARACTERS = 2**22
_LONGEST_LINE = 32 * MAX_COLUMNS
_NUMBER_FORMS = ((pa.uint8(), "."), (pa.float32(), "."), (pa.float32(), ","))  # tried in turn

Line = tuple[int, str]  # its number, from 1, and its text
Block = tuple[Array, dict[int, Array], Array]  # the pixel columns, the columns apart, and line numbers


@dataclass(frozen=True)
class _Dialect:
    name: str
    delimiter: str
    width: int
    header: str | None
    titles: list[str] | None
    apart: list[int]  # the columns read as text
    whole: bool  # the first rows hold nothing but digits


def read_text_table(entry: Entry, encoding: str | None) -> Table:
    utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
    with entry.open() as stream, io.TextIOWrapper(stream, "utf-8-sig" if utf8 else encoding) as text:
        try:
            return _read(str(entry), text)
        except UnicodeError as error:
            raise undecodable(str(entry), encoding) from error
        except csv.Error as error:
            raise DigitnetError(f"{entry} is not a table of pixels: {error}.") from error


def _read(name: str, text: io.TextIOWrapper) -> Table:
    head: list[Line] = []
    number = 0
    while len(head) < _HEAD_LINES and (line := _read_line(name, text)):
        number += 1
        if line.strip(' \t\n,;|"'):
            head.append((number, line))
        check_count(name, number, "blank lines", 100_000)
    if not head:
        raise DigitnetError(f"{name} is empty.")
    dialect, skipped = _find_dialect(name, head)
    rows = head[len(skipped) + (dialect.header is not None) :]
    blocks = [_parse_lines(dialect, rows), *_parse_rest(dialect, text, number + 1)]
    pixels, apart, lines = zip(*blocks, strict=True)
    columns = {position: np.concatenate([part[position] for part in apart]) for position in dialect.apart}
    table = Table(name, dialect.titles, dialect.width, list(pixels), columns, np.concatenate(lines))
    if not len(table):
        raise DigitnetError(f"{name} has a header and no rows.")
    table.notes += [f"Line {number} is taken for a title: {line.strip()[:40]!r}." for number, line in skipped]
    return table


def _read_line(name: str, text: io.TextIOWrapper) -> str:
    line = text.readline(_LONGEST_LINE)
    if "\0" in line:
        raise DigitnetError(
            f"{name} is not IDX, NumPy, Parquet, zip or plain text. "
            "If it is UTF-16 text, add --encoding utf-16."
        )
    if len(line) == _LONGEST_LINE:
        raise DigitnetError(f"{name} has a line longer than the limit of {_LONGEST_LINE:,} characters.")
    return line


def _tidy(line: str, delimiter: str) -> str:
    """The line without padding and trailing empty cells: nothing, if it is a blank row."""
    if delimiter == " ":
        return " ".join(line.split())
    return line.rstrip(f"{delimiter} \t\n\x1a") if line.strip(f'{delimiter} \t\n"') else ""


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([_tidy(line, delimiter)], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_number(cell: str) -> bool:
    return not math.isnan(parse_number(cell))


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
    check_count(name, width, "columns", MAX_COLUMNS)
    start = 0
    while 2 * len(rows[start]) <= width and not all(map(_is_number, rows[start])):
        start += 1
    first, *rest = rows[start:]
    header = titles = None
    if _is_header(first, rest):
        header = _tidy(head[start][1], delimiter)
        titles = [""] * (len(first) == width - 1) + first  # R leaves out the title of its row names
        titles[:1] = [title.lstrip("# ") for title in titles[:1]]  # np.savetxt makes the header a comment
        titles = titles[1:] if len(titles) == width + 1 and not titles[0] else titles
        if len(titles) != width:
            raise DigitnetError(
                f"{name}, line {head[start][0]}: "
                f"the header has {len(first)} cells, but the rows have {width}."
            )
    body = [row for row in (rest if titles else rows[start:]) if len(row) == width]
    words = {at for at, cells in enumerate(zip(*body, strict=True)) if not any(map(_is_number, cells))}
    apart = edge_columns(width, titles) | words
    whole = all(cell.isdigit() for row in body for at, cell in enumerate(row) if at not in apart)
    return _Dialect(name, delimiter, width, header, titles, sorted(apart), whole), head[:start]


def _is_header(first: list[str], rest: list[list[str]]) -> bool:
    numbers = [parse_number(cell) for cell in first if _is_number(cell)]
    if any(cell.casefold() in LABEL_TITLES - {"y"} for cell in first) and len({*numbers}) == len(numbers):
        return True
    if len(numbers) >= 4 and numbers[0] in (0, 1) and all(b == a + 1 for a, b in pairwise(numbers)):
        return True  # pandas numbers the columns that have no names
    below = [sum(map(_is_number, row)) for row in rest] or [len(first)]
    return 2 * len(numbers) < min(len(first), statistics.median(below))


def _parse_rest(dialect: _Dialect, text: io.TextIOWrapper, number: int) -> Iterator[Block]:
    threads = min(os.cpu_count() or 1, 4)  # each holds several times its block
    size = min(max(_BLOCK_CHARACTERS, 2048 * dialect.width), 4 * _BLOCK_CHARACTERS)
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Block]] = deque()
        while block := text.read(size):
            content = (block + _read_line(dialect.name, text)).encode()
            count = np.count_nonzero(np.frombuffer(content, np.uint8)[:-1] == ord("\n")) + 1
            waiting.append(pool.submit(_parse_block, dialect, content, np.arange(number, number + count)))
            number += int(count)
            check_count(dialect.name, number - 1, "lines", MAX_LINES)
            check_count(dialect.name, (number - 1) * dialect.width)
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _parse_block(dialect: _Dialect, content: bytes, numbers: Array) -> Block:
    """Most blocks parse as they are. Only the others are tidied line by line."""
    block = _parse(dialect, content, numbers) if dialect.width > 4 else None
    lines = () if block else zip(numbers.tolist(), content.decode().split("\n"), strict=False)
    return block or _parse_lines(dialect, list(lines))


def _parse_lines(dialect: _Dialect, lines: list[Line]) -> Block:
    tidied = ((number, _tidy(line, dialect.delimiter)) for number, line in lines)
    kept = [(number, line) for number, line in tidied if line and line != dialect.header]
    numbers = np.array([number for number, _ in kept], int)
    if not kept:
        pixels = np.empty((0, dialect.width - len(dialect.apart)), np.uint8)
        return pixels, {position: np.empty(0, str) for position in dialect.apart}, numbers
    content = "".join(f"{line}\n" for _, line in kept).encode()
    return _parse(dialect, content, numbers) or _explain(dialect, kept)


def _parse(dialect: _Dialect, content: bytes, numbers: Array) -> Block | None:
    """None unless every line gives one full row."""
    names = [str(position) for position in range(dialect.width)]
    text = [names[position] for position in dialect.apart]
    for number_type, mark in _NUMBER_FORMS[not dialect.whole :]:
        types = dict.fromkeys(names, number_type) | dict.fromkeys(text, pa.string())
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(content),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=dialect.delimiter),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=[], decimal_point=mark),
            )
        except pa.ArrowInvalid:
            continue
        if table.num_rows != len(numbers):
            return None
        apart = {position: _text_column(table.column(position)) for position in dialect.apart}
        pixels = arrow_matrix(table.drop_columns(text)).reshape(len(numbers), dialect.width - len(text))
        return pixels, apart, numbers
    return None


def _text_column(column: Any) -> Array:
    """Cells are cut to a length that no label reaches, since NumPy pads all to the longest."""
    coded = column.combine_chunks().dictionary_encode()
    cells = np.array([cell.strip()[:200] for cell in coded.dictionary.to_pylist()], str)
    positions: Array = np.from_dlpack(coded.indices)
    return np.take(cells, positions)


def _explain(dialect: _Dialect, lines: list[Line]) -> NoReturn:
    """Find the line that Arrow refused: the first that fails alone."""
    while len(lines) > 1:
        half = lines[: len(lines) // 2]
        content = "".join(f"{line}\n" for _, line in half).encode()
        lines = lines[len(half) :] if _parse(dialect, content, np.arange(len(half))) else half
    ((number, line),) = lines
    place, cells = f"{dialect.name}, line {number}", _cells(line, dialect.delimiter)
    if len(cells) != dialect.width:
        raise DigitnetError(
            f"{place}: it has {len(cells)} cells, where other rows have {dialect.width}. Mend or remove it."
        )
    for position, cell in enumerate(cells):
        if position not in dialect.apart and not (_is_number(cell) and cell.isascii()):
            title = repr(dialect.titles[position]) if dialect.titles else position + 1
            raise not_a_number(f"{place}, column {title}", cell)
    raise DigitnetError(
        f"{place}: its quotes or decimal marks differ from the other rows'. Mend it or remove it."
    )
