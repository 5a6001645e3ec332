"""The memory that a pass needs beside the weights, and the checked way into the kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Labels, Rows
from digitnet.compiler.library import kernel
from digitnet.compiler.records import CACHE_LINE, vectors_for, zeros
from digitnet.compiler.target import LANES
from digitnet.compiler.threads import on_threads, threads_for
from digitnet.engines.interface import Targets, is_regression
from digitnet.engines.numba import layout
from digitnet.engines.numba.layout import (
    BACKWARD,
    FIRST_SUMS,
    FIRST_WEIGHTS,
    FORWARD,
    LOAD,
    OUTPUT,
    Batch,
    KernelJob,
    KernelStep,
    Lists,
)
from digitnet.engines.numba.sharing import step_operations
from digitnet.network.architecture import Layer

KERNEL = "digitnet.engines.numba.run"
STEP: np.dtype[Any] = np.dtype(KernelStep)

_NO_IMAGES = {"pixels": np.zeros((0, 0), np.uint8), "features": np.zeros((0, 0), np.float32)}
_NO_TARGETS = {"labels": np.zeros(0, np.int32), "targets": np.zeros((0, 0), np.float32)}
_SPARSE_UP_TO = 0.4  # fraction of nonzero inputs at which the dense product catches up
_NARROW_SPARSE_UP_TO = 0.1  # for half a panel of units, listing the ink costs more than the product
_LARGEST_COPY = 2**20  # values of dense input that each thread loads for itself
_SPARSE_ROWS = 4096  # the lists of a larger batch no longer fit the cache
LIST_LIMIT = 2**16  # positions are 16 bits
_ROW_SLACK = 3  # products are made four rows at a time


def is_sparse(images: Rows, batch_rows: int, lone_units: int = 0) -> bool:
    """`lone_units` is the width of a network that has only one layer."""
    sample = images[:: len(images) // 64 + 1]
    fits = images.shape[1] <= LIST_LIMIT and batch_rows <= _SPARSE_ROWS
    most = _NARROW_SPARSE_UP_TO if 0 < lone_units <= LANES // 2 else _SPARSE_UP_TO
    return fits and int(np.count_nonzero(sample)) <= most * sample.size


class Buffers:
    """For batches of up to `rows`. `stores` holds each layer's parameters and, to learn, its other arrays."""

    def __init__(
        self,
        layers: Sequence[Layer],
        stores: Sequence[dict[str, Floats]],
        rows: int,
        *,
        sparse: bool,
        learns: bool = False,
        input_gradients: bool = False,
        threads: int = 1,
        stripes: int = 1,
        **settings: Any,
    ) -> None:
        self.rows, self.sparse, self.threads = rows, sparse, threads
        self._step_operations = step_operations(layers, rows)
        self._inputs, self._run = layers[0].inputs, kernel(KERNEL)
        inputs = self._panels(self._inputs if input_gradients else 0)
        self._layers = [layout.KernelLayer(units=self._inputs, sums=inputs, deltas=inputs)]
        self._layers += [self._layer(*pair, learns) for pair in zip(layers, stores, strict=True)]
        first_panels = vectors_for(layers[0].units)
        stripe_sums = self._panels(stripes * first_panels * LANES)
        self._layers[1].update(sums=stripe_sums[:first_panels])

        shared = not sparse and threads > 1 and rows * self._inputs > _LARGEST_COPY
        panels = self._panels(self._inputs) if shared else None
        phases = [(LOAD, 0)] * shared + _phases(len(layers), stripes, learns)
        phases += [(BACKWARD, 0)] * input_gradients
        most_parts = max(rows // layout.TASK_ROWS + 1, *(vectors_for(layer.units) for layer in self._layers))
        self._counters = zeros(1 + stripes * most_parts, CACHE_LINE // 8, dtype=np.int64)
        self.job = KernelJob(
            layers=self._layers,
            phases=np.array(phases, np.int64),
            batches=[self._batch(learns, stripes, panels) for _ in range(threads)],
            cuts=np.append(np.arange(stripes) * vectors_for(self._inputs) // stripes * LANES, self._inputs),
            stripe_sums=stripe_sums,
            threads=1,
            counters=self._counters,
            sparse=sparse,
            learns=learns,
            **settings,
        )

    def run(self, images: Rows, steps: NDArray[np.void], **arrays: NDArray[Any]) -> None:
        """The caller vouches that the steps' rows exist in `arrays` and fit these buffers."""
        if images.shape[1] != self._inputs:
            raise ValueError(f"Expected rows of {self._inputs}; got {images.shape}.")
        source = "pixels" if images.dtype == np.uint8 else "features"
        threads = min(self.threads, threads_for(len(steps) * self._step_operations))
        self.job.update(steps=steps, threads=threads, **{source: images}, **arrays)
        try:
            if threads == 1:
                return self._run(self.job, 0)
            self._counters.fill(0)
            on_threads(threads, self._run_in_team)
        finally:  # or spare buffers would keep the caller's data alive
            self.job.update(**{source: _NO_IMAGES[source]})

    def learn(
        self,
        images: Rows,
        steps: NDArray[np.void],
        rows: NDArray[np.int32],
        labels: Targets,
        loss_weights: Floats,
    ) -> tuple[Floats, Labels]:
        """Each row's loss and guess. Kernels check no bounds, so all their indices are checked here."""
        starts, sizes = steps["start"], steps["rows"]
        if not (
            starts.min() >= 0
            and 1 <= sizes.min() <= sizes.max() <= self.rows
            and (starts + sizes).max() <= len(rows)
        ):
            raise ValueError("A batch is empty, too large, or lies outside the rows.")
        if not (
            len(rows) == len(labels) == len(loss_weights) and rows.min() >= 0 and rows.max() < len(images)
        ):
            raise ValueError("Rows, labels and images do not match.")
        losses, guesses = np.zeros(len(rows), np.float32), np.zeros(len(rows), np.int32)
        if labels.shape[1:] not in ((), (self._layers[-1].units,)):
            raise ValueError("Regression needs a target for each output.")
        wanted = _NO_TARGETS | {"targets" if is_regression(labels) else "labels": labels}
        self.run(
            images, steps, rows=rows, loss_weights=loss_weights, losses=losses, guesses=guesses, **wanted
        )
        return losses, guesses

    def input_gradients(self, rows: int) -> Floats:
        return self.read(0, "deltas", rows) * np.float32(self.job.gain)

    def read(self, number: int, field: str, rows: int) -> Floats:
        """(rows, units) of a layer's sums, outputs or deltas, from the last batch."""
        layer = self._layers[number]
        by_row: Floats = layer.arrays[field][:, :rows].swapaxes(0, 1).copy().reshape(rows, -1)
        return by_row[:, : layer.units]

    def _run_in_team(self, thread: int) -> None:
        try:
            self._run(self.job, thread)
        except IndexError:
            self._counters.fill(2**62)  # or the others would wait for this thread's task for ever
            raise

    def _panels(self, units: int) -> Floats:
        return zeros(vectors_for(units), self.rows + _ROW_SLACK, LANES)

    def _layer(self, layer: Layer, store: dict[str, Floats], learns: bool) -> layout.KernelLayer:
        fields = ("sums", "outputs", "slopes", "deltas") if learns else ("sums", "outputs")
        return layout.KernelLayer(
            inputs=layer.inputs,
            units=layer.units,
            activation=layout.CODES[layer.activation],
            batchnorm=layer.batchnorm,
            dropout=layer.dropout,
            statistics=zeros(vectors_for(layer.units), 2, LANES),
            **store,
            **{field: self._panels(layer.units) for field in fields},
        )

    def _batch(self, learns: bool, stripes: int, shared: Floats | None) -> Batch:
        scratch = zeros(2 * LANES + _ROW_SLACK, LANES)
        if not self.sparse:
            return Batch(panels=self._panels(self._inputs) if shared is None else shared, scratch=scratch)
        longest = -(-vectors_for(self._inputs) // stripes) * LANES
        by_row = [_lists(self.rows, longest) for _ in range(stripes)]
        return Batch(lists=[_lists(self._inputs * learns, self.rows), *by_row], scratch=scratch)


def _phases(last: int, stripes: int, learns: bool) -> list[tuple[int, int]]:
    """Each one's work and layer. The threads meet after each."""
    forward = [(FIRST_SUMS, 1), *((FORWARD, number) for number in range(1, last))]
    backward = [*((BACKWARD, number) for number in range(last - 1, 0, -1)), (FIRST_WEIGHTS, 1)]
    if stripes == 1 and last > 1:  # one thread has all of a panel, and need not wait for another
        forward[:2], backward[-2:] = [(FIRST_SUMS | FORWARD, 1)], [(BACKWARD | FIRST_WEIGHTS, 1)]
    return [*forward, (OUTPUT, last), *backward * learns]


def _lists(count: int, longest: int) -> Lists:
    room = (longest + 8) // 32 * 32 + 48  # never a power of two, which would crowd a few cache sets
    return Lists(
        counts=zeros(count, dtype=np.int64),
        positions=zeros(count, room, dtype=np.uint16),
        values=zeros(count, room),
    )
