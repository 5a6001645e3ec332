"""Read one line: find its band, look along it, split it into numbers and weigh their readings."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from digitnet.imaging.ink import FAINTEST_INK, Ink
from digitnet.reading.decoding import likeliest_paths, tidy
from digitnet.reading.networks import Look, find_band, look_along
from digitnet.reading.strip import OTHER, SYMBOLS, Band, Floats

SURE = 0.85  # a number less likely than this is marked unsure
# How sure the looks must be that writing is not a number. A lone letter may be an odd digit.
_WORD, _LETTER = 0.7, 0.92
_OTHER = SYMBOLS.index(OTHER)
_MARKS = [SYMBOLS.index(mark) for mark in ".,-"]


@dataclass(frozen=True)
class Effort:
    """How hard to try. Further views follow unless the first is `clear` about every number."""

    clear: float
    views: tuple[tuple[float, float], ...]  # the band's height and the stretch, as factors
    beam: int = 6
    floor: float = 0.005


QUICK = Effort(0.8, ((1.04, 1.0),))
CAREFUL = Effort(0.98, ((1.0, 1.15), (1.12, 1.0), (0.87, 0.9)))
EXHAUSTIVE = replace(CAREFUL, clear=1.0, beam=64, floor=1e-5)  # keeps readings of other lengths


@dataclass(frozen=True)
class Candidate:
    """One reading of a number. Each symbol of `text` is at one of the look's `steps`."""

    text: str
    probability: float
    look: Look
    steps: tuple[int, ...]

    @property
    def digit_steps(self) -> list[int]:
        return [step for symbol, step in zip(self.text, self.steps, strict=True) if symbol.isdigit()]

    @property
    def digits(self) -> str:
        return "".join(filter(str.isdigit, self.text))


@dataclass(frozen=True)
class Line:
    """What a region holds, from left to right."""

    ink: Ink
    height: float  # of its digits
    numbers: list[list[Candidate]]  # each number's readings, best first; the best may be ""
    words: list[Floats]  # boxes of writing that is no number

    @property
    def read(self) -> float:
        """About how many digits were read rightly."""
        best = [(len(rivals[0].digits), rivals[0].probability) for rivals in self.numbers]
        return sum(count * math.pow(probability, 2 / count) for count, probability in best if count)


def read_line(ink: Ink, effort: Effort, margin: float = 0.0) -> Line:
    """Read a region's ink, but no digit within `margin` pixels of its ends."""
    if ink.max() < FAINTEST_INK:
        return Line(ink, 0.0, [], [])
    band, span = find_band(ink)
    looks = look_along(ink, span, [(band, 1.0)])
    line = _weigh(ink, band, looks, margin, effort)
    if not line.words and all(candidates[0].probability > effort.clear for candidates in line.numbers):
        return line
    boxes = np.concatenate([looks[0].boxes[:0], *(c[0].look.boxes[c[0].digit_steps] for c in line.numbers)])
    boxes = boxes[boxes[:, 3] - boxes[:, 1] > 0.4 * band.height]
    if len(boxes):
        band = Band.through(boxes)
    looks += look_along(
        ink, span, [(replace(band, height=band.height * size), wide) for size, wide in effort.views]
    )
    return _weigh(ink, band, looks, margin, effort)


def _weigh(ink: Ink, band: Band, looks: list[Look], margin: float, effort: Effort) -> Line:
    words = _find_words(looks, band)
    looks = [_without(look, words, band.height, margin, ink.shape[1]) for look in looks]
    cuts = sorted([-np.inf, *_find_spaces(looks[0], band), *(word[0] for word in words), np.inf])
    numbers = [_candidates(looks, left, right, effort) for left, right in pairwise(cuts)]
    numbers = [_beside(words, rivals, band.height) for rivals in numbers if rivals[0].text or len(rivals) > 1]
    return Line(ink, band.height, numbers, words)


def _beside(words: list[Floats], rivals: list[Candidate], height: float) -> list[Candidate]:
    """Doubt a number that touches a lone letter, which may be an odd digit, and a digit inside a word."""
    best = rivals[0]
    if not (words and best.text):
        return rivals
    start, end = best.look.boxes[best.steps[0], 0], best.look.boxes[best.steps[-1], 2]
    for left, _, right, _ in words:
        if max(left - end, start - right) < 0.4 * height and (
            right - left < 1.3 * height or len(best.text) == 1
        ):
            return [replace(rival, probability=0.7 * rival.probability) for rival in rivals]
    return rivals


