"""Tell numbers from what only reads as one. The networks take almost any straight mark for a 1."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from digitnet.imaging.ink import Ink
from digitnet.imaging.pictures import Pixels
from digitnet.reading.hypotheses import SURE, Hypothesis, doubted
from digitnet.reading.line import Line
from digitnet.reading.region import Region

_SHORT = 2  # digits; creases and edges seldom read as more
# The probability that a short number on plain paper needs. The straighter it is, the more.
_NEEDED_IF_CURVED, _NEEDED_IF_MINOR = 0.1, 0.4
_NEEDED_BY_ONES = {"1": 0.7, "11": 0.4}
_USUAL_HEIGHTS = 0.6, 1.7  # of a 1, over the least and the greatest height of the page's other digits
_FAR = 4  # of its own heights, from a 1 to the nearest other writing
# Ink so thick for its height is a speck, which the networks would take for a digit out of focus.
_BLOT, _BLOT_IF_MINOR = 0.45, 0.33

_INK, _DIM_PAPER, _BRIGHT_PAPER = 1, 30, 95  # percentiles of a region's pixels; writing covers under 30%
_PLAIN = 0.5  # the most that plain paper varies, as a fraction of the ink's contrast

# One upright stroke: dark, in `Ink`'s units and against its darkest part; then as fractions of the region.
_DARK, _DARK_OF_DARKEST = 0.3, 0.4
_LEAST_HEIGHT, _MOST_WIDTH, _MOST_OFF_CENTRE = 0.6, 0.4, 0.2


def without_clutter(line: Line, piece: Pixels, *, minor: bool) -> Line:
    """Drop short, weak numbers: creases, and off plain paper also wood grain, edges and the room.

    A `minor` region's marks are as small as specks beside the page's writing, and must read better.
    A blot of the writing's size that reads clearly may be a bold digit, so it is kept, and marked unsure.
    """
    plain = is_plain(piece)
    is_short = bool(line.numbers) and len(line.digits) <= _SHORT
    is_blot = is_short and _thickness(line.ink) > (_BLOT_IF_MINOR if minor else _BLOT)

    def stands(best: Hypothesis) -> bool:
        curved = bool(best.digits.strip("1"))
        if not best.text or len(best.digits) > _SHORT:
            return plain or curved
        if is_blot and minor:
            return False
        if is_blot or not plain:
            return curved and best.probability > SURE
        needed = _NEEDED_BY_ONES.get(best.digits, _NEEDED_IF_MINOR if minor else _NEEDED_IF_CURVED)
        return best.probability > needed

    numbers = [doubted(rivals) if is_blot else rivals for rivals in line.numbers if stands(rivals[0])]
    return replace(line, numbers=numbers, words=line.words if plain and not minor else [])


def without_stray_strokes(lines: list[tuple[Region, Line]]) -> list[tuple[Region, Line]]:
    """Drop a 1 or an 11 that stands alone and is of quite another size than the writing.

    One that the networks are sure of is kept, and marked unsure. So is one that is far from all
    other writing, as a staple is.
    """
    heights = [line.height_in(region) for region, line in lines if line.digits.strip("1")]
    if not heights:
        return lines
    least, most = _USUAL_HEIGHTS[0] * min(heights), _USUAL_HEIGHTS[1] * max(heights)
    written = [region for region, line in lines if line.digits or line.words]
    kept = []
    for region, line in lines:
        if line.digits in _NEEDED_BY_ONES:
            height = line.height_in(region)
            is_usual = least < height < most
            if not is_usual and line.confidence <= SURE:
                continue
            gap = region.gap_to([other for other in written if other is not region])
            if not is_usual or gap > _FAR * height:
                line = replace(line, numbers=list(map(doubted, line.numbers)))
        kept.append((region, line))
    return kept


def _thickness(ink: Ink) -> float:
    """The width of the thickest stroke, over the height of all the ink."""
    mask = (ink > ink.max() / 2).astype(np.uint8)
    width = 2 * float(cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE).max()) - 1
    return width / max(1, cv2.boundingRect(mask)[3])


def is_plain(piece: Pixels) -> bool:
    """Whether the paper varies much less than the ink differs from it."""
    ink, dim, bright = np.percentile(piece, (_INK, _DIM_PAPER, _BRIGHT_PAPER))
    return bool(bright - dim <= _PLAIN * (bright - ink))


def is_one_upright_stroke(ink: Ink) -> bool:
    """Whether all the ink is one dark stroke down the middle."""
    height, width = ink.shape
    rows, columns = np.nonzero(ink > max(_DARK, _DARK_OF_DARKEST * float(ink.max())))
    return bool(
        len(rows)
        and np.ptp(rows) > _LEAST_HEIGHT * height
        and np.ptp(columns) < _MOST_WIDTH * height
        and abs(columns.mean() - width / 2) < _MOST_OFF_CENTRE * width
    )
