"""What a report knows of a model's answers on labelled data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats
from digitnet.metrics import NO_ANSWER, Evaluation

BINS = 10


class Calibration(NamedTuple):
    """For each tenth of the confidence scale that has any answers."""

    bins: NDArray[np.intp]
    counts: NDArray[np.intp]
    confidence: NDArray[np.float64]
    accuracy: NDArray[np.float64]

    @property
    def gap(self) -> float:
        """The expected calibration error."""
        return float(np.average(np.abs(self.confidence - self.accuracy), weights=self.counts))


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    data: str  # its name, if it has one
    images: NDArray[Any]  # (n, *shape)
    evaluation: Evaluation
    confidences: Floats
    inactive_fractions: list[float]  # for each hidden layer
    rows: Sequence[int]  # the samples' numbers in the data
    notes: tuple[str, ...] = ()  # how the data was read

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.evaluation.guesses == self.evaluation.labels)

    @cached_property
    def answered(self) -> NDArray[np.bool_]:
        """A blank image has no answer, and so no confidence."""
        return np.asarray(self.evaluation.guesses != NO_ANSWER)

    @cached_property
    def mistakes(self) -> NDArray[np.intp]:
        """The samples with a wrong answer, the most confident first."""
        rows = np.flatnonzero(self.answered & ~self.right)
        return rows[np.argsort(-self.confidences[rows], kind="stable")]

    def confusions(self, count: int) -> list[tuple[int, int, int]]:
        """The commonest mistakes: true class, guess, and how often."""
        pairs = np.stack([self.evaluation.labels, self.evaluation.guesses], axis=1)[self.mistakes]
        kinds, times = np.unique(pairs, axis=0, return_counts=True)
        commonest = np.argsort(-times, kind="stable")[:count]
        return [(int(kinds[n, 0]), int(kinds[n, 1]), int(times[n])) for n in commonest]

    @cached_property
    def calibration(self) -> Calibration:
        confidences, right = self.confidences[self.answered], self.right[self.answered]
        bins = np.minimum((confidences * BINS).astype(np.intp), BINS - 1)
        used, position, counts = np.unique(bins, return_inverse=True, return_counts=True)
        confidence, accuracy = (np.bincount(position, values) / counts for values in (confidences, right))
        return Calibration(used, counts, confidence, accuracy)


def were_guessed(result: Evaluation) -> NDArray[np.bool_]:
    """For each class, whether it was ever the answer: if not, it has no precision."""
    return np.isin(np.arange(len(result.classes)), result.guesses)
