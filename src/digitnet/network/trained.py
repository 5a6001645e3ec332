"""Everything that a trained model is, as plain data."""

import math
from dataclasses import dataclass, field

import numpy as np

from digitnet.arrays import Array, Weights
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.history import History
from digitnet.network.input_format import MNIST_FORMAT, InputFormat, default_format
from digitnet.network.learnt import Learnt
from digitnet.network.own import OwnArchitecture
from digitnet.network.targets import TargetScaling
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
    input_format: InputFormat = MNIST_FORMAT  # or, for another shape, the default of that shape
    temperature: float = 1.0
    learnt: Learnt = field(default_factory=Learnt)
    targets: TargetScaling | None = None  # in regression, where `classes` are the targets' names

    def __post_init__(self) -> None:
        network, shape = self.architecture, self.preparation.shape
        if self.input_format is MNIST_FORMAT:
            object.__setattr__(self, "input_format", default_format(shape))
        if self.preparation.features != network.inputs or self.input_format.shape != shape:
            raise DigitnetError(
                msg(
                    "Samples of shape {shape} do not fit {inputs} inputs.", shape=shape, inputs=network.inputs
                )
            )
        names = {name for name in self.classes if isinstance(name, str)}
        if not len(names) == len(self.classes) == network.outputs:
            raise DigitnetError(
                msg("{count} outputs need as many different class names.", count=network.outputs)
            )
        if not 0 < self.temperature < math.inf:
            raise DigitnetError(msg("The temperature must be above 0; got {value}.", value=self.temperature))
        if self.targets and len(self.targets.scales) != network.outputs:
            raise DigitnetError(msg("{count} outputs need as many targets.", count=network.outputs))
        if not self.members:
            raise DigitnetError(msg("A model needs at least one network."))
        for weights in self.members:
            check_weights(network, weights)

    @property
    def own(self) -> OwnArchitecture | None:
        """If the network is the user's own module. Then `architecture` has no layers."""
        return self.architecture if isinstance(self.architecture, OwnArchitecture) else None

    @property
    def loss(self) -> str:
        """The one that it is scored by."""
        return (self.recipe or Recipe()).loss

    def require_classes(self) -> None:
        if self.targets:
            raise DigitnetError(
                msg(
                    "This needs a model of classes, and this one is a regressor: it predicts numbers. "
                    "Use `digitnet predict` or Model.predict to get them, or export it as .onnx."
                )
            )


def is_usable(architecture: Architecture, tensor: Array) -> bool:
    """A user's module may hold infinities on purpose, as in an attention mask."""
    return bool(
        not np.isnan(tensor).any() if isinstance(architecture, OwnArchitecture) else np.isfinite(tensor).all()
    )


def check_weights(architecture: Architecture, weights: Weights) -> None:
    shapes = architecture.tensor_shapes()
    for name in sorted(shapes.keys() | weights.keys()):
        found = weights[name].shape if name in weights else msg("missing")
        if found != shapes.get(name):
            raise DigitnetError(
                msg(
                    "Tensor {name} should be {wanted} but is {found}.",
                    name=name,
                    wanted=shapes.get(name, msg("absent")),
                    found=found,
                )
            )
        negative_variance = name.endswith(".running_var") and weights[name].min() < 0
        if negative_variance or not is_usable(architecture, weights[name]):
            raise DigitnetError(msg("Tensor {name} holds impossible values.", name=name))
