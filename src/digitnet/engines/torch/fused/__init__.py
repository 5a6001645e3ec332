"""Training on an NVIDIA GPU with Triton kernels.

A small update is over sooner than autograd can launch its dozens of kernels. Here it takes about three
for each layer, and many updates are replayed as one graph.
"""

import torch

from digitnet.network.architecture import Architecture
from digitnet.recipe import Recipe

_TESTED_TRITONS = ("3.6.", "3.7.", "3.8.", "3.9.")


def suits(architecture: Architecture, recipe: Recipe) -> bool:
    """A batch, and a row of outputs, must fit in one tile. Long updates are quicker with cuBLAS."""
    rows = recipe.batch_size * recipe.accumulate
    fits = 0 < recipe.batch_size <= 1024 and architecture.outputs <= 128 and max(architecture.widths) <= 2**16
    return fits and rows <= 4096 and rows * architecture.parameters <= 2e9


def runs_on(device: str) -> bool:
    """The kernels need TF32, which came with Ampere. Triton needs Linux and a C compiler."""
    if not torch.version.cuda or torch.cuda.get_device_capability(device) < (8, 0):
        return False
    try:
        import triton

        triton.runtime.driver.active.get_current_target()  # this calls the compiler
    except Exception:
        return False
    return bool(triton.__version__.startswith(_TESTED_TRITONS))
