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
from digitnet.reading.tables.fitting import find_grids
from digitnet.reading.tables.flat import Flat
from digitnet.reading.tables.grid import DRAWN, Grid, columns_only
from digitnet.reading.tables.mesh import Mesh, crossing_groups, fit_lone_columns, fit_mesh, slant
from digitnet.reading.tables.paper import is_squared_paper, paper_lines
from digitnet.reading.tables.tracing import Traces, trace

_WORKING_PIXELS = 1_400_000
_SLANT_PIXELS = 150_000
_STEEPEST = 8  # degrees; tracing copes with 26, and perspective needs the rest
_LOW_PICTURE = 100  # pixels; it holds a row of boxes at most
_MARGIN = 24  # pixels around a flat table
_FEWEST_SIDES = 3  # of such a row
_MANY_EDGES, _LONG_EDGE = 6, 15  # each way; strips
_OVERLAP = 0.3  # of the smaller of two grids


@dataclass(frozen=True)
class Found:
    flat: Flat
    grid: Grid
    paper_lines: float  # the lines of the paper beneath are fainter than this; 0 for plain paper

    @property
    def outline(self) -> Floats:
        xs, ys = self.grid.columns.levels[[0, -1, -1, 0]], self.grid.rows.levels[[0, 0, -1, -1]]
        return self.flat.locate(xs, ys)


def find_ruled(grey: Pixels, pixels: float = _WORKING_PIXELS) -> list[Found]:
    """Return the grids of a dark-on-light picture, looked at with so many pixels. None overlap."""
    small = shrink(grey, (pixels / grey.size) ** 0.5)
    level, to_small = _levelled(small)
    to_picture = np.diag([grey.shape[1] / small.shape[1], len(grey) / len(small), 1]) @ to_small
    down = trace(level)
    if len(down) < (_FEWEST_SIDES if len(level) < _LOW_PICTURE else 1):
        return []
    across = trace(cast(Pixels, cv2.transpose(level)))
    found = []
    for mesh, paper in _meshes(across, down):
        flat = _window(mesh, to_picture)
        seeds = mesh.rows.levels - flat.top, mesh.columns.levels - flat.left
        extents = (_MARGIN, flat.height - _MARGIN), (_MARGIN, flat.width - _MARGIN)
        for grid in find_grids(flat.cut(small, grey.shape[1])[0], seeds, extents, paper):
            if max(grid.shape) > 1:
                found.append(Found(flat, grid, paper))
    if found:
        return _without_overlaps(
            [one for one in found if not is_squared_paper(one.flat, one.grid, grey.shape)]
        )
    edges = min((one.is_edge & (one.lengths > _LONG_EDGE)).sum() for one in (across, down))
    if pixels == _WORKING_PIXELS and edges > _MANY_EDGES:
        return find_ruled(grey, small.size / 6)  # rules so thick that only their edges were traced
    if lone := fit_lone_columns(down, level.shape[1]):
        flat = _window(lone, to_picture)
        return [Found(flat, columns_only(lone.columns.levels - flat.left, _MARGIN, flat.height - _MARGIN), 0)]
    return []


def _meshes(across: Traces, down: Traces) -> Iterator[tuple[Mesh, float]]:
    """A mesh for each drawing, with the darkness of the paper's lines beneath it."""
    for group in crossing_groups(across, down):
        paper = paper_lines(*group)
        drawn = crossing_groups(*(traces.darker_than(paper) for traces in group)) if paper else []
        for curves in drawn or [group]:
            if mesh := fit_mesh(*curves):
                yield mesh, paper if drawn else 0.0


def _window(mesh: Mesh, to_picture: Matrix) -> Flat:
    (top, bottom), (left, right) = mesh.rows.extent, mesh.columns.extent
    size = round(right - left) + 2 * _MARGIN, round(bottom - top) + 2 * _MARGIN
    return Flat(mesh, to_picture, left - _MARGIN, top - _MARGIN, *size)


def _levelled(grey: Pixels) -> tuple[Pixels, Matrix]:
    """The picture turned so that its rules are roughly level, and the way back."""
    degrees = slant(shrink(grey, (_SLANT_PIXELS / grey.size) ** 0.5)) if min(grey.shape) > _LOW_PICTURE else 0
    if abs(degrees) <= _STEEPEST:
        return grey, np.eye(3)
    to_level, (width, height) = turn(grey.shape, degrees)
    back = np.linalg.inv(to_level)
    paper = int(np.median(grey[::8, ::8]))
    return warp(grey, back, (round(width), round(height)), cv2.INTER_LINEAR, paper), back


def _without_overlaps(found: list[Found]) -> list[Found]:
    """A frame, or a desk's grain, shows the table inside it a second time. The best drawn view is kept."""

    def drawn(one: Found) -> float:
        return float(sum(((rules.drawn > DRAWN) - 0.5).sum() for rules in (one.grid.rows, one.grid.columns)))

    kept: list[tuple[Found, Floats]] = []
    for one in sorted(found, key=drawn, reverse=True):
        own = cast(Floats, cv2.convexHull(one.outline))
        shared = (
            cv2.intersectConvexConvex(own, other)[0] >= _OVERLAP * min(map(cv2.contourArea, (own, other)))
            for _, other in kept
        )
        if not any(shared):
            kept.append((one, own))
    return [one for one, _ in kept]
