"""Make any picture of one digit look like one of MNIST's."""

from __future__ import annotations

from typing import cast

import cv2
import numpy as np

from digitnet.imaging.ink import (
    FAINTEST_INK,
    SMALL_SIDE,
    Ink,
    dark_on_light,
    darkness_of_ink,
    find_ink,
    quantile,
    resize,
    shrink,
)
from digitnet.imaging.measures import MNIST_FILL
from digitnet.imaging.paper import edge
from digitnet.imaging.pictures import Pixels

_WORKING_SIZE = 80  # the digit's longer side while its strokes are evened
_STROKE_RANGE = (0.11, 0.15)  # the usual stroke widths in MNIST, as fractions of that side


def prepare_digit(
    picture: Pixels, shape: tuple[int, int] = (28, 28), *, expect_light_paper: bool = False
) -> Pixels:
    """Return light ink on black: cropped, evened in stroke width, fitted and centred by mass.

    `picture` is grey or RGB, as from `open_picture`, with dark or light ink. A blank one gives zeros.
    """
    darkness = darkness_of_ink(picture, expect_light_paper=expect_light_paper)
    grey = dark_on_light(picture, invert=darkness < 0)
    grey = shrink(grey, 512 / max(grey.shape))
    side = max(grey.shape)
    if side > SMALL_SIDE:
        return centre_ink(_without_surroundings(find_ink(grey, 0.35 * side)), shape)
    paper = float(grey.max())
    ink = ((paper - grey) / (paper + 16)).astype(np.float32)
    is_bold = np.mean(ink > 0.25) > 0.45  # little paper is left to measure the ink against
    return centre_ink(ink if is_bold else find_ink(grey, 0.7 * side), shape)


def centre_ink(ink: Ink, shape: tuple[int, int] = (28, 28)) -> Pixels:
    """As `prepare_digit`, for ink that has been told from its paper already."""
    digit = _crop_to_digit(ink)
    if digit is None:
        return np.zeros(shape, np.uint8)
    digit = _even_strokes(digit)
    scale = MNIST_FILL * min(shape[0] / digit.shape[0], shape[1] / digit.shape[1])
    digit = resize(digit, digit.shape[1] * scale, digit.shape[0] * scale)
    digit *= 255 / digit.max()
    # Whole pixels only, as in MNIST, where the centre of mass is at index 14.
    top, left = (
        int(np.clip(round(size / 2 - np.average(np.arange(len(mass)), weights=mass)), 0, size - len(mass)))
        for size, mass in zip(shape, (digit.sum(axis=1), digit.sum(axis=0)), strict=True)
    )
    frame = np.zeros(shape, np.uint8)
    frame[top : top + digit.shape[0], left : left + digit.shape[1]] = np.rint(digit)
    return frame


def _without_surroundings(ink: Ink) -> Ink:
    """Wipe out a desk, a shadow or a frame: they run along the picture's edge, which a digit only touches."""
    darkest = float(ink.max())
    count, pieces, stats, _ = cv2.connectedComponentsWithStats((ink > darkest / 4).astype(np.uint8))
    along_edge = np.bincount(edge(pieces), minlength=count)
    lengths, shorter = stats[:, 2:4].max(axis=1), min(ink.shape)
    surrounds = (along_edge > 0.75 * lengths) & (along_edge > shorter / 4)
    surrounds[0] = False  # the paper
    if not surrounds.any():
        return ink
    # A digit that was cut out tightly runs along the edge too, but it fills the picture and is alone in it.
    others = (along_edge == 0) & (lengths > shorter / 12)
    fills = (2 * stats[:, 2:4] > ink.shape[::-1]).all(axis=1)
    middle = pieces[tuple(slice(side // 3, side - side // 3) for side in ink.shape)]
    if surrounds[middle].any() or ((surrounds & fills).any() and not others[1:].any()):
        return ink
    reach = np.ones((shorter // 40 + 3,) * 2, np.uint8)  # takes its blurred rim too
    return cast(Ink, ink * (cv2.dilate(surrounds[pieces].astype(np.uint8), reach) == 0))


def _crop_to_digit(ink: Ink) -> Ink | None:
    """Return the digit's ink from 0 to 1, without specks and stray marks; None if there is none."""
    darkest = float(ink.max())
    grain = quantile(ink, 0.5) + quantile(np.abs(np.diff(ink, prepend=0).astype(np.float32)), 0.5)
    if darkest < max(2 * FAINTEST_INK, min(12 * grain, 0.4)):
        return None
    full = quantile(ink[ink > darkest / 3], 0.7)
    count, labels, stats, _ = cv2.connectedComponentsWithStats((ink > 0.35 * full).astype(np.uint8))
    mass = np.bincount(labels.ravel(), ink.ravel(), count)[1:]
    starts, sizes = stats[1:, :2], stats[1:, 2:4]
    main = mass.argmax()
    gaps = np.maximum(starts - (starts + sizes)[main], starts[main] - (starts + sizes)).max(axis=1)
    distance = np.maximum(gaps, 0) / sizes[main].max()
    belongs = mass > mass[main] * (0.01 + 0.4 * distance)  # the farther a piece, the larger it must be
    kept = np.r_[False, belongs][labels].astype(np.uint8)
    left, top, width, height = cv2.boundingRect(kept)
    digit = np.minimum(ink / full, 1) * cv2.dilate(kept, np.ones((3, 3), np.uint8))
    return cast(Ink, digit[top : top + height, left : left + width].astype(np.float32))


def _even_strokes(digit: Ink) -> Ink:
    """Thicken or thin the strokes until their width is usual for MNIST."""
    scale = _WORKING_SIZE / max(digit.shape)
    if scale < 0.5:  # a hairline must not fade as it shrinks
        reach = round(1 / scale)
        digit = cast(Ink, cv2.dilate(digit, np.ones((reach, reach), np.uint8)))
    digit = np.pad(resize(digit, digit.shape[1] * scale, digit.shape[0] * scale), _WORKING_SIZE // 8)
    digit = np.clip((digit / digit.max() - 0.15) / 0.55, 0, 1)
    outline = np.hypot(*np.gradient(digit)).sum()
    width = 2 * digit.sum() / outline  # a stroke's area is its width times half its outline
    fraction = np.clip(width / _WORKING_SIZE, *_STROKE_RANGE)
    change = (fraction * _WORKING_SIZE - width) / (1 - fraction)  # the digit's size changes by as much
    radius = round(min(abs(change), width / 3 if change < 0 else np.inf) / 2)
    pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
    evened = cv2.dilate(digit, pen) if change > 0 else cv2.erode(digit, pen)
    left, top, across, down = cv2.boundingRect((evened > 0.3 * evened.max()).astype(np.uint8))
    return cast(Ink, evened[top : top + down, left : left + across])
