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


def find_lines(ink: Ink, strokes: NDArray[np.bool_], across: float, down: float) -> Ink:
    """Straight lines that reach at least `across` pixels across, or `down` pixels down."""
    rules = np.zeros_like(ink)
    shortest = min(across, down)
    found = cv2.HoughLinesP(strokes.astype(np.uint8), 1, np.pi / 360, int(shortest / 2), None, shortest, 3)
    for x0, y0, x1, y1 in [] if found is None else found.reshape(-1, 4).astype(np.int32).tolist():
        if abs(x1 - x0) >= across or abs(y1 - y0) >= down:
            along = np.linspace((y0, x0), (y1, x1), 32).round().astype(int)
            cv2.line(rules, (x0, y0), (x1, y1), _above(quantile(ink[along[:, 0], along[:, 1]], 0.7)), 4)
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
        if cv2.contourArea(cv2.convexHull(contours[hole])) > 0.94 * sides[0] * sides[1]:
            return True
        held = [max(cv2.boundingRect(contours[inner])[2:]) for inner in children(hole)]
        return max(held, default=0) > 0.3 * min(sides) > 0.3 * _SMALLEST_CELL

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
            if thickness < 0.12 * min(cv2.boundingRect(contours[cell])[2:]):  # or it is a bold digit's loop
                x, y = contours[cell][:, 0].T
                darkness = _above(2 * quantile(ink[y, x], 0.5))  # the outline has half its line's darkness
                cv2.polylines(
                    rules, [cv2.convexHull(contours[cell])], True, darkness, round(2 * thickness) + 3
                )
    return rules


def _above(darkness: float) -> float:
    return 1.8 * darkness + 0.05
