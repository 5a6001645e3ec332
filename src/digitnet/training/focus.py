"""Spending more of each epoch on the rows that have proved hard."""

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats

WORST_LOSS, MOST_COPIES = 2.0, 5.0  # these keep a mislabelled row from taking over
MEMORY = 0.7  # the share of a row's hardness that outlasts an epoch
# An epoch is drawn by the losses up to the last epoch but one, so a GPU never waits for the next order.
LAG = 2


class Focus:
    """Rows are counted from 0 here. `state` is all that a checkpoint has to keep."""

    def __init__(self, share: float, rows: int, least_loss: float) -> None:
        self._share, self._rows, self._least_loss = share, rows, least_loss
        self.state = np.zeros((LAG + 1, rows), np.float32)
        self._hardness = self.state[:LAG]  # each row's mean squared excess loss, for epoch % LAG
        self._losses = self.state[LAG]  # of the epoch under way, in its order

    def due(self, epoch: int) -> NDArray[np.float64]:
        """How often each row should come in an epoch. The mean is 1."""
        if epoch < LAG:
            return np.ones(self._rows)
        hardness = np.sqrt(self._hardness[epoch % LAG], dtype=np.float64) + 1e-12
        due = 1 - self._share + self._share * np.minimum(hardness / hardness.mean(), MOST_COPIES)
        return np.asarray(due / due.mean())

    def draw(self, epoch: int, random: np.random.Generator) -> NDArray[np.intp]:
        """An epoch of rows, shuffled. Each comes within one of the number of times that it is due."""
        if epoch < LAG:
            return random.permutation(self._rows)
        marks = np.arange(self._rows) + random.random()
        return random.permutation(np.searchsorted(np.cumsum(self.due(epoch))[:-1], marks))

    def record(self, start: int, losses: Floats) -> None:
        self._losses[start : start + len(losses)] = losses

    def end_epoch(self, epoch: int, drawn: NDArray[np.intp]) -> None:
        squares = np.clip(self._losses - self._least_loss, 0, WORST_LOSS) ** 2
        copies = np.bincount(drawn, minlength=self._rows)
        measured = np.bincount(drawn, squares, self._rows) / np.maximum(copies, 1)
        before = self._hardness[(epoch - 1) % LAG] if epoch else measured
        self._hardness[epoch % LAG] = np.where(copies, MEMORY * before + (1 - MEMORY) * measured, before)
