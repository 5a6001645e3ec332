"""Parquet files and data frames: a column for each pixel, or one column of pictures or of lists."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from digitnet.data.entries import Entry, seekable
from digitnet.data.formats.table import Table, arrow_matrix, edge_columns
from digitnet.data.limits import MAX_COLUMNS, check_bytes, check_count
from digitnet.data.raw import Array
from digitnet.errors import DigitnetError

_BATCH_VALUES = 2**22

Images = Array | list[Any]


def read_parquet(entry: Entry) -> tuple[Table, Images | None]:
    """The file's plain columns, and its column of whole images if it has one."""
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(seekable(entry)) as file:
            about = file.metadata
            check_count(str(entry), about.num_columns, "columns", MAX_COLUMNS)
            groups = [about.row_group(index) for index in range(about.num_row_groups)]
            check_bytes(str(entry), sum(group.total_byte_size for group in groups))
            chunks = (group.column(index) for group in groups for index in range(about.num_columns))
            check_count(str(entry), sum(chunk.num_values for chunk in chunks))
            return _gather(str(entry), file.schema_arrow, file.iter_batches(_batch_rows(about.num_columns)))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DigitnetError(f"{entry} is damaged or cut short ({error}). Fetch or save it again.") from error


def read_frame(frame: Any) -> tuple[Table, Images | None]:
    """The same from a pandas or Polars data frame, or an Arrow table."""
    try:
        table = (
            pa.Table.from_pandas(frame, preserve_index=False) if hasattr(frame, "iloc") else pa.table(frame)
        )
        return _gather("the data frame", table.schema, table.to_batches(_batch_rows(table.num_columns)))
    except DigitnetError:
        raise
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise DigitnetError(f"The data frame must hold numbers and labels: {error}") from error


def _batch_rows(width: int) -> int:
    return min(max(_BATCH_VALUES // max(width, 1), 256), 8192)


def _gather(name: str, schema: Any, batches: Iterable[Any]) -> tuple[Table, Images | None]:
    whole = [at for at, kind in enumerate(schema.types) if types.is_nested(kind) or _is_binary(kind)]
    plain = [at for at in range(len(schema)) if at not in whole]
    titles, kinds = [title.strip() for title in schema.names], schema.types
    titles = [titles[at] for at in plain]
    apart = edge_columns(len(plain), titles)
    apart |= {position for position, at in enumerate(plain) if not _is_numeric(kinds[at])}
    inner = [at for position, at in enumerate(plain) if position not in apart]
    if len(whole) > 1:
        whole = [at for at in whole if schema.names[at].casefold() in ("image", "img", "pixels")] or whole
    if len(whole) > 1:
        raise DigitnetError(
            f"{name} has several columns that could hold the images. Call the right one 'image'."
        )
    blocks, images = [], []
    columns: dict[int, list[Array]] = {position: [] for position in apart}
    for batch in batches:
        pixels = arrow_matrix(pa.Table.from_batches([batch.select(inner)]))
        blocks.append(pixels.reshape(batch.num_rows, len(inner)))
        for position, parts in columns.items():
            parts.append(_column(batch.column(plain[position])))
        images += [_images(name, batch.column(at)) for at in whole]
    if not sum(map(len, blocks)):
        raise DigitnetError(f"{name} has no rows.")
    joined = {position: np.concatenate(parts) for position, parts in columns.items()}
    for position, column in joined.items():
        joined[position] = _named(column, _class_names(schema, titles[position]))
    table = Table(name, titles, len(plain), blocks, joined)
    if not images or isinstance(images[0], list):
        return table, [picture for part in images for picture in part] or None
    if len({np.shape(part)[1:] for part in images}) > 1:
        raise DigitnetError(f"The images in {name} differ in size. Store them as PNG, or give them one size.")
    return table, np.concatenate(images)


def _is_numeric(kind: Any) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind))


def _is_binary(kind: Any) -> bool:
    return bool(types.is_binary(kind) or types.is_large_binary(kind))


def _column(column: Any) -> Array:
    if _is_numeric(column.type) or types.is_boolean(column.type):
        return np.array(column.to_pylist(), float)  # None becomes NaN
    return np.array(["" if cell is None else str(cell).strip() for cell in column.to_pylist()], str)


def _images(name: str, column: Any) -> Images:
    """Encoded pictures as a list of bytes; lists of numbers as an array."""
    if types.is_struct(column.type) and column.type.get_field_index("bytes") >= 0:
        column = column.flatten()[column.type.get_field_index("bytes")]
    if column.null_count:
        raise DigitnetError(f"Some rows of {name} hold no image. Store the pictures in it, not their paths.")
    if _is_binary(column.type):
        return list(column.to_pylist())
    shape = [len(column)]
    while hasattr(column, "value_lengths"):
        lengths = column.value_lengths().unique().to_pylist()
        if len(lengths) != 1 or not lengths[0]:
            raise DigitnetError(
                f"The images in {name} differ in size. Store them as PNG, or give them one size."
            )
        shape.append(lengths[0])
        column = column.flatten()
    if not _is_numeric(column.type):
        raise DigitnetError(f"{name} has a column of {column.type}, which is neither pictures nor pixels.")
    return arrow_matrix(pa.Table.from_arrays([column], ["pixels"])).reshape(shape)


def _class_names(schema: Any, title: str) -> list[str]:
    """Hugging Face stores a label as a position in a list of names, which is in the file's metadata."""
    try:
        return list(map(str, json.loads(schema.metadata[b"huggingface"])["info"]["features"][title]["names"]))
    except (KeyError, TypeError, ValueError):
        return []


def _named(column: Array, names: list[str]) -> Array:
    if names and column.dtype.kind == "f" and np.isin(column, np.arange(-1, len(names))).all():
        return np.take([*names, ""], column.astype(int))  # -1 marks a row with no label
    return column
