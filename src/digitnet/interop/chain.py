"""From tensors with any names to a chain of layers, and from that to digitnet's own weights."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from digitnet.arrays import Floats, Weights
from digitnet.errors import DigitnetError
from digitnet.network.architecture import Architecture
from digitnet.network.definitions import BATCHNORM_EPSILON
from digitnet.recipe.declaration import MAX_LAYERS

_NORM_PARTS = {"weight", "bias", "running_mean", "running_var", "num_batches_tracked"}
_MOST_ORDERS_TRIED = 20_000


@dataclass(frozen=True, eq=False)
class Linear:
    name: str
    weight: Floats  # (units, inputs)
    bias: Floats


@dataclass(frozen=True, eq=False)
class Norm:
    name: str
    tensors: Weights  # all of _NORM_PARTS
    epsilon: float

    def affine(self) -> tuple[Floats, Floats]:
        """In prediction, BatchNorm is gain * value + offset."""
        gain = self.tensors["weight"] / np.sqrt(self.tensors["running_var"] + np.float32(self.epsilon))
        offset = self.tensors["bias"] - gain * self.tensors["running_mean"]
        return gain.astype(np.float32), offset.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Chain:
    linears: list[Linear]
    norms: dict[int, Norm]  # by how many Linear layers come before each

    @property
    def widths(self) -> list[int]:
        return [self.linears[0].weight.shape[1], *(len(linear.bias) for linear in self.linears)]

    @property
    def has_hidden_norms(self) -> bool:
        return any(0 < place < len(self.linears) for place in self.norms)

    def folded(self, norm_after: bool) -> list[Linear]:
        """The layers with each BatchNorm multiplied into a neighbour, which changes no output."""
        linears = list(self.linears)
        for place, norm in sorted(self.norms.items()):
            gain, offset = norm.affine()
            if place == 0 or (norm_after and place < len(linears)):
                old = linears[place]
                linears[place] = replace(old, weight=old.weight * gain, bias=old.bias + old.weight @ offset)
            else:
                old = linears[place - 1]
                linears[place - 1] = replace(
                    old, weight=old.weight * gain[:, None], bias=old.bias * gain + offset
                )
        return linears

    def network(self, activation: str, norm_after: bool, dropout: float) -> tuple[Architecture, Weights]:
        """BatchNorm is kept where it stands as digitnet's does, and is otherwise folded."""
        inputs, *hidden, outputs = self.widths
        usual = sorted(self.norms) == list(range(1, len(self.linears))) and not norm_after
        kept = usual and {norm.epsilon for norm in self.norms.values()} == {BATCHNORM_EPSILON}
        network = Architecture(inputs, tuple(hidden), outputs, activation, kept, dropout)
        weights: Weights = {}
        for layer, linear in zip(
            network.layers, self.linears if kept else self.folded(norm_after), strict=True
        ):
            weights[f"{layer.name}.weight"] = np.ascontiguousarray(linear.weight)
            weights[f"{layer.name}.bias"] = linear.bias
            if layer.batchnorm:
                tensors = self.norms[layer.number].tensors
                weights |= {f"{layer.norm_name}.{part}": tensor for part, tensor in tensors.items()}
        return network, weights


def find_chain(tensors: Weights, epsilons: dict[str, float]) -> Chain:
    """Every tensor must find its place. `epsilons` are the BatchNorm layers', by name, where known."""
    for name, tensor in tensors.items():
        if tensor.ndim > 2:
            _refuse(f"{name!r} has the shape {tensor.shape}, like a convolution")
    if any(name.rpartition(".")[2] == "weight" for name in tensors):
        parts = _named_parts(tensors, epsilons)
    else:
        parts = list(_bare_linears(tensors))
    linears = [part for part in parts if isinstance(part, Linear)]
    if not 0 < len(linears) <= MAX_LAYERS + 1:
        raise DigitnetError(
            f"It has {len(linears):,} Linear layers; from 1 to {MAX_LAYERS + 1} are possible."
        )
    chain = Chain(_in_order(linears), {})
    if chain.widths[-1] < 2:
        raise DigitnetError("Its network has one output. A classifier here has one for each class.")
    return replace(chain, norms=_place_norms(parts, chain))


