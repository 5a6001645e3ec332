"""The steps from a source to splits: open it, read it, scale it, fit it to a style, and name its classes."""

import math
import os
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from digitnet.data.dataset import Dataset, Split, stratified_rows
from digitnet.data.downloads import DOWNLOADS, open_download
from digitnet.data.labels import new_names
from digitnet.data.mnist import load_mnist
from digitnet.data.objects import open_object
from digitnet.data.pixels import chunks, sample_positions
from digitnet.data.raw import Array, Options, Parts, Raw, scored_part
from digitnet.data.sources import open_path
from digitnet.data.style import SAMPLE_SIZE, Style
from digitnet.data.understanding import Part, understand
from digitnet.errors import DigitnetError

if TYPE_CHECKING:
    from digitnet.data.loading import DataModel


def assemble_dataset(
    source: Any, model: "DataModel | None", given: dict[str, Any], *, as_found: bool = False
) -> Dataset:
    """With `as_found`, nothing is held out, and labels may be missing."""
    test_data = given.pop("test_data", None)
    options = Options.parse(given, math.prod(model.preparation.shape) if model else None)
    parts = _open(source, options, siblings=test_data is None)
    first = next(split for split in ("train", "test", "validation") if split in parts)
    train = understand(
        _lone_folder_as_class(parts.pop(first)(options), None if model else ()), options, _style_of(model)
    )
    if not as_found:
        _check_trainable(train, model)
    notes = train.notes
    classes = model.classes + new_names(train.classes, model.classes) if model else train.classes

    # The test split shares the training split's style and its column of labels, but not a file of them.
    options = options.with_labels(options.labels if isinstance(options.labels, str) else None)
    if options.expected_pixels is None:
        options = replace(options, expected_pixels=math.prod(train.style.shape))
    others = parts if test_data is None else _open(test_data, options, siblings=False)
    test = None
    if others:
        test = understand(_lone_folder_as_class(scored_part(others)(options), classes), options, train.style)
        notes += [f"Test split: {note}" for note in test.notes if note not in notes]
    if parts and (test_data is not None or len(parts) > 1):
        notes.append(f"Its {'own test' if test_data is not None else 'validation'} split is not used.")
    if test and test.labels is None and not as_found:
        if test_data is not None:
            raise DigitnetError(
                f"{test.source} has no labels, so it cannot be the test split. Leave out --test-data."
            )
        notes.append(f"{test.source} has no labels, so it cannot be scored.")
        test = None

    if as_found and test:
        classes += new_names(test.classes, classes)
    splits = train.split(classes), test.split(classes) if test else None
    loading = dict(model.loading) if model else train.style.to_loading()
    loading.pop("trained_on", None)  # a model's is about its earlier data
    if test is None and not as_found:
        loading["trained_on"] = _fingerprint(train.images)
        splits = _hold_out(splits[0], in_place=isinstance(source, str | os.PathLike))
        notes.append(f"There is no test split, so a stratified tenth ({len(splits[1]):,} rows) is held out.")
    return Dataset(_name(source) or train.source, train.style.shape, classes, *splits, loading, tuple(notes))


def assemble_samples(
    source: Any, model: "DataModel", given: dict[str, Any]
) -> tuple[Split, tuple[str, ...] | None, tuple[str, ...]]:
    options = Options.parse(given, math.prod(model.preparation.shape))
    raw = scored_part(_open(source, options, siblings=False))(options)
    part = understand(_lone_folder_as_class(raw, model.classes), options, _style_of(model))
    if part.no_labels:
        part.notes.append(f"No labels are read, since {part.no_labels}.")
    if "trained_on" in model.loading and model.loading["trained_on"] == _fingerprint(part.images):
        part.notes.append(
            "The model was trained on nine tenths of these rows, so a score on them is too high."
        )
    return part.split(model.classes), part.names, tuple(part.notes)


def _open(source: Any, options: Options, *, siblings: bool) -> Parts:
    if isinstance(source, str) and not source:
        raise DigitnetError("The name of the data is empty. Give a file or a folder.")
    if isinstance(source, str) and source == "mnist":
        return {
            "train": lambda _: _raw(load_mnist(), "train"),
            "test": lambda _: _raw(load_mnist(train=False), "test"),
        }
    if isinstance(source, Dataset):
        return {split: partial(_raw, source, split) for split in ("train", "test") if getattr(source, split)}
    if isinstance(source, str) and source in DOWNLOADS and not Path(source).exists():
        return open_download(source, options)
    if isinstance(source, str | os.PathLike):
        return open_path(Path(source).expanduser(), options, siblings=siblings)
    return open_object(source)


def _raw(dataset: Dataset, name: str, _: Options | None = None) -> Raw:
    split: Split = getattr(dataset, name)
    labels = None if split.labels is None else np.array(dataset.classes)[split.labels]
    return Raw(dataset.name, split.images.reshape(-1, *dataset.shape), labels, batch=True, ready=True)


def _name(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return ""
    name = Path(source).absolute().name
    return f"{name}/" if name == "mnist" and source != "mnist" else name  # a folder, not the built-in set


def _lone_folder_as_class(raw: Raw, classes: tuple[str, ...] | None) -> Raw:
    """Pictures that all lie in one folder take its name, if that is among `classes` or any will do."""
    if raw.lone_folder and (classes is None or raw.lone_folder in classes):
        raw.labels = np.full(len(raw.images), raw.lone_folder)
    return raw


def _style_of(model: "DataModel | None") -> Style | None:
    if model and model.loading.get("kind") == "features":
        return Style(model.preparation.shape, "features")
    return Style.from_loading(dict(model.loading), model.preparation.shape) if model else None


def _check_trainable(part: Part, model: "DataModel | None") -> None:
    if part.labels is None:
        raise DigitnetError(
            f"No labels were found for {part.source}{f': {part.no_labels}' if part.no_labels else ''}. "
            "Name a file or a column with --labels, or put each class's pictures in a folder named for it."
        )
    if len(part.classes) < 2 and model is None:
        raise DigitnetError(
            f"Every label in {part.source} is {part.classes[0]}. Training needs two classes or more."
        )


def _hold_out(split: Split, *, in_place: bool) -> tuple[Split, Split]:
    """The same rows on every run. The first row of each class stays, so that each class is learnt.

    Images that were read from a file are no one else's, so they close ranks in place and save a copy.
    """
    assert split.labels is not None
    spare = np.ones(len(split), bool)
    spare[np.unique(split.labels, return_index=True)[1]] = False
    if not spare.any():
        raise DigitnetError(
            "Each class has one image, so none can be held out to test on. Add more, or --test-data."
        )
    count = min(max(round(len(split) / 10), 1), int(spare.sum()))
    held = np.zeros(len(split), bool)
    held[spare] = stratified_rows(split.labels[spare], count, np.random.default_rng(0))
    kept, test = np.flatnonzero(~held), split.take(np.flatnonzero(held))
    if not (in_place and split.images.flags.writeable):
        return split.take(kept), test
    images = split.images[: len(kept)]
    for rows in chunks(images):
        images[rows] = split.images[kept[rows]]
    return Split(images, split.labels[kept]), test


def _fingerprint(images: Array) -> list[int]:
    return [len(images), zlib.crc32(images[sample_positions(len(images), SAMPLE_SIZE)].tobytes())]
