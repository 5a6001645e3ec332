"""Labels as names: numbers, text and one-hot rows all become class names, and none is ever shifted."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from digitnet.arrays import Labels
from digitnet.data.entries import natural_order
from digitnet.data.limits import MAX_CLASSES
from digitnet.data.raw import Array
from digitnet.errors import DigitnetError

_WHOLE_WITH_DECIMALS = re.compile(r"-?\d+[.,]0+|-?\d([.,]\d+[eE]\+?|[eE]\+)\d\d?")


def name_labels(source: str, labels: Array, rows: int) -> tuple[tuple[str, ...], Labels]:
    """The class names in natural order, and each row's position among them."""
    if labels.ndim == 2 and labels.shape[0] != rows and labels.shape[1] == rows:
        labels = labels.T
    if labels.ndim == 2 and labels.shape[1] > 1:
        labels = _from_one_hot(source, labels)
    if labels.size != rows:
        raise DigitnetError(
            f"{source} has {rows:,} images but {labels.size:,} labels. Give one label for each."
        )
    labels = labels.reshape(rows)
    if labels.dtype.kind == "O":
        labels = np.array(["" if cell is None or cell != cell else _name(cell) for cell in labels.tolist()])
    values, positions = np.unique(labels, return_inverse=True)
    if len(values) > MAX_CLASSES:
        raise DigitnetError(
            f"{source} has {len(values):,} different labels; the limit is {MAX_CLASSES:,}. "
            "If those are not the labels, name the right ones with --labels."
        )
    names = ["" if value != value else _name(value) for value in values.tolist()]
    if "" in names:
        row = int(np.argmax(positions == names.index(""))) + 1
        raise DigitnetError(f"{source}, row {row}: the label is missing. Fill it in or remove the row.")
    classes = tuple(sorted(set(names), key=natural_order))
    return classes, positions_among(source, names, classes)[positions]


def positions_among(source: str, names: Iterable[str], classes: tuple[str, ...]) -> Labels:
    """Where each name stands in `classes`. A name that is not there is an error."""
    names = list(names)
    if unknown := new_names(names, classes):
        raise DigitnetError(
            f"{source} has labels that the model's classes lack: {listed(unknown)}. The classes are "
            f"{listed(classes)}. Labels are names and are never shifted: rename them, or train on these."
        )
    position = _positions(classes)
    return np.array([position.get(name, position.get(_unpadded(name))) for name in names], np.int32)


def new_names(names: Iterable[str], classes: tuple[str, ...]) -> tuple[str, ...]:
    position = _positions(classes)
    return tuple(name for name in names if name not in position and _unpadded(name) not in position)


def listed(names: tuple[str, ...], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _positions(classes: tuple[str, ...]) -> dict[str, int]:
    """A folder called 07 holds the class 7, unless there is a class of each name."""
    exact = {name: position for position, name in enumerate(classes)}
    return {_unpadded(name): position for name, position in exact.items()} | exact


def _unpadded(name: str) -> str:
    return (name.lstrip("0") or "0") if name.isdecimal() else name


def _name(value: object) -> str:
    """7, 7.0 and "7.000" are all the class 7."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):  # macOS stores é as two characters; Chinese keyboards type wide digits
        value = unicodedata.normalize("NFKC" if value.isdecimal() else "NFC", value)
    if isinstance(value, str) and _WHOLE_WITH_DECIMALS.fullmatch(value.strip()):
        value = float(value.replace(",", "."))
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def _from_one_hot(source: str, rows: Array) -> Array:
    """Smoothed rows, such as 0.01 and 0.99, count too."""
    wrong = (rows > 0.5).sum(axis=1) != 1 if rows.dtype.kind in "buif" else np.ones(len(rows), bool)
    if wrong.any() or rows.max() > 1:
        raise DigitnetError(
            f"The labels of {source} have {rows.shape[1]} columns, but row {wrong.argmax() + 1} "
            "is not one-hot. Give one label for each image."
        )
    return np.asarray(rows.argmax(axis=1))