def _named_parts(tensors: Weights, epsilons: dict[str, float]) -> list[Linear | Norm]:
    groups: dict[str, Weights] = {}
    for name, tensor in tensors.items():
        module, _, part = name.rpartition(".")
        groups.setdefault(module, {})[part] = tensor
    parts: list[Linear | Norm] = []
    for name, group in groups.items():
        shapes = {part: tensor.shape for part, tensor in group.items()}
        matrix, vector = shapes.get("weight", ()), shapes.get("running_var", ())
        if len(matrix) == 2 and shapes in ({"weight": matrix}, {"weight": matrix, "bias": matrix[:1]}):
            parts.append(Linear(name, group["weight"], group.get("bias", np.zeros(matrix[0], np.float32))))
        elif len(vector) == 1 and "running_mean" in group and shapes.keys() <= _NORM_PARTS:
            usual = {"weight": np.ones(vector, np.float32), "bias": np.zeros(vector, np.float32)}
            whole: Weights = usual | group | {"num_batches_tracked": np.array(0, np.int64)}
            if {tensor.shape for tensor in whole.values()} != {vector, ()} or whole["running_var"].min() < 0:
                _refuse(f"the BatchNorm layer {name!r} is damaged")
            parts.append(Norm(name, whole, epsilons.get(name, BATCHNORM_EPSILON)))
        else:
            held = ", ".join(f"{part!r} {shape}" for part, shape in list(shapes.items())[:4])
            _refuse(f"{name or 'the network'!r} holds {held}, which is neither Linear nor BatchNorm")
    return parts


def _bare_linears(tensors: Weights) -> list[Linear]:
    """A network written from scratch, such as [W1, b1, W2, b2], whose matrices may be (inputs, units)."""
    matrices = {name: tensor for name, tensor in tensors.items() if tensor.ndim == 2 and len(tensor) > 1}
    biases = [tensor.ravel() for name, tensor in tensors.items() if name not in matrices]
    if len(biases) == len(matrices):
        sizes = [len(bias) for bias in biases]
        fitting = [axis for axis in (0, 1) if [matrix.shape[axis] for matrix in matrices.values()] == sizes]
        if len(fitting) == 1:
            return [
                Linear(name, matrix.T if fitting[0] else matrix, bias)
                for (name, matrix), bias in zip(matrices.items(), biases, strict=True)
            ]
    _refuse(f"its tensors, such as {next(iter(tensors), 'none')!r}, are not pairs of weights and biases")


def _in_order(linears: list[Linear]) -> list[Linear]:
    """A file lists layers as declared. Their shapes say how they run; ties keep the file's order."""
    paths: list[list[Linear]] = [[linear] for linear in reversed(linears)]
    for _ in range(_MOST_ORDERS_TRIED):
        if not paths:
            break
        path = paths.pop()
        if len(path) == len(linears):
            return path
        width, used = len(path[-1].bias), set(path)
        paths += [
            [*path, one] for one in reversed(linears) if one not in used and one.weight.shape[1] == width
        ]
    sizes = ", ".join(f"{one.name!r} {one.weight.shape[1]} -> {len(one.bias)}" for one in linears[:8])
    _refuse(f"its layers do not form one chain ({sizes})")


def _place_norms(parts: list[Linear | Norm], chain: Chain) -> dict[int, Norm]:
    """By width. Where more places than BatchNorms have a width, each follows the layer declared before it."""
    widths, placed, previous = chain.widths, dict[int, Norm](), 0
    counts = Counter(len(part.tensors["bias"]) for part in parts if isinstance(part, Norm))
    for part in parts:
        if isinstance(part, Linear):
            previous = chain.linears.index(part) + 1
            continue
        width = len(part.tensors["bias"])
        free = [place for place, size in enumerate(widths) if size == width and place not in placed]
        in_turn = counts[width] == widths.count(width)
        if not free or not (in_turn or previous in free):
            _refuse(f"the place of the BatchNorm layer {part.name!r} cannot be told")
        placed[free[0] if in_turn else previous] = part
    return placed


def _refuse(reason: str) -> NoReturn:
    raise DigitnetError(f"It is not a plain fully connected network: {reason}. Only those can be imported.")
