"""Group a page's marks into phrases, and the phrases into rows in reading order."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from digitnet.imaging.pictures import Pixels
from digitnet.reading.components import Components
from digitnet.reading.dashes import are_dashes_ahead
from digitnet.reading.marks import weighty_median
from digitnet.reading.region import Matrix, Region, rotation, shift, turn, warp
from digitnet.reading.strip import Floats

# Pixels of the mask. Regions are cut from the picture itself, so a mark need only be found here, not read.
_SMALLEST_MARK = 4
_SMALLEST_DIGIT = 8  # high; also in the picture, where nothing smaller can be read

# Against the height of the page's usual mark:
_MINOR = 0.3  # a phrase of smaller marks may be specks and points
_SLIVER_HEIGHT = 2  # a margin or an edge is so many times as high
_SLIVER_SHAPE = 5  # and so many times as high as it is wide
_STACK_HEIGHTS = 1.7, 3  # of two digits that touch, one above the other
_STACK_REACH, _STACK_LEVEL = 2, 0.35  # how far aside their neighbours are, and how far off their level

# A piece of a digit, against the larger mark that it belongs to:
_PIECE_OVERLAP = 0.4  # so much of the piece's width lies over or under it
_PIECE_GAP = 0.1  # of its height, between them
_PIECE_GROWTH = 1.6  # together they are not much taller, as two lines would be
_TINY_PIECE = 6  # a mark is not so many times as large as its piece; a frame around a digit is
_INNER_PIECE = 2.5  # nor so many times as high as a piece that lies mostly within it

# The marks of one phrase, in the height of the taller of two neighbours:
_WIDEST_GAP, _CLOSE_GAP = 1.5, 0.5
_OVERLAP, _OVERLAP_IF_CLOSE = 0.45, 0.25  # of the shorter one's height, that lies level with the taller
_UNLIKE_HEIGHTS = 1 / _MINOR
_PULL = 0.7  # how far a phrase's level follows its latest mark
_ROW_OVERLAP = 0.3  # as `_OVERLAP`, for phrases, which stand further apart
_END_MARKS = 3  # that give the level of a phrase's end
_SIDE_MARGIN, _TOP_MARGIN = 0.8, 0.4  # of paper around a phrase; its minus, point and commas lie in that
_OVERHANG = 0.15  # how far into the margin the networks may place a digit of the phrase

# Slant. Turning blurs the strokes, so it is done only for more than each estimate's usual error.
_ROUGH_ERROR, _FINE_ERROR = 8, 2  # degrees
_LEVEL_SLOPE = 0.03  # of one phrase; the band finder follows that much by itself
_SAMPLED_MARKS, _FEWEST_ANGLES = 200, 4
_NEIGHBOUR_REACH = 2.8  # heights, from one mark's centre to the next's
_ASIDE = 1.2  # a neighbour is so many times further to the right than it is up or down


def find_regions(mask: Pixels, shape: tuple[int, ...], degrees: float) -> list[Region]:
    """Return the phrases of a mask of marks, in reading order once it is turned anticlockwise.

    `shape` is the picture's, of which the mask may be a smaller copy.
    """
    major, minor, marks = _phrases(mask, shape, degrees)
    for estimate, error in ((_slant_of_neighbours, _ROUGH_ERROR), (_slant_of_phrases, _FINE_ERROR)):
        if major and abs(slant := estimate(major)) > error:
            degrees += slant
            major, minor, marks = _phrases(mask, shape, degrees)
    scale, to_picture = shape[0] / mask.shape[0], np.linalg.inv(turn(shape, degrees)[0])
    phrases = major + minor
    signed = [_with_dash(phrase, marks) for phrase in major] + minor
    return [
        replace(_region(signed[index] * scale, to_picture, shape), row=row, is_minor=index >= len(major))
        for row, members in enumerate(_rows(phrases))
        for index in members
    ]


def _phrases(
    mask: Pixels, shape: tuple[int, ...], degrees: float
) -> tuple[list[Floats], list[Floats], Floats]:
    """(n, 4) boxes in the turned mask: of each phrase of writing, of each much smaller one, and all."""
    to_turned, (width, height) = turn(mask.shape, degrees)
    turned = warp(mask, np.linalg.inv(to_turned), (round(width), round(height)), cv2.INTER_NEAREST, beyond=0)
    marks = Components(turned)
    boxes = _join_pieces(marks.boxes[marks.long >= _SMALLEST_MARK].astype(np.float32))
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    usual = weighty_median(heights[heights >= _SMALLEST_DIGIT])
    legible = heights >= max(_SMALLEST_DIGIT * mask.shape[0] / shape[0], _SMALLEST_MARK + 1)
    sliver = (heights > _SLIVER_HEIGHT * usual) & (heights > _SLIVER_SHAPE * widths)
    major: list[Floats] = []
    minor: list[Floats] = []
    for phrase in _chain(_split_stacked(boxes[legible & ~sliver], usual)):
        is_major = (phrase[:, 3] - phrase[:, 1]).max() >= max(_MINOR * usual, _SMALLEST_DIGIT)
        (major if is_major else minor).append(phrase)
    writing = np.concatenate([boxes[:0], *major])
    minor = [phrase for phrase in minor if _may_be_a_number(phrase, writing)]
    return major, minor, boxes


def _with_dash(phrase: Floats, marks: Floats) -> Floats:
    """Add what may be its minus, if that stands too far ahead to lie in its margin."""
    top, bottom = phrase[:_END_MARKS, 1::2].mean(axis=0)
    left, height = phrase[0, 0], bottom - top
    is_dash = are_dashes_ahead(marks, left, (top + bottom) / 2, height)
    return np.concatenate([marks[is_dash & (marks[:, 0] < left - _SIDE_MARGIN * height)], phrase])


def _may_be_a_number(phrase: Floats, writing: Floats) -> bool:
    """Whether small marks stand clear of the larger writing, and a lone one is shaped like a digit."""
    (left, top), (right, bottom) = phrase[:, :2].min(axis=0), phrase[:, 2:].max(axis=0)
    reach = writing
    if len(phrase) == 1:
        if bottom - top < max(right - left, _SMALLEST_DIGIT):
            return False
        margins = np.array([-_SIDE_MARGIN, -_TOP_MARGIN, _SIDE_MARGIN, _TOP_MARGIN])
        reach = writing + margins * (writing[:, 3] - writing[:, 1])[:, None]
    return not ((reach[:, :2] < (right, bottom)) & (reach[:, 2:] > (left, top))).all(axis=1).any()


def _join_pieces(boxes: Floats) -> Floats:
    """Merge each mark into a larger one that it lies in or just over, as a 5's bar or a broken stroke."""
    boxes = boxes[np.argsort(np.ptp(boxes.reshape(-1, 2, 2), axis=1).max(axis=1))]
    kept = np.ones(len(boxes), bool)
    for index, (left, top, right, bottom) in enumerate(boxes[:-1]):
        larger = boxes[index + 1 :]
        heights = larger[:, 3] - larger[:, 1]
        shared = np.minimum(larger[:, 2], right) - np.maximum(larger[:, 0], left)
        gap = np.maximum(larger[:, 1] - bottom, top - larger[:, 3])
        joined = np.maximum(larger[:, 3], bottom) - np.minimum(larger[:, 1], top)
        fits = (shared > _PIECE_OVERLAP * (right - left)) & (gap < _PIECE_GAP * heights + 1)
        fits &= (joined < _PIECE_GROWTH * heights) & (heights < _TINY_PIECE * max(right - left, bottom - top))
        fits &= (gap > -(bottom - top) / 2) | (heights < _INNER_PIECE * (bottom - top))
        if fits.any():
            host = larger[fits.argmax()]
            host[:] = min(host[0], left), min(host[1], top), max(host[2], right), max(host[3], bottom)
            kept[index] = False
    return boxes[kept]


