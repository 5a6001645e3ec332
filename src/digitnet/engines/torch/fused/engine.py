"""The PyTorch engine with its training steps replaced by the kernels. They work on the same tensors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from digitnet.arrays import Weights
from digitnet.engines.coefficients import run_coefficients, step_coefficients
from digitnet.engines.interface import Steps, is_regression
from digitnet.engines.numba.layout import CODES
from digitnet.engines.torch.engine import TorchEngine
from digitnet.engines.torch.fused import kernels
from digitnet.engines.torch.fused.formulas import Learnable
from digitnet.engines.torch.graphs import Replayed
from digitnet.network.architecture import Architecture, Layer, Preparation
from digitnet.network.definitions import OPTIMIZERS
from digitnet.recipe import Recipe

_UPDATES_IN_A_GRAPH, _INPUTS_IN_A_GRAPH = 64, 2**23


class _Tiling(NamedTuple):
    """What one program of a kernel works out. `formulas.product` explains warps and slabs."""

    height: int
    width: int
    warps: int
    slab: int = 0
    stages: int = 1  # slabs that are loaded ahead

    def run(self, kernel: Any, down: int, across: int, *arguments: Any) -> None:
        """On as many tiles as cover (down, across)."""
        sizes = {name: size for name, size in self._asdict().items() if name in kernel.arg_names}
        launch = kernel[cdiv(down, self.height), cdiv(across, self.width)]
        launch(*arguments, **sizes, num_warps=self.warps, num_stages=self.stages, enable_fp_fusion=True)


# The quickest on an H200.
_PRODUCT = _Tiling(16, 16, warps=4, slab=32, stages=3)
_UPDATE, _SHORT_UPDATE = _Tiling(16, 32, warps=2, slab=32, stages=2), _Tiling(16, 16, warps=1, slab=64)


class _Values(NamedTuple):
    """A layer's working memory, each (rows, units)."""

    outputs: Tensor
    slopes: Tensor  # of the activation and dropout together
    deltas: Tensor
    sums: Tensor  # only for BatchNorm, like `gains`
    gains: Tensor  # a row for each batch: the scale over that batch's deviation


