"""Between PyTorch's tensors and the engine's panels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Weights
from digitnet.compiler.records import vectors_for, zeros
from digitnet.compiler.target import LANES
from digitnet.engines.numba.layout import BIAS, RUNNING_MEAN, RUNNING_VARIANCE, SCALE, SHIFT, WEIGHTS
from digitnet.network.architecture import Layer

Places = dict[str, int | slice]  # where each tensor lies in a panel


def parameter_places(layer: Layer) -> Places:
    places: Places = {
        f"{layer.name}.weight": slice(WEIGHTS, WEIGHTS + layer.inputs),
        f"{layer.name}.bias": BIAS,
    }
    if layer.batchnorm:
        places |= {f"{layer.norm_name}.weight": SCALE, f"{layer.norm_name}.bias": SHIFT}
    return places


def running_places(layer: Layer) -> Places:
    parts = {"running_mean": RUNNING_MEAN, "running_var": RUNNING_VARIANCE} if layer.batchnorm else {}
    return {f"{layer.norm_name}.{part}": place for part, place in parts.items()}


def blank_parameters(layer: Layer) -> Floats:
    """Padding stays zero: its gradients are zero, and so are its updates."""
    return zeros(vectors_for(layer.units), WEIGHTS + vectors_for(layer.inputs) * LANES, LANES)


def pack(panels: Floats, places: Places, tensors: Weights) -> Floats:
    for name, place in places.items():
        for panel in range(len(panels)):
            part = tensors[name][panel * LANES : (panel + 1) * LANES]  # (units,) or (units, inputs)
            panels[panel, place, : len(part)] = part.T
    return panels


def unpack(panels: Floats, places: Places, units: int) -> Weights:
    return {name: _by_unit(panels[:, place], units) for name, place in places.items()}


def _by_unit(panels: Floats, units: int) -> NDArray[Any]:
    """(panels, ..., LANES) to a new (units, ...)."""
    return np.moveaxis(panels, -1, 1).copy().reshape(-1, *panels.shape[1:-1])[:units]
