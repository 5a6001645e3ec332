"""Read lines of writing: find the words in each, and split the rest into numbers."""

from __future__ import annotations

import math
import statistics
import string
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from digitnet.imaging.ink import FAINTEST_INK, Ink
from digitnet.reading.dashes import doubted_after_dash
from digitnet.reading.hypotheses import SURE, Effort, Hypothesis, doubted, hypotheses_between, read_regions
from digitnet.reading.networks import StripSweep, View
from digitnet.reading.region import Region
from digitnet.reading.strip import MARKS, OTHER_INDEX, SYMBOLS, Band, Floats

# Words, by the networks' probability that a step is not a number. Lengths are in digit heights.
_WORD_EDGE = 0.3  # a word reaches as far as the probability stays over this
_WORD_PEAK = 0.7  # and somewhere it must reach this
_LETTER_PEAK = 0.92  # or this, if it is as narrow as one letter, since that may be an odd digit
_LETTER_WIDTH = 0.9
_WORD_MARGIN = 0.2  # a word's ink goes on a little beyond its steps
_TOUCHING = 0.4  # a number this near a word may be a part of it

# Spaces, in digit heights.
_NARROWEST_DIGIT = 0.5  # a 1 or a point is given this much room, as a writer gives it
_NEVER_A_SPACE, _ALWAYS_A_SPACE = 0.75, 1.15
_SPACE_OVER_USUAL = 0.55, 1.5  # between those, a space is wider than this + this * the line's usual gap

_DIGIT_INDICES, _MARK_INDICES = ([*map(SYMBOLS.index, symbols)] for symbols in (string.digits, MARKS))
_POSSIBLE_MARK = 0.1  # a probability; a margin is kept where it may hold the number's sign or point


@dataclass(frozen=True)
class Line:
    """What a region holds, from left to right."""

    ink: Ink
    height: float  # of its digits
    numbers: list[list[Hypothesis]]  # each number's readings, best first; the best may be ""
    words: list[Floats]  # boxes of writing that is no number

    @property
    def best(self) -> list[Hypothesis]:
        return [rivals[0] for rivals in self.numbers]

    @property
    def digits(self) -> str:
        return "".join(best.digits for best in self.best)

    def height_in(self, region: Region) -> float:
        """The height of its digits in the picture's pixels, if it was cut from this region."""
        return self.height * region.height / len(self.ink)

    @property
    def confidence(self) -> float:
        """That of the most doubtful number. A word is always worth another look."""
        return 0.0 if self.words else min((best.probability for best in self.best), default=1.0)

    @property
    def clear_digits(self) -> float:
        """The number of digits, each weighted by the square of its probability."""
        counts = [(len(best.digits), best.probability) for best in self.best]
        return sum(count * math.pow(probability, 2 / count) for count, probability in counts if count)


def read_lines(inks: Sequence[Ink], margins: Sequence[float], effort: Effort) -> list[Line]:
    """Read each region's ink, but no digit within its margin, in pixels, of either end."""
    written = [index for index, ink in enumerate(inks) if ink.max() >= FAINTEST_INK]
    lines = read_regions(
        [inks[index] for index in written],
        effort,
        lambda index, view, sweeps: _weigh(view, sweeps, margins[written[index]], effort),
    )
    found = dict(zip(written, lines, strict=True))
    return [found.get(index) or Line(ink, 0.0, [], []) for index, ink in enumerate(inks)]


def _weigh(view: View, sweeps: list[StripSweep], margin: float, effort: Effort) -> Line:
    height, width = view.band.height, view.ink.shape[1]
    words = _find_words(sweeps, view.band)
    cut_off = _digits_in_margins(sweeps[0], margin, width)
    sweeps = [_only_numbers(sweep, words, height, margin, width) for sweep in sweeps]
    cuts = sorted([-np.inf, *_find_spaces(sweeps[0], height), *(word[0] for word in words), np.inf])
    numbers = [hypotheses_between(sweeps, left, right, effort) for left, right in pairwise(cuts)]
    numbers = [doubted_after_dash(rivals, view) for rivals in numbers if rivals[0].text or rivals[1:]]
    for end, side in ((0, cut_off < width / 2), (-1, cut_off > width / 2)):
        if numbers and side.any():
            numbers[end] = doubted(numbers[end])
    return Line(view.ink, height, [_doubted_beside(words, rivals, height) for rivals in numbers], words)


def _in_margins(sweep: StripSweep, margin: float, width: int) -> NDArray[np.bool_]:
    return np.asarray((abs(sweep.columns - width / 2) > width / 2 - margin) & (margin > 0))


