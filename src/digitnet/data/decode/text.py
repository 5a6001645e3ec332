"""Delimited text, which Arrow parses a block at a time."""

import csv
import io
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from digitnet.arrays import Array
from digitnet.compiler.threads import available_threads
from digitnet.data.decode.dialect import Dialect, Line, find_dialect
from digitnet.data.decode.table import DataTable, from_arrow, joined, narrowed
from digitnet.data.find.entries import Entry, encoding_of, undecodable
from digitnet.data.find.names import LABEL_TITLES
from digitnet.data.limits import MAX_COLUMNS, MAX_LINES, check_count
from digitnet.errors import DigitnetError
from digitnet.language import msg

_HEAD_LINES, _HEAD_BYTES = 24, 2**21
_BLOCK_CHARACTERS = 2**22
_THREADS = min(available_threads(), 4)  # each holds several times its block
_LONGEST_LINE = 32 * MAX_COLUMNS
_NUMBER_TYPES = {pa.uint8().id, pa.int64().id, pa.float64().id}

Block = tuple[list[Array], Array]  # its columns, and each row's line


class _UndecodableError(DigitnetError):
    pass


def read_text(entry: Entry, encoding: str | None) -> tuple[DataTable, tuple[str, ...]]:
    """The table, and notes."""
    name, head = str(entry), entry.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:  # end at a whole line, in UTF-16 too
        end = head.rfind(b"\n") + 1
        head = head[: end + (end % 2 and head[end : end + 1] == b"\0")]

    def read_as(found: str) -> tuple[DataTable, tuple[str, ...]]:
        with entry.open() as stream, io.TextIOWrapper(stream, found) as text:
            try:
                table, notes = parse_text(name, text)
            except UnicodeError as error:
                raise _UndecodableError(undecodable(name).message) from error
        if encoding or found == "utf_8":
            return table, notes
        note = msg("{name} is read as {encoding} text.", name=entry.name, encoding=found.replace("_", "-"))
        return table, (note, *notes)

    try:
        return read_as(encoding or encoding_of(head, name))
    except _UndecodableError:
        if encoding:
            raise
    with entry.open() as stream:  # the words that tell the encoding come later, as in a table sorted by label
        lines = (line for line in iter(lambda: stream.readline(_LONGEST_LINE), b"") if not line.isascii())
        words = b"".join(itertools.islice(lines, _HEAD_LINES))
    return read_as(encoding_of(words, name))


def parse_text(name: str, text: TextIO) -> tuple[DataTable, tuple[str, ...]]:
    head = list(itertools.islice(_rows(name, iter(lambda: _line(name, text), ""), 1), _HEAD_LINES))
    if not head:
        raise DigitnetError(msg("{name} is empty.", name=name))
    try:
        dialect, above = find_dialect(name, head)
        blocks = [_tidied(name, dialect, head[len(above) :])]
        number = head[-1][0] + head[-1][1].count("\r") + 1
        for block, count, columns in _parsed_ahead(_blocks(name, text), dialect, blocks):
            check_count(name, number + count - 1, msg("lines"), MAX_LINES)
            check_count(name, (number + count) * dialect.width)
            if columns:
                blocks.append((columns, np.arange(number, number + count)))
            else:
                blocks.append(_tidied(name, dialect, _rows(name, io.StringIO(block), number)))
            number += count
    except (csv.Error, pa.ArrowInvalid) as error:
        raise DigitnetError(
            msg("{name} is not a regular table: {reason:.200}", name=name, reason=str(error))
        ) from error
    if not (blocks := [each for each in blocks if each[0]]):
        raise DigitnetError(msg("{name} has a header and no rows.", name=name))
    # Taking each column out of the blocks as it is joined keeps only one copy of the table in memory.
    columns = [joined([pieces.pop() for pieces, _ in blocks]) for _ in range(dialect.width)][::-1]
    lines = np.concatenate([numbers for _, numbers in blocks])
    if 0 < len(dialect.titles) < 8 and all(map(str.isdecimal, dialect.titles)):  # it might have been a row
        above = head[: len(above) + 1]
    notes = (
        msg("Line {line} is taken for a title: {text!r}.", line=n, text=s.strip()[:40]) for n, s in above
    )
    return DataTable(name, dialect.titles, columns, lines, decimal_mark=dialect.decimal_mark), tuple(notes)


