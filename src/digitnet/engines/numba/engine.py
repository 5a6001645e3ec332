"""The Numba engine, as Python sees it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Rows, Weights
from digitnet.compiler.threads import available_threads
from digitnet.engines.coefficients import STEP_COEFFICIENTS, run_coefficients, step_coefficients
from digitnet.engines.interface import Gradients, Outcome, Steps, Targets
from digitnet.engines.numba import layout
from digitnet.engines.numba.buffers import STEP, Buffers, is_sparse
from digitnet.engines.numba.forward import Forward, consecutive_steps
from digitnet.engines.numba.packing import (
    Places,
    blank_parameters,
    pack,
    parameter_places,
    running_places,
    unpack,
)
from digitnet.engines.numba.sharing import quickest_threads, stripes_for
from digitnet.language import plural
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.definitions import OPTIMIZERS
from digitnet.network.locality import first_layer_decays
from digitnet.recipe import Recipe

_LISTS_BYTES = 2**29  # each thread has its own lists of ink


class NumbaEngine(Forward):
    name = "numba"
    largest_batch = 256
    operations_per_call = 5e9

    def __init__(
        self, architecture: Architecture, preparation: Preparation, weights: Weights, recipe: Recipe
    ) -> None:
        super().__init__(architecture, preparation, weights)
        self._recipe, self._most_threads = recipe, available_threads()
        self._optimizer = OPTIMIZERS[recipe.optimizer]
        self.device: str = plural("cpu, {count} thread", "cpu, {count} threads", self._most_threads)
        self._tracked = {name: int(count) for name, count in weights.items() if name.endswith("_tracked")}
        self._training: Buffers | None = None
        self._lone_units = 0 if architecture.hidden else architecture.outputs
        for layer, store in zip(self._layers, self._stores, strict=True):
            for field in ("gradients", *(f"{name}_moments" for name in self._optimizer.moments)):
                store[field] = blank_parameters(layer)
        if (decays := first_layer_decays(architecture, preparation.shape, recipe.locality)) is not None:
            place: Places = {"decays": slice(layout.WEIGHTS, layout.WEIGHTS + architecture.inputs)}
            self._stores[0]["decays"] = pack(blank_parameters(self._layers[0]), place, {"decays": decays})

    def gradients(self, images: Rows, labels: Targets, *, training: bool = True, loss: str = "") -> Gradients:
        count = len(images)
        stores = [
            store | {"running": store["running"].copy(), "gradients": blank_parameters(layer)}
            for layer, store in zip(self._layers, self._stores, strict=True)
        ]
        settings = self._settings(loss or self._recipe.loss) | self._scaling
        settings |= {"training": training, "input_gradients": True}
        sparse = is_sparse(images, count, self._lone_units)
        buffers = Buffers(self._layers, stores, count, sparse=sparse, **settings)
        rows, loss_weights = np.arange(count, dtype=np.int32), np.full(count, 1 / count, np.float32)
        table = consecutive_steps(count, count).copy()
        table["keeps"] = True
        losses, _ = buffers.learn(images, table, rows, labels, loss_weights)
        return Gradients(
            float(losses.mean()), self._unpack(stores, "gradients"), buffers.input_gradients(count)
        )

    def train(self, steps: Steps, *, measure: bool = False) -> Outcome:
        table = self._step_table(steps.batches)
        table["keeps"][-1] |= measure
        buffers = self._training_buffers(steps.images, int(table["rows"].max()))
        losses, guesses = buffers.learn(steps.images, table, steps.rows, steps.labels, steps.loss_weights)
        self._tracked = {name: count + len(table) for name, count in self._tracked.items()}
        return Outcome(losses, guesses, self._gradient_sizes() if measure else [])

    def weights(self) -> Weights:
        weights = self._unpack(self._stores, "parameters")
        for layer, store in zip(self._layers, self._stores, strict=True):
            weights |= unpack(store["running"], running_places(layer), layer.units)
        return weights | {name: np.array(count, np.int64) for name, count in self._tracked.items()}

    def moments(self) -> Weights:
        return {
            f"{moment}.{name}": tensor
            for moment in self._optimizer.moments
            for name, tensor in self._unpack(self._stores, f"{moment}_moments").items()
        }

    def restore_moments(self, moments: Weights, updates: int) -> None:
        for moment in self._optimizer.moments:
            for layer, store in zip(self._layers, self._stores, strict=True):
                places = {f"{moment}.{name}": place for name, place in parameter_places(layer).items()}
                pack(store[f"{moment}_moments"], places, moments)

    def _training_buffers(self, images: Rows, rows: int) -> Buffers:
        sparse = is_sparse(images, rows, self._lone_units)
        if self._training is None or self._training.rows < rows or self._training.sparse != sparse:
            first, most = self._layers[0], self._most_threads
            if sparse:
                most = min(most, _LISTS_BYTES // (4 * rows * first.inputs))
            stripes = stripes_for(first, self._recipe.batch_size)
            threads = quickest_threads(self._layers, rows, stripes, most)
            settings = self._settings(self._recipe.loss) | {"threads": threads, "stripes": stripes}
            self._training = self._buffers(rows, sparse, training=True, **settings)
        return self._training

    def _settings(self, loss: str) -> dict[str, Any]:
        recipe = self._recipe
        return {
            "learns": True,
            "loss": layout.CODES[loss],
            "smoothing": recipe.label_smoothing,
            "optimizer": layout.CODES[recipe.optimizer],
            **run_coefficients(recipe)._asdict(),
        }

    def _step_table(self, batches: NDArray[np.void]) -> NDArray[np.void]:
        table = np.zeros(len(batches), STEP)
        for field in ("start", "seed", "adds", "applies"):
            table[field] = batches[field]
        table["rows"], table["keeps"] = batches["stop"] - batches["start"], ~batches["applies"]
        for field, column in zip(STEP_COEFFICIENTS, step_coefficients(self._recipe, batches).T, strict=True):
            table[field] = column
        return table

    def _gradient_sizes(self) -> list[float]:
        sizes = []
        for layer, store in zip(self._layers, self._stores, strict=True):
            gradient = store["gradients"][:, layout.WEIGHTS :]
            squares = np.einsum("pij,pij->", gradient, gradient, dtype=np.float64)  # tiny ones matter
            sizes.append(math.sqrt(squares / (layer.inputs * layer.units)))
        return sizes

    def _unpack(self, stores: list[dict[str, Floats]], field: str) -> Weights:
        tensors: Weights = {}
        for layer, store in zip(self._layers, stores, strict=True):
            tensors |= unpack(store[field], parameter_places(layer), layer.units)
        return tensors
