"""Random distortions that leave a digit the same digit. Nothing is ever mirrored."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats

# At strength 1, for a 28×28 image; lengths grow with the image.
ROTATION = math.radians(8)
STRETCH = 0.09  # of each axis
SHIFT = 0.45  # pixels
THINNER, THICKER = 0.45, 0.75  # pixels, on each side of a stroke
ELASTIC_SIGMA, ELASTIC_ALPHA = 5.5, 55.0  # Simard, Steinkraus and Platt's smoothing and scale
_BANK_VALUES = 800_000  # about a thousand fields, which pair up into millions and stay in the cache
_MOST_FIELDS = 32_000  # for the smallest images; the noise for each takes 3 kB


@dataclass(frozen=True)
class Distortions:
    """One distortion for each row."""

    moves: Floats  # (n, MOVES), as `warp_layout` names them
    field_choices: NDArray[np.int32]  # (n, 2)

    def __getitem__(self, rows: slice) -> "Distortions":
        return Distortions(self.moves[rows], self.field_choices[rows])


def elastic_fields(shape: tuple[int, ...], random: np.random.Generator) -> Floats:
    """(fields, height × width) displacements in pixels: uniform noise under a Gaussian blur."""
    down, across = (_blur(side) for side in shape)
    count = min(max(_BANK_VALUES // math.prod(shape), 64), _MOST_FIELDS)
    noise = random.random((count, 28, 28), np.float32) * 2 - 1
    fields: Floats = down @ noise @ across.T * np.float32(ELASTIC_ALPHA * max(shape) / 28)
    return fields.reshape(len(fields), -1)


def draw_distortions(
    strengths: Floats, shape: tuple[int, ...], fields: int, random: np.random.Generator
) -> Distortions:
    angle, wide, tall, right, down = (random.random((5, len(strengths)), np.float32) * 2 - 1) * strengths
    cos, sin = np.cos(angle * ROTATION), np.sin(angle * ROTATION)
    wide, tall, shift = 1 + wide * STRETCH, 1 + tall * STRETCH, SHIFT * max(shape) / 28
    bends = np.copysign(strengths, random.random((2, len(strengths)), np.float32) - 0.5)
    pen = (random.random(len(strengths), np.float32) * (THINNER + THICKER) - THINNER) * max(shape) / 28
    matrix = cos * wide, -sin * tall, sin * wide, cos * tall
    moves = np.stack([*matrix, right * shift, down * shift, *bends, pen * strengths], 1)
    return Distortions(moves, random.integers(fields, size=(len(strengths), 2), dtype=np.int32))


def _blur(side: int) -> Floats:
    """(side, 28): from 28 noise values to a smooth line of any length."""
    distances = np.linspace(0, 27, side)[:, None] - np.arange(28)
    weights = np.exp(-0.5 * (distances / ELASTIC_SIGMA) ** 2) / (ELASTIC_SIGMA * math.sqrt(2 * math.pi))
    return np.asarray(weights, np.float32)
