"""Run the fully connected networks that ship in `weights/`.

`band` says where a line runs. `strokes` describes narrow windows of the straightened line,
`shapes` combines neighbouring descriptions, and `symbols` combines those into an answer.
The last three come twice. A doubtful line gets a second look from a set that was trained apart,
and so makes other mistakes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from digitnet.engines.predictor import Predictor
from digitnet.imaging.ink import Ink
from digitnet.imaging.pictures import Pixels
from digitnet.metrics import softmax
from digitnet.network.modelfile import read_model
from digitnet.reading.strip import (
    DIGIT_HEIGHT,
    NEIGHBOURS,
    OTHER_INDEX,
    OVERVIEW_STEP,
    OVERVIEW_WINDOW,
    ROWS,
    STRIP_STEP,
    STRIP_WINDOW,
    SYMBOLS,
    Band,
    Floats,
    cut_strip,
    overview,
    windows,
)

WEIGHTS = Path(__file__).with_name("weights")
SECOND_WEIGHTS = WEIGHTS / "second"
_SECOND_TEMPERATURE = 1.1  # divides that set's scores, as it is too sure on real handwriting
_STAGES = (("strokes", STRIP_WINDOW, STRIP_STEP), *((name, count, 1) for name, count in NEIGHBOURS.items()))
_BATCH_COLUMNS = 4096  # of pictures that go through a network together, which bounds the memory

_BAND_FRACTIONS = 0.15, 1.2  # of its region's height: the least and most that the band finder was trained on
_BAND_SMOOTHING = 0.6  # digit heights; the finder's answers for neighbouring columns are already alike
# A column's weight is the square of the chance that it is written on. Both are fractions of the largest:
_STEERS_BAND = 0.1
_WORTH_READING = 0.002  # low, since a column that is left out is lost for good


@dataclass(frozen=True)
class View:
    """One way to look at a region: along which band, between which columns, how widened and how darkened."""

    ink: Ink
    band: Band
    span: tuple[int, int]
    stretch: float = 1.0
    gamma: float = 1.0  # under 1, faint strokes come out darker

    def strip(self) -> Pixels:
        start, end = self.span
        band = replace(self.band, columns=self.band.columns - start)
        return cut_strip(self.ink[:, start:end], band, stretch=self.stretch, gamma=self.gamma)


@dataclass(frozen=True)
class StripSweep:
    """The networks' answers for one view, step by step. Positions are in the region's pixels."""

    strip: Pixels
    columns: Floats  # (steps,)
    probabilities: Floats  # (steps, symbols)
    boxes: Floats  # (steps, 4): the box of the symbol under each step

    def without_words(self) -> StripSweep:
        """Leave only numbers to be decoded. The chance of a word is not shared out: it stays as doubt."""
        probabilities = self.probabilities.copy()
        probabilities[:, OTHER_INDEX] = 0
        return replace(self, probabilities=probabilities)


def find_views(inks: Sequence[Ink]) -> list[View]:
    """Return where the writing runs in each region."""
    overviews = [overview(ink) for ink in inks]
    outputs = _slide(overviews, [("band", OVERVIEW_WINDOW, OVERVIEW_STEP)], WEIGHTS)
    return [_view(*parts) for parts in zip(inks, overviews, outputs, strict=True)]


def _view(ink: Ink, small: Pixels, outputs: Floats) -> View:
    height, width = ink.shape
    written, middles, sizes = outputs.T
    weights = np.exp(-2 * np.logaddexp(0, -written)) + 1e-12
    columns = (np.arange(len(outputs), dtype=np.float32) + 0.5) * (OVERVIEW_STEP * width / small.shape[1])
    size = float(np.clip(np.exp(sizes @ weights / weights.sum()) / 2, *_BAND_FRACTIONS) * height)
    kept = weights > _STEERS_BAND * weights.max()
    band = Band.smooth(columns[kept], (middles[kept] + 0.5) * height, weights[kept], size, _BAND_SMOOTHING)
    possible = columns[weights > _WORTH_READING * weights.max()]
    # The band finder takes no note of a minus, so the left has more room.
    return View(ink, band, (max(0, int(possible[0] - size)), min(width, int(possible[-1] + size / 2) + 1)))


def sweep(views: Sequence[View], *, second: bool = False) -> list[StripSweep]:
    """Read along each view, with the first set of networks or the `second`."""
    strips = [view.strip() for view in views]
    outputs = _slide(strips, _STAGES, SECOND_WEIGHTS if second else WEIGHTS)
    temperature = _SECOND_TEMPERATURE if second else 1.0
    return [_sweep(*parts, temperature) for parts in zip(views, strips, outputs, strict=True)]


def _sweep(view: View, strip: Pixels, outputs: Floats, temperature: float) -> StripSweep:
    scores, boxes = outputs[:, : len(SYMBOLS)], outputs[:, len(SYMBOLS) :].copy()
    start, end = view.span
    across = (end - start) / strip.shape[1]
    columns = start + (np.arange(len(outputs), dtype=np.float32) + 0.5) * (STRIP_STEP * across)
    boxes[:, ::2] = boxes[:, ::2] * (DIGIT_HEIGHT * across) + columns[:, None]
    boxes[:, 1::2] = boxes[:, 1::2] * view.band.height + view.band.middle_at(columns)[:, None]
    return StripSweep(strip, columns, softmax(scores, temperature), boxes)


def seen_at(sweep: StripSweep, step: int) -> Pixels:
    """Return the square of the strip around one step."""
    shift = np.array([[1, 0, (ROWS - STRIP_STEP) // 2 - step * STRIP_STEP], [0, 1, 0]], np.float32)
    return cast(Pixels, cv2.warpAffine(sweep.strip, shift, (ROWS, ROWS), flags=cv2.INTER_NEAREST))


def _slide(pictures: list[Pixels], stages: Sequence[tuple[str, int, int]], folder: Path) -> Iterator[Floats]:
    """Slide each (network, window, step) over the outputs of the one before; yield (steps, outputs)."""
    ends = accumulate(picture.shape[1] for picture in pictures)
    for _, batch in groupby(zip(ends, pictures, strict=True), lambda pair: pair[0] // _BATCH_COLUMNS):
        values = [picture.T.astype(np.float32) for _, picture in batch]
        for name, width, step in stages:
            rows = [windows(part, width, step) for part in values]
            outputs = _network(folder, name).outputs(np.concatenate(rows))
            values = [outputs[first:end] for first, end in pairwise(accumulate(map(len, rows), initial=0))]
        yield from values


@cache
def _network(folder: Path, name: str) -> Predictor:
    return Predictor(read_model(folder / f"{name}.safetensors"))
