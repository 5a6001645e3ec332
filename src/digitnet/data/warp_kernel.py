"""Deskew and distortion as one bilinear resampling."""

from digitnet.data.warp_layout import (
    BEND_X,
    BEND_Y,
    MARGIN,
    MAX_SKEW,
    SHIFT_X,
    SHIFT_Y,
    VARIANCE_FLOOR,
    XX,
    XY,
    YX,
    YY,
    Warp,
)
from digitnet.native.language import inline, kernel
from digitnet.native.memory import copy, gather, load, load_words, prefetch, store
from digitnet.native.records import CACHE_LINE, Vector
from digitnet.native.target import LANES
from digitnet.native.vector import clip, full, to_floats, to_words, total


@kernel
def run(job: Warp, thread: int) -> None:
    size, flat = job.height * job.width, job.flat[0]
    for row in range(max(len(job.pixels), len(job.exact))):
        copy(flat, job.images[job.rows[row] if len(job.rows) else row], size)
        if row + 1 < len(job.rows):
            for byte in range(0, size, CACHE_LINE):
                prefetch(job.images[job.rows[row + 1]], byte)
        centre_x, centre_y, skew = _moments(job) if job.deskew else (0.0, 0.0, 0.0)
        _find_corners(job)

        for part in range(len(job.xs)):
            x, y = job.xs[part], job.ys[part]
            if len(job.moves):
                move, choice = job.moves[row], job.field_choices[row]
                x, y = (
                    move[XX] * x + move[XY] * y + move[SHIFT_X] + move[BEND_X] * job.fields[choice[0], part],
                    move[YX] * x + move[YY] * y + move[SHIFT_Y] + move[BEND_Y] * job.fields[choice[1], part],
                )
            value = _sample(job, x + skew * y + (centre_x + job.width / 2), y + (centre_y + job.height / 2))
            if len(job.exact):
                store(job.values, part * LANES, value)
            else:
                store(job.rounded[0], part * LANES, to_words(value + 0.5))
        if len(job.exact):
            copy(job.exact[row], job.values, size)
        else:
            copy(job.pixels[row], job.rounded[0], size)


@inline
def _moments(job: Warp) -> tuple[float, float, float]:
    """The ink's centre of mass, and its slant: cov(x, y) / var(y). All are zero for a blank image."""
    mass = sum_x = sum_y = sum_xy = sum_yy = full(0)
    for part in range(len(job.xs)):
        ink, x, y = load(job.flat[0], part * LANES), job.xs[part], job.ys[part]
        mass, sum_x, sum_y = mass + ink, sum_x + ink * x, sum_y + ink * y
        sum_xy, sum_yy = sum_xy + ink * y * x, sum_yy + ink * y * y
    share = 1 / max(total(mass), 1.0)
    centre_x, centre_y = total(sum_x) * share, total(sum_y) * share
    covariance = total(sum_xy) * share - centre_x * centre_y
    variance = max(total(sum_yy) * share - centre_y * centre_y, VARIANCE_FLOOR)
    return centre_x, centre_y, min(max(covariance / variance, -MAX_SKEW), MAX_SKEW)


@inline
def _find_corners(job: Warp) -> None:
    """Pack each pixel with its neighbours right and below into one word, so that a sample is one read."""
    framed, stride = job.framed[0], job.width + 2 * MARGIN
    for y in range(job.height):
        copy(framed[(y + MARGIN) * stride + MARGIN :], job.flat[0][y * job.width :], job.width)
    for at in range(0, len(job.corners), LANES):
        upper = load_words(framed, at) + (load_words(framed, at + 1) << 8)
        lower = load_words(framed, at + stride) + (load_words(framed, at + stride + 1) << 8)
        store(job.corners, at, upper + (lower << 16))


@inline
def _sample(job: Warp, x: Vector, y: Vector) -> Vector:
    x, y = clip(x + MARGIN, 0, job.width + MARGIN), clip(y + MARGIN, 0, job.height + MARGIN)
    left, top = to_words(x), to_words(y)
    corners = gather(job.corners, top * (job.width + 2 * MARGIN) + left)
    across, down = x - to_floats(left), y - to_floats(top)
    upper = _between(to_floats(corners & 255), to_floats((corners >> 8) & 255), across)
    lower = _between(to_floats((corners >> 16) & 255), to_floats(corners >> 24), across)
    return _between(upper, lower, down)


@inline
def _between(start: Vector, end: Vector, share: Vector) -> Vector:
    return start + share * (end - start)