def _split_stacked(boxes: Floats, usual: float) -> Floats:
    """Halve a mark that has two lines beside it: it is two digits that touch, one above the other."""
    middles, parts = boxes[:, 1::2].mean(axis=1), []
    for left, top, right, bottom in boxes:
        if _STACK_HEIGHTS[0] * usual < bottom - top < _STACK_HEIGHTS[1] * usual:
            reach = _STACK_REACH * usual
            beside = middles[(boxes[:, 0] < right + reach) & (boxes[:, 2] > left - reach)]
            if all(
                (abs(beside - y) < _STACK_LEVEL * usual).any() for y in (top + usual / 2, bottom - usual / 2)
            ):
                parts += [(left, top, right, (top + bottom) / 2), (left, (top + bottom) / 2, right, bottom)]
                continue
        parts.append((left, top, right, bottom))
    return np.array(parts, np.float32).reshape(-1, 4)


def _chain(boxes: Floats) -> list[Floats]:
    """From left to right, add each mark to the phrase whose end it continues best."""
    phrases: list[list[Floats]] = []
    ends = np.zeros((len(boxes), 3), np.float32)  # each phrase's right end, and the top and bottom there
    for box in boxes[np.argsort(boxes[:, 0])]:
        left, top, right, bottom = box
        rights, tops, bottoms = ends[: len(phrases)].T
        taller, shorter = np.maximum(bottoms - tops, bottom - top), np.minimum(bottoms - tops, bottom - top)
        shared = (np.minimum(bottoms, bottom) - np.maximum(tops, top)) / shorter
        gaps = (left - rights) / taller
        fits = shared > np.where(gaps < _CLOSE_GAP, _OVERLAP_IF_CLOSE, _OVERLAP)
        fits &= (gaps < _WIDEST_GAP) & (taller < _UNLIKE_HEIGHTS * shorter)
        if fits.any():
            index = int(np.where(fits, np.maximum(gaps, 0) - 2 * shared * shorter / taller, np.inf).argmin())
            phrases[index].append(box)
            # Cubed, so that a comma barely moves it.
            pull = _PULL * min(1.0, (bottom - top) / (bottoms[index] - tops[index])) ** 3
            ends[index, 1:] += pull * (box[1::2] - ends[index, 1:])
            ends[index, 0] = max(ends[index, 0], right)
        else:
            ends[len(phrases)] = right, top, bottom
            phrases.append([box])
    return [np.array(phrase) for phrase in phrases]


