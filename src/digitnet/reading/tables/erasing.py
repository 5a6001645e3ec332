"""Measure the ink in a flat picture of a table, and take the rules out of it."""

from __future__ import annotations

from itertools import pairwise, product
from typing import cast

import cv2
import numpy as np

from digitnet.imaging.ink import Ink, find_paper
from digitnet.imaging.pictures import Pixels
from digitnet.reading.tables.grid import Grid, Rules


def table_ink(grey: Pixels, grid: Grid) -> tuple[Ink, Pixels]:
    """Return the ink without the rules, and a mask of where they were."""
    widest_stroke = max(9, 0.45 * grid.pitch)
    ink = _density(grey, widest_stroke)
    on_rules = np.zeros(ink.shape, np.uint8)
    across = _rule_ink(ink, on_rules, grid.rows, grid)
    down = _rule_ink(ink.T, on_rules.T, grid.columns, grid.transposed).T
    rules = cv2.add(across, down)
    clean = cv2.subtract(ink, rules)
    # A stroke that crosses a dark rule is hidden by it. Join its two ends again.
    thickness = int(np.median([_thickness(on_rules, grid.rows), _thickness(on_rules.T, grid.columns)])) | 1
    for shape, where in (((thickness + 2, 3), across), ((3, thickness + 2), down)):
        joined = cv2.morphologyEx(clean, cv2.MORPH_CLOSE, np.ones(shape, np.uint8))
        clean = cv2.max(clean, cv2.min(cv2.min(joined, ink), np.ascontiguousarray(where)))
    _invert_dark_cells(cast(Pixels, clean), grey, on_rules, grid, widest_stroke)
    return cast(Ink, cv2.LUT(clean, _INK)), on_rules


_UNITS = 100  # of optical density, in which the inks of a stroke and of a rule add up
_DENSITY = np.round(_UNITS * np.log(271 / (np.arange(256) + 16))).clip(0, 255).astype(np.uint8)
_INK = (1 - np.exp(-np.arange(256) / _UNITS)).astype(np.float32)


def _density(grey: Pixels, widest_stroke: float) -> Pixels:
    return cast(
        Pixels, cv2.subtract(cv2.LUT(grey, _DENSITY), cv2.LUT(find_paper(grey, widest_stroke), _DENSITY))
    )


def _rule_ink(ink: Pixels, on_rules: Pixels, rules: Rules, grid: Grid) -> Pixels:
    """The ink of the rules that run across: near each level, whatever is longer than a stroke can be."""
    found = np.zeros(ink.shape, np.uint8)
    reach, length = round(4 + 0.1 * grid.pitch), round(0.8 * grid.pitch) | 1
    left, right = grid.columns.spans[0, 0].astype(int), grid.columns.spans[-1, 1].astype(int)
    for (first, last), drawn, darkness, dotted in zip(
        rules.spans.astype(int), rules.drawn, rules.darkness, rules.dotted, strict=True
    ):
        if not darkness:
            continue
        rows = slice(max(0, first - reach), last + reach + 2)
        band = np.ascontiguousarray(ink[rows])
        bridged = (
            cv2.morphologyEx(band, cv2.MORPH_CLOSE, np.ones((1, length // 3), np.uint8)) if dotted else band
        )
        long = cv2.morphologyEx(bridged, cv2.MORPH_OPEN, np.ones((1, length), np.uint8))
        # Where a rule wavers, its edge is not long in any one row of pixels.
        wide = cv2.morphologyEx(
            cv2.dilate(bridged, np.ones((3, 1), np.uint8)), cv2.MORPH_OPEN, np.ones((1, length), np.uint8)
        )
        long = cv2.dilate(cv2.max(long, cv2.addWeighted(long, 0.5, wide, 0.5, 0)), np.ones((1, 7), np.uint8))
        grain = int(np.median(long[:, ::8].min(axis=0)))
        long = cv2.convertScaleAbs(np.maximum(long, grain) - grain, alpha=1.35)
        np.maximum(found[rows], long, out=found[rows])
        profile = np.sort(band[:, left:right:4], kind="stable")[
            :, int((right - left) // 4 * (0.9 if dotted else 1 - 0.5 * max(drawn.mean(), 0.1)) - 1)
        ]
        core = np.flatnonzero(profile >= profile.min() + 0.3 * np.ptp(profile))
        zone = on_rules[rows][max(0, core[0] - 1) : core[-1] + 2]
        for (start, end), side in zip(pairwise(grid.columns.levels.astype(int)), drawn, strict=True):
            if side > 0.3:
                zone[:, max(0, start - reach) : end + reach] = 1
    return found


def _thickness(on_rules: Pixels, rules: Rules) -> float:
    return float(np.median(on_rules[:, ::5].sum(axis=0)) / max(1, np.count_nonzero(rules.darkness)))


def _invert_dark_cells(ink: Pixels, grey: Pixels, on_rules: Pixels, grid: Grid, widest_stroke: float) -> None:
    """Headers are often light on dark. Most of such a cell is near its darkest, not its lightest."""
    inset = round(2 + 0.08 * grid.pitch)
    rows, columns = (
        [
            (int(start) + inset, int(end) - inset + 1)
            for start, end in zip(rules.spans[:-1, 1], rules.spans[1:, 0], strict=True)
        ]
        for rules in (grid.rows, grid.columns)
    )
    for (top, bottom), (left, right) in product(rows, columns):
        cell = grey[top:bottom, left:right]
        if top + 5 > bottom or left + 5 > right or min(cell.shape) < 5:
            continue
        usual = cv2.mean(cell)[0]
        darkest, lightest, *_ = cv2.minMaxLoc(cell)
        if lightest - usual > max(1.5 * (usual - darkest), 0.25 * usual, 20):
            ink[top - inset : bottom + inset, left - inset : right + inset] = 0
            ink[top:bottom, left:right] = _density(int(lightest) - cell + int(darkest), widest_stroke)
