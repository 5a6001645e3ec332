"""Everything that a trained model is, as plain data."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from digitnet.arrays import Weights
from digitnet.errors import DigitnetError
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.history import History
from digitnet.recipe import Recipe


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """The contents of a model file, checked against each other.

    Probabilities are softmax(outputs / temperature), where a committee's outputs are its members' mean.
    """

    architecture: Architecture
    preparation: Preparation
    classes: tuple[str, ...]
    members: tuple[Weights, ...]  # one network, or a committee
    recipe: Recipe | None = None  # an imported model has none
    history: History = field(default_factory=History)
    loading: dict[str, Any] = field(default_factory=dict)  # how its data was read: see `Dataset.loading`
    temperature: float = 1.0

    def __post_init__(self) -> None:
        network = self.architecture
        if self.preparation.features != network.inputs:
            raise DigitnetError(
                f"Inputs of shape {self.preparation.shape} do not fit {network.inputs} inputs."
            )
        names = {name for name in self.classes if isinstance(name, str)}
        if not len(names) == len(self.classes) == network.outputs:
            raise DigitnetError(f"{network.outputs} outputs need as many different class names.")
        if not 0 < self.temperature < math.inf:
            raise DigitnetError(f"The temperature must be above 0; got {self.temperature}.")
        if not self.members:
            raise DigitnetError("A model needs at least one network.")
        for weights in self.members:
            check_weights(network, weights)


def check_weights(architecture: Architecture, weights: Weights) -> None:
    shapes = architecture.tensor_shapes()
    for name in sorted(shapes.keys() | weights.keys()):
        found = weights[name].shape if name in weights else "missing"
        if found != shapes.get(name):
            raise DigitnetError(f"Tensor {name} should be {shapes.get(name, 'absent')} but is {found}.")
        if not np.isfinite(weights[name]).all() or (name.endswith("_var") and weights[name].min() < 0):
            raise DigitnetError(f"Tensor {name} holds impossible values.")
