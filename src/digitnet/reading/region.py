"""A turned rectangle of a picture, and the way between its pixels and the picture's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.ink import shrink
from digitnet.imaging.pictures import Pixels
from digitnet.reading.result import Box
from digitnet.reading.strip import TALLEST_REGION, Floats

# 3x3, acting on (x, y, 1); a pixel's corner is at whole numbers.
Matrix: TypeAlias = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Region:
    """A turned rectangle of the picture that holds one phrase, in the picture's own scale."""

    to_picture: Matrix
    width: float
    height: float
    row: int = 0
    margin: float = 0.0  # at each end; what lies there belongs to another phrase
    is_whole: bool = False
    is_minor: bool = False  # its marks are so small that they may be specks

    @classmethod
    def whole(cls, shape: tuple[int, ...], degrees: float) -> Region:
        """Return the whole picture, turned anticlockwise."""
        if degrees == 0:
            return cls(np.eye(3), shape[1], shape[0], is_whole=True)
        to_turned, (width, height) = turn(shape, degrees)
        return cls(np.linalg.inv(to_turned), width, height, is_whole=True)

    def grown(self, margin: float) -> Region:
        """Return the region with a margin all round; beyond the picture there is blank paper."""
        width, height = self.width + 2 * margin, self.height + 2 * margin
        return replace(self, to_picture=self.to_picture @ shift(-margin, -margin), width=width, height=height)

    def gap_to(self, others: list[Region]) -> float:
        """About how many pixels lie between this and the nearest of some regions that are turned alike."""
        corners = (
            np.array([other.to_picture[:, 2] for other in others]) @ np.linalg.inv(self.to_picture)[:2].T
        )
        sizes = [(other.width, other.height) for other in others]
        gaps = np.maximum(corners - (self.width, self.height), -corners - sizes)
        return float(np.hypot(*gaps.clip(min=0).T).min())

    def cut(self, grey: Pixels) -> Pixels:
        """Return the region's pixels, upright and no larger than is useful."""
        scale = min(1.0, TALLEST_REGION / self.height)
        left, top, right, bottom = self.box(np.array([0, 0, self.width, self.height], np.float32), grey.shape)
        piece = shrink(grey[top:bottom, left:right], scale)
        if self.to_picture[0, 0] == 1 and (right - left, bottom - top) == (self.width, self.height):
            return piece
        size = max(1, round(self.width * scale)), max(1, round(self.height * scale))
        to_piece = np.diag([piece.shape[1] / (right - left), piece.shape[0] / (bottom - top), 1])
        to_piece = to_piece @ shift(-left, -top) @ self.to_picture @ np.diag([1 / scale, 1 / scale, 1])
        return warp(piece, to_piece, size, cv2.INTER_LINEAR, int(np.median(piece)) if self.is_whole else None)

    def box(self, box: Floats, shape: tuple[int, ...]) -> Box:
        """Return the picture's box around a box of the region."""
        left, top, right, bottom = box.tolist()
        corners = np.array([(left, top), (left, bottom), (right, top), (right, bottom)])
        return Box.of_points(corners @ self.to_picture[:2, :2].T + self.to_picture[:2, 2], shape)


def turn(shape: tuple[int, ...], degrees: float) -> tuple[Matrix, tuple[float, float]]:
    """The way from a picture to its turned copy, and that copy's width and height."""
    spin = rotation(degrees)
    corners = spin[:2, :2] @ [[0, shape[1], 0, shape[1]], [0, 0, shape[0], shape[0]]]
    width, height = np.ptp(corners, axis=1).tolist()
    return shift(*-corners.min(axis=1)) @ spin, (width, height)


def rotation(degrees: float) -> Matrix:
    cos, sin = np.cos(np.radians(degrees)).round(12), np.sin(np.radians(degrees)).round(12)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def shift(x: float, y: float) -> Matrix:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def warp(image: Pixels, to_source: Matrix, size: tuple[int, int], method: int, beyond: int | None) -> Pixels:
    """Beyond the image lies the value `beyond`, or with None, the image's edge repeated."""
    centred = shift(-0.5, -0.5) @ to_source @ shift(0.5, 0.5)  # OpenCV counts from a pixel's centre
    border = cv2.BORDER_REPLICATE if beyond is None else cv2.BORDER_CONSTANT
    flags = method | cv2.WARP_INVERSE_MAP
    return cast(Pixels, cv2.warpAffine(image, centred[:2], size, None, flags, border, (beyond or 0,)))
