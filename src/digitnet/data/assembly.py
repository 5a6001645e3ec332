"""The steps from a source to splits: open it, read it, scale it, fit it to a style, and name its classes."""

import math
import os
import zlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from digitnet.arrays import Labels
from digitnet.data.dataset import Dataset, Split, stratified_rows
from digitnet.data.downloads import DOWNLOADS, open_download
from digitnet.data.entries import Entry
from digitnet.data.fitting import fit_images, size_text
from digitnet.data.labels import name_labels, new_names, positions_among
from digitnet.data.mnist import load_mnist
from digitnet.data.objects import as_array, open_object
from digitnet.data.pixels import BYTES, Range, arrange, extremes, find_range, sample_positions, to_bytes
from digitnet.data.raw import Array, Options, Parts, Raw
from digitnet.data.sources import open_path, read_labels
from digitnet.data.style import SAMPLE_SIZE, Style, choose_style
from digitnet.errors import DigitnetError

if TYPE_CHECKING:
    from digitnet.data.loading import DataModel

_FEATURES = {"kind": "features"}  # the loading of a model whose inputs are not pixels


@dataclass(frozen=True, eq=False)
class Part:
    """One split, understood."""

    source: str
    images: Array  # (n, features), in `style`
    classes: tuple[str, ...]
    labels: Labels | None  # positions in `classes`
    style: Style
    names: tuple[str, ...] | None
    notes: list[str]
    no_labels: str

    def split(self, classes: tuple[str, ...]) -> Split:
        if self.labels is None:
            return Split(self.images)
        return Split(self.images, positions_among(self.source, self.classes, classes)[self.labels])


def assemble_dataset(
    source: Any, model: "DataModel | None", given: dict[str, Any], *, as_found: bool = False
) -> Dataset:
    """With `as_found`, nothing is held out, and labels may be missing."""
    test_data = given.pop("test_data", None)
    options = Options.parse(given, math.prod(model.preparation.shape) if model else None)
    parts = _open(source, options, siblings=test_data is None)
    first = next(split for split in ("train", "test", "validation") if split in parts)
    train = _understand(parts.pop(first)(options), options, _style_of(model))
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
        test = _understand(_scored_part(others)(options), options, train.style)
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
    splits = train.split(classes), test and test.split(classes)
    loading = dict(model.loading) if model else train.style.to_loading()
    if test is None and not as_found:
        splits = _hold_out(splits[0])
        notes.append(f"There is no test split, so a stratified tenth ({len(splits[1]):,} rows) is held out.")
        loading |= {} if model else {"trained_on": _fingerprint(train.images)}
    name = Path(source).name if isinstance(source, str | os.PathLike) else train.source
    return Dataset(name or train.source, train.style.shape, classes, *splits, loading, tuple(notes))


def assemble_samples(
    source: Any, model: "DataModel", given: dict[str, Any]
) -> tuple[Split, tuple[str, ...] | None, tuple[str, ...]]:
    options = Options.parse(given, math.prod(model.preparation.shape))
    part = _understand(
        _scored_part(_open(source, options, siblings=False))(options), options, _style_of(model)
    )
    if part.no_labels:
        part.notes.append(f"No labels are read, since {part.no_labels}.")
    if "trained_on" in model.loading and model.loading["trained_on"] == _fingerprint(part.images):
        part.notes.append(
            "The model was trained on nine tenths of these rows, so a score on them is too high."
        )
    return part.split(model.classes), part.names, tuple(part.notes)


def _open(source: Any, options: Options, *, siblings: bool) -> Parts:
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


def _scored_part(parts: Parts) -> Any:
    return next(parts[split] for split in ("test", "validation", "train") if split in parts)


def _style_of(model: "DataModel | None") -> Style | None:
    if model and model.loading == _FEATURES:
        return Style(model.preparation.shape, "features")
    return Style.from_loading(dict(model.loading), model.preparation.shape) if model else None


