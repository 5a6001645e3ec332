"""A model's weights as scikit-learn's networks have them."""

import numpy as np

from digitnet.arrays import Array
from digitnet.network.input_format import FeatureFormat
from digitnet.network.mathematics import BatchNorm
from digitnet.network.trained import Trained


def plain_layers(model: Trained, dtype: type) -> list[tuple[Array, Array]]:
    """Each layer's W (inputs, units) and b, such that x @ W + b and the activation are all there is to do.

    The scalings, BatchNorm and the temperature are folded in. Two classes have one logistic output.
    """
    tensors, features = (
        {name: t.astype(np.float64) for name, t in model.members[0].items()},
        model.input_format,
    )
    assert isinstance(features, FeatureFormat)
    layers = []
    for layer in model.architecture.layers:
        weight, bias = tensors[f"{layer.name}.weight"].T, tensors[f"{layer.name}.bias"]
        if layer.number == 1:
            weight = weight / features.common_scale
            if features.scales:
                weight = weight / np.array(features.scales)[:, None]
                bias = bias - np.array(features.centres) @ weight
        if layer.batchnorm:
            parts = ("weight", "bias", "running_mean", "running_var")
            norm = BatchNorm(*(tensors[f"{layer.norm_name}.{part}"] for part in parts))
            bias = norm.forward(bias[None])[0]
            weight = weight * tensors[f"{layer.norm_name}.weight"] / norm.deviation
        layers.append((weight, bias))
    weight, bias = (part / model.temperature for part in layers.pop())
    if model.targets:
        weight, bias = weight * model.targets.scales, bias * model.targets.scales + model.targets.centres
    elif len(model.classes) == 2:
        weight, bias = np.diff(weight), np.diff(bias)
    return [(_read_only(w, dtype), _read_only(b, dtype)) for w, b in (*layers, (weight, bias))]


def _read_only(array: Array, dtype: type) -> Array:
    """A change to it would not reach the network."""
    copy: Array = array.astype(dtype, order="C")
    copy.flags.writeable = False
    return copy