def _without(look: Look, words: list[Floats], height: float, margin: float, width: int) -> Look:
    """Blank out the words, and the digits in the margins. Elsewhere, a letter's share is lost as doubt."""
    probabilities = look.probabilities.copy()
    ignored = np.zeros(len(look.columns), bool)
    if margin > 0:
        ignored = (abs(look.columns - width / 2) > width / 2 - margin) & (
            probabilities[:, _MARKS].sum(axis=1) < 0.1
        )
    for left, _, right, _ in words:
        ignored |= (look.columns > left) & (look.columns < right)
        beside = (look.columns > left - height / 2) & (look.columns < right + height / 2)
        probabilities[beside, 0] += probabilities[beside, _OTHER]
    probabilities[ignored, 1:], probabilities[ignored, 0], probabilities[:, _OTHER] = 0, 1, 0
    return replace(look, probabilities=probabilities)


def _find_words(looks: list[Look], band: Band) -> list[Floats]:
    """Boxes around the runs of steps that the looks, on average, take for letters or scribbles."""
    if all(look.probabilities[:, _OTHER].max() < _WORD for look in looks):
        return []
    columns = looks[0].columns
    chance = np.mean(
        [np.interp(columns, look.columns, look.probabilities[:, _OTHER]) for look in looks], axis=0
    )
    edges = np.flatnonzero(np.diff(chance > 0.3, prepend=False, append=False)).reshape(-1, 2)
    words = []
    for start, end in edges:
        lone = columns[end - 1] - columns[start] < 0.9 * band.height
        if chance[start:end].max() > (_LETTER if lone else _WORD):
            left, right = columns[start] - 0.2 * band.height, columns[end - 1] + 0.2 * band.height
            middle = band.middle_at(columns[start:end]).mean()
            words.append(
                np.array([left, middle - band.height / 2, right, middle + band.height / 2], np.float32)
            )
    return words


def _find_spaces(look: Look, band: Band) -> list[float]:
    """The columns between numbers: gaps that are wide, or that stand out from the line's others."""
    best = look.probabilities.argmax(axis=1)
    steps = np.flatnonzero((best > 0) & (best != np.concatenate([[0], best[:-1]])))
    if len(steps) < 2:
        return []
    rights, lefts = look.boxes[steps[:-1], 2], look.boxes[steps[1:], 0]
    widths = (look.boxes[steps, 2] - look.boxes[steps, 0]) / band.height
    spare = np.maximum(0.5 - widths, 0) / 2  # a 1 or a point is given as much room as any digit
    gaps = (lefts - rights) / band.height - spare[:-1] - spare[1:]
    usual = statistics.median(gaps.tolist()) if len(gaps) > 2 else np.inf
    wide = gaps > min(max(0.55 + 1.5 * usual, 0.75), 1.15)
    # A comma and then a space ends an item of a list; a mark never starts one.
    is_point = np.array([SYMBOLS[index] in ".," for index in best[steps]])
    wide = (wide | (is_point[:-1] & (gaps > 0.75))) & ~(is_point[1:] & (gaps < 1.15))
    return [float(column) for column in (lefts + rights)[wide] / 2]


def _candidates(looks: list[Look], left: float, right: float, effort: Effort) -> list[Candidate]:
    """Average the looks' readings between two columns. Points and commas count as one mark in that."""
    totals: dict[str, float] = defaultdict(float)
    clearest: dict[str, Candidate] = {}
    for look in looks:
        start, end = np.searchsorted(look.columns, (left, right)).tolist()
        paths = likeliest_paths(look.probabilities[start:end], beam=effort.beam, floor=effort.floor)
        for path in map(tidy, paths):
            key = path.text.replace(",", ".")
            totals[key] += path.probability / len(looks)
            if key not in clearest or path.probability > clearest[key].probability:
                clearest[key] = Candidate(
                    path.text, path.probability, look, tuple(start + step for step in path.steps)
                )
    # A doubtful digit that is shown can be corrected, and one that is left out is never noticed.
    ranked = sorted(totals, key=lambda key: -totals[key] * (1 if key else 0.4))
    return [replace(clearest[key], probability=min(totals[key], 1.0)) for key in ranked]
