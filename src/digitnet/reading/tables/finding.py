"""Find the grids of rules in a picture."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from digitnet.imaging.ink import shrink
from digitnet.imaging.pictures import Pixels
from digitnet.reading.region import Matrix, turn, warp
from digitnet.reading.strip import Floats
from digitnet.reading.tables.flat import Flat
from digitnet.reading.tables.grid import Grid, find_grids
from digitnet.reading.tables.mesh import crossing_groups, fit_mesh, slant
from digitnet.reading.tables.paper import is_squared_paper, paper_lines
from digitnet.reading.tables.tracing import Traces, trace

_WORKING_PIXELS = 1_400_000
_SLANT_PIXELS = 150_000
_STEEPEST = 8  # degrees; tracing copes with 26, and perspective needs the rest
_MARGIN = 24  # pixels around a flat table


@dataclass(frozen=True)
class Found:
    flat: Flat
    grid: Grid
    paper_lines: float  # the lines of the paper beneath are fainter than this; 0 for plain paper

    @property
    def outline(self) -> Floats:
        xs, ys = self.grid.columns.levels[[0, -1, -1, 0]], self.grid.rows.levels[[0, 0, -1, -1]]
        return self.flat.locate(xs, ys)


def find_ruled(grey: Pixels) -> list[Found]:
    """Return the grids of a dark-on-light picture. None overlaps another."""
    small = shrink(grey, (_WORKING_PIXELS / grey.size) ** 0.5)
    level, to_small = _levelled(small)
    to_picture = np.diag([grey.shape[1] / small.shape[1], len(grey) / len(small), 1]) @ to_small
    found = []
    for across, down, paper in _drawings(level):
        if (mesh := fit_mesh(across, down)) is None:
            continue
        (top, bottom), (left, right) = mesh.rows.extent, mesh.columns.extent
        size = round(right - left) + 2 * _MARGIN, round(bottom - top) + 2 * _MARGIN
        flat = Flat(mesh, to_picture, left - _MARGIN, top - _MARGIN, *size)
        seeds = mesh.rows.levels - flat.top, mesh.columns.levels - flat.left
        extents = (_MARGIN, flat.height - _MARGIN), (_MARGIN, flat.width - _MARGIN)
        grids = find_grids(flat.cut(small, grey.shape[1])[0], seeds, extents, paper)
        found += [
            Found(flat, grid, paper)
            for grid in grids
            if max(grid.shape) > 1 and not is_squared_paper(flat, grid, grey.shape)
        ]
    return _without_overlaps(found)


def _drawings(grey: Pixels) -> Iterator[tuple[Traces, Traces, float]]:
    """The groups of crossing curves, each with the darkness of the paper's lines beneath it."""
    for across, down in crossing_groups(trace(cast(Pixels, cv2.transpose(grey))), trace(grey)):
        if paper := paper_lines(across, down):
            groups = crossing_groups(across.darker_than(paper), down.darker_than(paper))
            if groups:
                yield from ((*group, paper) for group in groups)
                continue
        yield across, down, 0.0


def _levelled(grey: Pixels) -> tuple[Pixels, Matrix]:
    """The picture turned so that its rules are roughly level, and the way back."""
    degrees = slant(shrink(grey, (_SLANT_PIXELS / grey.size) ** 0.5)) if min(grey.shape) > 100 else 0
    if abs(degrees) <= _STEEPEST:
        return grey, np.eye(3)
    to_level, (width, height) = turn(grey.shape, degrees)
    back = np.linalg.inv(to_level)
    return warp(
        grey, back, (round(width), round(height)), cv2.INTER_LINEAR, int(np.median(grey[::8, ::8]))
    ), back


def _without_overlaps(found: list[Found]) -> list[Found]:
    """A frame, or a desk's grain, shows the table inside it a second time. The best drawn view is kept."""

    def drawn(one: Found) -> float:
        return float(sum(((rules.drawn > 0.8) - 0.5).sum() for rules in (one.grid.rows, one.grid.columns)))

    kept: list[tuple[Found, Floats]] = []
    for one in sorted(found, key=drawn, reverse=True):
        own = cast(Floats, cv2.convexHull(one.outline))
        if all(
            cv2.intersectConvexConvex(own, other)[0] < 0.3 * min(cv2.contourArea(own), cv2.contourArea(other))
            for _, other in kept
        ):
            kept.append((one, own))
    return [one for one, _ in kept]
