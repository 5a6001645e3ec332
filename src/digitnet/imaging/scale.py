"""Which values mean black and white. Each image is judged alone, so its neighbours cannot change it.

Pixels were nearly always bytes once. Under the right scale they still lie on its 256 steps, which tells
the usual scales apart even in one dim image.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from digitnet.arrays import Array, Mask

FAINT = 16  # whole numbers that go no higher may be on a smaller scale than bytes
ON_A_STEP = 0.03  # of a step: what four decimals in a text file keep


class Scale(NamedTuple):
    black: float
    white: float
    steps: int = 255  # 0 if any value in between may occur

    @property
    def span(self) -> float:
        return self.white - self.black


BYTES = Scale(0.0, 255.0)
_STANDARDISED = Scale(-0.1307 / 0.3081, 0.8693 / 0.3081)  # as in PyTorch's MNIST example
_COMMON = (Scale(0.0, 1.0), Scale(-1.0, 1.0), BYTES)  # believed even for values between their steps
_USUAL = (
    Scale(0.0, 1.0),
    Scale(0.0, 255 / 256),
    Scale(0.01, 1.0),
    Scale(-0.5, 0.5),
    Scale(-1.0, 1.0),
    Scale(-1.0, 127 / 128),
    _STANDARDISED,
    Scale(0.0, 16.0, 16),  # optdigits, and scikit-learn's digits
    BYTES,
    Scale(-128.0, 127.0),
    Scale(0.0, 65535.0, 65535),
)


class KnownScale(NamedTuple):
    """What a model's training data was like."""

    scale: Scale
    extent: tuple[float, float]  # its least and greatest value
    dimmest: float  # the brightest value of its dimmest image, from 0 to 1
    has_paper: bool


def find_scales(images: Array, known: KnownScale | None = None) -> Array:
    """(n, 3): the `Scale` of each of (n, pixels), or NaN where its values do not show one."""
    judge, own = _Judge(images), known and known.scale
    if known and own:
        # The model's own scale comes first, unless the image is far dimmer on it than any in training.
        bright = (judge.top(own) > known.dimmest / 2) | (judge.most == own.black)
        if own.steps:
            judge.accept(own, judge.within(own) & bright, judge.on_steps)
        else:
            near = judge.within(Scale(*known.extent), 0.25) & bright
            starts_alike = judge.least - known.extent[0] < 0.4 * (known.extent[1] - known.extent[0])
            rivals = [scale for scale in _USUAL if not np.allclose(scale[:2], own[:2], atol=0.02 * own.span)]
            doubtful = near & (starts_alike | (not known.has_paper))
            for scale in rivals:  # both readings are likely, so neither is sure
                well_used = judge.within(scale) & (judge.most - judge.least > scale.span / 2)
                judge.accept(Scale(np.nan, np.nan), doubtful & well_used, judge.on_steps, scale)
            judge.accept(own, doubtful)
    for scale in _USUAL:
        if not judge.open.any():
            return judge.scales
        # Whole numbers lie on the steps of every wider scale too, so they must fill much of this one.
        needed = 0.25 if scale.steps > 255 else 0.5 if scale.steps < 255 else 0
        judge.accept(scale, judge.within(scale) & (judge.top(scale) >= needed), judge.on_steps)
    if own and own.steps:
        judge.accept(own, judge.within(own), judge.on_steps)
    judge.accept_standardised()
    # Resizing, turning or noise takes pixels off the steps, but leaves the paper where it was.
    well_used = judge.within(_STANDARDISED, 0.25) & (judge.top(_STANDARDISED) > 0.5)
    judge.accept(_STANDARDISED._replace(steps=0), well_used, judge.has_black_paper)
    faintest = 0.25 if known and known.has_paper else -1  # fainter ink is more likely on some other scale
    for scale in sorted({*_COMMON, own or BYTES}, key=lambda scale: (scale.span, scale != own)):
        judge.accept(
            scale._replace(steps=0),
            judge.within(scale, 0.5) & (judge.most - judge.least > faintest * scale.span),
            judge.is_picture,
        )
    if known and own:
        judge.accept(own, judge.within(Scale(*known.extent), 0 if own.steps else 0.25) & (not own.steps))
    return judge.scales


