"""What grey images look like: strokes or solids, on paper or not, framed as in MNIST or not."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from digitnet.arrays import Array, Labels, Mask, chunks
from digitnet.imaging.paper import count_true, edge

MNIST_SHAPE = (28, 28)
MNIST_FILL = 20 / 28  # its digits fit a 20-pixel box

_GRAIN = 8  # of 255: shades that differ by no more show no ink


class Appearance(NamedTuple):
    paper: bool  # an even background surrounds the subject
    strokes: bool  # and the subject is drawn in lines, as writing is
    fill: float  # the subject's longer side, as a fraction of the frame's


def typical_appearance(stacks: Sequence[Array]) -> Appearance:
    """Of the images in some (n, height, width) arrays, whichever way round their ink is."""
    measures = np.concatenate([_measure(stack[rows]) for stack in stacks for rows in chunks(stack)])
    if not len(measures):
        return Appearance(paper=False, strokes=False, fill=1.0)
    bare_edge, inked, _, fill = np.median(measures, axis=0).tolist()
    thickness = np.sort(measures[:, 2])[len(measures) * 3 // 4]  # digits 0.08; clothes 0.22
    paper = bare_edge > 0.6
    return Appearance(paper, bool(paper and inked < 0.55 and thickness < 0.14), round(fill, 3))


def are_blank(rows: Array) -> Mask:
    """Whether each of (n, pixels) shows nothing but its paper's grain."""
    middle = rows[:, rows.shape[1] // 2 :][:, : math.isqrt(rows.shape[1])]  # nearly all have ink in this line
    blank = np.asarray(np.ptp(middle.copy().T.copy(), axis=0) <= _GRAIN)  # NumPy is slow along short axes
    blank[blank] = np.ptp(rows[blank], axis=1) <= _GRAIN
    return blank


def is_two_tone(images: Array) -> Mask:
    """Whether most of each image is near its darkest or its lightest, as ink and paper are."""
    least, most = images.min(axis=(1, 2), keepdims=True), images.max(axis=(1, 2), keepdims=True)
    off_middle = np.abs(images - (least / 2 + most / 2)) >= 0.3 * (most - least)
    return np.asarray(off_middle.mean(axis=(1, 2)) > 0.55)


def in_mnist_frame(images: Array) -> Mask:
    """Whether each is 28×28, on black, about 20 pixels tall or wide, and centred by mass."""
    if images.shape[1:] != MNIST_SHAPE:
        return np.zeros(len(images), bool)
    extent = np.maximum(*_extents(images > 32))
    masses = (images.sum(axis=axis, dtype=np.float32) + 1e-9 for axis in (2, 1))
    down, across = (np.abs(mass @ np.arange(28) / mass.sum(axis=1) - 14) for mass in masses)
    clean = count_true(images < 16) > 784 / 2
    return np.asarray(clean & (np.maximum(down, across) <= 1) & (extent >= 15) & (extent <= 22))


def has_one_unit(sizes: Array) -> bool:
    """Whether columns whose largest values are `sizes` are on one scale, as pixels are."""
    return bool(not sizes.any() or np.median(sizes[sizes > 0]) >= sizes.max() / 2)


def rows_are_images(rows: Array) -> bool:
    """Whether each of (n, values) is a square image.

    Pixels are on one scale, and are more like those beside and below them than like the others.
    """
    side, rows = (
        math.isqrt(rows.shape[1]),
        np.nan_to_num(rows.clip(-1e30, 1e30) if rows.dtype.itemsize > 4 else rows),
    )
    if side < 4 or side * side != rows.shape[1]:
        return False
    rows = rows.astype(np.float32)
    anywhere = np.abs(rows - rows[:, np.random.default_rng(0).permutation(rows.shape[1])]).mean()
    beside, across, below = (np.abs(rows[:, step:] - rows[:, :-step]).mean() for step in (1, side // 2, side))
    is_signal = below > 1.25 * across > 1.25 * beside  # as in a spectrum, the farther the less alike
    return bool(max(beside, below) <= 0.88 * anywhere and not is_signal) and has_one_unit(
        np.abs(rows - rows.min()).max(axis=0)
    )


def digits_lie_sideways(rows: Array) -> bool:
    """Whether digits, as (n, pixels), are stored a column at a time. Upright ones are tall."""
    side = math.isqrt(rows.shape[1])
    if rows.ndim != 2 or side * side != rows.shape[1] or len(rows) < 20:
        return False
    ink = np.abs(rows - np.median(rows, axis=1, keepdims=True)).reshape(-1, side, side)
    height, width = _extents(ink > 0.3 * ink.max(axis=(1, 2), keepdims=True))
    return bool(np.mean(width > height) > 0.7)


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


def _extents(masks: Mask) -> tuple[Array, ...]:
    """The height and the width of each mask's box."""
    return tuple(
        lines.shape[1] - lines.argmax(axis=1) - lines[:, ::-1].argmax(axis=1)
        for lines in (np.asarray(masks.any(axis=axis)) for axis in (2, 1))
    )


def _measure(images: Array) -> Array:
    """For each image with ink: the fractions of bare edge and of ink, the strokes' width, the fill."""
    ink = np.abs(images - np.median(edge(images), axis=1).astype(np.float32)[:, None, None])
    most = ink.max(axis=(1, 2), keepdims=True)
    masks = (ink > most / 5)[most.ravel() >= _GRAIN]
    area, above, beside = map(
        count_true, (masks, masks[:, 1:] & masks[:, :-1], masks[..., 1:] & masks[..., :-1])
    )
    outline = 4 * area - 2 * (above + beside)  # two pixels that touch hide a side of each
    (height, width), (rows, columns) = _extents(masks), images.shape[1:]
    # A stroke's area is its width times half its outline; one pixel of that width is only blur.
    thickness = (2 * area / outline - 1) / np.maximum(height, width)
    fill = np.maximum(height / rows, width / columns)
    return np.stack([1 - edge(masks).mean(axis=1), area / (rows * columns), thickness, fill], axis=1)