def _blocks(name: str, text: TextIO) -> Iterator[str]:
    """Pieces of the text that end with a whole row, even if a quoted cell has line breaks."""
    while block := text.read(_BLOCK_CHARACTERS) + _line(name, text):
        while '"' in block and block.count('"') % 2 and len(block) < 2 * _BLOCK_CHARACTERS:
            if not (more := text.read(2**16)):
                break
            block += more + _line(name, text)
        yield block


def _parsed_ahead(
    texts: Iterator[str], dialect: Dialect, done: list[Block]
) -> Iterator[tuple[str, int, list[Array] | None]]:
    """Each block, its number of lines, and its columns if it is regular. Reading goes on meanwhile."""

    def parse(block: str, earlier: list[Array]) -> tuple[str, int, list[Array] | None]:
        content = block.encode()
        count = int(np.count_nonzero(np.frombuffer(content, np.uint8)[:-1] == ord("\n"))) + 1
        return block, count, _like(earlier, dialect, content, count)

    with ThreadPoolExecutor(_THREADS) as pool:
        jobs = (pool.submit(parse, block, done[-1][0]) for block in texts)
        waiting = deque(itertools.islice(jobs, _THREADS))
        while waiting:
            waiting.extend(itertools.islice(jobs, 1))
            yield waiting.popleft().result()


def _line(name: str, text: TextIO) -> str:
    if len(line := text.readline(_LONGEST_LINE)) == _LONGEST_LINE:
        raise DigitnetError(
            msg(
                "{name} has a line longer than the limit of {limit:,} characters.",
                name=name,
                limit=_LONGEST_LINE,
            )
        )
    return line


def _rows(name: str, lines: Iterable[str], first: int) -> Iterator[Line]:
    """The rows that are not blank. A line break inside a cell becomes a carriage return."""
    numbered = enumerate(lines, first)
    for number, line in numbered:
        if number > MAX_LINES:
            check_count(name, number, msg("lines"), MAX_LINES)
        while line.count('"') % 2 and len(line) < _LONGEST_LINE and (more := next(numbered, None)):
            line = f"{line[:-1]}\r{more[1]}"
        if line.lstrip('\ufeff \t\n,;|"\x1a'):
            yield number, line.removeprefix("\ufeff")


def _like(earlier: list[Array], dialect: Dialect, content: bytes, count: int) -> list[Array] | None:
    """Most blocks have `count` whole rows, of the same types as the block before. Those need no tidying."""
    if all(column.dtype.kind == "U" for column in earlier):
        return None
    number = pa.uint8() if all(column.dtype.kind != "f" for column in earlier) else pa.float64()
    types = {
        str(at): pa.string() if column.dtype.kind == "U" else number for at, column in enumerate(earlier)
    }
    try:
        table = _parse(dialect, content, types, [])
    except pa.ArrowInvalid:
        return None
    return _columns(table) if table.num_rows == count else None


def _columns(table: Any, *, may_have_gaps: bool = False) -> list[Array]:
    """All the numbers are taken in one call: a call for each column would cost as much as the parsing."""
    are_numbers = [kind.id in _NUMBER_TYPES for kind in table.schema.types]
    numbers: Iterator[Array] = iter(())
    if any(are_numbers):
        (batch,) = table.select(np.flatnonzero(are_numbers).tolist()).to_batches()
        numbers = iter(narrowed(batch.to_tensor(may_have_gaps, row_major=False).to_numpy().T.copy()))
    return [next(numbers) if is_number else from_arrow(table[at]) for at, is_number in enumerate(are_numbers)]


def _tidied(name: str, dialect: Dialect, rows: Iterable[Line]) -> Block:
    """Arrow works out the types. Labels and keys stay text, so that 007 is not 7."""
    kept = {number: dialect.fitted(name, number, line) for number, line in rows if line != dialect.header}
    titled = (at for at, title in enumerate(dialect.titles) if title.casefold() in LABEL_TITLES)
    types = {str(at): pa.string() for at in (0, dialect.width - 1, *titled)}
    content = "".join(kept.values()).replace("\r", " ").encode()
    columns = _columns(_parse(dialect, content, types, [""]), may_have_gaps=True) if kept else []
    return columns, np.array(list(kept))


def _parse(dialect: Dialect, content: bytes, types: dict[str, Any], empty: list[str]) -> Any:
    names = list(map(str, range(dialect.width)))
    return pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
        pyarrow.csv.ParseOptions(delimiter=dialect.delimiter),
        pyarrow.csv.ConvertOptions(column_types=types, decimal_point=dialect.decimal_mark, null_values=empty),
    )
