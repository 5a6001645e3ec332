"""From a network's outputs to probabilities, losses and scores."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Labels
from digitnet.language import msg, plural

NO_ANSWER = -1  # the guess for a blank image, which is never right

FEW_SAMPLES = 300  # a score on fewer is given with its margin


def softmax(outputs: Floats, temperature: float = 1.0) -> Floats:
    powers: Floats = np.exp((outputs - outputs.max(axis=1, keepdims=True)) / np.float32(temperature))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def mean_loss(outputs: Floats, labels: Labels, loss: str = "cross-entropy", smoothing: float = 0.0) -> float:
    """The loss that training reports, in float64."""
    z, targets = outputs.astype(np.float64), _targets(labels, outputs.shape[1], smoothing)
    if loss == "mse":
        return float(np.mean((z - targets) ** 2))
    z -= z.max(axis=1, keepdims=True)
    return float(np.mean(np.log(np.exp(z).sum(axis=1)) - (targets * z).sum(axis=1)))


def least_loss(classes: int, loss: str, smoothing: float) -> float:
    """The loss of a perfect answer, which label smoothing keeps above zero."""
    label = np.zeros(1, np.int32)
    targets = _targets(label, classes, smoothing)
    outputs = targets if loss == "mse" else np.log(targets + 1e-30)
    return mean_loss(outputs.astype(np.float32), label, loss, smoothing)


def fit_temperature(outputs: Floats, labels: Labels) -> float:
    """The temperature at which softmax's probabilities best match how often they are right."""
    # As in Platt scaling, n rows cannot show certainty beyond (n + 1) / (n + 2).
    targets = _targets(labels, outputs.shape[1], 1 / (len(labels) + 2))
    low, high = -6.0, 3.0  # its logarithm; cross-entropy has one minimum, so bisect on the slope
    for _ in range(12):
        middle = (low + high) / 2
        too_sure = np.sum((softmax(outputs, np.exp(middle)) - targets) * outputs) > 0
        low, high = (middle, high) if too_sure else (low, middle)
    return float(np.exp((low + high) / 2))


def _targets(labels: Labels, classes: int, smoothing: float) -> NDArray[np.float64]:
    targets = np.full((len(labels), classes), smoothing / classes)
    targets[np.arange(len(labels)), labels] += 1 - smoothing
    return targets


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Guesses against true labels. Both are positions in `classes`."""

    classes: tuple[str, ...]
    labels: Labels
    guesses: Labels
    loss: float
    learnt: int = 0  # how many of these samples were in the model's training data
    left_out: int = 0  # and how many more were not scored, because they were
    copies: int = 0  # how many of these samples repeat another, and so add no certainty

    def __repr__(self) -> str:
        name = "training_accuracy" if self.on_training_data else "accuracy"
        return f"Evaluation({name}={self.accuracy:.4f}, loss={self.loss:.4f}, count={self.count})"

    @property
    def on_training_data(self) -> bool:
        return self.learnt > 0

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the score must know."""
        blank, (low, high) = int((self.guesses == NO_ANSWER).sum()), self.interval
        notes = (
            (
                self.learnt,
                msg(
                    "This is a score on training data: the model learnt from {learnt:,} of these {count:,} "
                    "samples. On new samples it will be lower.",
                    learnt=self.learnt,
                    count=self.count,
                ),
            ),
            (
                self.left_out,
                plural(
                    "{count} sample that the model learnt from is left out.",
                    "{count:,} samples that the model learnt from are left out.",
                    self.left_out,
                ),
            ),
            (
                blank,
                plural(
                    "{count} blank image has no answer, and counts as wrong.",
                    "{count:,} blank images have no answer, and count as wrong.",
                    blank,
                ),
            ),
            (
                self.count - self.copies < FEW_SAMPLES and not self.learnt,
                msg(
                    "With so few samples, the true accuracy may be from {low:.0%} to {high:.0%}.",
                    low=low,
                    high=high,
                ),
            ),
        )
        return tuple(note for applies, note in notes if applies)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% confidence interval of the accuracy."""
        p, k = self.accuracy, 1.96**2 / (self.count - self.copies)
        margin = math.sqrt(k * p * (1 - p) + k * k / 4)
        return (p + k / 2 - margin) / (1 + k), (p + k / 2 + margin) / (1 + k)

    @property
    def count(self) -> int:
        return len(self.labels)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.labels == self.guesses))

    @cached_property
    def confusion(self) -> NDArray[np.int64]:
        """Counts, by true class (rows) and guess (columns)."""
        size = len(self.classes)
        cells = (self.labels.astype(np.int64) * size + self.guesses)[self.guesses != NO_ANSWER]
        return np.bincount(cells, minlength=size**2).reshape(size, size)

    @property
    def support(self) -> NDArray[np.int64]:
        return np.bincount(self.labels, minlength=len(self.classes))

    @property
    def precision(self) -> NDArray[np.float64]:
        """For each class, the fraction of its guesses that were right; 0 if there were none."""
        return self._right_of(np.bincount(self.guesses + 1, minlength=len(self.classes) + 1)[1:])

    @property
    def recall(self) -> NDArray[np.float64]:
        """For each class, the fraction of its samples that were found."""
        return self._right_of(self.support)

    def _right_of(self, totals: NDArray[np.int64]) -> NDArray[np.float64]:
        right = np.bincount(self.labels[self.labels == self.guesses], minlength=len(self.classes))
        return np.asarray(right / np.maximum(totals, 1))
