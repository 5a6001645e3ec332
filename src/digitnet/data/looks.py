"""What a sample of grey images looks like: ink or paper, strokes or solids, centred or not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from digitnet.arrays import Labels
from digitnet.data.pixels import chunks
from digitnet.data.raw import Array

MNIST_SHAPE = (28, 28)
MNIST_FILL = 20 / 28


class Look(NamedTuple):
    paper: bool  # an even background surrounds the subject
    strokes: bool  # and the subject is drawn in lines, as writing is
    fill: float  # the subject's longer side, as a share of the frame's


def look_of(images: Sequence[Array] | Array) -> Look:
    """Of the typical image, whichever way round its ink is."""
    pieces = (stack[rows] for stack in stacked_by_shape(images) for rows in chunks(stack))
    measures = np.concatenate([np.empty((0, 4)), *map(_measure, pieces)])
    if not len(measures):
        return Look(paper=False, strokes=False, fill=1.0)
    bare_edge, inked, _, fill = np.median(measures, axis=0).tolist()
    thickness = float(np.quantile(measures[:, 2], 0.75))  # digits 0.08; clothes 0.22
    paper = bare_edge > 0.6
    return Look(paper, paper and inked < 0.55 and thickness < 0.14, round(fill, 3))


def stacked_by_shape(images: Sequence[Array] | Array) -> list[Array]:
    groups: dict[tuple[int, ...], list[Array]] = {}
    for image in images:
        groups.setdefault(image.shape, []).append(image)
    return [np.stack(group) for group in groups.values()]


def has_light_paper(images: Array) -> Array:
    """For each of (n, height, width): whether most of its edge is nearer its lightest than its darkest."""
    middle = (images.min(axis=(1, 2)).astype(np.int16) + images.max(axis=(1, 2))) // 2
    middle[images.min(axis=(1, 2)) == images.max(axis=(1, 2))] = 127  # a blank
    return np.asarray((_edge(images) > middle[:, None]).mean(axis=1) > 0.6)


def in_mnist_frame(images: Array) -> bool:
    """Whether these are 28×28, on pure black, about 20 pixels tall or wide, and centred by mass."""
    if images.shape[1:] != MNIST_SHAPE:
        return False
    inked = images > 32
    extent = np.maximum(inked.any(axis=1).sum(axis=1), inked.any(axis=2).sum(axis=1))
    centred = np.abs(_centres(images) - 14).max(axis=1) <= 1
    clean = (images < 16).mean(axis=(1, 2)) > 0.5
    return bool(np.mean(centred & clean & (extent >= 17) & (extent <= 22)) >= 0.8)


def blurs_classes(before: Array, after: Array, labels: Labels, tolerance: float) -> bool:
    """Whether a change to the images leaves clearly fewer of them nearest to one of their own class."""
    own_class = [labels[nearest_others(images, images)] == labels for images in (before, after)]
    return bool(own_class[0].mean() - own_class[1].mean() > tolerance + 0.5 / np.sqrt(len(labels)))


def nearest_others(images: Array, candidates: Array) -> Array:
    """Each image's nearest by cosine, apart from itself, among candidates that begin with the images."""
    first, second = (each.reshape(len(each), -1).astype(np.float32) for each in (images, candidates))
    likeness = first @ second.T / (np.linalg.norm(second, axis=1) + 1)
    np.fill_diagonal(likeness, -1)
    return np.asarray(likeness.argmax(axis=1))


def _centres(images: Array) -> Array:
    """(n, 2): the centre of mass, down and across."""
    masses = (images.sum(axis=axis) + 1e-9 for axis in (2, 1))
    return np.stack([mass @ np.arange(mass.shape[1]) / mass.sum(axis=1) for mass in masses], axis=1)


def _edge(images: Array) -> Array:
    sides = (images[..., 0, :], images[..., -1, :], images[..., 1:-1, 0], images[..., 1:-1, -1])
    return np.concatenate(sides, axis=-1)


def _measure(images: Array) -> Array:
    """For each image with ink: the share of bare edge, the share inked, the strokes' width and the fill."""
    ink = np.abs(images - np.median(_edge(images), axis=1).astype(np.float32)[:, None, None])
    most = ink.max(axis=(1, 2), keepdims=True).astype(np.float64)
    masks = (ink > 0.2 * most)[most.ravel() >= 8]
    outline = sum(np.diff(masks, axis=axis, prepend=False, append=False).sum(axis=(1, 2)) for axis in (1, 2))
    height, width = (
        lines.shape[1] - lines.argmax(axis=1) - lines[:, ::-1].argmax(axis=1)
        for lines in (masks.any(axis=2), masks.any(axis=1))
    )
    area, (rows, columns) = masks.sum(axis=(1, 2)), images.shape[1:]
    # A stroke's area is its width times half its outline; one pixel of that width is only blur.
    thickness = (2 * area / outline - 1) / np.maximum(height, width)
    fill = np.maximum(height / rows, width / columns)
    return np.stack([1 - _edge(masks).mean(axis=1), area / (rows * columns), thickness, fill], axis=1)
