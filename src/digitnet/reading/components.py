"""The connected marks of a mask."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.pictures import Pixels

_EDGE = 2  # pixels; a mark this near the picture's edge may go on beyond it


class Components:
    """A page is mostly paper, so only the marks' own pixels are kept and measured. Arrays are by mark."""

    def __init__(self, mask: NDArray[np.bool_] | Pixels) -> None:
        count, labels = cv2.connectedComponents(mask.view(np.uint8))
        self._shape, self._pixels = mask.shape, np.flatnonzero(mask.view(np.bool_))
        self._marks = labels.ravel()[self._pixels].astype(np.intp) - 1  # of each of those pixels
        self.areas = np.bincount(self._marks, minlength=count - 1)
        starts, ends = np.full((2, count - 1), max(mask.shape)), np.zeros((2, count - 1), int)
        for start, end, places in zip(starts, ends, divmod(self._pixels, mask.shape[1])[::-1], strict=True):
            np.minimum.at(start, self._marks, places)
            np.maximum.at(end, self._marks, places + 1)
        self.boxes = np.concatenate([starts, ends]).T  # left, top, right, bottom
        self.widths, self.heights = ends - starts
        self.long, self.short = np.maximum(self.widths, self.heights), np.minimum(self.widths, self.heights)
        self.at_edge = ((starts.T < _EDGE) | (np.array(mask.shape[::-1]) - _EDGE < ends.T)).any(axis=1)

    def count(self, where: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Return how many of each mark's pixels are true in another mask."""
        return np.bincount(self._marks[where.ravel()[self._pixels]], minlength=len(self.areas))

    def only(self, kept: NDArray[np.bool_]) -> Pixels:
        """Return a mask of the marks that are kept."""
        mask = np.zeros(self._shape, np.uint8)
        mask.ravel()[self._pixels] = kept[self._marks]
        return mask
