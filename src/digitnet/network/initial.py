"""Initial weights, drawn as `torch.nn.init` draws them."""

import math

import numpy as np

from digitnet.arrays import Floats, Weights
from digitnet.network.architecture import Architecture, Layer
from digitnet.recipe import Recipe


def initial_weights(architecture: Architecture, recipe: Recipe, random: np.random.Generator) -> Weights:
    weights: Weights = {}
    for layer in architecture.layers:
        weights[f"{layer.name}.weight"], weights[f"{layer.name}.bias"] = _linear(layer, recipe, random)
        if layer.batchnorm:
            for part, value in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
                weights[f"{layer.norm_name}.{part}"] = np.full(layer.units, value, np.float32)
            weights[f"{layer.norm_name}.num_batches_tracked"] = np.array(0, np.int64)
    return weights


def _linear(layer: Layer, recipe: Recipe, random: np.random.Generator) -> tuple[Floats, Floats]:
    shape = (layer.units, layer.inputs)
    if recipe.init == "default":
        bound = 1 / math.sqrt(layer.inputs)
        weight, bias = (random.random(size, np.float32) for size in (shape, shape[:1]))
        return (2 * weight - 1) * bound, (2 * bias - 1) * bound
    if recipe.init == "xavier":
        deviation = recipe.init_gain * math.sqrt(2 / (layer.inputs + layer.units))
    else:
        deviation = math.sqrt(2 / layer.inputs)
    bias = np.full(layer.units, recipe.init_bias, np.float32)
    return random.standard_normal(shape, np.float32) * deviation, bias
