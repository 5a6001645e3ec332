"""Learning curves that are finer than an epoch, recorded while a run goes on."""

import time
from typing import NamedTuple

import numpy as np

from digitnet.training.observer import Observer, TrainingState

_VALIDATION_ROWS = 6000  # at most; more would cost time and not move the curve
_LONGEST_GAP = 2.0  # seconds between a slow run's points


class Point(NamedTuple):
    """`loss` and `accuracy` are means over the training samples met since the point before."""

    epochs: float  # done so far; a committee's networks follow one another
    loss: float
    accuracy: float
    validation_loss: float | None
    validation_accuracy: float | None


class CurveRecorder(Observer):
    """Give it to `train` as the observer, and find about `count` points in `points`.

    It changes nothing in the result. Another thread may read `points` during the run.
    """

    def __init__(self, count: int = 60) -> None:
        self.points: list[Point] = []
        self._count = count

    def started(self, training: TrainingState) -> None:
        feed, engine = training.feed, training.engine
        held = feed.validation_rows[:: -(-len(feed.validation_rows) // _VALIDATION_ROWS) or 1]
        self._validation = feed.prepared(np.ascontiguousarray(held)) if len(held) else None
        work = training.architecture.parameters * len(feed.rows) * training.recipe.epochs
        engine.operations_per_call = min(engine.operations_per_call, work / self._count / 2)
        self._epochs_summed, self._epoch_sums = 0, np.zeros(3)
        self._before, self._mark, self._next_at = self._totals(training), -1, 0.0

    def advanced(self, training: TrainingState) -> None:
        mark = int(training.fraction * self._count)
        if mark > self._mark or time.monotonic() > self._next_at:
            self._mark = mark
            self._add_point(training)

    def recorded(self, training: TrainingState) -> None:
        """Called after each new point."""

    def _add_point(self, training: TrainingState) -> None:
        began, recipe = time.monotonic(), training.recipe
        totals = self._totals(training)
        (rows, loss, right), self._before = (totals - self._before).tolist(), totals
        scores = training.score(*self._validation) if self._validation else (None, None)
        if scores is None:
            return  # the loop is about to report divergence
        earlier = self.points if len(self.points) < 8 * self._count else self.points[::2]
        epochs = training.fraction * recipe.epochs * recipe.members
        self.points = [*earlier, Point(epochs, loss / rows, min(right / rows, 1), *scores)]
        self.recorded(training)
        now = time.monotonic()
        self._next_at = now + max(_LONGEST_GAP, 10 * (now - began))

    def _totals(self, training: TrainingState) -> np.ndarray:
        """The samples met so far, the sum of their losses, and how many were right."""
        rows, at = len(training.feed.rows), training.position
        for epoch in training.history.epochs[self._epochs_summed :]:
            self._epoch_sums += (rows, epoch.loss * rows, epoch.accuracy * rows)
        self._epochs_summed = len(training.history.epochs)
        return np.add(self._epoch_sums, (at.row, at.loss, at.right))
