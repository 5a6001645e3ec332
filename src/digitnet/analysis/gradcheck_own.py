"""Autograd's gradients of the user's module and loss against central differences, both in float64.

It finds a wrong `backward` in a custom Function, and a `detach` or `.data` that cuts the graph.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from digitnet.analysis.gradcheck import GradientCheck, draw_batch, probe_tensor
from digitnet.analysis.gradcheck_reference import INPUT, scaled
from digitnet.arrays import Array
from digitnet.data.dataset import Dataset
from digitnet.engines.torch.own.engine import OwnEngine
from digitnet.engines.torch.own.errors import users_code
from digitnet.engines.torch.own.module import initial_weights, seeded
from digitnet.network.architecture import Preparation
from digitnet.network.own import OwnArchitecture
from digitnet.recipe import Recipe

_NOISE = 0.01  # blank pixels tie in max pooling, and zero weights sit on a ReLU's kink
_FLOOR = 0.01  # of the largest gradient: a bias before BatchNorm has a true gradient of 0


def check_own_gradients(
    recipe: Recipe, own: OwnArchitecture, dataset: Dataset, samples: int
) -> GradientCheck:
    random = np.random.default_rng(recipe.seed)
    images, labels = draw_batch(dataset, random)
    preparation = Preparation.from_recipe(recipe.replace(deskew=False), dataset.shape)
    engine = OwnEngine(own, preparation, initial_weights(own, recipe.seed), recipe, "cpu")
    loss = _Loss(engine, scaled(preparation, images.astype(np.float64)), labels, random)
    with _in_float64(), users_code(own.name):
        gradients = loss.gradients()
        probes = {name: probe_tensor(loss, name, found, samples, random) for name, found in gradients.items()}
    floor = _FLOOR * max(probe.size for probe in probes.values()) or 1e-12
    return GradientCheck(recipe.name, "torch", tuple(probe.check(floor) for probe in probes.values()), None)


class _Loss:
    """One batch's loss as a function of `tensors`, in training mode, with the same dropout each time."""

    step = 1e-8  # shorter than the dense check's, which knows where the kinks are

    def __init__(self, engine: OwnEngine, inputs: Array, labels: Array, random: np.random.Generator) -> None:
        self._engine, self._labels = engine, torch.tensor(labels).long()
        trained = engine.network.double().train().module.named_parameters()
        self._leaves = {INPUT: torch.tensor(inputs, requires_grad=True)}
        self._leaves |= {name: parameter for name, parameter in trained if parameter.requires_grad}
        self._buffers = [(buffer, buffer.clone()) for buffer in engine.network.buffers()]
        self.tensors = {name: leaf.detach().numpy() for name, leaf in self._leaves.items()}  # views
        for values in self.tensors.values():
            values += random.normal(0, _NOISE * (values.std() or 1), values.shape)

    def gradients(self) -> dict[str, Array]:
        found = torch.autograd.grad(self._value(), list(self._leaves.values()), materialize_grads=True)
        return {name: gradient.numpy() for name, gradient in zip(self._leaves, found, strict=True)}

    @torch.no_grad()
    def loss(self, changed: str) -> float:
        return float(self._value())

    def _value(self) -> Tensor:
        for buffer, first in self._buffers:  # a pass may change them, as spectral_norm's does
            buffer.detach().copy_(first)
        with seeded(0):
            outputs = self._engine.network(self._leaves[INPUT].clone())
            return self._engine.losses(outputs, self._labels).mean()


@contextmanager
def _in_float64() -> Iterator[None]:
    """Also what the user's code makes or converts, such as `torch.zeros(...)` and `x.float()`."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with _Widening():
            yield
    finally:
        torch.set_default_dtype(before)


class _Widening(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), named: Any = None
    ) -> Any:
        def widened(value: Any) -> Any:
            if isinstance(value, Tensor) and value.dtype == torch.float32:  # such as a loss's class weights
                return value.double()
            return torch.float64 if value is torch.float32 else value

        function = Tensor.double if function is Tensor.float else function
        return function(*map(widened, arguments), **{key: widened(one) for key, one in (named or {}).items()})
