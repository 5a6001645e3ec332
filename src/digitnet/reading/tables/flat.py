"""A part of the picture, seen through a mesh so that its rules are straight."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.ink import resize
from digitnet.imaging.pictures import Pixels
from digitnet.reading.region import Matrix
from digitnet.reading.strip import Floats
from digitnet.reading.tables.mesh import Mesh

_COARSE = 8  # the mapping is worked out at every so many pixels, and interpolated between them


@dataclass(frozen=True)
class Flat:
    """A window on a mesh. Its pixel (0, 0) is the mesh's (left, top), and it magnifies by `zoom`."""

    mesh: Mesh
    to_picture: Matrix  # from where the mesh was traced
    left: float
    top: float
    width: int
    height: int
    zoom: float = 1.0

    @property
    def picture_scale(self) -> float:
        """The zoom at which the window has all of the picture's detail."""
        return float(np.hypot(*self.to_picture[0, :2]))

    def near(self, points: Floats) -> Matrix:
        """For each of (n, 2) points, the matrix that takes its surroundings to the picture."""
        around = points[:, None] + np.array([(0, 0), (8, 0), (0, 8)], np.float32)
        found, ones = self.locate(*np.moveaxis(around - 0.5, 2, 0)), np.ones((len(points), 3, 1))
        return np.linalg.solve(np.dstack([around, ones]), np.dstack([found, ones])).transpose(0, 2, 1)

    def locate(self, xs: Floats, ys: Floats) -> Floats:
        """Return the picture's (..., 2) points for pixels of the window."""
        x, y = self.mesh.locate(np.float32(self.left) + xs / self.zoom, np.float32(self.top) + ys / self.zoom)
        points = np.stack([x, y], axis=-1) + 0.5  # matrices count from a pixel's corner
        return cast(Floats, (points @ self.to_picture[:2, :2].T + self.to_picture[:2, 2]).astype(np.float32))

    def cut(self, grey: Pixels, picture_width: int) -> tuple[Pixels, NDArray[np.bool_]]:
        """Return the window's pixels from the picture or a smaller copy, and which lie beyond it."""
        # One more point all round, as resizing does not interpolate beyond the outermost.
        xs, ys = (
            ((np.arange(-1, size // _COARSE + 2) + 0.5) * _COARSE - 0.5).astype(np.float32)
            for size in (self.width, self.height)
        )
        coarse = self.locate(xs, ys[:, None]) * np.float32(grey.shape[1] / picture_width) - np.float32(0.5)
        places = resize(coarse, len(xs) * _COARSE, len(ys) * _COARSE)[_COARSE:, _COARSE:]
        places = places[: self.height, : self.width]
        beyond = cv2.inRange(places, np.array([-1.0, -1.0]), np.array(grey.shape[::-1], float)) == 0
        return cast(
            Pixels, cv2.remap(grey, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        ), beyond
