"""Data in memory: arrays, tensors, data frames, pictures, PyTorch data sets, and containers of them."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from digitnet.arrays import Array
from digitnet.data.decode.decoded import DecodedSplit, Decoders
from digitnet.data.decode.table import DataTable
from digitnet.data.find.entries import Entry
from digitnet.data.find.names import Name, likeliest_set
from digitnet.errors import DigitnetError
from digitnet.files import mark_input
from digitnet.language import listing, msg

_FORMS = msg(
    "Give a path, an array, a tensor, a data frame, (images, labels), pictures or a PyTorch data set."
)
_SPLITS_IN_A_TUPLE = {2: ("train", "test"), 3: ("train", "validation", "test")}  # as Keras; as mnist.pkl.gz


def decode_object(source: Any, name: str = "", *, from_file: bool = False) -> Decoders:
    """What a file held may be arrays and text, but never the paths of other files."""
    read = partial(_read, name, from_file)
    if type(source).__module__.startswith("h5py") and isinstance(source, Mapping):
        from digitnet.data.decode.hdf5 import read_hdf5

        source = read_hdf5(source, msg("the HDF5 file"))
    if isinstance(source, Mapping):
        return _from_mapping(source, name or msg("the dictionary"), read)
    if isinstance(source, tuple | list) and len(source) in _SPLITS_IN_A_TUPLE and all(map(_is_split, source)):
        return {
            split: partial(read, *pair)
            for split, pair in zip(_SPLITS_IN_A_TUPLE[len(source)], source, strict=True)
        }
    return {"train": partial(read, *source) if _is_pair(source) else partial(read, source, None)}


def as_array(values: Any) -> Array:
    if hasattr(values, "detach"):  # a tensor, perhaps on a GPU or in a type that NumPy lacks
        values = values.detach().cpu()
        return np.asarray(
            (values.float() if values.is_floating_point() and values.itemsize < 4 else values).numpy()
        )
    try:
        return np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise DigitnetError(
            msg("The data is not a regular array ({reason}). {forms}", reason=str(error), forms=_FORMS)
        ) from error


def _from_mapping(source: Mapping[Any, Any], name: str, read: Callable[[Any, Any], DecodedSplit]) -> Decoders:
    arrays = dict(_leaves(source))
    if ("images",) in arrays:  # scikit-learn's digits hold the same again as rows
        arrays.pop(("data",), None)
    if len(arrays) == 1:
        return {"train": partial(read, arrays.popitem()[1], None)}
    splits = likeliest_set(name, list(arrays))
    if not splits:
        raise DigitnetError(
            msg(
                "{name} needs arrays with names such as images and labels, or x_train and y_train.", name=name
            )
        )
    keys = {split: (*pair.samples[:1], *pair.labels[:1]) for split, pair in splits.items()}
    used = set().union(*keys.values())
    unused = ["/".join(key) for key, value in arrays.items() if key not in used and np.size(value) > 1]
    notes = (msg("Not read: {names}.", names=listing(unused, 3)),) if unused else ()

    def decode(samples: Any, labels: Any = None) -> DecodedSplit:
        if labels is None and _is_split(samples):
            samples, labels = samples
        decoded = read(samples, labels)
        return replace(decoded, notes=notes + decoded.notes)

    return {split: partial(decode, *(arrays[key] for key in names)) for split, names in keys.items()}


def _leaves(source: Mapping[Any, Any], above: Name = ()) -> Iterator[tuple[Name, Any]]:
    for key, value in source.items():
        if isinstance(value, Mapping) and len(above) < 8:
            yield from _leaves(value, (*above, str(key)))
        elif _is_sequence(value):
            yield (*above, str(key)), value


def _is_picture(item: Any) -> bool:
    return isinstance(item, str | os.PathLike | bytes) or hasattr(item, "getbands")


def _is_pair(source: Any) -> bool:
    """(images, labels), as against two images."""
    if not isinstance(source, tuple | list) or len(source) != 2:
        return False
    if isinstance(source, list):
        return getattr(source[0], "ndim", 0) > 1 and getattr(source[1], "ndim", 0) == 1
    samples, labels = source
    if not (_is_sequence(samples) and _is_sequence(labels)) or _is_pair(labels):
        return False
    return not hasattr(samples, "shape") or bool(samples.shape != getattr(labels, "shape", None))


def _is_split(source: Any) -> bool:
    """A pair with a label for each sample."""
    if not _is_pair(source):
        return False
    samples, labels = source
    count = samples.shape[0] if hasattr(samples, "shape") else len(samples)  # a sparse matrix has no len
    return bool(np.shape(labels)[:1] == (count,))


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and not _is_picture(value) and getattr(value, "shape", None) != ()


def _read(name: str, from_file: bool, samples: Any, labels: Any) -> DecodedSplit:
    decoded = DecodedSplit(name, as_array(samples)) if from_file else _read_samples(samples)
    check_same_order(samples, labels)
    return decoded if labels is None else replace(decoded, labels=as_labels(labels))


def check_same_order(samples: Any, labels: Any) -> None:
    """pandas would join these by their index, and scikit-learn by position."""
    indexed = hasattr(samples, "iloc") and hasattr(labels, "iloc") and len(samples) == len(labels)
    if indexed and not samples.index.equals(labels.index) and samples.index.isin(labels.index).all():
        raise DigitnetError(
            msg(
                "The samples and the labels have one index in two orders. "
                "To match them by it, give labels.loc[samples.index]; to match them by position, give "
                "labels.to_numpy()."
            )
        )


def as_labels(labels: Any) -> Array | DataTable:
    """A data frame may hold keys beside the labels."""
    if len(getattr(labels, "columns", ())) > 1:
        from digitnet.data.decode.arrow import read_frame

        return read_frame(labels)
    return as_array(labels)


def _read_samples(source: Any) -> DecodedSplit:
    if _is_picture(source):
        return _from_items([source])
    if hasattr(source, "to_frame") and hasattr(source, "iloc") and source.index.inferred_type == "string":
        source = source.to_frame().T.infer_objects()  # one row of a data frame, with its columns' names
    if hasattr(source, "columns") and (hasattr(source, "iloc") or hasattr(source, "__arrow_c_stream__")):
        from digitnet.data.decode.arrow import read_frame

        return DecodedSplit(msg("the data frame"), read_frame(source))
    if hasattr(source, "shape") and not hasattr(source, "features"):  # a Hugging Face data set has both
        return DecodedSplit(msg("the array"), as_array(source))
    if hasattr(source, "batch_sampler"):  # a DataLoader
        source = source.dataset
    if not hasattr(source, "__len__") or not hasattr(source, "__getitem__"):
        raise DigitnetError(
            msg("A {type} cannot be read as data. {forms}", type=type(source).__name__, forms=_FORMS)
        )
    if not len(source):
        raise DigitnetError(msg("The data has no samples."))
    origin = source
    while hasattr(origin, "indices") or hasattr(origin, "datasets"):  # a Subset or a ConcatDataset
        origin = origin.dataset if hasattr(origin, "indices") else origin.datasets[0]
    stored = _stored_arrays(origin)
    decoded = stored if stored and origin is source else _from_rows(source, origin)
    # A transform that does more than rescale has probably turned EMNIST upright already.
    return replace(
        decoded, transposed=bool(stored) and any(kind.__name__ == "EMNIST" for kind in type(origin).__mro__)
    )


def _stored_arrays(source: Any) -> DecodedSplit | None:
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
    return DecodedSplit(msg("the data set"), images, labels, stacked=True)


def _from_rows(source: Any, origin: Any) -> DecodedSplit:
    rows = [source[row] for row in range(len(source))]
    if isinstance(rows[0], Mapping):  # as Hugging Face gives them
        key = next((key for key in ("image", "img", "pixel_values") if key in rows[0]), None)
        if key is None:
            from digitnet.data.decode.arrow import read_frame

            columns = {str(title): [row.get(title) for row in rows] for title in rows[0]}
            return DecodedSplit(msg("the data set"), read_frame(columns))
        rows = [(row[key], row["label"]) if "label" in row else row[key] for row in rows]
    if isinstance(rows[0], tuple) and len(rows[0]) == 1:
        rows = [row[0] for row in rows]
    if not _has_label(rows[0]):
        return _from_items(rows)
    labels = as_array([as_array(row[1]) for row in rows])
    if hasattr(origin, "samples") and hasattr(origin, "classes"):  # ImageFolder numbers its folders
        labels = np.array(origin.classes)[labels]
    return replace(_from_items([row[0] for row in rows]), labels=labels, stacked=True)


def _has_label(row: Any) -> bool:
    if isinstance(row, tuple) and _is_picture(row[0]):
        return True
    return isinstance(row, tuple | list) and len(row) == 2 and not np.isscalar(row[0])


def _from_items(items: list[Any]) -> DecodedSplit:
    if all(isinstance(item, str | os.PathLike) for item in items):
        mark_input(*items)
        entries = [Entry.of(Path(item)) for item in items]
        return DecodedSplit(msg("the pictures"), entries, paths=tuple((str(item),) for item in items))
    if any(map(_is_picture, items)):
        return DecodedSplit(msg("the pictures"), items)
    arrays = [as_array(item) for item in items]
    if arrays[0].ndim >= 2 and len({array.shape for array in arrays}) > 1:
        return DecodedSplit(msg("the pictures"), arrays)
    return DecodedSplit(msg("the array"), as_array(arrays), stacked=arrays[0].ndim >= 2)
