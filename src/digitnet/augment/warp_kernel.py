"""Deskew and distortion as one bilinear resampling."""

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
    Warp,
)
from digitnet.compiler.language import inline, kernel
from digitnet.compiler.memory import copy, gather, load, load_words, prefetch, store
from digitnet.compiler.records import CACHE_LINE, Bytes2, Vector
from digitnet.compiler.target import LANES
from digitnet.compiler.vector import clip, full, to_floats, to_words, total, where


@kernel
def run(job: Warp, thread: int) -> None:
    size, flat, stride = job.height * job.width, job.flat[0], job.width + 2 * MARGIN
    for row in range(max(len(job.pixels), len(job.exact))):
        copy(flat, job.images[job.rows[row] if len(job.rows) else row], size)
        if row + 1 < len(job.rows):
            for byte in range(0, size, CACHE_LINE):
                prefetch(job.images[job.rows[row + 1]], byte)
        centre_x, centre_y, skew, breadth = _moments(job) if job.deskew else (0.0, 0.0, 0.0, 1.0)
        for line in range(job.height):
            copy(job.framed[0][(line + MARGIN) * stride + MARGIN :], flat[line * job.width :], job.width)
        if len(job.moves):
            _redraw(job, job.moves[row, THICKEN])
        _find_corners(job, job.redrawn if len(job.moves) else job.framed)

        for part in range(len(job.xs)):
            x, y = job.xs[part], job.ys[part]
            if len(job.moves):
                move, choice = job.moves[row], job.field_choices[row]
                x, y = (
                    move[XX] * x + move[XY] * y + move[SHIFT_X] + move[BEND_X] * job.fields[choice[0], part],
                    move[YX] * x + move[YY] * y + move[SHIFT_Y] + move[BEND_Y] * job.fields[choice[1], part],
                )
            x = breadth * x + skew * y
            value = _sample(job, x + (centre_x + job.width / 2), y + (centre_y + job.height / 2))
            if len(job.exact):
                store(job.values, part * LANES, value)
            else:
                store(job.rounded[0], part * LANES, to_words(value + 0.5))
        if len(job.exact):
            copy(job.exact[row], job.values, size)
        else:
            copy(job.pixels[row], job.rounded[0], size)


@inline
def _moments(job: Warp) -> tuple[float, float, float, float]:
    """The ink's centre of mass, its slant, which is cov(x, y) / var(y), and what to divide its width by."""
    mass = sum_x = sum_y = sum_xx = sum_xy = sum_yy = full(0)
    for part in range(len(job.xs)):
        ink, x, y = load(job.flat[0], part * LANES), job.xs[part], job.ys[part]
        mass, sum_x, sum_y = mass + ink, sum_x + ink * x, sum_y + ink * y
        sum_xx, sum_xy, sum_yy = sum_xx + ink * x * x, sum_xy + ink * y * x, sum_yy + ink * y * y
    share = 1 / max(total(mass), 1.0)
    centre_x, centre_y = total(sum_x) * share, total(sum_y) * share
    xx = total(sum_xx) * share - centre_x * centre_x
    xy = total(sum_xy) * share - centre_x * centre_y
    yy = total(sum_yy) * share - centre_y * centre_y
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
        store(job.redrawn[0], at, to_words(value + 0.5))


@inline
def _find_corners(job: Warp, source: Bytes2) -> None:
    """Pack each pixel with its neighbours right and below into one word, so that a sample is one read."""
    framed, stride = source[0], job.width + 2 * MARGIN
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
