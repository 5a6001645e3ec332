"""Group a page's marks into phrases, and the phrases into rows in reading order."""

from __future__ import annotations

import cv2
import numpy as np

from digitnet.imaging.pictures import Pixels
from digitnet.reading.marks import weighty_median
from digitnet.reading.region import Matrix, Region, rotation, shift, turn, warp
from digitnet.reading.strip import Floats

_SMALLEST_DIGIT = 8  # pixels high
_WIDEST_GAP = 1.5  # between the marks of one phrase, in their heights
_SIDE_MARGIN, _TOP_MARGIN = 0.8, 0.4


def find_regions(mask: Pixels, shape: tuple[int, ...], degrees: float) -> list[Region]:
    """Return the phrases of a mask of marks, in reading order once it is turned anticlockwise.

    `shape` is the picture's, of which the mask may be a smaller copy.
    """
    phrases, to_picture = _phrases(mask, shape, degrees)
    for estimate, least in ((_slant_of_neighbours, 8), (_slant_of_phrases, 2)):
        if phrases and abs(slant := estimate(phrases)) > least:
            degrees += slant
            phrases, to_picture = _phrases(mask, shape, degrees)
    scale = shape[0] / mask.shape[0]
    return [
        _region(phrase * scale, to_picture, row, shape)
        for row, members in enumerate(_rows(phrases))
        for phrase in sorted(members, key=lambda phrase: phrase[:, 0].min())
    ]


def _phrases(mask: Pixels, shape: tuple[int, ...], degrees: float) -> tuple[list[Floats], Matrix]:
    """Each phrase's (n, 4) boxes in the turned mask, and the way from there, scaled, to the picture."""
    to_turned, (width, height) = turn(mask.shape, degrees)
    turned = warp(mask, np.linalg.inv(to_turned), (round(width), round(height)), cv2.INTER_NEAREST, beyond=0)
    to_picture = np.linalg.inv(turn(shape, degrees)[0])
    stats = cv2.connectedComponentsWithStats(turned)[2][1:].astype(np.float32)
    stats = stats[(stats[:, 2:4].max(axis=1) > 3)]
    boxes = _join_pieces(np.c_[stats[:, :2], stats[:, :2] + stats[:, 2:4]])
    heights = boxes[:, 3] - boxes[:, 1]
    boxes, heights = boxes[heights >= _SMALLEST_DIGIT], heights[heights >= _SMALLEST_DIGIT]
    usual = weighty_median(heights)
    sliver = (heights > 2 * usual) & (heights > 5 * (boxes[:, 2] - boxes[:, 0]))  # a margin or an edge
    large = boxes[(heights >= 0.3 * usual) & ~sliver]
    # Much smaller marks are specks and points, unless several stand in a row away from the rest.
    reach = large + np.array([-0.8, -0.3, 0.8, 0.3], np.float32) * (large[:, 3] - large[:, 1])[:, None]
    small = [
        phrase
        for phrase in _chain(boxes[heights < 0.3 * usual])
        if len(phrase) > 1
        and not ((reach[:, :2] < phrase[0, 2:]) & (reach[:, 2:] > phrase[0, :2])).all(axis=1).any()
    ]
    return _chain(_split_stacked(large, usual)) + small, to_picture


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
        fits = (shared > 0.4 * (right - left)) & (gap < 0.1 * heights + 1) & (joined < 1.6 * heights)
        fits &= (heights < 6 * max(right - left, bottom - top)) & (
            (gap > -0.5 * (bottom - top)) | (heights < 2.5 * (bottom - top))
        )
        if fits.any():
            host = larger[fits.argmax()]
            host[:] = min(host[0], left), min(host[1], top), max(host[2], right), max(host[3], bottom)
            kept[index] = False
    return boxes[kept]


