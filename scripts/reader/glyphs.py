"""Single symbols as clouds of points, one unit high, ready to be placed on a line."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from multiprocessing import Pool
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage.morphology import skeletonize

from digitnet.imaging.pictures import Pixels
from digitnet.reading.strip import Floats

_SPINE_HEIGHT, _BODY_HEIGHT = 80, 52  # pixels at which the two kinds of cloud are sampled
_FONTS = ("DejaVuS[ae]*[fsode].ttf", "DejaVuSans*Oblique.ttf", "STIXGeneral*.ttf", "cm[rbst][1st]*.ttf")


@dataclass(frozen=True)
class Sample:
    """A real digit, upright: the middle of its strokes, and all of its ink. Both are (n, 2), x then y."""

    spine: Floats | None  # None where blots would leave a misleading one
    body: Floats


def trace_all(images: Pixels, labels: np.ndarray, usual_slant: float) -> dict[str, list[Sample]]:
    """Trace light-on-black digits, and take most of each one's own slant out of it."""
    with Pool() as pool:
        traced = pool.map(_trace, images, chunksize=200)
    samples = {}
    for digit in "0123456789":
        found = [
            sample for sample, label in zip(traced, labels, strict=True) if sample and str(label) == digit
        ]
        slants = np.array([slant for _, slant in found])
        shears = 0.7 * (slants - np.median(slants)) + usual_slant
        samples[digit] = [sample for sample, _ in found]
        for sample, shear in zip(samples[digit], shears, strict=True):
            for points in (sample.spine, sample.body):
                if points is not None:
                    points[:, 0] += shear * points[:, 1]
    return samples


def _trace(image: Pixels) -> tuple[Sample, float] | None:
    image = cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX)
    count, labels, stats, _ = cv2.connectedComponentsWithStats((image > 50).astype(np.uint8))
    if count < 2:
        return None
    areas = stats[1:, cv2.CC_STAT_AREA]
    kept = np.r_[False, areas > 0.08 * areas.max()][labels]
    left, top, width, height = cv2.boundingRect(kept.astype(np.uint8))
    if width > 1.7 * height:
        return None
    image = np.pad((image * kept)[top : top + height, left : left + width], 2)
    bold = image.shape[0] < 26  # at MNIST's size, a high threshold keeps small loops open

    def mask(size: int, threshold: int) -> np.ndarray:
        scaled = cv2.resize(image, None, fx=size / height, fy=size / height, interpolation=cv2.INTER_CUBIC)
        return cv2.GaussianBlur(scaled, (0, 0), size / 70) > threshold

    strokes, body = mask(_SPINE_HEIGHT, 130 if bold else 45), mask(_BODY_HEIGHT, 125 if bold else 60)
    if min(strokes.sum(), body.sum()) < 30:
        return None
    blotted = cv2.distanceTransform(strokes.astype(np.uint8), cv2.DIST_L2, 3).max() > 0.125 * _SPINE_HEIGHT
    sample = Sample(None if blotted else _cloud(skeletonize(strokes)), _cloud(body))
    spread = np.cov(sample.body.T)
    return sample, float(-spread[0, 1] / spread[1, 1])


def _cloud(mask: np.ndarray) -> Floats:
    return to_unit_height(np.argwhere(mask)[:, ::-1].astype(np.float32))


def to_unit_height(points: Floats) -> Floats:
    low = points.min(axis=0)
    return (points - low) / max(points[:, 1].max() - low[1], 1e-3)


@cache
def pen_path(form: str) -> tuple[Floats, Floats]:
    """Return a form's (k, 2) points and the (n, k) weights that spread a curve through them."""
    names = list(dict.fromkeys(form.replace("*", "").replace(";", "").split()))
    points = np.array([[int(name[0]) * 0.08, int(name[1]) / 9] for name in names], np.float32)
    weights = []
    for stroke in form.split(";"):
        marks = stroke.split()
        route = np.eye(len(names), dtype=np.float32)[[names.index(mark[:2]) for mark in marks]]
        corners = [0, *(i for i, mark in enumerate(marks) if "*" in mark), len(marks) - 1]
        for start, end in pairwise(corners):
            piece = route[start : end + 1]
            weights.append(spline(piece, np.linalg.norm(np.diff(piece @ points, axis=0), axis=1)))
    return points, np.concatenate(weights)


def spline(points: Floats, lengths: Floats | None = None) -> Floats:
    """A Catmull-Rom curve through (k, d) points, sampled closely enough to draw without gaps."""
    if lengths is None:
        lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
    reach = np.concatenate([[0], np.cumsum(lengths + 1e-3)])
    at = np.interp(np.arange(0, reach[-1], 1 / 100), reach, np.arange(len(points)))
    index, t = at.astype(int), (at % 1)[:, None].astype(np.float32)
    padded = np.concatenate(
        [2 * points[:1] - points[1:2], points, 2 * points[-1:] - points[-2:-1], points[-1:]]
    )
    a, b, c, d = (padded[index + offset] for offset in range(4))
    return b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))


@cache
def fonts() -> list[Path]:
    """The fonts that come with matplotlib, for printed digits and words."""
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    return sorted({path for pattern in _FONTS for path in folder.glob(pattern)})


@cache
def printed(font: Path, character: str) -> Floats:
    """A printed character, where a digit reaches from 0 to 1."""
    face = ImageFont.truetype(font, 72)
    _, top, _, bottom = face.getbbox("8")
    image = Image.new("L", (110, 110))
    ImageDraw.Draw(image).text((12, 0), character, 255, face)
    points = np.argwhere(np.asarray(image) > 150)[:, ::-1]
    return ((points - (0, top)) / (bottom - top)).astype(np.float32)
