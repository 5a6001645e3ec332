"""Parquet files and data frames: a column for each value, or one column of pictures or of lists."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from digitnet.arrays import Array
from digitnet.data.decode.table import DataTable, from_arrow, joined
from digitnet.data.find.entries import Entry, damaged
from digitnet.data.limits import MAX_COLUMNS, check_bytes, check_count
from digitnet.errors import DigitnetError
from digitnet.language import msg

_BATCH_ROWS = 8192


def read_parquet(entry: Entry) -> DataTable:
    import pyarrow.parquet

    name = str(entry)
    try:
        with pyarrow.parquet.ParquetFile(entry.seekable()) as file:
            about = file.metadata
            check_count(name, about.num_columns, msg("columns"), MAX_COLUMNS)
            groups = [about.row_group(index) for index in range(about.num_row_groups)]
            check_bytes(name, sum(group.total_byte_size for group in groups))
            chunks = (group.column(index) for group in groups for index in range(about.num_columns))
            check_count(name, sum(chunk.num_values for chunk in chunks))
            return _gather(name, file.schema_arrow, file.iter_batches(_BATCH_ROWS))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise damaged(name, error) from error


def read_frame(frame: Any) -> DataTable:
    """A pandas or Polars data frame, an Arrow table, or a dictionary of columns."""
    try:
        table = (
            pa.Table.from_pandas(frame, preserve_index=False) if hasattr(frame, "iloc") else pa.table(frame)
        )
        return _gather(msg("the data frame"), table.schema, table.to_batches())
    except DigitnetError:
        raise
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise DigitnetError(
            msg("The data frame must hold numbers and labels: {reason}", reason=str(error))
        ) from error


def _gather(name: str, schema: Any, batches: Iterable[Any]) -> DataTable:
    titles = [title.strip() for title in schema.names]
    nested = [at for at, kind in enumerate(schema.types) if types.is_nested(kind) or _is_binary(kind)]
    plain = [at for at in range(len(titles)) if at not in nested]
    whole = [at for at in nested if titles[at].casefold() in ("image", "img", "pixels")] or nested
    if len(whole) > 1:
        raise DigitnetError(
            msg(
                "{name} has several columns that could hold the images. Call the right one 'image'.",
                name=name,
            )
        )
    blocks, images = [], []
    for batch in filter(len, batches):
        blocks.append([from_arrow(batch.column(at)) for at in plain])
        images += [_images(name, batch.column(at)) for at in whole]
    if not (blocks and titles):
        raise DigitnetError(msg("{name} is empty.", name=name))
    pieces = zip(plain, zip(*blocks, strict=True), strict=True)
    columns = [_named(joined(parts), schema, titles[at]) for at, parts in pieces]
    stack: Array | list[Any] | None = None
    if images and isinstance(images[0], list):
        stack = [picture for part in images for picture in part]
    elif len({np.shape(part)[1:] for part in images}) > 1:
        raise _uneven(name)
    elif images:
        stack = np.concatenate(images)
    return DataTable(name, tuple(titles[at] for at in plain), columns, images=stack)


def _is_binary(kind: Any) -> bool:
    return bool(types.is_binary(kind) or types.is_large_binary(kind))


def _images(name: str, column: Any) -> Array | list[bytes]:
    """Encoded pictures as a list of bytes; lists of numbers as an array."""
    if types.is_struct(column.type) and column.type.get_field_index("bytes") >= 0:
        column = column.flatten()[column.type.get_field_index("bytes")]
    if column.null_count:
        raise DigitnetError(
            msg("Some rows of {name} hold no image. Store the pictures in it, not their paths.", name=name)
        )
    if _is_binary(column.type):
        return list(column.to_pylist())
    shape = [len(column)]
    while hasattr(column, "value_lengths"):
        lengths = column.value_lengths().unique().to_pylist()
        if len(lengths) != 1 or not lengths[0]:
            raise _uneven(name)
        shape.append(lengths[0])
        column = column.flatten()
    if not (types.is_integer(column.type) or types.is_floating(column.type)):
        raise DigitnetError(
            msg(
                "{name} has a column of {type}, which is neither pictures nor pixels.",
                name=name,
                type=str(column.type),
            )
        )
    return from_arrow(column).reshape(shape)


def _uneven(name: str) -> DigitnetError:
    return DigitnetError(
        msg("The images in {name} differ in size. Store them as PNG, or give them one size.", name=name)
    )


def _named(column: Array, schema: Any, title: str) -> Array:
    """Hugging Face stores a label as a position in a list of names, which is in the file's metadata."""
    try:
        names = json.loads(schema.metadata[b"huggingface"])["info"]["features"][title]["names"]
    except (KeyError, TypeError, ValueError):
        return column
    if column.dtype.kind != "U" and np.isin(column, np.arange(-1, len(names))).all():
        return np.take([*map(str, names), ""], column.astype(int))  # -1 marks a row with no label
    return column