def _split_stacked(boxes: Floats, usual: float) -> Floats:
    """Halve a mark that has two lines beside it: it is two digits that touch, one above the other."""
    middles, parts = boxes[:, 1::2].mean(axis=1), []
    for left, top, right, bottom in boxes:
        if 1.7 * usual < bottom - top < 3 * usual:
            beside = middles[(boxes[:, 0] < right + 2 * usual) & (boxes[:, 2] > left - 2 * usual)]
            if all((abs(beside - y) < 0.35 * usual).any() for y in (top + usual / 2, bottom - usual / 2)):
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
        fits = (shared > np.where(gaps < 0.5, 0.25, 0.45)) & (gaps < _WIDEST_GAP) & (taller < 3.4 * shorter)
        if fits.any():
            index = int(np.where(fits, np.maximum(gaps, 0) - 2 * shared * shorter / taller, np.inf).argmin())
            phrases[index].append(box)
            # A comma barely moves it.
            pull = 0.7 * min(1.0, (bottom - top) / (bottoms[index] - tops[index])) ** 3
            ends[index, 1:] += pull * (box[1::2] - ends[index, 1:])
            ends[index, 0] = max(ends[index, 0], right)
        else:
            ends[len(phrases)] = right, top, bottom
            phrases.append([box])
    return [np.array(phrase) for phrase in phrases]


def _rows(phrases: list[Floats]) -> list[list[Floats]]:
    """Gather phrases that stand side by side into rows, from the top down."""
    rows: list[list[Floats]] = []
    ends = np.zeros((len(phrases), 4), np.float32)  # right end, top and bottom there; the first's middle
    for phrase in sorted(phrases, key=lambda phrase: phrase[0, 0]):
        top, bottom = phrase[:3, 1::2].mean(axis=0)
        rights, tops, bottoms, _ = ends[: len(rows)].T
        shared = (np.minimum(bottoms, bottom) - np.maximum(tops, top)) / np.minimum(
            bottoms - tops, bottom - top
        )
        shared[rights > phrase[0, 2]] = 0
        if len(rows) and shared.max() > 0.3:
            index = int(shared.argmax())
            rows[index].append(phrase)
        else:
            index, ends[len(rows), 3] = len(rows), (top + bottom) / 2
            rows.append([phrase])
        ends[index, :3] = phrase[:, 2].max(), *phrase[-3:, 1::2].mean(axis=0)
    return [rows[index] for index in np.argsort(ends[: len(rows), 3])]


def _slant_of_neighbours(phrases: list[Floats]) -> float:
    """Degrees, roughly, from each mark to the next on its right; 0 where these disagree."""
    boxes = np.concatenate(phrases)
    centres = boxes[:, ::2].mean(axis=1) + 1j * boxes[:, 1::2].mean(axis=1)
    sample = slice(None, None, len(boxes) // 200 + 1)
    ways = centres - centres[sample, None]
    distances = np.where(ways.real > 1.2 * abs(ways.imag), abs(ways), np.inf)
    nearest = ways[np.arange(len(ways)), distances.argmin(axis=1)]
    angles = np.angle(nearest[distances.min(axis=1) < 2.8 * (boxes[sample, 3] - boxes[sample, 1])], deg=True)
    if len(angles) < 4 or np.median(abs(angles - np.median(angles))) > 0.5 * abs(np.median(angles)):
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
    return float((weights * xs) @ ys / ((weights * xs) @ xs + 0.5 * heights.max() ** 2))


def _region(phrase: Floats, to_picture: Matrix, row: int, shape: tuple[int, ...]) -> Region:
    slope = _slope(phrase) if len(phrase) > 3 else 0.0
    level = rotation(np.degrees(np.arctan(slope)) if abs(slope) > 0.03 else 0)
    halves = (phrase[:, 2:] - phrase[:, :2]) / 2
    centres = (phrase[:, :2] + halves) @ level[:2, :2].T
    height = float(np.average(2 * halves[:, 1], weights=halves[:, 1] ** 2))
    margins = np.array([_SIDE_MARGIN, _TOP_MARGIN]) * height
    low, high = (centres - halves).min(axis=0) - margins, (centres + halves).max(axis=0) + margins
    to_picture = to_picture @ level.T
    margin = (_SIDE_MARGIN - 0.15) * height
    if to_picture[0, 0] == 1:  # upright: stop at the picture's edge, which the networks take note of
        inner_low, inner_high = np.maximum(low, 0).round(), np.minimum(high, shape[::-1]).round()
        margin -= max(inner_low[0] - low[0], high[0] - inner_high[0])
        low, high = inner_low, inner_high
    return Region(to_picture @ shift(*low), float(high[0] - low[0]), float(high[1] - low[1]), row, margin)
