"""What training our layers and training the user's module have in common."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from digitnet.arrays import Rows
from digitnet.engines.interface import Steps
from digitnet.engines.launch import process_count
from digitnet.language import msg
from digitnet.recipe import Recipe

# PyTorch fuses these optimisers. On CUDA, autograd's steps are replayed as graphs only with them.
FUSED = ("sgd", "momentum", "adam", "adamw")


class DeviceEngine:
    """The device, its data and its random generator."""

    name = "torch"
    largest_batch = 16_384

    def __init__(self, recipe: Recipe, device: str) -> None:
        self._device, self._recipe, self._shared = torch.device(device), recipe, process_count() > 1
        on_cuda = self._device.type == "cuda"
        if on_cuda:
            torch.cuda.set_device(self._device.index or 0)
        self.device = _describe(self._device)
        self.operations_per_call = 2e11 if on_cuda else 2.5e9
        self._resident: tuple[Rows, Tensor] | None = None

    def _images(self, steps: Steps) -> Tensor:
        if self._resident is None or self._resident[0] is not steps.images:
            self._resident = steps.images, self._tensor(steps.images)
        return self._resident[1].index_select(0, self._tensor(steps.rows))

    def _own_randomness(self) -> AbstractContextManager[None]:
        on_cpu = self._device.type == "cpu"
        return torch.random.fork_rng([] if on_cpu else [self._device], device_type=self._device.type)

    def _seed(self, seed: int) -> None:
        if self._device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            getattr(torch, self._device.type).manual_seed(seed)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(array, device=self._device)


def _describe(device: torch.device) -> str:
    name = str(device)
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        name += f" ({card.name}, {card.total_memory / 2**30:.0f} GiB)"
    return (
        msg("{device}, {count} processes", device=name, count=process_count())
        if process_count() > 1
        else name
    )