def _digits_in_margins(sweep: StripSweep, margin: float, width: int) -> Floats:
    """Their columns. They are not read, but may be the number's own, taken for part of a ruled line."""
    is_digit = sweep.probabilities[:, _DIGIT_INDICES].max(axis=1) > SURE
    return np.asarray(sweep.columns[is_digit & _in_margins(sweep, margin, width)])


def _doubted_beside(words: list[Floats], rivals: list[Hypothesis], height: float) -> list[Hypothesis]:
    """Doubt a number that touches a lone letter, which may be an odd digit, and a digit inside a word."""
    best = rivals[0]
    if not (words and best.text):
        return rivals
    start, end = best.sweep.boxes[best.steps[0], 0], best.sweep.boxes[best.steps[-1], 2]
    for left, _, right, _ in words:
        is_letter = right - left < (_LETTER_WIDTH + 2 * _WORD_MARGIN) * height
        if max(left - end, start - right) < _TOUCHING * height and (is_letter or len(best.text) == 1):
            return doubted(rivals)
    return rivals


def _only_numbers(
    sweep: StripSweep, words: list[Floats], height: float, margin: float, width: int
) -> StripSweep:
    """Blank out the words, and the digits in the margins."""
    columns, probabilities = sweep.columns, sweep.probabilities.copy()
    may_be_a_mark = probabilities[:, _MARK_INDICES].sum(axis=1) >= _POSSIBLE_MARK
    ignored = _in_margins(sweep, margin, width) & ~may_be_a_mark
    for left, _, right, _ in words:
        ignored |= (columns > left) & (columns < right)
        beside = (columns > left - height / 2) & (columns < right + height / 2)
        probabilities[beside, 0] += probabilities[beside, OTHER_INDEX]
    probabilities[ignored, 1:], probabilities[ignored, 0] = 0, 1
    return replace(sweep, probabilities=probabilities).without_words()


def _find_words(sweeps: list[StripSweep], band: Band) -> list[Floats]:
    """Boxes around the runs of steps that the sweeps, on average, take for letters or scribbles."""
    if all(sweep.probabilities[:, OTHER_INDEX].max() < _WORD_PEAK for sweep in sweeps):
        return []
    columns = sweeps[0].columns
    chance = np.mean(
        [np.interp(columns, sweep.columns, sweep.probabilities[:, OTHER_INDEX]) for sweep in sweeps], axis=0
    )
    words = []
    for start, end in np.flatnonzero(np.diff(chance > _WORD_EDGE, prepend=False, append=False)).reshape(
        -1, 2
    ):
        left, right = columns[start], columns[end - 1]
        is_letter = right - left < _LETTER_WIDTH * band.height
        if chance[start:end].max() > (_LETTER_PEAK if is_letter else _WORD_PEAK):
            middle = band.middle_at(columns[start:end]).mean()
            reach = np.array([-_WORD_MARGIN, -0.5, _WORD_MARGIN, 0.5]) * band.height
            words.append((np.array([left, middle, right, middle]) + reach).astype(np.float32))
    return words


def _find_spaces(sweep: StripSweep, height: float) -> list[float]:
    """The columns between numbers: gaps that are wide, or that stand out from the line's others."""
    best = sweep.probabilities.argmax(axis=1)
    steps = np.flatnonzero((best > 0) & (best != np.concatenate([[0], best[:-1]])))
    if len(steps) < 2:
        return []
    rights, lefts = sweep.boxes[steps[:-1], 2], sweep.boxes[steps[1:], 0]
    widths = (sweep.boxes[steps, 2] - sweep.boxes[steps, 0]) / height
    spare = np.maximum(_NARROWEST_DIGIT - widths, 0) / 2
    gaps = (lefts - rights) / height - spare[:-1] - spare[1:]
    usual = statistics.median(gaps.tolist()) if len(gaps) > 2 else np.inf
    more, times = _SPACE_OVER_USUAL
    wide = gaps > min(max(more + times * usual, _NEVER_A_SPACE), _ALWAYS_A_SPACE)
    # A comma and then a space ends an item of a list; a mark never starts one.
    is_point = np.array([SYMBOLS[index] in ".," for index in best[steps]])
    wide |= is_point[:-1] & (gaps > _NEVER_A_SPACE)
    is_link = np.array([SYMBOLS[index] in "/:" for index in best[steps]])  # it joins both its sides
    wide &= ~(is_point[1:] | is_link[1:] | is_link[:-1]) | (gaps >= _ALWAYS_A_SPACE)
    return [float(column) for column in (lefts + rights)[wide] / 2]