def scale_of_all(values: Array, least: float, most: float) -> Scale:
    """One scale for some values of a whole set, or of one picture. Failing all else, the extremes."""
    values = np.append(values.astype(np.float64), (least, most))
    black, white, steps = find_scales(values[None])[0]
    if black == black:
        return Scale(float(black), float(white), int(steps))
    for scale in _COMMON:  # under strong noise, the paper and the ink still show
        paper, ink = (np.quantile(values, (0.5, 0.98)) - scale.black) / scale.span
        if least < scale.black and abs(paper) < 0.12 and 0.75 < ink < 1.6:
            return scale._replace(steps=0)
    black = 0.0 if 0 < least < most / 2 else least
    usual = float(np.quantile(values[values > black], 0.999)) if most > black else most
    white = usual if most - black > 2 * (usual - black) else most  # a few wild values must not dim the rest
    return (
        with_steps(values, black, white) if white - black > 1e-20 else Scale(min(black, 0), max(white, 1), 0)
    )


def with_steps(values: Array, black: float, white: float) -> Scale:
    """The scale with these ends, and the steps that the values lie on, if any."""
    judge = _Judge(values.reshape(1, -1))
    for steps in (255, round(min(white - black, 65535))):
        if (
            steps
            and judge.within(scale := Scale(black, white, steps))[0]
            and judge.on_steps(judge.images, scale)
        ):
            return scale
    return Scale(black, white, 0)


class _Judge:
    """Gives each image the first scale that fits it."""

    def __init__(self, images: Array) -> None:
        self.images, self.open = images, np.ones(len(images), bool)
        self.least, self.most = (ends.astype(np.float64) for ends in (images.min(axis=1), images.max(axis=1)))
        self.scales = np.full((len(images), 3), np.nan)

    def accept(
        self,
        scale: Scale,
        where: Mask,
        test: Callable[[Array, Scale], Mask] | None = None,
        tested: Scale | None = None,
    ) -> None:
        rows = np.flatnonzero(where & self.open)
        if test and len(rows):
            rows = rows[test(self.images if len(rows) == len(where) else self.images[rows], tested or scale)]
        self.scales[rows], self.open[rows] = scale, False

    def accept_standardised(self) -> None:
        """Any mean and deviation, where an image runs from black to white, or as in MNIST, to 254."""
        for steps in (255, 254):
            rows = np.flatnonzero(self.open & (self.least < 0) & (self.most > 0))
            black, step = self.least[rows], (self.most - self.least)[rows] / steps
            exact = self.on_steps((self.images[rows] - black[:, None]) / step[:, None], BYTES)
            self.scales[rows[exact]] = np.c_[black, black + 255 * step, np.full(len(rows), 255)][exact]
            self.open[rows[exact]] = False

    def top(self, scale: Scale) -> Array:
        """Each image's brightest value, from 0 to 1."""
        return np.asarray((self.most - scale.black) / scale.span)

    def within(self, scale: Scale, slack: float = 1e-3) -> Mask:
        return np.asarray((self.least >= scale.black - slack * scale.span) & (self.top(scale) <= 1 + slack))

    def on_steps(self, images: Array, scale: Scale) -> Mask:
        if images.dtype.kind in "bui" and scale.steps == scale.span and scale.black % 1 == 0:
            return np.ones(len(images), bool)
        floats = np.result_type(self.images.dtype, np.float32)
        above_black = np.subtract(images, scale.black, dtype=floats) if scale.black else images
        steps = np.multiply(above_black, scale.steps / scale.span, dtype=floats)
        steps -= np.rint(steps)
        return np.asarray(np.abs(steps, out=steps).max(axis=1, initial=0) < ON_A_STEP)

    def has_black_paper(self, images: Array, scale: Scale) -> Mask:
        return np.asarray(np.abs(np.median(images, axis=1) - scale.black) < 0.03 * scale.span)

    def is_picture(self, images: Array, scale: Scale) -> Mask:
        """It is not all but black; and if noise takes it past the ends, its paper lies at one of them."""
        shades = (images - scale.black) / scale.span
        inside = (shades.min(axis=1) > -0.02) & (shades.max(axis=1) < 1.02)
        paper_at_an_end = np.abs(np.abs(np.median(shades, axis=1) - 0.5) - 0.5) < 0.12
        return np.asarray((np.mean(shades**2, axis=1) > 1 / 32**2) & (inside | paper_at_an_end))
