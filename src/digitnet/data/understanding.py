"""Understanding one split: its labels, its scale, and the style that its images are brought to."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from digitnet.arrays import Labels
from digitnet.data.contents import read_labels
from digitnet.data.dataset import Split
from digitnet.data.entries import Entry
from digitnet.data.fitting import fit_images, size_text
from digitnet.data.labels import name_labels, positions_among
from digitnet.data.looks import blurs_classes
from digitnet.data.objects import as_array
from digitnet.data.pixels import BYTES, Range, arrange, extremes, find_range, sample_positions, to_bytes
from digitnet.data.raw import Array, Options, Raw
from digitnet.data.style import SAMPLE_SIZE, Style, choose_style, light_on_dark
from digitnet.errors import DigitnetError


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


def understand(raw: Raw, options: Options, style: Style | None) -> Part:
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
        elif not raw.table:
            raise DigitnetError(f"There is no file of labels called {options.labels}. Check the path.")
    elif options.labels is not None:
        raw.labels = as_array(options.labels)


def _grey_images(raw: Raw, options: Options, style: Style | None) -> tuple[Array | list[Any], Range]:
    """Takes the images out of `raw`, so that their memory is freed as soon as they are converted."""
    features = math.prod(style.shape) if style and style.kind == "features" else 0
    if isinstance(raw.images, list):
        if features:
            raise DigitnetError("This model takes rows of features, not pictures.")
        raw.notes.insert(0, f"{raw.name}: {len(raw.images):,} picture{'s' * (len(raw.images) != 1)}.")
        return raw.images, BYTES
    values, raw.images = arrange(raw, options, style.shape if style else None), []
    least, most = extremes(raw.name, values)
    if features and values[0].size != features:
        raise DigitnetError(f"The model takes {features} features; {raw.name} has {values[0].size}.")
    if features:
        return values.astype(np.float32, copy=False), BYTES
    known = style.pixel_range if style else None
    low, high = options.pixel_range or (BYTES if raw.ready else find_range(values, (least, most), known))
    if max(low - least, most - high) > 0.01 * (high - low):
        raw.notes.append(f"Values run from {least:.4g} to {most:.4g}; those outside the scale are clipped.")
    form = f"{size_text(values.shape[1:3])}{' in colour, made grey' * (values.ndim == 4)}"
    count = f"{len(values):,} image{'s' * (len(values) != 1)}"
    raw.notes.insert(0, f"{raw.name}: {count} of {form}, on a scale from {low:.5g} to {high:.5g}.")
    images = to_bytes(values, (low, high))
    return list(images) if images.ndim == 4 else images, (low, high)


def _choose_style(images: Array | list[Any], labels: Labels | None, options: Options) -> Style:
    positions = np.random.default_rng(0).permutation(sample_positions(len(images), SAMPLE_SIZE))
    if isinstance(images, list):
        from digitnet.data.pictures import grey_sample

        sample = grey_sample(images, positions, 256)
    else:
        sample = list(images[positions])
    pictures = isinstance(images, list)
    style = choose_style(sample, pictures=pictures, asked=options.style)
    if style.prepared and options.style is None and labels is not None:
        from digitnet.data.pictures import convert_pictures

        # Cropping and centring would make o and O alike, or a dot above and a dot below.
        resized = convert_pictures(sample, replace(style, kind="plain"))[0]
        prepared = convert_pictures(sample, style, even_if_sized=True)[0]
        if blurs_classes(light_on_dark(resized, style)[0], prepared, labels[positions[: len(sample)]], 0.1):
            style = choose_style(sample, pictures=pictures, asked="plain")
    return (
        replace(style, shape=options.shape) if options.shape and pictures and style.kind == "plain" else style
    )
