"""Read the cells of a table, all in one batch. A cell holds one number, or something else."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from digitnet.imaging.ink import Ink
from digitnet.reading.dashes import doubted_after_dash
from digitnet.reading.hypotheses import USUAL, Effort, Hypothesis, hypotheses_between, read_regions
from digitnet.reading.networks import StripSweep, View
from digitnet.reading.strip import OTHER_INDEX

# Odd handwriting looks like a word to the networks. A doubtful number is shown and can be corrected,
# so the odds of a word are divided by this.
_BENEFIT_OF_DOUBT = 4


@dataclass(frozen=True)
class CellReading:
    """What one cell may hold."""

    hypotheses: list[Hypothesis]  # the whole cell as one number, best first; none is ""
    other: float  # the probability that it is no number: a word, a tick, a dash, or a word beside digits
    height: float  # of its digits, in the ink's pixels

    @property
    def best(self) -> list[Hypothesis]:
        return self.hypotheses[:1]

    @property
    def confidence(self) -> float:
        """The probability of the likeliest answer, be it a number or not."""
        return max([self.other, *(best.probability for best in self.best)])


def read_cells(inks: Sequence[Ink], effort: Effort = USUAL) -> list[CellReading]:
    """Read what `region_ink` gives for each cell. No cell's answer depends on the others."""

    def weigh(_: int, view: View, sweeps: list[StripSweep]) -> CellReading:
        word = float(np.mean([one.probabilities[:, OTHER_INDEX].max() for one in sweeps]))
        word /= word + _BENEFIT_OF_DOUBT * (1 - word)
        found = hypotheses_between([one.without_words() for one in sweeps], -np.inf, np.inf, effort)
        nothing = sum(hypothesis.probability for hypothesis in found if not hypothesis.text)
        numbers = [hypothesis for hypothesis in found if hypothesis.text]
        if not numbers:
            return CellReading([], 1.0, view.band.height)
        return CellReading(doubted_after_dash(numbers, view), min(word + nothing, 1.0), view.band.height)

    return read_regions(inks, effort, weigh)
