"""Make any picture of one digit look like one of MNIST's."""

from __future__ import annotations

from typing import cast

import cv2
import numpy as np

from digitnet.imaging.ink import (
    FAINTEST_INK,
    Ink,
    dark_on_light,
    darkness_of_ink,
    find_ink,
    quantile,
    resize,
    shrink,
)
from digitnet.imaging.pictures import Pixels

_FILL = 20 / 28  # MNIST's digits fit a 20-pixel box in a 28-pixel frame
_WORKING_SIZE = 80  # the digit's longer side while its strokes are evened
_STROKE_RANGE = (0.11, 0.15)  # the usual stroke widths in MNIST, as shares of that side


def prepare_digit(picture: Pixels, shape: tuple[int, int] = (28, 28)) -> Pixels:
    """Return light ink on black: cropped, evened in stroke width, fitted and centred by mass.

    `picture` is grey or RGB, as from `open_picture`, with dark or light ink. A blank one gives zeros.
    """
    grey = dark_on_light(picture, invert=darkness_of_ink(picture) < 0)
    grey = shrink(grey, 512 / max(grey.shape))
    return centre_ink(find_ink(grey, max(grey.shape) * (0.7 if max(grey.shape) <= 32 else 0.35)), shape)


def centre_ink(ink: Ink, shape: tuple[int, int] = (28, 28)) -> Pixels:
    """As `prepare_digit`, for ink that has been told from its paper already."""
    digit = _crop_to_digit(ink)
    if digit is None:
        return np.zeros(shape, np.uint8)
    digit = _even_strokes(digit)
    scale = _FILL * min(shape[0] / digit.shape[0], shape[1] / digit.shape[1])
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
    share = np.clip(width / _WORKING_SIZE, *_STROKE_RANGE)
    change = (share * _WORKING_SIZE - width) / (1 - share)  # the digit's size changes by as much
    radius = round(min(abs(change), width / 3 if change < 0 else np.inf) / 2)
    pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
    evened = cv2.dilate(digit, pen) if change > 0 else cv2.erode(digit, pen)
    left, top, across, down = cv2.boundingRect((evened > 0.3 * evened.max()).astype(np.uint8))
    return cast(Ink, evened[top : top + down, left : left + across])
