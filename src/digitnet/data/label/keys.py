"""Labels that come in a table of their own. If they have a key, they are joined to the samples by it."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from digitnet.arrays import Array
from digitnet.data.decode.table import DataTable
from digitnet.data.find.names import natural_order
from digitnet.data.label.classes import as_name, unpadded
from digitnet.data.label.column_kinds import (
    has_key_title,
    is_empty,
    is_one_hot,
    is_unique,
    labels_in,
    titled_label,
)
from digitnet.errors import DigitnetError
from digitnet.language import listing, msg, plural

# Ways to write a picture's key, from the most exact: its path, its name, that without the suffix, its number.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda path: "/".join(path.split("/")[-2:]),
    lambda path: path.rpartition("/")[2].casefold(),
    lambda path: unpadded(re.sub(r"\.[a-z]\w{1,3}$", "", path.rpartition("/")[2].casefold())),
    lambda path: (
        unpadded("".join(re.findall(r"\d+", path.rpartition("/")[2].partition(".")[0])[-1:])) or path
    ),
)


def join_labels(table: DataTable, keys: list[str] | None) -> tuple[Array, tuple[str, ...]]:
    """A label for each of the samples that have these keys, or in the table's order; and notes."""
    labels, key_column = _divide(table)
    if key_column is None:
        return labels, ()
    listed = [key.replace("\\", "/").removeprefix("./") for key in keys_in(table, key_column)]
    if keys is None and listed != sorted(listed, key=natural_order):
        raise DigitnetError(
            msg(
                "The labels in {name} have keys in {column}, out of order, but the samples have no keys to "
                "match. "
                "Sort the labels by it, or remove it if they are in the samples' order already.",
                name=table.name,
                column=table.describe(key_column),
            )
        )
    if keys is None or keys == listed:
        return labels, ()
    rows = _match(table.name, listed, [key.replace("\\", "/") for key in keys])
    spare = len(labels) - len(set(rows))
    note = plural("{count} label matches no sample here.", "{count:,} labels match no sample here.", spare)
    return labels[rows], (note,) if spare else ()


def keys_in(table: DataTable, column: int) -> list[str]:
    return list(map(as_name, table.columns[column].tolist()))


def _match(name: str, listed: list[str], keys: list[str]) -> list[int]:
    best: list[int] = []
    for spell in _SPELLINGS:
        spelt, wanted = list(map(spell, listed)), list(map(spell, keys))
        counts = Counter(spelt)
        if len(set(wanted)) < len(set(keys)):  # this spelling would confuse two samples
            continue
        row_of = {key: row for row, key in enumerate(spelt) if counts[key] == 1}
        rows = [row_of.get(key, -1) for key in wanted]
        if -1 not in rows:
            return rows
        best = min(best or rows, rows, key=lambda each: each.count(-1))
    raise DigitnetError(
        msg(
            "{name} needs exactly one label for {key}. Fix that, or remove the sample.",
            name=name,
            key=keys[best.index(-1)],
        )
    )


def _divide(table: DataTable) -> tuple[Array, int | None]:
    """The labels, and the column of keys if there is one."""
    columns = [at for at in range(len(table.columns)) if not is_empty(table, at)]
    if len(table) == 1 and not table.titles:  # all on one line
        return np.concatenate([table.columns[at].astype(str) for at in columns]), None
    label = titled_label(table, columns) or (
        columns if len(columns) == 1 or is_one_hot(table, columns) else []
    )
    others = [at for at in columns if at not in label]
    files = [at for at in others if re.search(r"\.[a-zA-Z]\w{2,3}$", str(table.columns[at][-1]))]
    titled = [at for at in others if has_key_title(table, at) or table.title(at).endswith("_id")]
    titled.sort(key=lambda at: not table.title(at))
    unique = [at for at in others if is_unique(table, at)]
    key = next(iter(files + titled + unique), None)
    label = label or [at for at in others if at != key and at not in titled]
    if len(label) > 1 and key is not None and not is_one_hot(table, label):
        raise DigitnetError(
            msg(
                "In {name} the label could be any of {columns}. Give the right one the title 'label'.",
                name=table.name,
                columns=listing(map(table.describe, label), 4),
            )
        )
    if (labels := labels_in(table, label)) is None:
        raise DigitnetError(msg("{name} holds no labels.", name=table.name))
    return labels, key
