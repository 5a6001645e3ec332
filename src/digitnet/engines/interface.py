"""What an engine offers. Its images are already deskewed; it applies the scaling itself."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Labels, Rows, Weights

# Labels; or in regression, float32 (samples, outputs), whose loss is always the mean squared error.
Targets = NDArray[Any]

# One pass forward and back. An update is one batch, or several whose gradients add up.
BATCH = np.dtype(
    [
        ("start", np.int64),  # its range in `Steps.rows`
        ("stop", np.int64),
        ("adds", np.bool_),  # its gradient adds to the previous batch's
        ("applies", np.bool_),  # it ends an update
        ("update", np.int64),  # which update of the run, from 1
        ("learning_rate", np.float64),
        ("seed", np.uint32),  # for dropout
    ]
)


@dataclass(frozen=True)
class Steps:
    """Consecutive training steps, for one call of an engine."""

    images: Rows
    rows: NDArray[np.int32]  # which images, in order
    labels: Targets  # one for each of `rows`
    loss_weights: Floats  # each sample's weight in its update's loss; those of an update sum to 1
    batches: NDArray[np.void]  # of BATCH
    counts: Floats  # for reports alone: how many samples of a plain epoch each stands for


class Outcome(NamedTuple):
    losses: Floats  # for each of `Steps.rows`
    guesses: Labels  # in regression they mean nothing
    gradient_sizes: list[float]  # if asked for: the last update's, for each layer's weights


class Activations(NamedTuple):
    sums: Floats  # (n, units): the Linear layer's output
    outputs: Floats  # after BatchNorm and the activation


class Gradients(NamedTuple):
    loss: float
    parameters: Weights
    inputs: Floats  # (n, features), by the unscaled pixel


def is_regression(labels: Targets) -> bool:
    return labels.ndim == 2


class Engine(Protocol):
    """Built from an architecture, a preparation, weights and a recipe (for its loss and optimiser)."""

    name: str
    device: str  # in words
    largest_batch: int  # a larger one is best cut up, where no BatchNorm forbids it
    operations_per_call: float  # multiplications in a call of `train` that lasts a fraction of a second

    def outputs(self, images: Rows) -> Floats:
        """The last layer's outputs, (n, classes), as in prediction."""

    def train(self, steps: Steps, *, measure: bool = False) -> Outcome: ...

    def weights(self) -> Weights: ...

    def moments(self) -> Weights:
        """The optimiser's state: "first.NAME" and "second.NAME" for each parameter, as far as it has them."""

    def restore_moments(self, moments: Weights, updates: int) -> None: ...


class DenseEngine(Engine, Protocol):
    """An engine for digitnet's own layers, which can look inside them."""

    def activations(self, images: Rows) -> list[Activations]:
        """Every layer's values, as in prediction."""

    def gradients(self, images: Rows, labels: Targets, *, training: bool = True, loss: str = "") -> Gradients:
        """Of the mean loss over one batch. Nothing changes, not even BatchNorm's statistics.

        `loss` replaces the recipe's; "output" is the raw output of each row's label.
        """
