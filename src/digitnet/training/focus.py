"""Hard-example sampling: spending more of each epoch on the samples that have proved hard."""

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats

WORST_LOSS, MOST_COPIES = 2.0, 5.0  # these keep a mislabelled sample from taking over
MEMORY = 0.7  # the fraction of a sample's hardness that outlasts an epoch
LAG = 2  # an epoch is drawn by the losses up to the last epoch but one, so a GPU never waits for its order


class Focus:
    """Samples are counted from 0 here. `state` is all that a checkpoint has to keep."""

    def __init__(self, fraction: float, count: int, least_loss: float) -> None:
        self._fraction, self._count, self._least_loss = fraction, count, least_loss
        self.state = np.zeros((LAG + 1, count), np.float32)
        self._hardness = self.state[:LAG]  # each sample's mean squared excess loss, for epoch % LAG
        self._losses = self.state[LAG]  # of the epoch under way, in its order
        self._orders: dict[int, NDArray[np.intp]] = {}  # of the epochs that are drawn, and have not ended

    def frequencies(self, epoch: int) -> NDArray[np.float64]:
        """How often each sample should come in an epoch. The mean is 1."""
        if epoch < LAG:
            return np.ones(self._count)
        hardness = np.sqrt(self._hardness[epoch % LAG], dtype=np.float64) + 1e-12
        mixed = 1 - self._fraction + self._fraction * np.minimum(hardness / hardness.mean(), MOST_COPIES)
        return np.asarray(mixed / mixed.mean())

    def draw(self, epoch: int, random: np.random.Generator) -> NDArray[np.intp]:
        """An epoch of samples, shuffled. The number of times that each comes is within 1 of its frequency."""
        samples = np.arange(self._count)
        if epoch >= LAG:
            samples = np.searchsorted(np.cumsum(self.frequencies(epoch))[:-1], samples + random.random())
        self._orders[epoch] = order = random.permutation(samples)
        return order

    def record(self, start: int, losses: Floats) -> None:
        self._losses[start : start + len(losses)] = losses

    def end_epoch(self, epoch: int) -> None:
        drawn = self._orders.pop(epoch)
        squares = np.clip(self._losses - self._least_loss, 0, WORST_LOSS) ** 2
        copies = np.bincount(drawn, minlength=self._count)
        measured = np.bincount(drawn, squares, self._count) / np.maximum(copies, 1)
        before = self._hardness[(epoch - 1) % LAG] if epoch else measured
        self._hardness[epoch % LAG] = np.where(copies, MEMORY * before + (1 - MEMORY) * measured, before)