class FusedEngine(TorchEngine):
    def __init__(
        self,
        architecture: Architecture,
        preparation: Preparation,
        weights: Weights,
        recipe: Recipe,
        device: str,
    ) -> None:
        super().__init__(architecture, preparation, weights, recipe, device)
        self._layers, self._tensors = architecture.layers, self.network.state_dict()
        self._parameters = {
            name: self._with_state(name, part) for name, part in self.network.named_parameters()
        }
        rows = recipe.batch_size * recipe.accumulate
        self._values = [  # BatchNorm's last batch may have one more row
            _Values(*(torch.zeros(rows + 1, layer.units, device=self._device) for _ in _Values._fields))
            for layer in self._layers
        ]
        self._update_tiling = _SHORT_UPDATE if rows <= _SHORT_UPDATE.slab else _UPDATE
        self._graph_length = min(_UPDATES_IN_A_GRAPH, cdiv(_INPUTS_IN_A_GRAPH, rows * architecture.inputs))
        on_cuda = self._device.type == "cuda"  # or else in Triton's interpreter
        self._run_updates = Replayed(self._updates) if on_cuda else self._updates
        self._side = torch.cuda.Stream() if on_cuda else None  # type: ignore[no-untyped-call]

    def _with_state(self, name: str, parameter: torch.nn.Parameter) -> Learnable:
        state, keys = self._optimizer.state[parameter], OPTIMIZERS[self._recipe.optimizer].moments
        first, second = (state[keys[moment]] if moment in keys else None for moment in ("first", "second"))
        decays = self._decays if name == "fc1.weight" else None
        return Learnable(parameter.detach(), parameter.grad, first, second, decays)

    def _learn(self, steps: Steps, images: Tensor, targets: Tensor, results: Tensor) -> None:
        batches = steps.batches
        firsts, lasts = np.flatnonzero(~batches["adds"]), np.flatnonzero(batches["applies"])
        starts, stops = batches["start"][firsts], batches["stop"][lasts]
        sizes = tuple(zip((stops - starts).tolist(), (lasts + 1 - firsts).tolist(), strict=True))
        coefficients = self._tensor(step_coefficients(self._recipe, batches[lasts]))
        seeds = self._tensor(batches["seed"][firsts].astype(np.int64))
        loss = "regression" if is_regression(steps.labels) else self._recipe.loss
        for first in range(0, len(sizes), self._graph_length):
            part = slice(first, first + self._graph_length)
            rows = slice(starts[first], stops[part][-1])
            results[rows] = self._run_updates(
                images[rows], targets[rows], coefficients[part], seeds[part], sizes=sizes[part], loss=loss
            )
        for name, tensor in self._tensors.items():
            if name.endswith("_tracked"):
                tensor += len(batches)

    def _updates(
        self, images: Tensor, targets: Tensor, coefficients: Tensor, seeds: Tensor,
        *, sizes: tuple[tuple[int, int], ...], loss: str,
    ) -> Tensor:  # fmt: skip
        """Each of `sizes` is an update's rows and batches, which go through the layers together."""
        inputs, results, start = self.network[0](images), targets.new_empty(len(images), 2), 0
        run, nesterov = run_coefficients(self._recipe), self._recipe.optimizer == "nesterov"
        for number, (rows, batches) in enumerate(sizes):
            befores = [inputs[start:], *(values.outputs for values in self._values[:-1])]
            layers, rule = (
                list(zip(self._layers, befores, strict=True)),
                (run, coefficients[number], nesterov),
            )
            for layer, before in layers[:-1]:
                self._forward(layer, before, rows, batches, seeds[number])
            self._output(*layers[-1], rows, targets[start:], results[start:], loss)
            for layer, before in reversed(layers):
                self._backward(layer, before, rows, batches, rule)
            if self._side and len(layers) > 1:
                torch.cuda.current_stream().wait_stream(self._side)
            start += rows
        return results

    def _forward(self, layer: Layer, before: Tensor, rows: int, batches: int, seed: Tensor) -> None:
        values, linear = self._values[layer.number - 1], self._linear(layer, before, rows)
        dropout = seed if layer.dropout else None, layer.number, layer.dropout
        activation = values.outputs, values.slopes, *dropout, CODES[layer.activation]
        if not layer.batchnorm:
            _PRODUCT.run(kernels.forward, rows, layer.units, *linear, *activation)
            return
        _PRODUCT.run(kernels.forward, rows, layer.units, *linear, values.sums, None, None, 0, 0.0, 0)
        names = ("weight", "bias", "running_mean", "running_var")
        norm = tuple(self._tensors[f"{layer.norm_name}.{name}"] for name in names)
        self._by_batch(kernels.normalise, layer, rows, batches, norm, *activation)

    def _output(
        self, layer: Layer, before: Tensor, rows: int, targets: Tensor, results: Tensor, loss: str
    ) -> None:
        width, deltas = max(next_power_of_2(layer.units), 16), self._values[-1].deltas
        _Tiling(16, width, warps=4, slab=32 if width < 64 else 16, stages=2).run(
            kernels.output, rows, width, *self._linear(layer, before, rows), targets, results, deltas,
            *self._slopes_and_deltas_before(layer), self._recipe.label_smoothing, loss,
        )  # fmt: skip

    def _backward(self, layer: Layer, before: Tensor, rows: int, batches: int, rule: Any) -> None:
        deltas, sizes = self._values[layer.number - 1].deltas, (rows, layer.inputs, layer.units)
        weights, biases = self._pair(layer.name)
        if layer.batchnorm:
            norm = self._pair(layer.norm_name)
            self._by_batch(kernels.normalise_backward, layer, rows, batches, deltas, *norm, rule)
        if 1 < layer.number < len(self._layers):
            earlier = self._slopes_and_deltas_before(layer)
            _PRODUCT.run(kernels.backward, rows, layer.inputs, deltas, weights.value, *sizes, *earlier)
        tiling = self._update_tiling
        with self._beside_earlier_layers(layer):
            across = layer.inputs + tiling.width  # the last tiles are for the biases
            tiling.run(kernels.update, layer.units, across, deltas, before, *sizes, weights, biases, rule)

    def _by_batch(self, kernel: Any, layer: Layer, rows: int, batches: int, *arguments: Any) -> None:
        """BatchNorm's tile is a few units of a whole batch."""
        values, size = self._values[layer.number - 1], self._recipe.batch_size
        tiling = _Tiling(next_power_of_2(max(size, rows - (batches - 1) * size)), 8, warps=8)
        tiling.run(
            kernel, 1, layer.units, values.sums, values.gains, rows, batches, size, layer.units, *arguments
        )

    @contextmanager
    def _beside_earlier_layers(self, layer: Layer) -> Iterator[None]:
        """The backward pass need not wait for a layer's update."""
        if not self._side or layer.number == 1:
            yield
            return
        self._side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._side):
            yield

    def _linear(self, layer: Layer, before: Tensor, rows: int) -> tuple[Any, ...]:
        weights, biases = self._pair(layer.name)
        return (before, weights.value, biases.value), rows, layer.inputs, layer.units

    def _slopes_and_deltas_before(self, layer: Layer) -> tuple[Tensor | None, Tensor | None]:
        values = self._values[layer.number - 2]
        return (values.slopes, values.deltas) if layer.number > 1 else (None, None)

    def _pair(self, part: str) -> tuple[Learnable, Learnable]:
        return self._parameters[f"{part}.weight"], self._parameters[f"{part}.bias"]
