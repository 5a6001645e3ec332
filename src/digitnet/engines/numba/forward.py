"""A network with fixed weights. Any number of threads may call at once."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Labels, Rows, Weights
from digitnet.compiler.library import kernel
from digitnet.compiler.records import vectors_for, zeros
from digitnet.compiler.target import LANES
from digitnet.compiler.threads import in_pieces, take_spare, threads_for
from digitnet.engines.interface import Activations
from digitnet.engines.numba import layout
from digitnet.engines.numba.buffers import KERNEL, LIST_LIMIT, STEP, Buffers, is_sparse
from digitnet.engines.numba.packing import blank_parameters, pack, parameter_places, running_places
from digitnet.engines.numba.sharing import step_operations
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
        self._idle: dict[tuple[bool, bool], list[Buffers]] = {}  # by whether they are sparse, and learn
        self._idle_singles: list[tuple[layout.KernelJob, Floats, Floats]] = []

    def outputs(self, images: Rows) -> Floats:
        """It uses the calling thread alone."""
        if len(images) == 1:
            return self._single(images)
        results = self._results(len(images))
        with self._borrowed(is_sparse(images, BATCH_ROWS)) as buffers:
            buffers.run(images, consecutive_steps(len(images), BATCH_ROWS), results=results)
        return results

    def activations(self, images: Rows) -> list[Activations]:
        count, sparse, results = len(images), is_sparse(images, BATCH_ROWS), self._results(len(images))
        hidden = [Activations(*np.empty((2, count, layer.units), np.float32)) for layer in self._layers[:-1]]

        def work(piece: slice) -> None:
            rows = len(images[piece])
            with self._borrowed(sparse) as buffers:
                buffers.run(images[piece], consecutive_steps(rows, rows), results=results[piece])
                for number, layer in enumerate(hidden, 1):
                    layer.sums[piece] = buffers.read(number, "sums", rows)
                    layer.outputs[piece] = buffers.read(number, "outputs", rows)

        in_pieces(count, BATCH_ROWS, threads_for(step_operations(self._layers, count)), work)
        return [*hidden, Activations(results, results)]

    def output_gradients(self, images: Rows, labels: Labels) -> Floats:
        """The gradient of each row's output for its label, by the first layer's sums. Up to BATCH_ROWS."""
        count, steps = len(images), consecutive_steps(len(images), len(images))
        with self._borrowed(is_sparse(images, BATCH_ROWS), learns=True) as buffers:
            buffers.learn(images, steps, np.arange(count, dtype=np.int32), labels, np.ones(count, np.float32))
            return buffers.read(1, "deltas", count)

    @contextlib.contextmanager
    def _borrowed(self, sparse: bool, learns: bool = False) -> Iterator[Buffers]:
        idle, settings = self._idle.setdefault((sparse, learns), []), {"loss": layout.CODES["output"]}
        buffers = take_spare(idle, lambda: self._buffers(BATCH_ROWS, sparse, learns=learns, **settings))
        yield buffers
        idle.append(buffers)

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
