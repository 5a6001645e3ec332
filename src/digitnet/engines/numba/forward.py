"""A network with fixed weights, run on the calling thread. Any number of threads may call at once."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Labels, Rows, Weights
from digitnet.compiler.library import kernel
from digitnet.compiler.records import vectors_for, zeros
from digitnet.compiler.target import LANES
from digitnet.compiler.threads import take_spare
from digitnet.engines.interface import Activations
from digitnet.engines.numba import layout
from digitnet.engines.numba.buffers import KERNEL, LIST_LIMIT, STEP, Buffers, is_sparse
from digitnet.engines.numba.packing import blank_parameters, pack, parameter_places, running_places
from digitnet.network.architecture import Architecture, Preparation

BATCH_ROWS = 192


class Forward:
    def __init__(self, architecture: Architecture, preparation: Preparation, weights: Weights) -> None:
        self._layers, self._run = architecture.layers, kernel(KERNEL)
        self._scaling: dict[str, Any] = {"gain": preparation.gain, "offset": preparation.offset}
        self._stores = [
            {
                "parameters": pack(blank_parameters(layer), parameter_places(layer), weights),
                "running": pack(zeros(vectors_for(layer.units), 2, LANES), running_places(layer), weights),
            }
            for layer in self._layers
        ]
        self._idle: dict[bool, list[Buffers]] = {True: [], False: []}  # by sparseness
        self._idle_backward: dict[bool, list[Buffers]] = {True: [], False: []}
        self._idle_singles: list[tuple[layout.KernelJob, Floats, Floats]] = []

    def outputs(self, images: Rows) -> Floats:
        if len(images) == 1:
            return self._single(images)
        results, sparse = self._results(len(images)), is_sparse(images, BATCH_ROWS)
        buffers = take_spare(self._idle[sparse], lambda: self._buffers(BATCH_ROWS, sparse))
        buffers.run(images, consecutive_steps(len(images), BATCH_ROWS), results=results)
        self._idle[sparse].append(buffers)
        return results

    def activations(self, images: Rows) -> list[Activations]:
        count, results = len(images), self._results(len(images))
        buffers = self._buffers(count, is_sparse(images, count))
        buffers.run(images, consecutive_steps(count, count), results=results)
        hidden = range(1, len(self._layers))
        read = [
            Activations(buffers.read(n, "sums", count), buffers.read(n, "outputs", count)) for n in hidden
        ]
        return [*read, Activations(results, results)]

    def output_gradients(self, images: Rows, labels: Labels) -> Floats:
        """The gradient of each row's output for its label, by the first layer's sums. Up to BATCH_ROWS."""
        sparse, settings = is_sparse(images, BATCH_ROWS), {"learns": True, "loss": layout.CODES["output"]}
        buffers = take_spare(
            self._idle_backward[sparse], lambda: self._buffers(BATCH_ROWS, sparse, **settings)
        )
        count, steps = len(images), consecutive_steps(len(images), len(images))
        buffers.learn(images, steps, np.arange(count, dtype=np.int32), labels, np.ones(count, np.float32))
        gradients = buffers.read(1, "deltas", count)
        self._idle_backward[sparse].append(buffers)
        return gradients

    def _single(self, image: Rows) -> Floats:
        """Describing arrays to the kernel takes longer than one row does, so this job keeps its own."""
        job, row, results = take_spare(self._idle_singles, self._new_single)
        row[:] = image
        self._run(job, 0)
        outputs = results.copy()
        self._idle_singles.append((job, row, results))
        return outputs

    def _new_single(self) -> tuple[layout.KernelJob, Floats, Floats]:
        row, results = zeros(1, self._layers[0].inputs), self._results(1)
        job = self._buffers(1, row.size <= LIST_LIMIT).job
        job.update(features=row, results=results, steps=consecutive_steps(1, 1))
        return job, row, results

    def _buffers(self, rows: int, sparse: bool, **settings: Any) -> Buffers:
        return Buffers(self._layers, self._stores, rows, sparse=sparse, **self._scaling, **settings)

    def _results(self, rows: int) -> Floats:
        return np.empty((rows, self._layers[-1].units), np.float32)


@functools.lru_cache(maxsize=16)
def consecutive_steps(count: int, batch_rows: int) -> NDArray[np.void]:
    """Steps that neither keep nor apply a gradient."""
    starts = np.arange(0, count, max(batch_rows, 1))
    steps = np.zeros(len(starts), STEP)
    steps["start"], steps["rows"] = starts, np.minimum(batch_rows, count - starts)
    steps.flags.writeable = False
    return steps
