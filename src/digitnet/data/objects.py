"""Data that is in memory already: arrays, tensors, data frames, pictures and PyTorch data sets."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from digitnet.data.columns import split_table
from digitnet.data.entries import Entry
from digitnet.data.raw import Array, Options, Parts, Raw
from digitnet.data.roles import families
from digitnet.errors import DigitnetError

_FORMS = "a path, an array, a tensor, a data frame, (images, labels), pictures or a PyTorch data set"


def open_object(source: Any) -> Parts:
    if isinstance(source, Mapping):  # np.load's archive, or one of scikit-learn's bunches
        keys = sorted(source, key=lambda key: key != "images")
        splits = families(((str(key),), key) for key in keys).get((), {})
        parts: Parts = {
            split or "train": partial(
                _read, source[pair.images[""]], source[pair.labels[""]] if pair.labels else None
            )
            for split, pair in splits.items()
            if pair.images
        }
        if not parts:
            raise DigitnetError(
                "A dictionary of data needs keys such as images and labels, or x_train and y_train."
            )
        return parts
    if isinstance(source, tuple) and len(source) == 2 and all(map(_is_pair, source)):  # as Keras gives it
        return {"train": partial(_read, *source[0]), "test": partial(_read, *source[1])}
    return {"train": partial(_read, *source) if _is_pair(source) else partial(_read, source, None)}


def as_array(values: Any) -> Array:
    if hasattr(values, "detach"):  # a tensor, perhaps on a GPU or in a type that NumPy lacks
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
        return np.asarray(values.numpy())
    try:
        return np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise DigitnetError(f"The data is not a regular array ({error}). Give {_FORMS}.") from error


def _is_picture(item: Any) -> bool:
    return isinstance(item, str | os.PathLike | bytes) or hasattr(item, "getbands")


def _is_pair(source: Any) -> bool:
    """(images, labels), as against two images."""
    if not isinstance(source, tuple | list) or len(source) != 2:
        return False
    if isinstance(source, list):
        return getattr(source[0], "ndim", 0) > 1 and getattr(source[1], "ndim", 0) == 1
    if any(_is_picture(half) or not hasattr(half, "__len__") for half in source):
        return False
    return getattr(source[0], "shape", None) != getattr(source[1], "shape", ()) and not _is_pair(source[1])


def _read(source: Any, labels: Any, options: Options) -> Raw:
    raw = _read_images(source, options if labels is None else options.with_labels(labels))
    if labels is not None and options.labels is None:
        raw.labels = as_array(labels)
    return raw


def _read_images(source: Any, options: Options) -> Raw:
    if _is_picture(source):
        return _from_items([source])
    if hasattr(source, "columns") and (hasattr(source, "iloc") or hasattr(source, "__arrow_c_stream__")):
        from digitnet.data.formats.arrow import read_frame

        return split_table(*read_frame(source), options)
    if hasattr(source, "shape") and not hasattr(source, "features"):  # a Hugging Face data set has both
        return Raw("the array", as_array(source))
    if hasattr(source, "batch_sampler"):  # a DataLoader
        source = source.dataset
    if not hasattr(source, "__len__") or not hasattr(source, "__getitem__"):
        raise DigitnetError(f"A {type(source).__name__} cannot be read as data. Give {_FORMS}.")
    if not len(source):
        raise DigitnetError("The data has no rows.")
    return _from_stored_arrays(source) or _from_rows(source)


def _from_stored_arrays(source: Any) -> Raw | None:
    """torchvision's sets keep all their images in `data`. That serves if the transform only rescales them."""
    if not hasattr(source, "data") or not hasattr(source, "targets"):
        return None
    images, labels = as_array(source.data), as_array(source.targets)
    if not len(images) == len(labels) == len(source) or images.dtype.kind not in "buif":
        return None
    for row in np.linspace(0, len(source) - 1, 8, dtype=int).tolist():
        image, label = map(as_array, source[row][:2])
        if image.size != images[row].size or not np.array_equal(label, labels[row]):
            return None
        given, stored = (np.unique(each, return_inverse=True)[1].ravel() for each in (image, images[row]))
        if not np.array_equal(given, stored):  # each pixel's rank, which no rescaling changes
            return None
    return Raw("the data set", images, labels, batch=True, transposed=type(source).__name__ == "EMNIST")


def _from_rows(source: Any) -> Raw:
    rows = [source[row] for row in range(len(source))]
    if isinstance(rows[0], Mapping) and "image" in rows[0]:
        rows = [(row["image"], row["label"]) if "label" in row else row["image"] for row in rows]
    if isinstance(rows[0], tuple) and len(rows[0]) == 1:
        rows = [row[0] for row in rows]
    if not _has_label(rows[0]):
        return _from_items(rows)
    raw = _from_items([row[0] for row in rows])
    raw.labels, raw.batch = as_array([as_array(row[1]) for row in rows]), True
    while hasattr(source, "indices"):  # a Subset
        source = source.dataset
    if hasattr(source, "samples") and hasattr(source, "classes"):  # ImageFolder numbers its folders
        raw.labels = np.array(source.classes)[raw.labels]
    return raw


def _has_label(row: Any) -> bool:
    if isinstance(row, tuple) and _is_picture(row[0]):
        return True
    return isinstance(row, tuple | list) and len(row) == 2 and not np.isscalar(row[0])


def _from_items(items: list[Any]) -> Raw:
    if all(isinstance(item, str | os.PathLike) for item in items):
        return Raw("the pictures", [Entry.of(Path(item)) for item in items], names=tuple(map(str, items)))
    if any(map(_is_picture, items)):
        return Raw("the pictures", items)
    arrays = [as_array(item) for item in items]
    if arrays[0].ndim >= 2 and len({array.shape for array in arrays}) > 1:
        return Raw("the pictures", arrays)
    return Raw("the array", as_array(arrays), batch=arrays[0].ndim >= 2)
