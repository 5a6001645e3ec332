"""Measure the ink in a flat picture of a table, and take the rules out of it.

Ink is worked on as optical density, in which a stroke and a rule add up where they cross.
"""

from __future__ import annotations

from itertools import pairwise, product
from typing import Any, cast

import cv2
import numpy as np

from digitnet.imaging.ink import Ink, find_paper
from digitnet.imaging.pictures import Pixels
from digitnet.reading.tables.grid import Grid

_UNITS = 100  # of density, so that it fits a byte
_DENSITY = np.round(_UNITS * np.log(271 / (np.arange(256) + 16))).clip(0, 255).astype(np.uint8)  # by grey
_INK = (1 - np.exp(-np.arange(256) / _UNITS)).astype(np.float32)  # by density
_GENEROUS = 1.3  # a rule's darkness varies along it, so more is taken out than its least
_PARTLY_DRAWN = 0.3  # of a side, along which its rule is then taken out
_USUAL, _USUAL_IF_DOTTED = 0.5, 0.85  # the quantile along a rule that gives its darkness
_CORE = 0.35  # of that darkness

# Of the pitch, which counts up to so many pixels:
_LARGEST_PITCH = 120
_WIDEST_STROKE, _LONGER_THAN_STROKES, _PAPER_LINE = 0.45, 0.85, 0.8

# Light writing stands out from its cell's mean: by more than the darkest does, by a part of it, and in greys.
_OVER_DARKEST, _OF_MEAN, _LEAST_LIGHTER = 1.3, 0.25, 20


def table_ink(grey: Pixels, grid: Grid, paper_lines: float) -> tuple[Ink, Pixels]:
    """Return the ink without the rules and the paper's lines, and a mask of where the rules were."""
    pitch = min(grid.pitch, _LARGEST_PITCH)
    widest_stroke = max(11, int(_WIDEST_STROKE * pitch)) | 1
    ink = _density(grey, widest_stroke)
    clean, on_rules = ink.copy(), np.zeros_like(ink)
    turned = _bytes(cv2.transpose(ink))
    # Before any is taken out, as a gap in one rule would break the rules that cross it.
    rules = (
        [*_find_rules(ink, on_rules, grid, pitch)],
        [*_find_rules(turned, on_rules.T, grid.transposed, pitch)],
    )
    for view, found in zip((clean, clean.T), rules, strict=True):
        for rows, rule, _ in found:
            view[rows] -= np.minimum(view[rows], rule)
    for view, whole, found in zip((clean, clean.T), (ink, turned), rules, strict=True):
        for rows, rule, thickness in found:  # join the ends of each stroke that a dark rule hid
            joined = _morph(view[rows], cv2.MORPH_CLOSE, thickness + 2 | 1, 3)
            np.maximum(view[rows], np.minimum(np.minimum(joined, whole[rows]), rule), out=view[rows])
    if paper_lines:
        most = int(-1.1 * _UNITS * np.log(1 - min(paper_lines, 0.5)))
        length = int(_PAPER_LINE * pitch) | 1
        for across, along in (((3, 1), (1, length)), ((1, 3), (length, 1))):
            lines = _morph(_morph(ink, cv2.MORPH_DILATE, *across), cv2.MORPH_OPEN, *along)
            clean = _bytes(cv2.subtract(clean, np.minimum(cv2.convertScaleAbs(lines, alpha=_GENEROUS), most)))
    _invert_dark_cells(clean, grey, grid, widest_stroke)
    return cast(Ink, cv2.LUT(clean, _INK)), on_rules


def _density(grey: Pixels, widest_stroke: float) -> Pixels:
    return _bytes(cv2.subtract(cv2.LUT(grey, _DENSITY), cv2.LUT(find_paper(grey, widest_stroke), _DENSITY)))


def _find_rules(ink: Pixels, on_rules: Pixels, grid: Grid, pitch: float) -> list[tuple[slice, Pixels, int]]:
    """Each rule that runs across: the rows around it, its ink there, and its thickness. Marks `on_rules`."""
    rules, found = grid.rows, []
    reach, length = round(5 + 0.1 * pitch), round(_LONGER_THAN_STROKES * pitch) | 1
    crossings = grid.columns.levels.astype(int)
    for index in np.flatnonzero(rules.darkness):
        rows = slice(max(0, int(rules.spans[index, 0]) - reach), int(rules.spans[index, 1]) + reach + 2)
        band = ink[rows]
        is_drawn = np.zeros(ink.shape[1], bool)
        for (start, end), drawn in zip(pairwise(crossings), rules.drawn[index], strict=True):
            is_drawn[max(0, start - 2) : end + 3] |= drawn > _PARTLY_DRAWN
        if not is_drawn.any():
            continue
        samples = np.sort(band[:, np.flatnonzero(is_drawn)[::3]], kind="stable")
        profile = samples[:, int(samples.shape[1] * (_USUAL_IF_DOTTED if rules.dotted[index] else _USUAL))]
        # The rule is whatever is longer than a stroke can be, once its gaps are closed.
        long = _morph(band, cv2.MORPH_OPEN, 1, length)
        wavering = _morph(_morph(band, cv2.MORPH_DILATE, 3, 1), cv2.MORPH_OPEN, 1, length)
        bridged = _morph(_morph(band, cv2.MORPH_CLOSE, 1, length), cv2.MORPH_OPEN, 1, length)
        rule = np.maximum(cv2.addWeighted(long, 0.5, wavering, 0.5, 0), np.minimum(bridged, profile[:, None]))
        grain = int(profile.min())
        rule = cv2.convertScaleAbs(
            _morph(np.maximum(rule, grain) - grain, cv2.MORPH_DILATE, 1, 7), alpha=_GENEROUS
        )
        is_core = profile > grain + _CORE * np.ptp(profile)
        on_rules[rows] |= is_core[:, None] & is_drawn
        found.append((rows, _bytes(rule), int(is_core.sum())))
    return found


def _invert_dark_cells(ink: Pixels, grey: Pixels, grid: Grid, widest_stroke: int) -> None:
    """Headers are often light on dark. Most of such a cell is near its darkest, not its lightest."""
    inset = round(2 + 0.06 * min(grid.pitch, 100))
    rows, columns = (
        [(int(start) + inset, int(end) - inset + 1) for (_, start), (end, _) in pairwise(rules.spans)]
        for rules in (grid.rows, grid.columns)
    )
    for (top, bottom), (left, right) in product(rows, columns):
        if min(bottom - top, right - left) < 6:
            continue
        cell = grey[top:bottom, left:right]
        usual = cv2.mean(cell)[0]
        darkest, lightest, *_ = cv2.minMaxLoc(cell)
        if lightest - usual < max(_OVER_DARKEST * (usual - darkest), _OF_MEAN * usual, _LEAST_LIGHTER):
            continue
        if cell[[0, 0, -1, -1], [0, -1, 0, -1]].max() < (usual + lightest) / 2:  # a shadow has a lit corner
            ink[top - inset : bottom + inset, left - inset : right + inset] = 0
            ink[top:bottom, left:right] = _density(int(lightest) - cell + int(darkest), widest_stroke)


def _morph(image: Pixels, operation: int, height: int, width: int) -> Pixels:
    return _bytes(
        cv2.morphologyEx(np.ascontiguousarray(image), operation, np.ones((height, width), np.uint8))
    )


def _bytes(image: Any) -> Pixels:
    return cast(Pixels, image)
