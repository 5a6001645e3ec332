"""Deskew and distortion as one bilinear resampling."""

from collections.abc import Callable
from typing import Any

from digitnet.augment.warp_layout import (
    BEND_X,
    BEND_Y,
    COMMON_WIDTH,
    MARGIN,
    MAX_SKEW,
    NARROWEST,
    SHIFT_X,
    SHIFT_Y,
    THICKEN,
    VARIANCE_FLOOR,
    XX,
    XY,
    YX,
    YY,
    ByteWarp,
    FloatWarp,
    Warp,
)
from digitnet.compiler.language import inline, kernel
from digitnet.compiler.memory import copy, gather, load, load_words, prefetch, store
from digitnet.compiler.records import CACHE_LINE, Vector
from digitnet.compiler.target import LANES
from digitnet.compiler.vector import full, to_floats, to_words, total, where

Corners = tuple[Vector, Vector, Vector, Vector]  # upper left, upper right, lower left, lower right


def _resampler(prepare: Callable[..., None], corners_at: Callable[..., Corners]) -> Callable[[Warp], None]:
    """The kernel, for one way to read the four pixels around a point."""

    @inline
    def resample(job: Warp) -> None:
        size, stride = job.height * job.width, job.width + 2 * MARGIN
        for row in range(max(len(job.pixels), len(job.exact))):
            _frame(job, row)
            centre_x, centre_y, skew, breadth = _moments(job) if job.deskew else (0.0, 0.0, 0.0, 1.0)
            if len(job.moves):
                _redraw(job, job.moves[row, THICKEN])
            image = job.redrawn[0] if len(job.moves) else job.framed[0]
            prepare(job, image, stride)

            for part in range(len(job.xs)):
                x, y = _distorted(job, row, part) if len(job.moves) else (job.xs[part], job.ys[part])
                x = breadth * x + skew * y
                left, across = _place(x + (centre_x + job.width / 2), job.width)
                top, down = _place(y + (centre_y + job.height / 2), job.height)
                a, b, c, d = corners_at(job, image, stride, top * stride + left)
                value = _between(_between(a, b, across), _between(c, d, across), down)
                if len(job.exact):
                    store(job.values, part * LANES, value)
                else:
                    store(job.rounded[0], part * LANES, value)
            if len(job.exact):
                copy(job.exact[row], job.values, size)
            else:
                copy(job.pixels[row], job.rounded[0], size)

    return resample


@inline
def _frame(job: Warp, row: int) -> None:
    size, flat, stride = job.height * job.width, job.flat[0], job.width + 2 * MARGIN
    copy(flat, job.images[job.rows[row] if len(job.rows) else row], size)
    if row + 1 < len(job.rows):
        for byte in range(0, size, CACHE_LINE):
            prefetch(job.images[job.rows[row + 1]], byte)
    for line in range(job.height):
        copy(job.framed[0][(line + MARGIN) * stride + MARGIN :], flat[line * job.width :], job.width)


@inline
def _distorted(job: Warp, row: int, part: int) -> tuple[Vector, Vector]:
    x, y, move, choice = job.xs[part], job.ys[part], job.moves[row], job.field_choices[row]
    return (
        move[XX] * x + move[XY] * y + move[SHIFT_X] + move[BEND_X] * job.fields[choice[0], part],
        move[YX] * x + move[YY] * y + move[SHIFT_Y] + move[BEND_Y] * job.fields[choice[1], part],
    )


@inline
def _moments(job: Warp) -> tuple[float, float, float, float]:
    """The ink's centre of mass, its slant, which is cov(x, y) / var(y), and what to divide its width by."""
    mass = sum_x = sum_y = sum_xx = sum_xy = sum_yy = full(0)
    for part in range(len(job.xs)):
        ink, x, y = load(job.flat[0], part * LANES), job.xs[part], job.ys[part]
        mass, sum_x, sum_y = mass + ink, sum_x + ink * x, sum_y + ink * y
        sum_xx, sum_xy, sum_yy = sum_xx + ink * x * x, sum_xy + ink * y * x, sum_yy + ink * y * y
    per_ink = 1 / max(total(mass), 1.0)
    centre_x, centre_y = total(sum_x) * per_ink, total(sum_y) * per_ink
    xx = total(sum_xx) * per_ink - centre_x * centre_x
    xy = total(sum_xy) * per_ink - centre_x * centre_y
    yy = total(sum_yy) * per_ink - centre_y * centre_y
    skew = min(max(xy / max(yy, VARIANCE_FLOOR), -MAX_SKEW), MAX_SKEW)
    upright = (xx - 2 * skew * xy + skew * skew * yy) / (COMMON_WIDTH * job.width) ** 2  # its var(x)
    return centre_x, centre_y, skew, max(upright, NARROWEST**2) ** (job.even_width / 2)


@inline
def _redraw(job: Warp, thicken: float) -> None:
    """Move each pixel toward the brightest of its four neighbours, or if `thicken` < 0, the darkest."""
    framed, stride, sign = job.framed[0], job.width + 2 * MARGIN, 1 if thicken > 0 else -1
    for at in range(stride, (job.height + MARGIN) * stride, LANES):
        own = load(framed, at)
        furthest = sign * own
        for step in (-stride, -1, 1, stride):
            neighbour = sign * load(framed, at + step)
            furthest = where(neighbour > furthest, neighbour, furthest)
        value = _between(own, sign * furthest, full(min(abs(thicken), 1.0))) * load(job.inside, at)
        store(job.redrawn[0], at, value)


@inline
def _place(x: Vector, side: int) -> tuple[Vector, Vector]:
    """The pixel of the framed image at or before x, and how far x is past it. Even NaN stays inside."""
    x = where(x + MARGIN > 0, x + MARGIN, 0)
    x = where(x < side + MARGIN, x, side + MARGIN)
    before = to_words(x)
    return before, x - to_floats(before)


@inline
def _between(start: Vector, end: Vector, fraction: Vector) -> Vector:
    return start + fraction * (end - start)


@inline
def _pack_corners(job: ByteWarp, image: Any, stride: int) -> None:
    """Pack each byte with its neighbours right and below into one word, so that a sample is one read."""
    for at in range(0, len(job.corners), LANES):
        upper = load_words(image, at) + (load_words(image, at + 1) << 8)
        lower = load_words(image, at + stride) + (load_words(image, at + stride + 1) << 8)
        store(job.corners, at, upper + (lower << 16))


@inline
def _packed_corners(job: ByteWarp, image: Any, stride: int, at: Vector) -> Corners:
    word = gather(job.corners, at)
    return (
        to_floats(word & 255),
        to_floats((word >> 8) & 255),
        to_floats((word >> 16) & 255),
        to_floats(word >> 24),
    )


@inline
def _leave_as_it_is(job: FloatWarp, image: Any, stride: int) -> None:
    pass


@inline
def _float_corners(job: FloatWarp, image: Any, stride: int, at: Vector) -> Corners:
    return (
        gather(image, at),
        gather(image[1:], at),
        gather(image[stride:], at),
        gather(image[stride + 1 :], at),
    )


_resample_bytes = _resampler(_pack_corners, _packed_corners)
_resample_floats = _resampler(_leave_as_it_is, _float_corners)


@kernel
def warp_bytes(job: ByteWarp, thread: int) -> None:
    _resample_bytes(job)


@kernel
def warp_floats(job: FloatWarp, thread: int) -> None:
    _resample_floats(job)
