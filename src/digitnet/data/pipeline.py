"""The five stages of loading, in their order: find, decode, label, convert, split."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from digitnet.data.convert.samples import convert
from digitnet.data.dataset import Dataset, Samples, Split
from digitnet.data.decode.decoded import DecodedSplit, Decoders
from digitnet.data.decode.files import decode_files, decode_labels
from digitnet.data.decode.objects import as_labels, check_same_order, decode_object
from digitnet.data.decode.table import DataTable
from digitnet.data.find.downloads import DOWNLOADS, download
from digitnet.data.find.entries import Entry
from digitnet.data.find.sources import find_labels, find_splits, scored_split
from digitnet.data.label.attach import Expected as Expected
from digitnet.data.label.attach import attach_labels
from digitnet.data.label.classes import new_names, positions_among
from digitnet.data.mnist import load_mnist
from digitnet.data.options import Options
from digitnet.data.split import held_out
from digitnet.errors import DigitnetError
from digitnet.files import mark_input
from digitnet.language import msg, sentences
from digitnet.network.input_format import FeatureFormat


def load_for_training(source: Any, options: Options, expected: Expected) -> Dataset:
    dataset = load_as_found(source, options, expected, for_training=True)
    train, test = dataset.train, dataset.test
    assert train is not None
    if test and test.labels is not None:
        return dataset
    if test and options.test_data is not None:
        raise DigitnetError(
            msg("The test data has no labels, so it cannot be scored. Leave out --test-data.")
        )
    notes = list(dataset.notes)
    if test:
        notes.append(msg("The test split has no labels, so it cannot be scored."))
    held = held_out(train)  # stage 5
    if count := int(held.sum()):
        notes.append(
            msg(
                "There is no test split, so a tenth of each class ({count:,} samples) is held out.",
                count=count,
            )
        )
    else:
        notes.append(msg("There are too few samples to hold any out, so there will be no test score."))
    return replace(dataset, train=train.take(~held), test=train.take(held), notes=tuple(notes))


def load_as_found(
    source: Any, options: Options, expected: Expected, *, for_training: bool = False
) -> Dataset:
    """The splits that the source has. Nothing is held out."""
    decoders = _open(source, options, siblings=options.test_data is None)
    first = next(split for split in ("train", "test", "validation") if split in decoders)
    train = _load(decoders.pop(first)(), options, expected)
    if for_training:
        _check_trainable(train)
    notes, form, classes, test = list(train.notes), train.split.input_format, train.split.classes, None
    assert form is not None
    if options.test_data is not None:
        if decoders:
            notes.append(msg("Its own test split is not used."))
        decoders = {"test": scored_split(_open(options.test_data, options, siblings=False))}
    # The test split has the training split's format and its column of labels, but not a file of them.
    options = replace(options, labels=options.labels if isinstance(options.labels, str) else None)
    like_training = Expected(form, classes, learning=not for_training)
    if decoders:
        part = _load(scored_split(decoders)(), options, like_training)
        if len(decoders) > 1 and part.split.labels is not None:
            notes.append(msg("Its validation split is not used."))
        elif len(decoders) > 1 and for_training:
            notes.append(msg("The test split has no labels, so the validation split takes its place."))
            part = _load(decoders["validation"](), options, like_training)
        notes += [msg("Test split: {note}", note=note) for note in part.notes if note not in notes]
        classes, test = part.split.classes, part.split
    return Dataset(_name(source) or train.name, form.shape, classes, train.split, test, form, tuple(notes))


def load_for_scoring(source: Any, options: Options, expected: Expected) -> Samples:
    """The test split if there is one, and otherwise all of the source."""
    if options.test_data is not None:
        raise DigitnetError(msg("test_data is for training. Here, give the test data itself."))
    return _load(scored_split(_open(source, options, siblings=False))(), options, expected)


def _open(source: Any, options: Options, *, siblings: bool) -> Decoders:
    """Stages 1 and 2."""
    if isinstance(source, str) and source == "mnist":
        return {
            "train": lambda: _from_dataset(load_mnist(), "train"),
            "test": lambda: _from_dataset(load_mnist(train=False), "test"),
        }
    if isinstance(source, Dataset):
        return {
            split: partial(_from_dataset, source, split)
            for split in ("train", "test")
            if getattr(source, split)
        }
    if not isinstance(source, str | os.PathLike):
        check_same_order(source, options.labels)
        return decode_object(source)
    if source == "":
        raise DigitnetError(msg("The name of the data is empty. Give a file or a folder."))
    if isinstance(source, str) and source in DOWNLOADS and not Path(source).exists():
        return decode_files(
            download(source, options.mirror, train=siblings or options.test_data is not None), None
        )
    path = Path(source).expanduser()
    splits = find_splits(path, options.encoding, siblings=siblings)
    mark_input(path, *{entry.on_disk for found in splits.values() for entry in (*found.files, *found.labels)})
    return decode_files(splits, options.encoding)


def _load(decoded: DecodedSplit, options: Options, expected: Expected) -> Samples:
    """Stages 3 and 4."""
    given = None
    if isinstance(options.labels, Path):
        mark_input(options.labels)
        given = decode_labels(find_labels(Entry.of(options.labels), options.encoding), options.encoding)
    elif not isinstance(options.labels, str | None):
        given = as_labels(options.labels)
    options = options if given is None else replace(options, labels=None)
    labelled = attach_labels(decoded, given, options, expected)
    del decoded  # a table's columns are copied by now, and need not wait in memory
    converted = convert(labelled, options, expected.input_format)

    classes, labels = expected.classes, None
    if labelled.labels is not None:
        classes += new_names(labelled.classes, classes) if expected.learning else ()
        labels = positions_among(labelled.name, labelled.classes, classes)[labelled.labels]
    what_it_is, *changes = converted.notes
    notes = tuple(filter(None, (what_it_is, *labelled.notes, *changes, labelled.why_unlabelled)))
    split = Split(converted.rows, labels, input_format=converted.input_format, classes=classes)
    return Samples(split, labelled.files, labelled.ids, notes, labelled.name, labelled.why_unlabelled)


def _check_trainable(part: Samples) -> None:
    if part.split.labels is None:
        advice = part.why_unlabelled or msg(
            "Name a file or a column with --labels, or put each class's pictures in a folder named for it."
        )
        raise DigitnetError(sentences(msg("No labels were found for {name}.", name=part.name), advice))
    if len(part.split.classes) < 2:
        raise DigitnetError(
            msg(
                "Every label in {name} is {label}. Training needs two classes or more.",
                name=part.name,
                label=part.split.classes[0],
            )
        )


def _from_dataset(dataset: Dataset, name: str) -> DecodedSplit:
    split: Split = getattr(dataset, name)
    labels = None if split.labels is None else np.array(dataset.classes)[split.labels]
    if isinstance(features := dataset.input_format, FeatureFormat):
        table = (
            DataTable(dataset.name, features.names, list(split.images.T)) if features.names else split.images
        )
        return DecodedSplit(dataset.name, table, labels, stacked=True)
    return DecodedSplit(
        dataset.name, split.images.reshape(-1, *dataset.shape), labels, stacked=True, loaded=True
    )


def _name(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return ""
    name = Path(source).absolute().name
    return f"{name}/" if name == "mnist" and source != "mnist" else name  # a folder, not the built-in set
