"""A network with fixed weights, run on the calling thread. Any number of threads may call at once."""

import functools

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Labels, Rows, Weights
from digitnet.engines.interface import Activations
from digitnet.engines.numba import layout
from digitnet.engines.numba.packing import blank_parameters, pack, parameter_places, running_places
from digitnet.engines.numba.workspace import STEP, Workspace, is_sparse
from digitnet.native.records import vectors_for, zeros
from digitnet.native.target import LANES
from digitnet.network.architecture import Architecture, Preparation

_BATCH_ROWS = 192


class Forward:
    def __init__(self, architecture: Architecture, preparation: Preparation, weights: Weights) -> None:
        self._layers, self._size = architecture.layers, architecture.parameters
        self._scaling = {"gain": preparation.gain, "offset": preparation.offset}
        self._stores = [
            {
                "parameters": pack(blank_parameters(layer), parameter_places(layer), weights),
                "running": pack(zeros(vectors_for(layer.units), 2, LANES), running_places(layer), weights),
            }
            for layer in self._layers
        ]
        self._idle: dict[bool, list[Workspace]] = {True: [], False: []}  # by sparseness

    def outputs(self, images: Rows) -> Floats:
        results = np.empty((len(images), self._layers[-1].units), np.float32)
        sparse = is_sparse(images, _BATCH_ROWS)
        try:
            space = self._idle[sparse].pop()
        except IndexError:
            space = Workspace(self._layers, self._stores, _BATCH_ROWS, sparse=sparse, **self._scaling)
        space.run(images, consecutive_steps(len(images), _BATCH_ROWS), results=results)
        self._idle[sparse].append(space)
        return results

    def activations(self, images: Rows) -> list[Activations]:
        count, last = len(images), len(self._layers)
        results = np.empty((count, self._layers[-1].units), np.float32)
        space = Workspace(self._layers, self._stores, count, sparse=is_sparse(images, count), **self._scaling)
        space.run(images, consecutive_steps(count, count), results=results)
        hidden = [
            Activations(space.read(n, "sums", count), space.read(n, "outputs", count)) for n in range(1, last)
        ]
        return [*hidden, Activations(results, results)]

    def output_gradients(self, images: Rows, labels: Labels) -> Floats:
        """(n, features): the gradient of each row's output for its label, by the unscaled pixel."""
        count, asked = len(images), {"learns": True, "input_gradients": True, "loss": layout.LABELS_OUTPUT}
        space = Workspace(
            self._layers, self._stores, count, sparse=is_sparse(images, count), **asked, **self._scaling
        )
        steps = consecutive_steps(count, count).copy()
        steps["keeps"] = False  # the parameters' gradients are dropped
        space.learn(images, steps, np.arange(count, dtype=np.int32), labels, np.ones(count, np.float32))
        return space.input_gradients(count)


@functools.lru_cache(maxsize=16)
def consecutive_steps(count: int, batch_rows: int) -> NDArray[np.void]:
    starts = np.arange(0, count, max(batch_rows, 1))
    steps = np.zeros(len(starts), STEP)
    steps["start"], steps["rows"], steps["keeps"] = starts, np.minimum(batch_rows, count - starts), True
    return steps
