"""Find the pen's marks on a page, leaving out grain, surroundings, ruled lines and frames."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.ink import Ink, find_paper, quantile, resize, shrink
from digitnet.imaging.pictures import Pixels
from digitnet.reading.components import Components
from digitnet.reading.rules import find_frames, find_lines

_WORKING_PIXELS = 640_000  # a larger page is shrunk to this, for speed. Pixels below are of that copy.
_SMALLEST_WRITING = 14  # pixels; smaller writing is looked at again, twice as closely
_WORTH_ANOTHER_LOOK = 0.8  # the scale under which that shows more
_PRINT_BLUR, _WRITING_BLUR = 5, 3  # pixels across which a printed line is hidden, and a stroke kept

# Ink: the fraction of the paper's light that is missing.
_SMOOTHING = 0.7  # pixels; against a camera's noise
_WIDEST_STROKE = 0.07  # of the page's shorter side; anything wider is a shadow
_WIDEST_STROKE_PIXELS = 13  # at least
_BRIGHTEST = 0.95  # a quantile of the paper
_WEIGHT_OF_BRIGHTEST = 0.4  # in the light, so that the grain of a dark table counts for less
_BLACK_LEVEL = 16  # grey levels; keeps noise in black areas from counting
_SPARSE, _GRAIN_WINDOW = 4, 21  # the grain is the median of so many pixels square, of every fourth one
_OVER_GRAIN, _FLOORS = 3, (0.05, 0.4)  # a stroke is so many times as dark as the grain, within these limits
_CLEAR_OF_FLOOR = 1.3  # and somewhere so many times as dark as that

# A stroke, against the darkest ink nearby.
_NEARBY, _STROKE_EDGE = 7, 0.45  # pixels; it ends at about half its darkness, which keeps its true width
_SLOPE_RUN, _SLOPE_REACH = 5, 15  # pixels
_STEEP = 0.35  # within that reach its darkness falls so much over that run; a soft shadow's does not

# A stroke, against the page's dark writing, which is the darker of these two:
_DARK_QUANTILE, _DARKEST_PIXELS = 0.9, 300
_FAINTEST_PART, _FAINTEST_MARK = 0.22, 0.38  # fainter marks show through from the back, or were rubbed out
_LARGEST_WRITING = 0.4  # of the page's longer side; larger is the sheet's outline
_FEW_OF_ALL, _FEW_PIXELS = 0.002, 30  # too little writing to take its darkness from

# Ruled lines are longer than digits are wide or high: across and down.
_RULE_OF_PAGE = np.array([0.4, 0.6])  # of the page's sides, while the writing's size is not known
_RULE_OF_WRITING, _SHORTEST_RULE = np.array([3.5, 3]), 40  # of the writing's size, and in pixels
_RULE_GAP, _WIDEST_SKIP = 11, 6  # pixels: the breaks that a removed line and a skipping pen leave
_DRAWN_OUT = 2.5  # a mark's longer side over its shorter; more is a line, or several digits
_LONGEST_OUTLINE = 8  # of one digit, over its longer side; a grid's is longer

# The surroundings of the sheet.
_SHEET_REACH, _TABLE_BRIGHTNESS = 0.05, 0.65  # within this part of the page lies paper that much brighter
_OFF_THE_SHEET = 0.8  # the part of a mark that must be on such a table
_DIGIT_LENGTHS, _DIGIT_BREADTH = (0.7, 2), 0.45  # in writing sizes, of a mark that may be a digit
_BESIDE = 0.8  # writing sizes, from one digit to the next

_SPECK = 7  # pixels; so short a mark says nothing of the writing's size
_BARE_STROKE = 4  # a mark's longer side over its shorter; it may be a 1, or a piece of a line
_AROUND = 4  # an outline's shorter side, over the longer side of a mark within it


@dataclass(frozen=True)
class Marks:
    mask: Pixels  # 1 on the writing; perhaps smaller than the page
    cleaned: Pixels  # the page, without those lines and frames that are as dark as writing


def find_marks(grey: Pixels) -> Marks:
    """Examine a dark-on-light page."""
    scale = (_WORKING_PIXELS / grey.size) ** 0.5
    mask, printed, paper = _separate(shrink(grey, scale))
    if scale < _WORTH_ANOTHER_LOOK and _usual_size(mask) < _SMALLEST_WRITING:
        mask, printed, paper = _separate(shrink(grey, 2 * scale))
    if printed.any():
        hidden = _widen(printed, _PRINT_BLUR) > _widen(mask, _WRITING_BLUR)
        where = resize(hidden.astype(np.uint8), *grey.shape[::-1])
        grey = cast(Pixels, cv2.copyTo(resize(paper, *grey.shape[::-1]), where, grey.copy()))
    return Marks(_without_surroundings(mask), grey)


def _separate(grey: Pixels) -> tuple[Pixels, Pixels, Pixels]:
    """Return masks of the writing and of dark printed lines, and the bare paper."""
    ink, floor, paper = _measure_ink(grey)
    nearby = cast(Ink, cv2.dilate(ink, _square(_NEARBY)))
    slopes = cv2.morphologyEx(ink, cv2.MORPH_GRADIENT, _square(_SLOPE_RUN))
    steep = cv2.dilate(slopes, _square(_SLOPE_REACH)) > _STEEP * nearby
    strokes = (ink > _STROKE_EDGE * nearby) & (nearby > floor) & steep

    def outside(rules: Ink) -> Pixels:
        return _strong(ink, strokes & (ink > rules), nearby, ink > _CLEAR_OF_FLOOR * floor)

    # Frames and long lines go first. Then the writing's size shows, and with it the shorter lines.
    long = _RULE_OF_PAGE * grey.shape[::-1]
    mask = outside(np.zeros_like(ink))
    rules = np.maximum(find_frames(ink, mask), find_lines(ink, _sprawling(strokes), *long))
    if rules.any():
        mask = outside(rules)
    short = _RULE_OF_WRITING * _usual_size(mask)
    if short.any() and (short < long).any():
        shorter = find_lines(ink, strokes, *np.maximum(short, _SHORTEST_RULE))
        if shorter.any():
            rules = np.maximum(rules, shorter)
            mask = outside(rules)
    mask = _on_the_sheet(mask, paper)
    if not mask.any():
        return mask, mask, paper
    printed = strokes & (rules > quantile(ink[mask > 0], 0.5))
    # Join the strokes where a removed line crossed them, and over skips of the pen no wider than it is.
    mask |= _close(mask, (_RULE_GAP, _RULE_GAP)) & strokes & (rules > 0)
    pen = 2 * int(mask.sum()) // int(_outline(mask).sum() + 1)
    return _close(mask, (min(pen, _WIDEST_SKIP) | 1, 1)), printed.astype(np.uint8), paper


def _measure_ink(grey: Pixels) -> tuple[Ink, Ink, Pixels]:
    """Return the ink, the least that counts as a stroke at each place, and the bare paper."""
    smooth = cast(Pixels, cv2.GaussianBlur(grey, (3, 3), _SMOOTHING))
    paper = find_paper(smooth, max(_WIDEST_STROKE_PIXELS, min(grey.shape) * _WIDEST_STROKE))
    brightest = quantile(paper[::_SPARSE, ::_SPARSE].astype(np.float32), _BRIGHTEST)
    light = (1 - _WEIGHT_OF_BRIGHTEST) * paper.astype(np.float32)
    ink = (paper - smooth) / (light + np.float32(_WEIGHT_OF_BRIGHTEST * brightest + _BLACK_LEVEL))
    coarse = np.minimum(ink[::_SPARSE, ::_SPARSE] * 255, 255).astype(np.uint8)
    grain = resize(cast(Pixels, cv2.medianBlur(coarse, _GRAIN_WINDOW)), *grey.shape[::-1]) * np.float32(
        1 / 255
    )
    return np.maximum(ink - grain, 0), np.clip(_OVER_GRAIN * grain, *_FLOORS), paper


def _strong(ink: Ink, strokes: NDArray[np.bool_], nearby: Ink, clear: NDArray[np.bool_]) -> Pixels:
    """Keep the strokes that are somewhere `clear` of the grain, and not much fainter than the darkest."""
    marks = Components(strokes)
    values = ink[marks.only(~marks.at_edge & (marks.long < _LARGEST_WRITING * max(ink.shape))) > 0]
    if len(values) < _FEW_OF_ALL * marks.areas.sum() + _FEW_PIXELS:
        values = ink[strokes]
    if not len(values):
        return strokes.astype(np.uint8)
    dark = quantile(values, max(_DARK_QUANTILE, 1 - _DARKEST_PIXELS / len(values)))
    marks = Components(strokes & (nearby > _FAINTEST_PART * dark))
    kept = marks.count(clear & (ink > _FAINTEST_MARK * dark)) > 0
    faint = ~kept & (marks.count(clear) > 0) & (marks.short > _SPECK)
    if faint.any() and (size := _usual_size(marks.only(kept))):  # the pen may have run dry within a number
        kept = _with_next_digits(marks, kept, faint, size)
    return marks.only(kept)


def _sprawling(strokes: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Leave out the marks that could be one digit, however large: a 7's bar is no ruled line."""
    marks = Components(strokes)
    tangled = marks.count(_outline(strokes.astype(np.uint8))) > _LONGEST_OUTLINE * marks.long
    unlike_a_one = marks.at_edge | (marks.widths > marks.heights)
    return marks.only(tangled | ((marks.long > _DRAWN_OUT * marks.short) & unlike_a_one)) > 0


