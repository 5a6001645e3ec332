"""Single symbols as clouds of points, one unit high, ready to be placed on a line."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from multiprocessing.pool import Pool, ThreadPool
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import ImageFont

from digitnet.data.mnist import load_mnist
from digitnet.imaging.ink import dark_on_light, darkness_of_ink
from digitnet.imaging.pictures import PICTURE_SUFFIXES, Pixels, open_picture
from digitnet.reading.strip import Floats

VALIDATION = slice(57_000, None)  # of MNIST's training images
_SPINE_HEIGHT, _BODY_HEIGHT = 80, 52  # pixels at which the two kinds of cloud are sampled
_NEIGHBOUR_BITS = np.float32([[128, 1, 2], [64, 0, 4], [32, 16, 8]])  # clockwise from the north
_FONTS = ("DejaVuS[ae]*[fsode].ttf", "DejaVuSans*Oblique.ttf", "STIXGeneral*.ttf", "cm[rbst][1st]*.ttf")


@dataclass(frozen=True)
class Sample:
    """A real digit, upright: the middle of its strokes, and all of its ink. Both are (n, 2), x then y."""

    spine: Floats | None  # None where blots would leave a misleading one
    body: Floats


Bank = dict[str, list[Sample]]  # by digit


def load_banks(extra: Path, limit: int | None, workers: int = 0) -> list[Bank]:
    """MNIST's training digits, but for those kept for validation, and the extra ones; `limit` of each."""
    if extra.is_dir():
        files = [file for file in sorted(extra.glob("[0-9]/*")) if file.suffix.lower() in PICTURE_SUFFIXES]
        sources, labels = files, [file.parent.name for file in files]
    else:
        with np.load(extra) as arrays:
            sources, labels = arrays["images"], arrays["labels"]
    chosen = np.random.default_rng(0).permutation(len(labels))[:limit]
    pictures = [open_picture(sources[index]) for index in chosen]
    inks = [255 - dark_on_light(picture, invert=darkness_of_ink(picture) < 0) for picture in pictures]
    return [
        mnist_bank(slice(min(limit or VALIDATION.start, VALIDATION.start)), workers),
        trace_all(inks, np.asarray(labels)[chosen], usual_slant=0.1, workers=workers),
    ]


def mnist_bank(part: slice, workers: int = 0) -> Bank:
    mnist = load_mnist().train
    return trace_all(
        mnist.images[part].reshape(-1, 28, 28), mnist.labels[part], usual_slant=0.15, workers=workers
    )


def trace_all(images: Pixels, labels: np.ndarray, *, usual_slant: float, workers: int) -> Bank:
    """Trace light-on-black digits, and take most of each one's own slant out of it."""
    with Pool(workers) if workers else ThreadPool(1) as pool:
        traced = pool.map(_trace, images)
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


def skeletonize(mask: np.ndarray) -> np.ndarray:
    """Thin strokes to one pixel, by Zhang and Suen's method (1984)."""
    mask, before = mask.astype(np.uint8), -1
    while before != (before := cv2.countNonZero(mask)):
        for kept in _thinning_tables():
            mask &= cv2.LUT(cv2.filter2D(mask, -1, _NEIGHBOUR_BITS, borderType=cv2.BORDER_CONSTANT), kept)
    return mask


@cache
def _thinning_tables() -> list[Pixels]:
    """For each of the method's two passes, whether a pixel stays, by the bits of its eight neighbours."""
    bits = (np.arange(256)[:, None] >> np.arange(8)) & 1
    north, east, south, west = bits[:, ::2].T
    one_run = (bits < np.roll(bits, 1, axis=1)).sum(axis=1) == 1
    on_edge = one_run & (bits.sum(axis=1) >= 3) & (bits.sum(axis=1) <= 6)  # from 3, which spares diagonals
    sheltered = (east & south & (north | west), north & west & (east | south))
    return [(~on_edge | (side > 0)).astype(np.uint8) for side in sheltered]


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


@dataclass(frozen=True)
class Fonts:
    """Font files: of print, of handwriting, and with Chinese characters."""

    print: list[Path]
    hand: list[Path]
    chinese: list[Path]

    @classmethod
    def find(cls, folder: Path | None) -> Fonts:
        """Return matplotlib's fonts, and those in a folder's `print`, `hand` and `chinese`."""
        own = Path(matplotlib.get_data_path(), "fonts", "ttf")
        more = {kind: sorted(folder.glob(f"{kind}/*")) if folder else [] for kind in cls.__annotations__}
        more["print"] += sorted({path for pattern in _FONTS for path in own.glob(pattern)})
        return cls(**more)


@cache
def printed(font: Path, character: str, *, spine: bool = False) -> Floats:
    """A font's character, where a digit reaches from 0 to 1; with `spine`, the middle of its strokes."""
    face = _face(font, _SPINE_HEIGHT if spine else _BODY_HEIGHT)
    _, top, _, bottom = face.getbbox("8")
    mask, (left, offset) = face.getmask2(character, "L")
    ink = np.pad(np.array(mask).reshape(mask.size[::-1]) > 140, 1)
    points = np.argwhere(skeletonize(ink) if spine else ink)[:, ::-1]
    return ((np.add(points, (left, offset - top))) / (bottom - top)).astype(np.float32)


@cache
def _face(font: Path, digit_height: int) -> ImageFont.FreeTypeFont:
    _, top, _, bottom = ImageFont.truetype(font, 100).getbbox("8")
    return ImageFont.truetype(font, 100 * digit_height / (bottom - top))
