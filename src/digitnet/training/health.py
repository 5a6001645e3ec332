"""Whether a layer's units still pass gradients on."""

import numpy as np

from digitnet.arrays import Floats

# What an inactive unit is called. With no activation there is no such thing.
INACTIVE = {"relu": "dead", "gelu": "dead", "sigmoid": "saturated", "tanh": "saturated", "none": ""}
_FLAT = 0.1  # of the activation's steepest slope


def inactive_share(activation: str, outputs: Floats) -> float:
    """Of (rows, units): the units that no row turns on, or the values on a flat end of an S-curve."""
    if INACTIVE[activation] == "dead":
        return float(np.mean(outputs.max(axis=0) <= 0))
    if activation == "none":
        return 0.0
    centred = 2 * outputs - 1 if activation == "sigmoid" else outputs
    return float(np.mean(1 - centred * centred < _FLAT))
