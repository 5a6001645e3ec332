"""Find the pen's marks on a page, leaving out grain, surroundings, ruled lines and frames."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.ink import Ink, find_paper, quantile, resize, shrink
from digitnet.imaging.pictures import Pixels
from digitnet.reading.rules import find_frames, find_lines

_WORKING_PIXELS = 640_000
_SMALLEST_WRITING = 14  # pixels; smaller writing is looked at again more closely


@dataclass(frozen=True)
class Marks:
    mask: Pixels  # 1 on the writing; perhaps smaller than the page
    cleaned: Pixels  # the page, without those lines and frames that are as dark as writing


def find_marks(grey: Pixels) -> Marks:
    """Examine a dark-on-light page."""
    scale = (_WORKING_PIXELS / grey.size) ** 0.5
    mask, printed, paper = _separate(shrink(grey, scale))
    if scale < 0.8 and _usual_size(mask) < _SMALLEST_WRITING:
        mask, printed, paper = _separate(shrink(grey, 2 * scale))
    if printed.any():
        hidden = resize((_widen(printed, 5) > _widen(mask, 3)).astype(np.uint8), *grey.shape[::-1])
        grey = cast(Pixels, cv2.copyTo(resize(paper, *grey.shape[::-1]), hidden, grey.copy()))
    return Marks(_without_surroundings(mask), grey)


def _separate(grey: Pixels) -> tuple[Pixels, Pixels, Pixels]:
    """Return masks of the writing and of dark printed lines, and the bare paper."""
    smooth = cast(Pixels, cv2.GaussianBlur(grey, (3, 3), 0.7))
    paper = find_paper(smooth, max(13, min(grey.shape) * 0.07))
    # Measured partly against the brightest paper, so that the grain of a dark table counts for less.
    brightest = quantile(paper[::4, ::4].astype(np.float32), 0.95)
    ink = (paper - smooth) / (0.6 * paper.astype(np.float32) + np.float32(0.4 * brightest + 16))
    coarse = np.minimum(ink[::4, ::4] * 255, 255).astype(np.uint8)
    grain = resize(cast(Pixels, cv2.medianBlur(coarse, 21)), *grey.shape[::-1]) * np.float32(1 / 255)
    ink = np.maximum(ink - grain, 0)
    floor = np.clip(3 * grain, 0.05, 0.4)
    nearby = cast(Ink, cv2.dilate(ink, np.ones((7, 7), np.uint8)))
    slopes = cv2.morphologyEx(ink, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    steep = cv2.dilate(slopes, np.ones((15, 15), np.uint8)) > 0.35 * nearby  # which a soft shadow is not
    strokes = (ink > 0.45 * nearby) & (nearby > floor) & steep

    def outside(rules: Ink) -> Pixels:
        return _strong(ink, strokes & (ink > rules), nearby, ink > 1.3 * floor)

    height, width = grey.shape
    rules = find_frames(ink, outside(np.zeros_like(ink)))
    rules = np.maximum(rules, find_lines(ink, _sprawling(strokes & (rules == 0)), 0.4 * width, 0.6 * height))
    mask = outside(rules)
    size = _usual_size(mask)
    if size and (3.5 * size < 0.4 * width or 3 * size < 0.6 * height):
        shorter = find_lines(ink, strokes & (rules == 0), max(3.5 * size, 40), max(3 * size, 40))
        rules = np.maximum(rules, shorter)
        mask = outside(rules)
    mask = _on_the_sheet(mask, paper)
    if not mask.any():
        return mask, mask, paper
    printed = strokes & (rules > quantile(ink[mask > 0], 0.5))
    # Mend the strokes where a removed line crossed them, and skips of the pen no wider than it is.
    mask |= _close(mask, (11, 11)) & strokes & (rules > 0)
    pen = 2 * int(mask.sum()) // int(_outline(mask).sum() + 1)
    return _close(mask, (min(pen, 6) | 1, 1)), printed.astype(np.uint8), paper


def _strong(ink: Ink, strokes: NDArray[np.bool_], nearby: Ink, clear: NDArray[np.bool_]) -> Pixels:
    """Keep the strokes that are somewhere `clear` of the grain, and not much fainter than the darkest."""
    mask = strokes.astype(np.uint8)
    labels, sizes, _, at_edge = _components(mask)
    likely = ~at_edge & (sizes.max(axis=1) < 0.4 * max(mask.shape))  # not the sheet's outline
    values = ink[likely[labels]]
    if len(values) < 0.002 * mask.sum() + 30:
        values = ink[strokes]
    if not len(values):
        return mask
    dark = quantile(values, max(0.9, 1 - 300 / len(values)))
    labels, sizes, _, _ = _components(mask & (nearby > 0.22 * dark))
    kept = np.zeros(len(sizes), np.uint8)
    kept[labels[clear & (ink > 0.38 * dark)]] = 1
    kept[0] = 0
    return kept[labels]


def _sprawling(strokes: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Leave out the marks that could be one digit, however large: a 7's bar is no ruled line."""
    mask = strokes.astype(np.uint8)
    labels, sizes, _, at_edge = _components(mask)
    outlines = np.bincount(labels[_outline(mask)], minlength=len(sizes))
    long, short = sizes.max(axis=1), sizes.min(axis=1)
    drawn_out = (long > 2.5 * short) & (at_edge | (sizes[:, 0] > sizes[:, 1]))  # but not as a 1 is
    return cast("NDArray[np.bool_]", strokes & (drawn_out | (outlines > 8 * long))[labels])