def _understand(raw: Raw, options: Options, style: Style | None) -> Part:
    """Fit one split to `style`, or to the style that suits it."""
    _apply_labels_option(raw, options)
    images, pixel_range = _grey_images(raw, options, style)
    classes, labels = ((), None) if raw.labels is None else name_labels(raw.name, raw.labels, len(images))
    if style is None:
        style = replace(_choose_style(images, labels, options), pixel_range=pixel_range)
    as_it_is = style.kind == "features" or (raw.ready and np.shape(images)[1:] == style.shape)
    rows = (
        np.reshape(images, (len(images), -1)) if as_it_is else fit_images(raw, images, style, options.style)
    )
    return Part(raw.name, rows, classes, labels, style, raw.names, raw.notes, raw.no_labels)


def _apply_labels_option(raw: Raw, options: Options) -> None:
    """A column that the option names has been taken by the table's reader already."""
    if isinstance(options.labels, Path):
        raw.labels = read_labels(Entry.of(options.labels), options, raw)
    elif isinstance(options.labels, str):
        if options.labels == "none":
            raw.labels = None
        elif raw.labels is None:
            raise DigitnetError(f"There is no file of labels called {options.labels}. Check the path.")
    elif options.labels is not None:
        raw.labels = as_array(options.labels)


def _grey_images(raw: Raw, options: Options, style: Style | None) -> tuple[Array | list[Any], Range]:
    """Takes the images out of `raw`, so that their memory is freed as soon as they are converted."""
    if isinstance(raw.images, list):
        if style and style.kind == "features":
            raise DigitnetError("This model takes rows of features, not pictures.")
        raw.notes.insert(0, f"{raw.name}: {len(raw.images):,} picture{'s' * (len(raw.images) != 1)}.")
        return raw.images, BYTES
    values, raw.images = arrange(raw, options, style.shape if style else None), []
    low, high = extremes(raw.name, values)
    if style and style.kind == "features":
        if values[0].size != math.prod(style.shape):
            raise DigitnetError(
                f"The model takes {math.prod(style.shape)} features; {raw.name} has {values[0].size}."
            )
        return values.astype(np.float32, copy=False), BYTES
    known = style.pixel_range if style else None
    pixel_range = options.pixel_range or (BYTES if raw.ready else find_range(values, (low, high), known))
    if low < pixel_range[0] - 0.01 * np.ptp(pixel_range) or high > pixel_range[1] + 0.01 * np.ptp(
        pixel_range
    ):
        raw.notes.append(f"Values run from {low:.4g} to {high:.4g}; those outside the scale are clipped.")
    form = f"{size_text(values.shape[1:3])}{' in colour, made grey' * (values.ndim == 4)}"
    count = f"{len(values):,} image{'s' * (len(values) != 1)}"
    raw.notes.insert(
        0, f"{raw.name}: {count} of {form}, on a scale from {pixel_range[0]:.4g} to {pixel_range[1]:.4g}."
    )
    images = to_bytes(values, pixel_range)
    return list(images) if images.ndim == 4 else images, pixel_range


def _choose_style(images: Array | list[Any], labels: Labels | None, options: Options) -> Style:
    positions = sample_positions(len(images), SAMPLE_SIZE)
    if isinstance(images, list):
        from digitnet.data.pictures import grey_sample

        positions = np.random.default_rng(0).permutation(positions)
        sample = grey_sample(images, positions, 256)
    else:
        sample = list(images[positions])
    known = np.zeros(len(sample), np.int32) if labels is None else labels[positions[: len(sample)]]
    style = choose_style(sample, known, pictures=isinstance(images, list), asked=options.style)
    if options.shape and isinstance(images, list) and style.kind == "plain":
        return replace(style, shape=options.shape)
    return style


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


def _hold_out(split: Split) -> tuple[Split, Split]:
    """The same rows on every run. The first row of each class stays, so that each class is learnt."""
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
    return split.take(np.flatnonzero(~held)), split.take(np.flatnonzero(held))


def _fingerprint(images: Array) -> list[int]:
    return [len(images), zlib.crc32(images[sample_positions(len(images), SAMPLE_SIZE)].tobytes())]
