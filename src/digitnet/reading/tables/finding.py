"""Find the grids of rules in a picture."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

import cv2
import numpy as np

from digitnet.imaging.ink import shrink
from digitnet.imaging.pictures import Pixels
from digitnet.reading.region import turn, warp
from digitnet.reading.tables.flat import Flat
from digitnet.reading.tables.grid import Grid, find_grids
from digitnet.reading.tables.mesh import find_meshes, slant
from digitnet.reading.tables.paper import is_paper
from digitnet.reading.tables.tracing import trace

_WORKING_PIXELS = 1_400_000
_MARGIN = 24


def find_ruled(grey: Pixels) -> Iterator[tuple[Flat, Grid]]:
    small = shrink(grey, (_WORKING_PIXELS / grey.size) ** 0.5)
    to_picture = np.diag([grey.shape[1] / small.shape[1], len(grey) / len(small), 1])
    level, degrees = small, slant(shrink(small, (250_000 / small.size) ** 0.5))
    if abs(degrees) > 8:
        to_level, (width, height) = turn(small.shape, degrees)
        level = warp(
            small,
            np.linalg.inv(to_level),
            (round(width), round(height)),
            cv2.INTER_LINEAR,
            int(np.median(small[::8, ::8])),
        )
        to_picture = to_picture @ np.linalg.inv(to_level)
    for mesh in find_meshes(trace(cast(Pixels, cv2.transpose(level))), trace(level))[:12]:
        (top, bottom), (left, right) = mesh.rows.extent, mesh.columns.extent
        size = round(right - left) + 2 * _MARGIN, round(bottom - top) + 2 * _MARGIN
        flat = Flat(mesh, to_picture, left - _MARGIN, top - _MARGIN, *size)
        seeds = mesh.rows.levels - flat.top, mesh.columns.levels - flat.left
        extents = (_MARGIN, flat.height - _MARGIN), (_MARGIN, flat.width - _MARGIN)
        for grid in find_grids(flat.cut(small, grey.shape[1]), seeds, extents):
            if not is_paper(flat, grid, grey.shape):
                yield flat, grid
