"""The movements of a pen, as clouds of points."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

import numpy as np
from glyphs import pen_path, spline
from numpy.typing import ArrayLike

from digitnet.reading.strip import Floats

_NIB = np.float32([(x, y) for x in (-0.035, 0, 0.035) for y in (-0.035, 0, 0.035)])


@dataclass(frozen=True)
class Pen:
    random: Random
    noise: np.random.Generator
    solid: bool  # the digits beside its strokes have their own width, and so must they

    def stroke(self, route: ArrayLike) -> Floats:
        """A smooth stroke through (k, 2) points."""
        return self.widen(spline(np.asarray(route, np.float32)))

    def follow(self, form: str) -> Floats:
        """A path of forms.py, by a hand that shakes."""
        points, weights = pen_path(form)
        shake = self.noise.standard_normal(points.shape, np.float32) * self.random.uniform(0.012, 0.04)
        return weights @ (points + shake)

    def wobble(self, points: Floats) -> Floats:
        """Bend a glyph smoothly, and change the proportions of its upper and lower halves."""
        draws = self.noise.standard_normal((6, 3), np.float32)
        waves = np.sin(points @ (draws[:2] * 3.2) + draws[2] * 9)
        return points + waves @ (draws[3:, :2] * self.random.uniform(0.008, 0.04))

    def widen(self, points: Floats) -> Floats:
        return (points[:, None] + _NIB).reshape(-1, 2) if self.solid else points