def _on_the_sheet(mask: Pixels, paper: Pixels) -> Pixels:
    """Drop the slivers of dark table that the bright sheet beside them makes look like ink.

    Writing just inside a shadow lies so too. It is kept by its shape, or by the writing beside it.
    """
    marks, reach = Components(mask), int(_SHEET_REACH * min(mask.shape)) + _WRITING_BLUR
    on_table = marks.count(paper < np.float32(_TABLE_BRIGHTNESS) * _widen(paper, reach))
    kept = on_table < _OFF_THE_SHEET * marks.areas
    if not kept.all() and (size := _usual_size(marks.only(kept))):
        kept = _with_next_digits(marks, kept | _is_like_writing(marks, size), ~kept, size)
    return marks.only(kept)


def _without_surroundings(mask: Pixels) -> Pixels:
    """Drop what runs off the picture, such as the sheet's edge, unless it is shaped like the writing."""
    marks = Components(mask)
    size = marks.at_edge.any() and _usual_size(marks.only(~marks.at_edge))
    return marks.only(~marks.at_edge | _is_like_writing(marks, size)) if size else mask


def _is_as_long_as_a_digit(marks: Components, size: float) -> NDArray[np.bool_]:
    return np.asarray((marks.long > _DIGIT_LENGTHS[0] * size) & (marks.long < _DIGIT_LENGTHS[1] * size))


