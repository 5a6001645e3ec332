"""The format of a model that learns from some images. Only raw handwriting is altered."""

from dataclasses import replace

import numpy as np

from digitnet.arrays import Array, Labels
from digitnet.data.convert.images import light_on_dark
from digitnet.data.options import Options
from digitnet.imaging.measures import blurs_classes, in_mnist_frame, typical_appearance
from digitnet.imaging.paper import paper_lightness
from digitnet.network.input_format import ImageFormat

LARGEST_KEPT_SIDE = 64  # larger pictures are scaled down: a dense network gains nothing from them


def choose_format(
    sample: Array | list[Array], labels: Labels | None, options: Options, *, pictures: bool
) -> ImageFormat:
    """From some of the grey training images and their labels."""
    chosen = _by_appearance(sample, options.style, pictures)
    if options.style == "raw":
        if chosen.cropped or chosen.inverted:
            chosen = _by_appearance(sample, "plain", pictures)
        chosen = replace(chosen, paper=False, inverted=False)
    elif chosen.cropped and not options.style and _cropping_hurts(sample, labels, chosen):
        chosen = _by_appearance(sample, "plain", pictures)
    if options.shape and pictures and not chosen.is_writing:
        return replace(chosen, shape=options.shape)
    return chosen


def _by_appearance(sample: Array | list[Array], style: str | None, pictures: bool) -> ImageFormat:
    stacks = [sample] if isinstance(sample, np.ndarray) else _stacked_by_shape(sample)
    shape = stacks[0].shape[1:]
    if len(stacks) > 1:
        shape = tuple(int(side) for side in np.median([image.shape for image in sample], axis=0))
    if len(shape) != 2:
        return ImageFormat(shape, "plain", fill=1, paper=False)
    look = typical_appearance(
        [each[:, :: each.shape[1] // 256 + 1, :: each.shape[1] // 256 + 1] for each in stacks]
    )
    lightness = np.concatenate([paper_lightness(stack) for stack in stacks])
    inverted, oversized = bool(look.paper and np.mean(lightness > 0) > 0.5), max(shape) > LARGEST_KEPT_SIDE
    if style == "plain" or not (look.strokes or style == "handwriting"):
        scale = LARGEST_KEPT_SIDE / max(shape) if oversized and pictures else 1
        shape = tuple(max(round(side * scale), 1) for side in shape)
        # Unless nearly all agree, light and dark backgrounds are part of what the images show.
        paper = look.paper and bool(np.mean((lightness > 0) == inverted) > 0.97)
        return ImageFormat(shape, "plain", fill=1, paper=paper, inverted=inverted and paper)
    if oversized or len(stacks) > 1:
        return ImageFormat(cropped=True, inverted=inverted)
    framed = ImageFormat(shape, "writing", fill=look.fill, inverted=inverted)
    images = light_on_dark(stacks[0], framed)[0]
    if in_mnist_frame(images).mean() >= 0.8:
        return ImageFormat(inverted=inverted)
    from_paper = inverted or np.mean(images > 16) > 0.5
    is_raw = style == "handwriting" or (from_paper and min(shape) > 20 and images.dtype == np.uint8)
    return ImageFormat(cropped=True, inverted=inverted) if is_raw else framed


def _cropping_hurts(sample: Array | list[Array], labels: Labels | None, chosen: ImageFormat) -> bool:
    """It would make o and O alike, or a dot above and a dot below."""
    from digitnet.data.convert.pictures import crop, resize

    if labels is None:
        return False
    resized = light_on_dark(np.stack([resize(image, chosen.shape) for image in sample]), chosen)[0]
    return blurs_classes(resized, np.stack([crop(image, chosen) for image in sample]), labels, 0.1)


def _stacked_by_shape(images: list[Array]) -> list[Array]:
    groups: dict[tuple[int, ...], list[Array]] = {}
    for image in images:
        groups.setdefault(image.shape, []).append(image)
    return [np.stack(group) for group in groups.values()]
