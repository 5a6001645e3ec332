"""One split's samples in an input format: a model's, or the one that suits them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from digitnet.arrays import Array, Labels, Rows, spread_positions
from digitnet.data.convert.choice import choose_format
from digitnet.data.convert.features import choose_feature_format
from digitnet.data.convert.images import fit_images
from digitnet.data.convert.layout import arrange, size_text, to_grey
from digitnet.data.convert.shades import check_finite, to_shades, training_scale
from digitnet.data.decode.table import narrowed
from digitnet.data.label.attach import Labelled
from digitnet.data.options import Options
from digitnet.errors import DigitnetError
from digitnet.imaging.measures import are_blank
from digitnet.imaging.scale import BYTES, Scale
from digitnet.language import Message, listing, msg, plural
from digitnet.network.input_format import FeatureFormat, ImageFormat, InputFormat

_JUDGED_IMAGES, _JUDGED_OF_A_CLASS = 200, 30
_FEWEST_PIXELS = 60  # a shorter row is not likely to be an image


@dataclass(frozen=True, eq=False)
class Converted:
    rows: Rows
    input_format: InputFormat
    notes: tuple[str, ...]  # the first says what the data is


def convert(labelled: Labelled, options: Options, target: InputFormat | None) -> Converted:
    """Without a `target`, these are training samples, and decide the format."""
    name = labelled.name if isinstance(labelled.name, Message) else Path(labelled.name).absolute().name
    if isinstance(target, FeatureFormat) or (target is None and not labelled.are_images):
        return _features(name, labelled, options, target)
    if isinstance(labelled.samples, list):
        images: Array | list[Any] = labelled.samples
        notes = [plural("{name}: {count} picture.", "{name}: {count:,} pictures.", len(images), name=name)]
        chosen = target or _choose(images, labelled, options)
    else:
        values = arrange(labelled, options.shape, target.shape if target else None)
        known = None if target else training_scale(labelled.name, values, options.pixel_range)
        scale = known.scale if known else _stated_scale(labelled, options, target)
        images, scales = to_shades(labelled.name, values, scale, rounded=bool(target and target.rounded))
        notes = _describe(name, values, scales, labelled.transposed)
        chosen = target or _choose(images, labelled, options)
        if known:
            chosen = replace(chosen, scale=known.scale, extent=known.extent, dimmest=known.dimmest)
        if labelled.loaded and images.shape[1:] == chosen.shape:
            return Converted(images.reshape(len(images), -1), chosen, tuple(notes))
    fitted = fit_images(labelled.name, images, chosen, options.style)
    rows = fitted.images.reshape(len(fitted.images), -1)
    if target is None and labelled.labels is not None and chosen.is_writing:
        chosen = replace(chosen, blank_class=_has_blank_class(rows, labelled.labels))
    return Converted(rows, chosen, (*notes, *fitted.notes()))


def _has_blank_class(rows: Rows, labels: Labels) -> bool:
    """Whether most images of some class are blank."""
    some = np.random.default_rng(0).random(len(rows)) < _JUDGED_OF_A_CLASS / np.bincount(labels)[labels]
    blanks, totals = np.bincount(labels[some], are_blank(rows[some])), np.bincount(labels[some])
    return bool((blanks > totals / 2).any())


def _stated_scale(labelled: Labelled, options: Options, target: ImageFormat | None) -> Scale | ImageFormat:
    """The format itself, if each sample's scale has to be found."""
    assert target is not None
    if labelled.loaded:
        return BYTES
    if options.pixel_range:
        return Scale(*options.pixel_range)
    return target.scale if options.style == "raw" else target


def _choose(images: Array | list[Any], labelled: Labelled, options: Options) -> ImageFormat:
    positions = np.random.default_rng(0).permutation(spread_positions(len(images), _JUDGED_IMAGES))
    sample: Array | list[Array]
    if isinstance(images, list) or images.shape[3:] == (4,):
        from digitnet.data.convert.pictures import grey_sample

        sample = grey_sample(images, positions)
    else:
        sample = to_grey(images[positions]) if images.ndim == 4 else images[positions]
    labels = None if labelled.labels is None else labelled.labels[positions[: len(sample)]]
    return choose_format(sample, labels, options, pictures=isinstance(images, list))


def _describe(name: str, values: Array, scales: list[tuple[float, float]], transposed: bool) -> list[Message]:
    shape = size_text(values.shape[1:3])
    notes = [
        plural(
            "{name}: {count} image of {shape}, on a scale {scales}.",
            "{name}: {count:,} images of {shape}, on a scale {scales}.",
            len(values),
            name=name,
            shape=msg("{shape} in colour, made grey", shape=shape) if values.ndim == 4 else shape,
            scales=listing((msg("from {black:.5g} to {white:.5g}", black=b, white=w) for b, w in scales), 2),
        )
    ]
    if transposed:
        notes.append(msg("The images are stored transposed, so they are turned upright."))
    return notes


def _features(name: str, labelled: Labelled, options: Options, target: FeatureFormat | None) -> Converted:
    if isinstance(labelled.samples, list):
        raise DigitnetError(
            msg("Features are rows of numbers, but {name} holds pictures.", name=labelled.name)
        )
    rows = labelled.samples.reshape(len(labelled.samples), -1)
    if target and rows.shape[1:] != target.shape:
        raise DigitnetError(
            msg(
                "The model takes {wanted} features; {name} has {found}.",
                wanted=math.prod(target.shape),
                name=labelled.name,
                found=rows.shape[1],
            )
        )
    check_finite(labelled.name, rows)
    rows = np.ascontiguousarray(rows if rows.dtype in (np.uint8, np.float32, np.float64) else narrowed(rows))
    note = plural(
        "{name}: {count} sample of {features} features.",
        "{name}: {count:,} samples of {features} features.",
        len(rows),
        name=name,
        features=rows.shape[1],
    )
    if target:
        return Converted(rows, target, (note,))
    chosen = choose_feature_format(
        rows, labelled.columns, labelled.label_column, rescale=options.style != "raw"
    )
    if labelled.columns or rows.shape[1] < _FEWEST_PIXELS:
        return Converted(rows, chosen, (note,))
    return Converted(rows, chosen, (note, msg("If these are images, give their shape, as in --shape 20x16.")))