def _rows(phrases: list[Floats]) -> list[list[int]]:
    """Gather the indices of phrases that stand side by side into rows, from the top down."""
    rows: list[list[int]] = []
    ends = np.zeros((len(phrases), 4), np.float32)  # right end, top and bottom there; the first's middle
    for index, phrase in sorted(enumerate(phrases), key=lambda pair: pair[1][0, 0]):
        top, bottom = phrase[:_END_MARKS, 1::2].mean(axis=0)
        rights, tops, bottoms, _ = ends[: len(rows)].T
        level = np.minimum(bottoms, bottom) - np.maximum(tops, top)
        overlaps = np.where(rights > phrase[0, 2], 0, level / np.minimum(bottoms - tops, bottom - top))
        if rows and overlaps.max() > _ROW_OVERLAP:
            row = int(overlaps.argmax())
            rows[row].append(index)
        else:
            row, ends[len(rows), 3] = len(rows), (top + bottom) / 2
            rows.append([index])
        ends[row, :3] = phrase[:, 2].max(), *phrase[-_END_MARKS:, 1::2].mean(axis=0)
    return [rows[row] for row in np.argsort(ends[: len(rows), 3])]


def _slant_of_neighbours(phrases: list[Floats]) -> float:
    """Degrees, roughly, from each mark to the next on its right; 0 where these disagree."""
    boxes = np.concatenate(phrases)
    centres = boxes[:, ::2].mean(axis=1) + 1j * boxes[:, 1::2].mean(axis=1)
    sample = slice(None, None, len(boxes) // _SAMPLED_MARKS + 1)
    ways = centres - centres[sample, None]
    distances = np.where(ways.real > _ASIDE * abs(ways.imag), abs(ways), np.inf)
    nearest = ways[np.arange(len(ways)), distances.argmin(axis=1)]
    is_near = distances.min(axis=1) < _NEIGHBOUR_REACH * (boxes[sample, 3] - boxes[sample, 1])
    angles = np.angle(nearest[is_near], deg=True)
    if (
        len(angles) < _FEWEST_ANGLES
        or np.median(abs(angles - np.median(angles))) > abs(np.median(angles)) / 2
    ):
        return 0.0
    return float(np.median(angles))


def _slant_of_phrases(phrases: list[Floats]) -> float:
    slopes = [slope for phrase in phrases if len(phrase) > 2 for slope in [_slope(phrase)] * len(phrase)]
    return float(np.degrees(np.arctan(np.median(slopes)))) if slopes else 0.0


def _slope(phrase: Floats) -> float:
    """A least-squares slope, drawn towards level where the phrase is short."""
    heights = phrase[:, 3] - phrase[:, 1]
    weights = (heights / heights.max()) ** 2
    xs, ys = phrase[:, ::2].mean(axis=1), phrase[:, 1::2].mean(axis=1)
    xs = xs - np.average(xs, weights=weights)
    return float((weights * xs) @ ys / ((weights * xs) @ xs + heights.max() ** 2 / 2))


def _region(phrase: Floats, to_picture: Matrix, shape: tuple[int, ...]) -> Region:
    slope = _slope(phrase) if len(phrase) > _END_MARKS else 0.0
    level = rotation(np.degrees(np.arctan(slope)) if abs(slope) > _LEVEL_SLOPE else 0)
    halves = (phrase[:, 2:] - phrase[:, :2]) / 2
    centres = (phrase[:, :2] + halves) @ level[:2, :2].T
    height = float(np.average(2 * halves[:, 1], weights=halves[:, 1] ** 2))
    margins = np.array([_SIDE_MARGIN, _TOP_MARGIN]) * height
    low, high = (centres - halves).min(axis=0) - margins, (centres + halves).max(axis=0) + margins
    to_picture = to_picture @ level.T
    margin = (_SIDE_MARGIN - _OVERHANG) * height
    if to_picture[0, 0] == 1:  # upright: stop at the picture's edge, which the networks take note of
        inner_low, inner_high = np.maximum(low, 0).round(), np.minimum(high, shape[::-1]).round()
        margin -= max(inner_low[0] - low[0], high[0] - inner_high[0])
        low, high = inner_low, inner_high
    return Region(to_picture @ shift(*low), float(high[0] - low[0]), float(high[1] - low[1]), margin=margin)
