"""Bringing images to a style: polarity, then size, or for raw handwriting the crop and the centring."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from digitnet.data.looks import in_mnist_frame, look_of
from digitnet.data.pixels import sample_rows
from digitnet.data.raw import Array, Raw
from digitnet.data.style import SAMPLE_SIZE, Style, light_on_dark
from digitnet.errors import DigitnetError


def fit_images(raw: Raw, images: Array | list[Any], style: Style, asked: str | None) -> Array:
    """Rows of bytes in `style`, from grey images or from pictures. What was done goes into `raw.notes`."""
    if asked == "plain":
        style = replace(style, kind="plain")
    if isinstance(images, list):
        fitted = _fit_pictures(raw, images, style, asked)
    elif images.shape[1:] == style.shape:
        fitted = _fit_same_size(raw, images, style, asked, from_files=False)
    elif len(style.shape) == 1 and images[0].size == style.shape[0]:
        fitted = images
    else:
        if style.kind != "plain" and not asked and not look_of(sample_rows(images, SAMPLE_SIZE)).paper:
            raise DigitnetError(
                f"The images of {raw.name} are {size_text(images.shape[1:])}, "
                f"not the model's {size_text(style.shape)}, and show no writing to crop to. "
                "Check their shape, or have them resized with --style plain."
            )
        fitted = _fit_pictures(raw, images, style, asked)
    return fitted.reshape(len(fitted), -1)


def size_text(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def _fit_same_size(raw: Raw, images: Array, style: Style, asked: str | None, *, from_files: bool) -> Array:
    images, inverted = light_on_dark(images, style)
    if inverted:
        raw.notes.append(f"Dark on light, so inverted{_share(inverted, len(images))}.")
    if style.kind == "plain":
        return images
    if asked is None and style.kind == "mnist" and (style.prepared or from_files or inverted):
        sample = sample_rows(images, SAMPLE_SIZE)
        is_raw = not in_mnist_frame(sample) and (style.prepared or look_of(sample).strokes)
    else:
        is_raw = asked == "handwriting" and not in_mnist_frame(sample_rows(images, SAMPLE_SIZE))
    if not is_raw:
        return images
    from digitnet.data.pictures import convert_pictures

    _note_preparation(raw, len(images), len(images), style)
    return convert_pictures(255 - images, style, even_if_sized=True)[0]


def _fit_pictures(raw: Raw, pictures: Array | list[Any], style: Style, asked: str | None) -> Array:
    if len(style.shape) != 2:
        raise DigitnetError(
            f"The model takes rows of {style.shape[0]} values, which {raw.name} does not hold."
        )
    from digitnet.data.pictures import convert_pictures

    images, changed = convert_pictures(pictures, style)
    count = int(changed.sum())
    if style.kind == "plain" or not count:
        if count:
            raw.notes.append(f"Resized to {size_text(style.shape)}{_share(count, len(images))}.")
        return _fit_same_size(raw, images, style, asked, from_files=True)
    _note_preparation(raw, count, len(images), style)
    if blank := np.flatnonzero(~images.any(axis=(1, 2)) & changed).tolist():
        example = raw.names[blank[0]] if raw.names else f"row {blank[0] + 1}"
        raw.notes.append(
            f"No ink was found in {len(blank):,} of them, such as {example}; they are kept, blank."
        )
    if count < len(images):
        images[~changed] = _fit_same_size(raw, images[~changed], style, asked, from_files=True)
    return images


def _note_preparation(raw: Raw, count: int, total: int, style: Style) -> None:
    raw.notes.append(
        f"Handwriting: cropped to the ink and centred in {size_text(style.shape)}{_share(count, total)}."
    )


def _share(count: int, total: int) -> str:
    return "" if count == total else f" ({count:,} of {total:,})"