def _is_like_writing(marks: Components, size: float) -> NDArray[np.bool_]:
    is_blot = marks.areas >= marks.long * marks.short / 2
    return np.asarray(_is_as_long_as_a_digit(marks, size) & (marks.short > _DIGIT_BREADTH * size) & ~is_blot)


def _with_next_digits(
    marks: Components, writing: NDArray[np.bool_], others: NDArray[np.bool_], size: float
) -> NDArray[np.bool_]:
    """Add those of the `others` that carry the writing on, digit by digit."""
    others, latest = others & _is_as_long_as_a_digit(marks, size), writing
    while latest.any() and (others & ~writing).any():
        beside = _widen(marks.only(latest), round(2 * _BESIDE * size) | 1) > 0
        latest = others & ~writing & (marks.count(beside) > 0)
        writing = writing | latest
    return writing


def _usual_size(mask: Pixels) -> float:
    """The size of a typical mark, in whichever direction the writing runs; 0 if there is none."""
    marks = Components(mask)
    plump = (marks.long > _SPECK) & (marks.long < _BARE_STROKE * marks.short)
    if not plump.any():
        return weighty_median(marks.heights[marks.long > _SPECK].astype(np.float32))
    plump &= ~_runs_around(marks, plump)
    return weighty_median(np.minimum(marks.long, _DRAWN_OUT * marks.short)[plump].astype(np.float32))


def _runs_around(marks: Components, others: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Two sides of the sheet's outline are shaped like a huge digit, but a digit does not hold others."""
    starts, ends, lengths = *np.hsplit(marks.boxes[others], 2), marks.long[others]
    around = np.zeros(len(others), bool)
    for index in np.flatnonzero(marks.short > _AROUND * lengths.min()):
        inside = ((starts > marks.boxes[index, :2]) & (ends < marks.boxes[index, 2:])).all(axis=1)
        around[index] = (_AROUND * lengths[inside] < marks.short[index]).any()
    return around


def weighty_median(sizes: NDArray[np.float32]) -> float:
    """The median where each size counts by itself, so that many specks do not outvote a few digits."""
    ordered = np.sort(sizes)
    return float(ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]) if len(sizes) else 0.0


def _outline(mask: Pixels) -> NDArray[np.bool_]:
    return mask > cv2.erode(mask, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))


def _square(size: int) -> Pixels:
    return np.ones((size, size), np.uint8)


def _widen(image: Pixels, size: int) -> Pixels:
    return cast(Pixels, cv2.dilate(image, _square(size)))


def _close(mask: Pixels, shape: tuple[int, int]) -> Pixels:
    return cast(Pixels, cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones(shape, np.uint8)))
