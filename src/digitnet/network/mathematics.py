"""The whole network in plain NumPy: forward, loss, backward and update. The engines must agree with it.

The letters are those of docs/lesson.md. An array has one row for each sample, so W a is written a @ W.T.
`backward` is the chain rule: from delta, ∂L/∂(a part's output), it returns ∂L/∂(that part's input).
"""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Weights
from digitnet.network.architecture import Architecture
from digitnet.network.definitions import BATCHNORM_EPSILON, BATCHNORM_MOMENTUM, LEAKY_SLOPE, OPTIMIZERS
from digitnet.recipe import Recipe

Array = NDArray[Any]


class Parameter:
    """Numbers that are learnt, with their gradient ∂L/∂value and the optimiser's two moments."""

    def __init__(self, value: Array) -> None:
        self.value = value
        self.gradient, self.m, self.v = np.zeros((3, *value.shape), value.dtype)


class Linear:
    """z = W a + b"""

    def __init__(self, W: Array, b: Array) -> None:
        self.W, self.b = Parameter(W), Parameter(b)  # (units, inputs) and (units,)

    def forward(self, a: Array, training: bool = False) -> Array:
        self.a = a
        return a @ self.W.value.T + self.b.value

    def backward(self, delta: Array) -> Array:
        self.W.gradient, self.b.gradient = delta.T @ self.a, delta.sum(axis=0)
        return delta @ self.W.value


class BatchNorm:
    """Gives each unit's sums a mean of 0 and a variance of 1, then a learnt scale and shift."""

    def __init__(self, scale: Array, shift: Array, mean: Array, variance: Array) -> None:
        self.scale, self.shift = Parameter(scale), Parameter(shift)
        self.mean, self.variance = mean, variance  # running averages of the batches', used in prediction

    def forward(self, z: Array, training: bool = False) -> Array:
        mean, variance, self.training = self.mean, self.variance, training
        if training:
            mean, variance = z.mean(axis=0), z.var(axis=0)
            self.mean = self.mean + BATCHNORM_MOMENTUM * (mean - self.mean)
            self.variance = self.variance + BATCHNORM_MOMENTUM * (z.var(axis=0, ddof=1) - self.variance)
        self.deviation = np.sqrt(variance + BATCHNORM_EPSILON)
        self.normalised = (z - mean) / self.deviation
        return self.scale.value * self.normalised + self.shift.value

    def backward(self, delta: Array) -> Array:
        self.scale.gradient, self.shift.gradient = (delta * self.normalised).sum(axis=0), delta.sum(axis=0)
        if self.training:  # each sample also moved the batch's mean and variance
            delta = delta - (self.shift.gradient + self.scale.gradient * self.normalised) / len(delta)
        return delta * self.scale.value / self.deviation


def sigmoid(z: Array) -> Array:
    return (1 + np.tanh(z / 2)) / 2  # the same as 1 / (1 + exp(-z)), but it cannot overflow


def Phi(z: Array) -> Array:
    """The probability that a standard normal number is below z."""
    return np.vectorize(math.erfc, [z.dtype])(-z / math.sqrt(2)) / 2


# For each activation, f(z) and its derivative f′(z).
FUNCTIONS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "relu": (lambda z: np.maximum(0, z), lambda z: z > 0),
    "leaky_relu": (
        lambda z: np.maximum(LEAKY_SLOPE * z, z),
        lambda z: np.maximum(LEAKY_SLOPE, z > 0, dtype=z.dtype),
    ),
    "elu": (lambda z: np.maximum(0, z) + np.expm1(np.minimum(0, z)), lambda z: np.exp(np.minimum(0, z))),
    "gelu": (lambda z: z * Phi(z), lambda z: Phi(z) + z * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)),
    "silu": (lambda z: z * sigmoid(z), lambda z: sigmoid(z) * (1 + z * sigmoid(-z))),
    "sigmoid": (sigmoid, lambda z: sigmoid(z) * sigmoid(-z)),
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "none": (lambda z: z, np.ones_like),
}


class Activate:
    """a = f(z)"""

    def __init__(self, name: str) -> None:
        self.f, self.slope = FUNCTIONS[name]

    def forward(self, z: Array, training: bool = False) -> Array:
        self.z = z
        return self.f(z)

    def backward(self, delta: Array) -> Array:
        return delta * self.slope(self.z)


