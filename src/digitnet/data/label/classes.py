"""Labels as names: numbers, text and one-hot rows all become class names, and none is ever shifted."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from digitnet.arrays import Array, Labels
from digitnet.data.find.names import natural_order
from digitnet.data.limits import MAX_CLASSES
from digitnet.errors import DigitnetError
from digitnet.language import listing, msg

_WHOLE_WITH_DECIMALS = re.compile(r"-?\d+[.,]0+|-?\d([.,]\d+[eE]\+?|[eE]\+)\d\d?")
_MOST_MEASURED_CLASSES = 20  # such as marks from 0 to 10 in halves


def name_labels(source: str, labels: Array, count: int) -> tuple[tuple[str, ...], Labels]:
    """The class names in natural order, and each of `count` samples' position among them."""
    if labels.ndim == 3 and labels.shape[2] == 1:  # one-hot column vectors
        labels = labels[:, :, 0]
    if labels.ndim == 2 and labels.shape[0] != count and labels.shape[1] == count:
        labels = labels.T
    if labels.ndim == 2 and labels.shape[1] > 1:
        labels = _from_one_hot(source, labels)
    if labels.size != count:
        raise DigitnetError(
            msg(
                "{source} has {count:,} samples but {labels:,} labels. Give one label for each.",
                source=source,
                count=count,
                labels=labels.size,
            )
        )
    labels = labels.reshape(count)
    if labels.dtype.kind == "O":
        labels = np.array(["" if cell is None or cell != cell else as_name(cell) for cell in labels.tolist()])
    values, positions = np.unique(labels, return_inverse=True)
    if len(values) > MAX_CLASSES:
        raise DigitnetError(
            msg(
                "{source} has {count:,} different labels; the limit is {limit:,}. "
                "If those are not the labels, "
                "name the right ones with --labels. "
                "If they are quantities, use digitnet.sklearn.DenseRegressor.",
                source=source,
                count=len(values),
                limit=MAX_CLASSES,
            )
        )
    names = ["" if value != value else as_name(value) for value in values.tolist()]
    if "" in names:
        row = int(np.argmax(positions == names.index("")))
        raise missing_label(msg("{source}, sample {row}", source=source, row=row))
    classes = tuple(sorted(set(names), key=natural_order))
    return classes, positions_among(source, names, classes)[positions]


def check_not_continuous(source: str, classes: tuple[str, ...], count: int, *, images: bool) -> None:
    """A quantity has fractions, or few samples of each value. Classes that are numbered start at 0 or 1."""
    try:
        values = np.array(classes, float)
    except ValueError:
        return
    scattered = len(values) > count / 10 and not (0 <= values.min() <= 1 and len(values) > values.max() / 2)
    many, fractions = len(values) > _MOST_MEASURED_CLASSES, (values % 1).any()
    if (fractions and (many or len(values) > count / 2)) or (many and scattered and not images):
        raise DigitnetError(
            msg(
                "The target in {source} is continuous: it has {values:,} different numbers in {count:,} "
                "samples. "
                "To predict a quantity, use the regressor, digitnet.sklearn.DenseRegressor. "
                "If another column holds the classes, name it with --labels.",
                source=source,
                values=len(values),
                count=count,
            )
        )


def positions_among(source: str, names: Iterable[str], classes: tuple[str, ...]) -> Labels:
    """Where each name stands in `classes`. A name that is not there is an error."""
    names = list(names)
    if unknown := new_names(names, classes):
        raise DigitnetError(
            msg(
                "{source} has labels that the model's classes lack: {unknown}. The classes are {classes}. "
                "Labels are names and are never shifted: rename them, or train on these.",
                source=source,
                unknown=listing(unknown, 12),
                classes=listing(classes, 12),
            )
        )
    position = _positions(classes)
    return np.array([position.get(name, position.get(unpadded(name))) for name in names], np.int32)


def new_names(names: Iterable[str], classes: tuple[str, ...]) -> tuple[str, ...]:
    position = _positions(classes)
    return tuple(name for name in names if name not in position and unpadded(name) not in position)


def missing_label(place: str) -> DigitnetError:
    return DigitnetError(msg("{place}: the label is missing. Fill it in or remove the row.", place=place))


def unpadded(name: str) -> str:
    return (name.lstrip("0") or "0") if name.isdecimal() else name


def as_name(value: object) -> str:
    """7, 7.0 and "7.000" are all the class 7."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):  # macOS stores é as two characters; Chinese keyboards type wide digits
        value = unicodedata.normalize("NFKC" if value.isdecimal() else "NFC", value)
    if isinstance(value, str) and _WHOLE_WITH_DECIMALS.fullmatch(value.strip()):
        value = float(value.replace(",", "."))
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def _positions(classes: tuple[str, ...]) -> dict[str, int]:
    """A folder called 07 holds the class 7, unless there is a class of each name."""
    exact = {name: position for position, name in enumerate(classes)}
    return {unpadded(name): position for name, position in exact.items()} | exact


def _from_one_hot(source: str, rows: Array) -> Array:
    """Smoothed rows, such as 0.01 and 0.99, count too."""
    wrong = (rows > 0.5).sum(axis=1) != 1 if rows.dtype.kind in "buif" else np.ones(len(rows), bool)
    if wrong.any() or rows.max() > 1:
        raise DigitnetError(
            msg(
                "The labels of {source} have {columns} columns, but sample {row} is not one-hot. "
                "Give one label for each sample.",
                source=source,
                columns=rows.shape[1],
                row=wrong.argmax(),
            )
        )
    return np.asarray(rows.argmax(axis=1))
