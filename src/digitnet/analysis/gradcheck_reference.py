"""One batch's loss by `network/mathematics.py`, which shares no code with the engines that it judges."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from digitnet.arrays import Labels, Weights
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.definitions import ACTIVATIONS
from digitnet.network.mathematics import LOSS_FUNCTIONS, Activate, Array, Network, one_hot
from digitnet.recipe import Recipe

INPUT = "input"  # the pixels' name among the tensors


class Reference:
    """The loss as a function of `tensors`, in training mode, for a network without dropout.

    ReLUs stay on or off as they were at first, so that a finite difference never straddles a kink.
    """

    step = 1e-6

    def __init__(
        self,
        architecture: Architecture,
        preparation: Preparation,
        recipe: Recipe,
        tensors: Weights,
        labels: Labels,
        dtype: type = np.float64,
    ) -> None:
        self._layers, self._preparation = architecture.layers, preparation
        self._loss = LOSS_FUNCTIONS[recipe.loss]
        self._targets = one_hot(labels, architecture.outputs, recipe.label_smoothing)
        network = Network.from_weights(architecture, tensors, dtype)
        self._parts = network.parts
        self.tensors = {name: parameter.value for name, parameter in network.parameters().items()}
        self.tensors[INPUT] = tensors[INPUT].astype(dtype, order="C")

        self._inputs: dict[str, Array] = {}  # of each part
        values = scaled(preparation, self.tensors[INPUT])
        for name, part in self._parts.items():
            self._inputs[name], values = values, part.forward(values, training=True)
        activations = [part for part in self._parts.values() if isinstance(part, Activate)]
        self.arguments = [part.z for part in activations]  # of each layer's activation
        for layer, part in zip(self._layers, activations, strict=True):
            if ACTIVATIONS[layer.activation].kinked:
                part.f = partial(np.multiply, part.slope(part.z))

    def names(self) -> Iterator[tuple[int, str]]:
        """Each tensor that has a gradient, after the number of its layer; the input's is 0."""
        yield 0, INPUT
        for layer in self._layers:
            for part in (layer.name, layer.norm_name) if layer.batchnorm else (layer.name,):
                yield layer.number, f"{part}.weight"
                yield layer.number, f"{part}.bias"

    def loss(self, changed: str) -> float:
        changed = changed.partition(".")[0]
        first = 0 if changed == INPUT else list(self._parts).index(changed)  # earlier parts are as they were
        values = scaled(self._preparation, self.tensors[INPUT]) if changed == INPUT else self._inputs[changed]
        for part in list(self._parts.values())[first:]:
            values = part.forward(values, training=True)
        return self._loss(values, self._targets)[0]


def scaled(preparation: Preparation, pixels: Array) -> Array:
    return (pixels / preparation.scale - preparation.mean) / preparation.std
