"""Bringing images from 0 to 255 to a format's polarity and frame. Each is judged alone."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from digitnet.arrays import Array, Mask, chunks, spread_sample
from digitnet.data.convert.layout import size_text, to_grey
from digitnet.errors import DigitnetError
from digitnet.imaging.measures import in_mnist_frame, is_two_tone, typical_appearance
from digitnet.imaging.paper import has_light_paper
from digitnet.language import msg
from digitnet.network.input_format import ImageFormat


@dataclass(frozen=True, eq=False)
class Fitted:
    images: Array  # (n, height, width)
    inverted: int = 0
    cropped: int = 0
    resized: int = 0

    def notes(self) -> tuple[str, ...]:
        inverted, cropped, resized = counts = self.inverted, self.cropped, self.resized
        size = {"total": len(self.images), "shape": size_text(self.images.shape[1:])}
        changes = (
            msg("Dark on light, so inverted: {count:,} of {total:,}.", count=inverted, **size),
            msg("Cropped to the ink and centred in {shape}: {count:,} of {total:,}.", count=cropped, **size),
            msg("Resized to {shape}: {count:,} of {total:,}.", count=resized, **size),
        )
        return tuple(compress(changes, counts))


def fit_images(name: str, images: Array | list[Any], target: ImageFormat, style: str | None) -> Fitted:
    """From an array of images, or a list of pictures."""
    if style in ("plain", "raw"):
        target = replace(target, content="plain", cropped=False)
    if style == "raw":
        target = replace(target, paper=False, inverted=False)
    if isinstance(images, np.ndarray):
        if images.shape[1:] == target.shape:
            return _fit_same_size(images, target, style)
        if images.shape[1:] == (*target.shape, 3):
            return _fit_same_size(to_grey(images), target, style)
        if len(target.shape) == 1 and images[0].size == target.shape[0]:
            return Fitted(images.reshape(len(images), -1))
        if target.is_writing and not style and images.ndim == 3:
            _check_shows_writing(name, spread_sample(images), target)
    if len(target.shape) != 2:
        raise DigitnetError(
            msg(
                "The model takes rows of {count} values, which {name} does not hold.",
                count=target.shape[0],
                name=name,
            )
        )
    from digitnet.data.convert.pictures import bring_to_size

    sized, changed = bring_to_size(images, target)
    if not target.is_writing:
        return replace(_fit_same_size(sized, target, style), resized=int(changed.sum()))
    rest = _fit_same_size(sized[~changed], target, style)
    sized[~changed] = rest.images
    return Fitted(sized, rest.inverted, rest.cropped + int(changed.sum()))


def light_on_dark(images: Array, target: ImageFormat) -> tuple[Array, Mask]:
    """The images with light ink, and which of them were inverted."""
    light = np.full(len(images), target.inverted)
    if target.paper and images.ndim == 3:
        for rows in chunks(images, 2**21):
            light[rows] = has_light_paper(images[rows], expected=target.inverted)
    if light.any():
        images = images.copy()  # they may be the user's own
        np.subtract(255, images, out=images, where=light.reshape(-1, *[1] * (images.ndim - 1)))
    return images, light


def _fit_same_size(images: Array, target: ImageFormat, style: str | None) -> Fitted:
    """An image like those of training is taken as it is. A scan is cropped, and so is any if asked."""
    images, light = light_on_dark(images, target)
    always = target.is_writing and (target.cropped or style == "handwriting")
    scans = light & (target.content == "mnist" and not target.inverted)
    raw = np.flatnonzero(scans | always)
    if len(raw):
        raw = raw[np.concatenate([~in_mnist_frame(images[raw[rows]]) for rows in chunks(raw, 4096)])]
    if len(raw):
        from digitnet.data.convert.pictures import bring_to_size

        images = images if light.any() else images.copy()
        images[raw] = bring_to_size(255 - images[raw], replace(target, inverted=True), even_if_sized=True)[0]
    return Fitted(images, int(light.sum()), len(raw))


def _check_shows_writing(name: str, sample: Array, target: ImageFormat) -> None:
    """Numbers of the wrong shape are more likely a mistake than a picture."""
    if is_two_tone(sample).mean() < 0.5 and not typical_appearance([sample]).paper:
        raise DigitnetError(
            msg(
                "The images of {name} are {found}, not the model's {shape}, and show no writing to crop to. "
                "Check their shape, or have them resized with --style plain.",
                name=name,
                found=size_text(sample.shape[1:]),
                shape=size_text(target.shape),
            )
        )
