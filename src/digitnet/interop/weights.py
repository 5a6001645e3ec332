"""Putting a bare set of weights in order, by their shapes and names."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from digitnet.arrays import Floats, Weights
from digitnet.interop.chain import Affine, Chain, Dense, NotAChainError, StoredNorm, check_depth
from digitnet.language import listing, msg
from digitnet.network.definitions import BATCHNORM_EPSILON

Layers = dict[str, Dense | StoredNorm]  # by name, as the file lists them

_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")
_MATRIX_NAME = re.compile(r"(^|[._])(w|kernel|coef)", re.IGNORECASE)
_MOST_ORDERS_TRIED = 20_000


def find_chain(tensors: Weights, epsilons: Mapping[str, float]) -> Chain:
    """Every tensor must find its place. `epsilons` are the BatchNorm layers', by name, where known."""
    named = any(name.rpartition(".")[2] == "weight" for name in tensors)
    layers = named_layers(tensors, epsilons) if named else _bare_layers(tensors)
    linears = {name: layer for name, layer in layers.items() if isinstance(layer, Dense)}
    check_depth(len(linears))
    if not (ordered := _in_order(list(linears.values()))):
        shapes = _shapes({name: linear.weight for name, linear in linears.items()})
        raise NotAChainError(msg("Its layers do not form one chain: {shapes}.", shapes=shapes))
    return Chain(ordered, _place_norms(layers, Chain(ordered)))


def named_layers(tensors: Weights, epsilons: Mapping[str, float]) -> Layers:
    """Of a state_dict, whose names are such as fc1.weight."""
    _refuse_convolutions(tensors)
    groups: dict[str, Weights] = {}
    for name, tensor in tensors.items():
        module, _, part = name.rpartition(".")
        groups.setdefault(module, {})[part] = tensor
    layers: Layers = {}
    for name, group in groups.items():
        shapes = {part: tensor.shape for part, tensor in group.items() if part != "num_batches_tracked"}
        matrix = shapes.get("weight", ())
        if len(matrix) == 2 and shapes in ({"weight": matrix}, {"weight": matrix, "bias": matrix[:1]}):
            layers[name] = Dense(group["weight"], group.get("bias", np.zeros(matrix[0], np.float32)))
        elif {*_NORM_PARTS[2:]} <= shapes.keys() <= {*_NORM_PARTS}:
            statistics = group["running_mean"], group["running_var"], epsilons.get(name, BATCHNORM_EPSILON)
            layers[name] = StoredNorm.of(group.get("weight"), group.get("bias"), *statistics)
        else:
            raise NotAChainError(
                msg(
                    "Its part {name!r} is neither Linear nor BatchNorm. It holds {shapes}.",
                    name=name,
                    shapes=_shapes(group),
                )
            )
    return layers


def _bare_layers(tensors: Weights) -> Layers:
    """Of a network written from scratch, such as W1, b1, W2, b2. Its matrices may be (inputs, units)."""
    _refuse_convolutions(tensors)
    names = sorted(tensors, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    matrices = {name: tensors[name] for name in names if _is_matrix(name, tensors[name])}
    vectors = [tensors[name].ravel() for name in names if name not in matrices and tensors[name].ndim]
    check_depth(len(matrices))
    readings = []
    for turned in (matrices, {name: matrix.T for name, matrix in matrices.items()}):
        layers = _with_biases(turned, vectors)
        if ordered := _in_order(list(layers.values())):
            readings.append((ordered[0].weight.shape[1] / len(ordered[-1].bias), layers))
    # Without biases a chain also reads backwards. A classifier has more inputs than outputs.
    if not readings or [narrowing for narrowing, _ in readings] == [1, 1]:
        raise NotAChainError(
            msg("Its arrays are not the weights and biases of one chain: {shapes}.", shapes=_shapes(tensors))
        )
    return dict(max(readings, key=lambda reading: reading[0])[1])


def _is_matrix(name: str, tensor: Floats) -> bool:
    """A row or a column is a bias, unless it is called a weight, as for a single output."""
    return tensor.ndim == 2 and (
        min(tensor.shape) > 1 or (tensor.size > 1 and bool(_MATRIX_NAME.search(name)))
    )


def _with_biases(matrices: Weights, vectors: list[Floats]) -> dict[str, Dense]:
    """Empty unless every matrix has a bias or none has. A single number may be a setting."""
    if all(len(matrix) > 1 for matrix in matrices.values()):
        vectors = [vector for vector in vectors if len(vector) > 1]
    biases = sorted(vectors or [np.zeros(len(matrix), np.float32) for matrix in matrices.values()], key=len)
    names = sorted(matrices, key=lambda name: len(matrices[name]))
    if [len(matrices[name]) for name in names] != [len(bias) for bias in biases]:
        return {}
    return {name: Dense(matrices[name], biases[names.index(name)]) for name in matrices}


def _in_order(linears: list[Dense]) -> list[Dense]:
    """A file lists layers as declared. Their shapes say how they run; ties keep the file's order."""
    paths: list[list[Dense]] = [[linear] for linear in reversed(linears)]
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
    return []


def _place_norms(layers: Layers, chain: Chain) -> dict[int, Affine]:
    """By width. Where more places than BatchNorms have a width, each follows the layer declared before it."""
    widths, placed, previous = chain.widths, dict[int, Affine](), 0
    counts = Counter(len(layer.gain) for layer in layers.values() if isinstance(layer, StoredNorm))
    for name, layer in layers.items():
        if isinstance(layer, Dense):
            previous = chain.linears.index(layer) + 1
            continue
        width = len(layer.gain)
        free = [place for place, size in enumerate(widths) if size == width and place not in placed]
        in_turn = counts[width] == widths.count(width)
        if not free or not (in_turn or previous in free):
            raise NotAChainError(msg("The file does not show where its BatchNorm {name!r} runs.", name=name))
        placed[free[0] if in_turn else previous] = layer
    return placed


def _refuse_convolutions(tensors: Weights) -> None:
    if deep := {name: tensor for name, tensor in tensors.items() if tensor.ndim > 2}:
        raise NotAChainError(
            msg("It has weights like those of a convolution: {shapes}.", shapes=_shapes(deep))
        )


def _shapes(tensors: Weights) -> str:
    return listing([f"{name!r} {tensor.shape}" for name, tensor in tensors.items()][:8])
