"""A chain of dense layers: what every kind of file is read into, and digitnet's own weights come from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NoReturn, Self

import numpy as np

from digitnet.arrays import Floats, Weights
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.architecture import Architecture
from digitnet.network.definitions import BATCHNORM_EPSILON
from digitnet.network.input_format import FeatureFormat
from digitnet.recipe.declaration import MAX_LAYERS

_SMALLEST_SIDE = 6  # 4, 9, 16 or 25 inputs are more likely measurements than pixels


class NotAChainError(DigitnetError):
    """The network has a part that digitnet's own layers cannot copy."""


@dataclass(frozen=True, eq=False)
class Dense:
    weight: Floats  # (units, inputs)
    bias: Floats

    def apply(self, values: Floats) -> Floats:
        sums = values @ self.weight.T
        sums += self.bias
        return sums


@dataclass(frozen=True, eq=False)
class Affine:
    """gain * value + offset. Each is one number, or one for each unit."""

    gain: Floats
    offset: Floats

    def apply(self, values: Floats) -> Floats:
        return values * self.gain + self.offset

    def check_width(self, width: int) -> None:
        _check_sizes({self.gain.size, self.offset.size} <= {1, width})

    def folded_after(self, linear: Dense) -> Dense:
        self.check_width(len(linear.bias))
        return Dense(linear.weight * self.gain.reshape(-1, 1), linear.bias * self.gain + self.offset)

    def folded_before(self, linear: Dense) -> Dense:
        self.check_width(linear.weight.shape[1])
        shift = (linear.weight * self.offset).sum(axis=1, dtype=np.float64)
        return Dense(linear.weight * self.gain, (linear.bias + shift).astype(np.float32))


@dataclass(frozen=True, eq=False)
class StoredNorm(Affine):
    """A BatchNorm, which in prediction is affine. Its four tensors are kept, so that training can go on."""

    tensors: Weights

    @classmethod
    def of(
        cls, weight: Floats | None, bias: Floats | None, mean: Floats, variance: Floats, epsilon: float
    ) -> Self:
        weight = np.ones_like(mean) if weight is None else weight
        bias = np.zeros_like(mean) if bias is None else bias
        if {weight.shape, bias.shape, mean.shape, variance.shape} != {(mean.size,)} or variance.min() < 0:
            raise DigitnetError(msg("One of its BatchNorm layers is damaged. Save the network again."))
        gain = weight / np.sqrt(variance + np.float32(epsilon))
        if epsilon != BATCHNORM_EPSILON:  # the same function, with digitnet's epsilon
            variance = np.maximum(variance + np.float32(epsilon - BATCHNORM_EPSILON), 0)
            weight = gain * np.sqrt(variance + np.float32(BATCHNORM_EPSILON))
        tensors = {"weight": weight, "bias": bias, "running_mean": mean, "running_var": variance}
        return cls(gain, bias - gain * mean, tensors | {"num_batches_tracked": np.array(0, np.int64)})


Step = Dense | Affine | str  # a str is an activation's name


