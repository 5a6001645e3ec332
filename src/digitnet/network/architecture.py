"""The shape of a network, and the preparation of its input."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.recipe import SETTINGS, Recipe
from digitnet.recipe.settings import checked_activation

MAX_PARAMETERS = 250_000_000  # 1 GB of weights, and four times that in training
INPUT_SETTINGS = ("scale", "mean", "std", "deskew", "even_width")  # those that a model keeps


@dataclass(frozen=True)
class Layer:
    """A fully connected layer, with the BatchNorm, activation and dropout that follow it."""

    number: int  # from 1
    inputs: int
    units: int
    batchnorm: bool
    activation: str
    dropout: float

    @property
    def name(self) -> str:
        return f"fc{self.number}"

    @property
    def norm_name(self) -> str:
        return f"bn{self.number}"

    @property
    def parameters(self) -> int:
        return (self.inputs + 1 + 2 * self.batchnorm) * self.units

    def describe(self) -> str:
        parts = [f"Linear {self.inputs} -> {self.units}"]
        parts += ["BatchNorm"] * self.batchnorm
        parts += [self.activation] * (self.activation != "none")
        parts += [f"dropout {self.dropout:g}"] * (self.dropout > 0)
        return ", ".join(parts)


@dataclass(frozen=True)
class Architecture:
    inputs: int
    hidden: tuple[int, ...]
    outputs: int
    activation: str | tuple[str, ...] = "relu"  # a tuple only where the hidden layers differ
    batchnorm: bool = False
    dropout: float = 0.0

    def __post_init__(self) -> None:
        for name in ("hidden", "activation", "batchnorm", "dropout"):
            object.__setattr__(self, name, SETTINGS[name].parse(getattr(self, name)))
        object.__setattr__(self, "activation", checked_activation(self.activation, self.hidden))
        if not all(type(count) is int and count >= 1 for count in (self.inputs, self.outputs)):
            raise DigitnetError(
                msg(
                    "A network needs inputs and outputs; got {inputs} and {outputs}.",
                    inputs=self.inputs,
                    outputs=self.outputs,
                )
            )
        if self.parameters > MAX_PARAMETERS:
            raise DigitnetError(
                msg(
                    "This network has {count:,} parameters; the limit is {limit:,}. "
                    "Use narrower layers or smaller images.",
                    count=self.parameters,
                    limit=MAX_PARAMETERS,
                )
            )

    @classmethod
    def from_recipe(cls, recipe: Recipe, inputs: int, outputs: int) -> Self:
        return cls(inputs, recipe.hidden, outputs, recipe.activation, recipe.batchnorm, recipe.dropout)

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.inputs, *self.hidden, self.outputs)

    @property
    def activations(self) -> tuple[str, ...]:
        """One for each hidden layer."""
        return (self.activation,) * len(self.hidden) if isinstance(self.activation, str) else self.activation

    @property
    def layers(self) -> tuple[Layer, ...]:
        *hidden, last = enumerate(pairwise(self.widths), 1)
        return (
            *(Layer(n, *sizes, self.batchnorm, self.activations[n - 1], self.dropout) for n, sizes in hidden),
            Layer(last[0], *last[1], batchnorm=False, activation="none", dropout=0.0),
        )

    @property
    def parameters(self) -> int:
        return sum(layer.parameters for layer in self.layers)

    def tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        """The names and shapes of the PyTorch module's state_dict, in its order."""
        shapes: dict[str, tuple[int, ...]] = {}
        for layer in self.layers:
            shapes[f"{layer.name}.weight"] = (layer.units, layer.inputs)
            shapes[f"{layer.name}.bias"] = (layer.units,)
            if layer.batchnorm:
                for part in ("weight", "bias", "running_mean", "running_var"):
                    shapes[f"{layer.norm_name}.{part}"] = (layer.units,)
                shapes[f"{layer.norm_name}.num_batches_tracked"] = ()
        return shapes


@dataclass(frozen=True)
class Preparation:
    """What a model does to raw pixels: deskew if asked, then (pixel / scale - mean) / std."""

    shape: tuple[int, ...]  # of one sample: (height, width), or (features,)
    scale: float = 255.0
    mean: float = 0.0
    std: float = 1.0
    deskew: bool = False
    even_width: float = 0.0  # a part of deskew

    def __post_init__(self) -> None:
        for name in INPUT_SETTINGS:
            object.__setattr__(self, name, SETTINGS[name].parse(getattr(self, name)))
        object.__setattr__(self, "shape", tuple(int(side) for side in self.shape))
        if min(self.shape, default=0) < 1:
            raise DigitnetError(msg("An input cannot have the shape {shape}.", shape=self.shape))
        if self.deskew and len(self.shape) != 2:
            raise DigitnetError(
                msg(
                    "Deskew needs grey images, not samples of shape {shape}. Use --no-deskew.",
                    shape=self.shape,
                )
            )

    @classmethod
    def from_recipe(cls, recipe: Recipe, shape: tuple[int, ...]) -> Self:
        return cls(shape, **{name: getattr(recipe, name) for name in INPUT_SETTINGS})

    @property
    def features(self) -> int:
        return math.prod(self.shape)

    @property
    def gain(self) -> float:
        """The scaling is gain * pixel + offset."""
        return 1 / (self.scale * self.std)

    @property
    def offset(self) -> float:
        return -self.mean / self.std
