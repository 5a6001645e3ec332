"""Turn scenes into arrays of one size for the trainer."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from scenes import Photographer, Scene
from writing import Sources

from digitnet.reading.strip import (
    DIGIT_HEIGHT,
    MARKS,
    OUTSIDE,
    OVERVIEW_STEP,
    ROWS,
    SYMBOLS,
    Band,
    cut_strip,
    overview,
    region_ink,
)

STRIP_SHAPE = (42, 224)  # taller than a strip, to leave the trainer room to shift and scale it
OVERVIEW_WIDTH = 128
MOST_SYMBOLS = 14
Example = dict[str, np.ndarray]


class Examples(torch.utils.data.IterableDataset):
    """An endless stream; each loader process has a seed of its own."""

    def __init__(self, sources: Sources, count: int) -> None:
        self.sources, self.count = sources, count

    def __iter__(self) -> Iterator[Example]:
        cv2.setNumThreads(1)
        photographer = Photographer(self.sources, torch.initial_seed())
        while True:
            made = []
            while len(made) < self.count:
                if example := make_example(photographer.scene(), photographer.noise):
                    made.append(example)
            yield {name: np.stack([example[name] for example in made]) for name in made[0]}


def make_example(scene: Scene, noise: np.random.Generator) -> Example | None:
    """None where the line does not fit the arrays."""
    ink = region_ink(scene.grey)
    height, width = ink.shape
    tall = scene.boxes[[symbol not in MARKS for symbol in scene.symbols]]
    if len(scene.symbols) > MOST_SYMBOLS:
        return None
    guess = np.float32([[0, 0.25, 0, 0.75]]) * height * noise.uniform(0.7, 1.3)
    band = Band.through(tall if len(tall) else guess)

    strip = cut_strip(ink, band, rows=STRIP_SHAPE[0])
    boxes = scene.boxes.copy()
    boxes[:, 1::2] -= band.middle_at(boxes[:, ::2].mean(axis=1))[:, None]
    boxes *= np.float32((strip.shape[1] / width, DIGIT_HEIGHT / band.height) * 2)
    left, right = (boxes[:, 0].min(), boxes[:, 2].max()) if len(boxes) else (0, strip.shape[1])
    if len(boxes) and right - left > STRIP_SHAPE[1] * 0.85:
        return None
    if not len(boxes):
        left = noise.uniform(0, max(1, right - 2 * DIGIT_HEIGHT))
        right = left + 2 * DIGIT_HEIGHT
    # The reader looks only a little beyond the writing, and blank paper would cost most of the training time.
    strip[:, : max(0, int(left - noise.uniform(0.6, 1.6) * DIGIT_HEIGHT))] = OUTSIDE
    strip[:, int(right + noise.uniform(0.5, 1.3) * DIGIT_HEIGHT) :] = OUTSIDE
    start = round((left + right - STRIP_SHAPE[1]) / 2)
    boxes[:, ::2] -= start + STRIP_SHAPE[1] / 2  # now measured from the strip's centre

    small = overview(ink)
    first = int(noise.integers(max(1, small.shape[1] - OVERVIEW_WIDTH)))
    columns = (first + np.arange(OVERVIEW_STEP / 2, OVERVIEW_WIDTH, OVERVIEW_STEP)) * height / ROWS
    reach = 0.25 * band.height + height * OVERVIEW_STEP / ROWS / 2
    written = ((columns[:, None] > tall[:, 0] - reach) & (columns[:, None] < tall[:, 2] + reach)).any(axis=1)
    sizes = np.full(len(columns), np.log(2 * band.height / height))
    spare = MOST_SYMBOLS - len(boxes)
    return {
        "strips": _columns(strip, start, STRIP_SHAPE[1]),
        "symbols": np.array([SYMBOLS.index(symbol) for symbol in scene.symbols] + [0] * spare),
        "boxes": np.concatenate([boxes, np.zeros((spare, 4), np.float32)]),
        "overviews": _columns(small, first, OVERVIEW_WIDTH),
        "bands": np.float32([written, band.middle_at(columns) / height - 0.5, sizes]).T,
    }


def _columns(image: np.ndarray, start: int, count: int) -> np.ndarray:
    """Columns from `start`, with zeros where the image has none."""
    piece = np.zeros((len(image), count), np.uint8)
    part = image[:, max(start, 0) : max(start + count, 0)]
    piece[:, max(-start, 0) : max(-start, 0) + part.shape[1]] = part
    return piece
