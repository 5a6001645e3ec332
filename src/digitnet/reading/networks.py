"""Run the four fully connected networks that ship in `weights/`.

`band` says where a line runs. `strokes` describes narrow windows of the straightened line,
`shapes` combines neighbouring descriptions, and `symbols` combines those into an answer.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from digitnet.engines.predictor import Predictor
from digitnet.imaging.ink import Ink
from digitnet.imaging.pictures import Pixels
from digitnet.network.modelfile import read_model
from digitnet.reading.strip import (
    DIGIT_HEIGHT,
    NEIGHBOURS,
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


@dataclass(frozen=True)
class Look:
    """One pass along a line. Positions are in the region's pixels."""

    strip: Pixels
    columns: Floats  # (steps,)
    probabilities: Floats  # (steps, symbols)
    boxes: Floats  # (steps, 4): the box of the symbol under each step


def find_band(ink: Ink) -> tuple[Band, tuple[float, float]]:
    """Return where the writing runs in a region, and the columns between which it lies."""
    small = overview(ink)
    rows = windows(small.T.astype(np.float32), OVERVIEW_WINDOW, OVERVIEW_STEP)
    written, middles, sizes = _network("band").outputs(rows).T
    weights = np.exp(-2 * np.logaddexp(0, -written)) + 1e-12
    columns = (np.arange(len(rows), dtype=np.float32) + 0.5) * (OVERVIEW_STEP * ink.shape[1] / small.shape[1])
    share = np.clip(np.exp(np.average(sizes, weights=weights)) / 2, 0.15, 1.2)
    kept = weights > 0.1 * weights.max()
    height = ink.shape[0]
    band = Band.smooth(
        columns[kept], (middles[kept] + 0.5) * height, weights[kept], float(share * height), 0.6
    )
    possible = columns[weights > 0.002 * weights.max()]
    return band, (float(possible[0]) - band.height, float(possible[-1]) + band.height / 2)


def look_along(ink: Ink, span: tuple[float, float], views: Sequence[tuple[Band, float]]) -> list[Look]:
    """Read a span of a region's columns once for each band and stretch, all in one batch."""
    start = max(0, int(span[0]))
    ink = ink[:, start : int(span[1]) + 1]
    strips = [
        cut_strip(ink, replace(band, columns=band.columns - start), stretch=wide) for band, wide in views
    ]
    values = [strip.T.astype(np.float32) for strip in strips]
    stages = [
        ("strokes", STRIP_WINDOW, STRIP_STEP),
        *((name, count, 1) for name, count in NEIGHBOURS.items()),
    ]
    for name, width, step in stages:
        rows = [windows(part, width, step) for part in values]
        outputs = _network(name).outputs(np.concatenate(rows))
        values = [outputs[first:end] for first, end in pairwise(accumulate(map(len, rows), initial=0))]

    looks = []
    for (band, _), strip, outputs in zip(views, strips, values, strict=True):
        scores, boxes = outputs[:, : len(SYMBOLS)], outputs[:, len(SYMBOLS) :].copy()
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        across = ink.shape[1] / strip.shape[1]
        columns = start + (np.arange(len(outputs), dtype=np.float32) + 0.5) * (STRIP_STEP * across)
        boxes[:, ::2] = boxes[:, ::2] * (DIGIT_HEIGHT * across) + columns[:, None]
        boxes[:, 1::2] = boxes[:, 1::2] * band.height + band.middle_at(columns)[:, None]
        looks.append(Look(strip, columns, odds / odds.sum(axis=1, keepdims=True), boxes))
    return looks


def seen_at(look: Look, step: int) -> Pixels:
    """Return the square of the strip around one step."""
    shift = np.array([[1, 0, (ROWS - STRIP_STEP) // 2 - step * STRIP_STEP], [0, 1, 0]], np.float32)
    return cast(Pixels, cv2.warpAffine(look.strip, shift, (ROWS, ROWS), flags=cv2.INTER_NEAREST))


@cache
def _network(name: str) -> Predictor:
    return Predictor(read_model(WEIGHTS / f"{name}.safetensors"))