@dataclass(frozen=True, eq=False)
class Chain:
    """None stands for what the file does not say."""

    linears: Sequence[Dense]
    norms: dict[int, Affine] = field(default_factory=dict)  # by how many linears come before each
    activations: tuple[str, ...] | None = None  # one for each hidden layer
    norm_after: bool | None = None  # the norms follow the activations
    dropout: float = 0.0
    shape: tuple[int, ...] | None = None  # of one sample
    columns: FeatureFormat | None = None  # how it scales the columns of a table
    classes: tuple[str, ...] | None = None
    ending: str = "none"  # an activation after the last layer, which is left out

    def __post_init__(self) -> None:
        check_depth(len(self.linears))
        _check_sizes(
            all(one.weight.ndim == 2 and one.bias.shape == one.weight.shape[:1] for one in self.linears)
        )
        _check_sizes(
            all(len(first.bias) == second.weight.shape[1] for first, second in pairwise(self.linears))
        )
        for place, norm in self.norms.items():
            norm.check_width(self.widths[place])

    @property
    def widths(self) -> list[int]:
        return [self.linears[0].weight.shape[1], *(len(linear.bias) for linear in self.linears)]

    @property
    def has_hidden_norms(self) -> bool:
        return any(0 < place < len(self.linears) for place in self.norms)

    def with_two_outputs(self) -> "Chain":
        """One output z is the second of two classes: softmax(0, z) gives it the probability sigmoid(z)."""
        if self.widths[-1] > 1:
            return self
        *hidden, last = self.linears
        norms = dict(self.norms)
        if norm := norms.pop(len(self.linears), None):
            last = norm.folded_after(last)
        padded = Dense(np.pad(last.weight, ((1, 0), (0, 0))), np.pad(last.bias, (1, 0)))
        return replace(self, linears=[*hidden, padded], norms=norms)

    def folded(self, norm_after: bool) -> list[Dense]:
        """The layers with each norm multiplied into a neighbour, which changes no output."""
        linears = list(self.linears)
        for place, norm in sorted(self.norms.items()):
            if place == 0 or (norm_after and place < len(linears)):
                linears[place] = norm.folded_before(linears[place])
            else:
                linears[place - 1] = norm.folded_after(linears[place - 1])
        return linears

    def network(self, activations: tuple[str, ...], norm_after: bool) -> tuple[Architecture, Weights]:
        """BatchNorm is kept where it stands as digitnet's does, and is otherwise folded."""
        inputs, *hidden, outputs = self.widths
        kept = {
            place: norm
            for place, norm in self.norms.items()
            if isinstance(norm, StoredNorm) and 0 < place <= len(hidden)
        }
        kept = kept if len(kept) == len(hidden) and not norm_after else {}
        others = {place: norm for place, norm in self.norms.items() if place not in kept}
        network = Architecture(
            inputs, tuple(hidden), outputs, activations or "none", bool(kept), self.dropout
        )
        weights: Weights = {}
        for layer, linear in zip(network.layers, replace(self, norms=others).folded(norm_after), strict=True):
            weights[f"{layer.name}.weight"] = np.ascontiguousarray(linear.weight, np.float32)
            weights[f"{layer.name}.bias"] = linear.bias.astype(np.float32)
            if layer.batchnorm:
                tensors = kept[layer.number].tensors
                weights |= {f"{layer.norm_name}.{part}": tensor for part, tensor in tensors.items()}
        return network, weights


def chain_of_steps(steps: Sequence[Step], dropout: float = 0.0) -> Chain:
    """Of a network whose steps are known, in the order in which they run."""
    linears: list[Dense] = []
    norms: dict[int, Affine] = {}
    activations: list[str] = []  # one after each linear
    waiting: Affine | None = None  # it follows the input or an activation, so the next linear takes it
    for step in steps:
        before_activation = activations[-1:] == ["none"]
        match step:
            case "none":
                pass
            case str() if before_activation:
                activations[-1] = step
            case str():
                raise NotAChainError(msg("It has {name} where no dense layer comes before.", name=step))
            case Dense():
                if waiting and not linears:
                    norms[0], waiting = waiting, None
                linears.append(waiting.folded_before(step) if waiting else step)
                activations.append("none")
                waiting = None
            case Affine() if not before_activation:
                waiting = _composed(waiting, step)
            case StoredNorm() if len(linears) not in norms:
                norms[len(linears)] = step
            case Affine() if len(linears) in norms:
                norms[len(linears)] = _composed(norms[len(linears)], step)
            case Affine():
                linears[-1] = step.folded_after(linears[-1])
    check_depth(len(linears))
    if waiting:
        raise NotAChainError(msg("It scales its outputs after their activation."))
    return Chain(linears, norms, tuple(activations[:-1]), False, dropout, ending=activations[-1])


def shape_of(inputs: int) -> tuple[int, ...]:
    """A square image, if that is possible; or else a row of features."""
    side = math.isqrt(inputs)
    return (side, side) if side**2 == inputs and side >= _SMALLEST_SIDE else (inputs,)


def check_depth(count: int) -> None:
    if not 0 < count <= MAX_LAYERS + 1:
        raise NotAChainError(
            msg(
                "It has {count:,} dense layers; from 1 to {most} are possible.",
                count=count,
                most=MAX_LAYERS + 1,
            )
        )


def refuse_part(part: str) -> NoReturn:
    raise NotAChainError(msg("It uses {part!r}, which digitnet's layers cannot copy.", part=part[:100]))


def _check_sizes(fit: bool) -> None:
    if not fit:
        raise DigitnetError(msg("The sizes of its layers do not fit together."))


def _composed(first: Affine | None, second: Affine) -> Affine:
    if first is None:
        return second
    return Affine(first.gain * second.gain, first.offset * second.gain + second.offset)
