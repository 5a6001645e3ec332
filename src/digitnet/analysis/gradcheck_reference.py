"""The network's loss in plain NumPy. It shares no code with the engines, so that it can judge them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Labels, Weights
from digitnet.metrics import mean_loss
from digitnet.network.architecture import BATCHNORM_EPSILON, Layer, Preparation
from digitnet.recipe import Recipe

Array = NDArray[Any]
_erfc = np.frompyfunc(math.erfc, 1, 1)
INPUT = "input"  # the pixels' name among the tensors


class Reference:
    """One batch's loss as a function of `tensors`, in training mode and without dropout.

    ReLUs stay on or off as they were at first, so that a finite difference never straddles a kink.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        preparation: Preparation,
        recipe: Recipe,
        tensors: Weights,
        labels: Labels,
        dtype: type = np.float64,
    ) -> None:
        self._layers, self._preparation, self._recipe, self._labels = layers, preparation, recipe, labels
        self.tensors: Weights = {name: tensor.astype(dtype) for name, tensor in tensors.items()}
        self.arguments: list[Array] = []  # of each layer's activation
        self._inputs = [scaled(preparation, self.tensors[INPUT])]
        for layer in layers:
            self.arguments.append(before_activation(layer, self.tensors, self._inputs[-1]))
            self._inputs.append(activate(layer, self.arguments[-1], self.arguments[-1]))

    def names(self) -> Iterator[tuple[int, str]]:
        """Each tensor that has a gradient, after the number of its layer; the input's is 0."""
        yield 0, INPUT
        for layer in self._layers:
            for part in (layer.name, layer.norm_name) if layer.batchnorm else (layer.name,):
                yield layer.number, f"{part}.weight"
                yield layer.number, f"{part}.bias"

    def slope(self, number: int, name: str, where: Any, step: float | Array) -> float:
        """(L(+step) - L(-step)) / 2, with `step` added to the entries `where` of one tensor."""
        entries = self.tensors[name].reshape(-1)
        original, losses = entries[where].copy(), []
        for sign in (1, -1):
            entries[where] = original + sign * step
            losses.append(self._loss_from(number))
        entries[where] = original
        return (losses[0] - losses[1]) / 2

    def _loss_from(self, number: int) -> float:
        first = max(number - 1, 0)  # earlier layers have not changed
        x = self._inputs[first] if number else scaled(self._preparation, self.tensors[INPUT])
        for layer, at_first in zip(self._layers[first:], self.arguments[first:], strict=True):
            x = activate(layer, before_activation(layer, self.tensors, x), at_first)
        return mean_loss(x, self._labels, self._recipe.loss, self._recipe.label_smoothing)


def scaled(preparation: Preparation, pixels: Array) -> Array:
    return (pixels / preparation.scale - preparation.mean) / preparation.std


def before_activation(layer: Layer, tensors: Weights, x: Array) -> Array:
    z: Array = x @ tensors[f"{layer.name}.weight"].T + tensors[f"{layer.name}.bias"]
    if layer.batchnorm:
        z = (z - z.mean(axis=0)) / np.sqrt(z.var(axis=0) + BATCHNORM_EPSILON)
        z = z * tensors[f"{layer.norm_name}.weight"] + tensors[f"{layer.norm_name}.bias"]
    return z


def activate(layer: Layer, z: Array, at_first: Array) -> Array:
    if layer.activation == "relu":
        return np.asarray(z * (at_first > 0))
    if layer.activation == "gelu":
        return np.asarray(z * _erfc(-z / math.sqrt(2)) / 2, z.dtype)
    if layer.activation == "sigmoid":
        return np.asarray(1 / (1 + np.exp(-z)))
    return np.tanh(z) if layer.activation == "tanh" else z
