"""Choosing the engine and the device for a run."""

import importlib.util
import math
import os
import re
import shutil
from dataclasses import dataclass

from digitnet.arrays import Weights
from digitnet.compiler.target import REGISTER_LANES
from digitnet.compiler.threads import available_threads
from digitnet.data.dataset import Dataset
from digitnet.engines.interface import DenseEngine
from digitnet.engines.launch import process_count
from digitnet.errors import DigitnetError, require
from digitnet.language import listing, msg
from digitnet.network.architecture import Architecture, Preparation
from digitnet.recipe import Recipe

ENGINES = ("auto", "numba", "torch")

# Rough costs, which only have to tell seconds from minutes.
_GPU_START_SECONDS = 8.0  # importing PyTorch, starting CUDA and capturing graphs
_GPU_SECONDS_PER_LAYER = 50e-6  # in each batch
_CPU_MULTIPLICATIONS = 4e9 * REGISTER_LANES  # a second, on one thread


@dataclass(frozen=True)
class Choice:
    engine: str
    device: str
    note: str = ""

    def build(
        self, architecture: Architecture, preparation: Preparation, weights: Weights, recipe: Recipe
    ) -> DenseEngine:
        if self.engine == "numba":
            from digitnet.engines.numba.engine import NumbaEngine

            return NumbaEngine(architecture, preparation, weights, recipe)
        from digitnet.engines.torch import fused

        one_gpu = self.device.startswith("cuda") and process_count() == 1
        if one_gpu and fused.suits(architecture, recipe) and fused.runs_on(self.device):
            from digitnet.engines.torch.fused.engine import FusedEngine

            return FusedEngine(architecture, preparation, weights, recipe, self.device)
        from digitnet.engines.torch.engine import TorchEngine

        return TorchEngine(architecture, preparation, weights, recipe, self.device)


def choose(engine: str = "auto", device: str = "auto", *, gpu_is_sooner: bool = False) -> Choice:
    if engine not in ENGINES:
        raise DigitnetError(
            msg("engine must be one of {names}; got {value}.", names=listing(ENGINES), value=repr(engine))
        )
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,3})?", device):
        raise DigitnetError(
            msg("device must be auto, cpu, cuda, cuda:N or mps; got {value}.", value=repr(device))
        )
    shared = process_count() > 1
    if engine == "numba":
        if shared or device not in ("auto", "cpu"):
            raise DigitnetError(msg("The numba engine runs in one process on the CPU. Use --engine torch."))
        return Choice("numba", "cpu")

    note, needs_torch = "", engine == "torch" or shared
    if device == "auto":
        device = "cpu"
        if shutil.which("nvidia-smi"):  # asking PyTorch would take longer than a short run
            if not (gpu_is_sooner or needs_torch):
                note = msg("There is a GPU, but the CPU will finish sooner. To use it, add --device cuda.")
            elif importlib.util.find_spec("torch") and _cuda_devices():
                device = "cuda"
            else:
                note = msg("There is a GPU, but no PyTorch with CUDA to use it: see pytorch.org/get-started.")
    if device == "cpu" and not needs_torch:
        return Choice("numba", "cpu", note)
    require(
        "torch",
        "torch",
        msg("The torch engine") if device == "cpu" else msg("Device {device}", device=device),
    )
    if shared and device == "cuda":
        device = f"cuda:{os.environ['LOCAL_RANK']}"
    _check_device(device)
    return Choice("torch", device, note)


def choose_for_run(engine: str, device: str, recipe: Recipe, dataset: Dataset) -> Choice:
    """Unless a device or an engine is named, the size of the run decides."""
    architecture = Architecture.from_recipe(recipe, math.prod(dataset.shape), len(dataset.classes))
    return choose(engine, device, gpu_is_sooner=gpu_is_sooner(architecture, recipe, len(dataset.train or ())))


def choose_for_own(engine: str = "auto", device: str = "auto") -> Choice:
    if engine == "numba":
        raise DigitnetError(msg("Your own network runs on the torch engine. Leave --engine out."))
    return choose("torch" if engine == "auto" else engine, device)


def gpu_is_sooner(architecture: Architecture, recipe: Recipe, rows: int) -> bool:
    """Whether a GPU would finish the run before the CPU, start-up included."""
    first, *rest = architecture.layers
    passes = rows * recipe.epochs * recipe.members
    multiplications = passes * (first.parameters + 3 * sum(layer.parameters for layer in rest))
    cpu: float = multiplications / (_CPU_MULTIPLICATIONS * math.sqrt(available_threads()))
    batches = passes / (recipe.batch_size or rows)
    return _GPU_START_SECONDS + batches * len(architecture.layers) * _GPU_SECONDS_PER_LAYER < cpu


def _cuda_devices() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _check_device(device: str) -> None:
    import torch

    if device == "mps" and not torch.backends.mps.is_available():
        raise DigitnetError(msg("Device mps needs a Mac with Apple silicon. Use --device cpu."))
    if device.startswith("cuda") and int(device.partition(":")[2] or 0) >= (count := _cuda_devices()):
        reason = (
            msg("it sees {count} CUDA device(s)", count=count)
            if torch.version.cuda
            else msg("it was built without CUDA")
        )
        raise DigitnetError(
            msg(
                "PyTorch {version} cannot use {device}: {reason}. Check the NVIDIA driver and "
                "install a CUDA build (pytorch.org/get-started), or use --device cpu.",
                version=torch.__version__,
                device=device,
                reason=reason,
            )
        )
