"""The activations of `network/definitions.py`, for a Vector of units. The GPU's kernels compile it too."""

import math

from digitnet.compiler.language import inline
from digitnet.compiler.records import Vector
from digitnet.compiler.vector import exp, normal, where
from digitnet.engines.numba.layout import CODES
from digitnet.network.definitions import LEAKY_SLOPE

RELU, LEAKY_RELU, ELU, GELU = CODES["relu"], CODES["leaky_relu"], CODES["elu"], CODES["gelu"]
SILU, SIGMOID, TANH, NONE = CODES["silu"], CODES["sigmoid"], CODES["tanh"], CODES["none"]


@inline
def activate(activation: int, z: Vector) -> tuple[Vector, Vector]:
    """The activation and its derivative."""
    if activation == RELU:
        return where(z < 0, 0, z), where(z > 0, 1, 0)
    if activation == NONE:
        return z, 0 * z + 1
    if activation == LEAKY_RELU:
        slope = where(z > 0, 1, LEAKY_SLOPE)
        return slope * z, slope
    if activation == GELU:
        below, density = normal(z)
        return z * below, below + z * density
    if activation == ELU:
        power = exp(z)
        less_one = where(z > -0.03, z * (1 + z * (1 / 2 + z * (1 / 6))), power - 1)  # exact near zero too
        return where(z > 0, z, less_one), where(z > 0, 1, power)
    if activation == TANH:
        tanh = 1 - 2 / (1 + exp(2 * z))
        tanh = where(z * z < 0.01, z * (1 - z * z * (1 / 3 - z * z * (2 / 15))), tanh)  # exact near zero too
        return tanh, 1 - tanh * tanh
    sigmoid = 1 / (1 + exp(0 - z))
    if activation == SIGMOID:
        return sigmoid, sigmoid * (1 - sigmoid)
    if activation == SILU:
        return z * sigmoid, sigmoid * (1 + z * (1 - sigmoid))
    return z * math.nan, z * math.nan  # it has a record, but no formula here yet
