"""Whether a layer's units still pass gradients on."""

from collections.abc import Sequence

import numpy as np

from digitnet.arrays import Floats
from digitnet.engines.interface import Activations
from digitnet.network.architecture import Architecture
from digitnet.network.definitions import ACTIVATIONS

INACTIVE = {name: activation.inactive for name, activation in ACTIVATIONS.items()}
_FLAT = 0.1  # of the activation's steepest slope


def inactive_fractions(architecture: Architecture, hidden: Sequence[Activations]) -> list[float]:
    """For each hidden layer."""
    pairs = zip(architecture.activations, hidden, strict=True)
    return [_inactive_fraction(activation, layer.outputs) for activation, layer in pairs]


def _inactive_fraction(activation: str, outputs: Floats) -> float:
    """Of (samples, units): the units that no sample turns on, or the values on a flat end of an S-curve."""
    kind = ACTIVATIONS[activation]
    if kind.limits:
        low, high = kind.limits
        return float(np.mean(4 * (outputs - low) * (high - outputs) / (high - low) ** 2 < _FLAT))
    return float(np.mean(outputs.max(axis=0) <= 0)) if kind.inactive else 0.0
