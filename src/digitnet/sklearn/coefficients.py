"""A model's weights as scikit-learn's networks have them."""

import numpy as np

from digitnet.arrays import Array
from digitnet.network.input_format import FeatureFormat
from digitnet.network.mathematics import BatchNorm, Linear, Network
from digitnet.network.trained import Trained


def plain_layers(model: Trained, dtype: type) -> list[tuple[Array, Array]]:
    """Each layer's W (inputs, units) and b, such that x @ W + b and the activation are all there is to do.

    The scalings, BatchNorm and the temperature are folded in. Two classes have one logistic output.
    """
    features, parts = model.input_format, Network.from_weights(model.architecture, model.members[0]).parts
    assert isinstance(features, FeatureFormat)
    layers: list[tuple[Array, Array]] = []
    for part in parts.values():
        if isinstance(part, Linear):
            layers.append((part.W.value.T, part.b.value))
        elif isinstance(part, BatchNorm):
            weight, bias = layers.pop()
            bias = part.forward(bias[None])[0]
            layers.append((weight * part.scale.value / part.deviation, bias))
    weight, bias = layers[0]
    weight = weight / (features.common_scale * np.array(features.scales or 1, ndmin=1)[:, None])
    layers[0] = weight, bias - features.centres @ weight if features.centres else bias
    weight, bias = (array / model.temperature for array in layers.pop())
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
