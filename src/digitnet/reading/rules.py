"""Find what was ruled or drawn around the writing.

Both functions return, for each pixel, how dark ink must be to count as writing there: 0 off the lines.
"""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.ink import Ink, quantile
from digitnet.imaging.pictures import Pixels

_SMALLEST_CELL = 16  # pixels
_NEXT, _FIRST_CHILD = 0, 2  # columns of OpenCV's tree of contours

_ANGLE_STEP = np.pi / 360  # half a degree: a pixel in about a hundred
_WIDEST_BREAK, _LINE_WIDTH = 3, 4  # pixels: in a faint line, and of what is marked as lying on it
_SAMPLES, _DARK_SAMPLE = 32, 0.7  # a line's darkness is this quantile of so many points, as some miss it

_RECTANGULAR = 0.94  # of its rectangle that a cell's hole fills; an ellipse fills 0.79
_CONTENT = 0.3  # of its shorter side: a hole of another shape is a ring if it holds so large a mark
_THICKEST_FRAME = 0.12  # of its hole's shorter side; thicker is a bold digit's loop
_FRAME_BLUR = 3  # pixels, added to the width that is marked

_CROSSING, _NOISE = 1.8, 0.05  # a stroke over a line is so many times as dark as the line, and so much more


def find_lines(ink: Ink, strokes: NDArray[np.bool_], across: float, down: float) -> Ink:
    """Straight lines that reach at least `across` pixels across, or `down` pixels down."""
    rules = np.zeros_like(ink)
    shortest = min(across, down)
    mask = strokes.astype(np.uint8)
    found = cv2.HoughLinesP(mask, 1, _ANGLE_STEP, int(shortest / 2), None, shortest, _WIDEST_BREAK)
    for x0, y0, x1, y1 in [] if found is None else found.reshape(-1, 4).astype(np.int32).tolist():
        if abs(x1 - x0) >= across or abs(y1 - y0) >= down:
            along = np.linspace((y0, x0), (y1, x1), _SAMPLES).round().astype(int)
            darkness = quantile(ink[along[:, 0], along[:, 1]], _DARK_SAMPLE)
            cv2.line(rules, (x0, y0), (x1, y1), _above(darkness), _LINE_WIDTH)
    return rules


def find_frames(ink: Ink, mask: Pixels) -> Ink:
    """The cells of tables and forms, and rings drawn around a number.

    A cell is a hole in a mark. Its convex outline is the frame, so a digit that touches it is kept.
    """
    rules = np.zeros_like(ink)
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_TREE, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return rules
    tree = hierarchy[0].tolist()

    def children(parent: int) -> list[int]:
        found = [tree[parent][_FIRST_CHILD]]
        while found[-1] >= 0:
            found.append(tree[found[-1]][_NEXT])
        return found[:-1]

    def is_cell(hole: int) -> bool:
        sides = cv2.minAreaRect(contours[hole])[1]
        if cv2.contourArea(cv2.convexHull(contours[hole])) > _RECTANGULAR * sides[0] * sides[1]:
            return True
        held = [max(cv2.boundingRect(contours[inner])[2:]) for inner in children(hole)]
        return min(sides) > _SMALLEST_CELL and max(held, default=0) > _CONTENT * min(sides)

    for mark, outline in enumerate(contours):
        if cv2.contourArea(outline, oriented=True) > 0:  # holes run the other way round
            continue
        holes = [
            hole for hole in children(mark) if min(cv2.boundingRect(contours[hole])[2:]) > _SMALLEST_CELL
        ]
        cells = [hole for hole in holes if is_cell(hole)]
        if not cells:
            continue
        edges = [contours[index] for index in (mark, *children(mark))]
        area = 2 * cv2.contourArea(outline) - sum(map(cv2.contourArea, edges))
        thickness = 2 * area / sum(cv2.arcLength(edge, closed=True) for edge in edges)
        for cell in cells:
            if thickness < _THICKEST_FRAME * min(cv2.boundingRect(contours[cell])[2:]):
                x, y = contours[cell][:, 0].T
                darkness = _above(2 * quantile(ink[y, x], 0.5))  # the outline has half its line's darkness
                frame = cv2.convexHull(contours[cell])
                cv2.polylines(rules, [frame], True, darkness, round(2 * thickness) + _FRAME_BLUR)
    return rules


def _above(darkness: float) -> float:
    return _CROSSING * darkness + _NOISE