def _on_the_sheet(mask: Pixels, paper: Pixels) -> Pixels:
    """Drop the slivers of dark table that the bright sheet beside them makes look like ink."""
    labels, _, areas, _ = _components(mask)
    beside = (paper < 0.65 * _widen(paper, min(mask.shape) // 20 + 3)) & (mask > 0)
    kept = np.bincount(labels[beside], minlength=len(areas)) < 0.8 * areas
    return cast(Pixels, mask & kept[labels])


def _without_surroundings(mask: Pixels) -> Pixels:
    """Drop what runs off the picture, such as the sheet's edge, unless it is shaped like the writing."""
    labels, sizes, areas, at_edge = _components(mask)
    long, short = sizes.max(axis=1), sizes.min(axis=1)
    size = _usual_size((~at_edge).astype(np.uint8)[labels])
    if not size:
        return mask
    alike = (long > 0.7 * size) & (long < 2 * size) & (short > 0.45 * size) & (areas < 0.5 * long * short)
    kept = ~at_edge | alike
    kept[0] = False
    return cast(Pixels, kept.astype(np.uint8)[labels])


def _components(
    mask: Pixels,
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32], NDArray[np.bool_]]:
    """The label of each pixel; each label's width and height, its area, and whether it meets the edge."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    starts, sizes, areas = (stats.astype(np.int32)[:, part] for part in (slice(2), slice(2, 4), 4))
    at_edge = ((starts < 2) | (starts + sizes > np.array(mask.shape[::-1]) - 2)).any(axis=1)
    at_edge[0] = True  # the paper
    return labels.astype(np.int32, copy=False), sizes, areas, at_edge


def _usual_size(mask: Pixels) -> float:
    """The size of a typical mark, in whichever direction the writing runs; 0 if there is none."""
    sides = _components(mask)[1][1:]
    long, short = sides.max(axis=1), sides.min(axis=1)
    plump = (long > 7) & (long < 4 * short)  # a bare stroke may be a 1, or a piece of a line
    return weighty_median(
        (np.minimum(long, 2.5 * short)[plump] if plump.any() else sides[long > 7, 1]).astype(np.float32)
    )


def weighty_median(sizes: NDArray[np.float32]) -> float:
    """The median where each size counts by itself, so that many specks do not outvote a few digits."""
    ordered = np.sort(sizes)
    return float(ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]) if len(sizes) else 0.0


def _outline(mask: Pixels) -> NDArray[np.bool_]:
    return mask > cv2.erode(mask, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))


def _widen(image: Pixels, size: int) -> Pixels:
    return cast(Pixels, cv2.dilate(image, np.ones((size, size), np.uint8)))


def _close(mask: Pixels, shape: tuple[int, int]) -> Pixels:
    return cast(Pixels, cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones(shape, np.uint8)))