class Dropout:
    """In training, turns off a random fraction of the units, and scales up the rest to keep the mean."""

    def __init__(self, fraction: float, seed: int = 0) -> None:
        self.fraction, self.random = fraction, np.random.default_rng(seed)

    def forward(self, a: Array, training: bool = False) -> Array:
        self.mask = np.ones_like(a)
        if training:
            self.mask *= (self.random.random(a.shape) >= self.fraction) / (1 - self.fraction)
        return a * self.mask

    def backward(self, delta: Array) -> Array:
        return delta * self.mask


class Network:
    """Parts, one after another: `Network(fc1=Linear(W1, b1), f1=Activate("relu"), fc2=Linear(W2, b2))`."""

    def __init__(self, **parts: Linear | BatchNorm | Activate | Dropout) -> None:
        self.parts = parts

    def forward(self, a: Array, training: bool = False) -> Array:
        for part in self.parts.values():
            a = part.forward(a, training)
        return a

    def backward(self, delta: Array) -> Array:
        for part in reversed(self.parts.values()):
            delta = part.backward(delta)
        return delta

    def parameters(self) -> dict[str, Parameter]:
        """By the names that PyTorch and the model file give them."""
        found = {}
        for name, part in self.parts.items():
            if isinstance(part, Linear | BatchNorm):
                pair = (part.W, part.b) if isinstance(part, Linear) else (part.scale, part.shift)
                found[f"{name}.weight"], found[f"{name}.bias"] = pair
        return found

    @classmethod
    def from_weights(cls, architecture: Architecture, weights: Weights, dtype: type = np.float64) -> Self:
        """A copy of a model's network. Its input is the scaled pixels."""

        def copies(part: str, *names: str) -> list[Array]:
            return [weights[f"{part}.{name}"].astype(dtype) for name in ("weight", "bias", *names)]

        network = cls()
        for layer in architecture.layers:
            network.parts[layer.name] = Linear(*copies(layer.name))
            if layer.batchnorm:
                network.parts[layer.norm_name] = BatchNorm(
                    *copies(layer.norm_name, "running_mean", "running_var")
                )
            network.parts[f"f{layer.number}"] = Activate(layer.activation)
            if layer.dropout:
                network.parts[f"dropout{layer.number}"] = Dropout(layer.dropout, seed=layer.number)
        return network


def one_hot(labels: Array, classes: int, smoothing: float = 0.0) -> Array:
    """The targets y. Label smoothing spreads a fraction of each label over all the classes."""
    return (labels[:, None] == np.arange(classes)) * (1 - smoothing) + smoothing / classes


def cross_entropy(z: Array, y: Array) -> tuple[float, Array]:
    """L = -Σ y ln p, where p = softmax(z). Like `squared_error`, it returns the mean L and ∂L/∂z."""
    z = z - z.max(axis=1, keepdims=True)  # p stays the same, and exp cannot overflow
    log_p = z - np.log(np.exp(z).sum(axis=1, keepdims=True))
    return -np.sum(y * log_p) / len(z), (np.exp(log_p) - y) / len(z)


def squared_error(z: Array, y: Array) -> tuple[float, Array]:
    return np.sum((z - y) ** 2) / z.size, 2 * (z - y) / z.size


LOSS_FUNCTIONS = {"cross-entropy": cross_entropy, "mse": squared_error}


def update(p: Parameter, recipe: Recipe, rate: float, t: int) -> None:
    """Step number t, counted from 1, of the recipe's optimiser."""
    beta1, beta2, alpha = recipe.momentum, recipe.beta2, recipe.rmsprop_alpha
    epsilon = OPTIMIZERS[recipe.optimizer].epsilon  # so that nothing is divided by 0
    g = p.gradient + recipe.l1 * np.sign(p.value)
    if OPTIMIZERS[recipe.optimizer].decoupled:
        p.value = p.value * (1 - rate * recipe.weight_decay)
    else:
        g = g + recipe.weight_decay * p.value

    match recipe.optimizer:
        case "sgd":
            step = g
        case "momentum":
            step = p.m = beta1 * p.m + g
        case "nesterov":
            p.m = beta1 * p.m + g
            step = g + beta1 * p.m
        case "adagrad":
            p.v = p.v + g * g
            step = g / (np.sqrt(p.v) + epsilon)
        case "rmsprop":
            p.v = alpha * p.v + (1 - alpha) * g * g
            step = g / (np.sqrt(p.v) + epsilon)
        case "adam" | "adamw":
            p.m = beta1 * p.m + (1 - beta1) * g
            p.v = beta2 * p.v + (1 - beta2) * g * g
            m, v = (
                p.m / (1 - beta1**t),
                p.v / (1 - beta2**t),
            )  # both began at 0, so at first they are too small
            step = m / (np.sqrt(v) + epsilon)
    p.value = p.value - rate * step
