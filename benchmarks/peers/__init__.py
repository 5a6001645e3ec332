"""The contenders. Each has a `Trainer(recipe, data, device)` with `epoch()` and `accuracy()`.

`python -m benchmarks.peers NAME RECIPE` is the whole script that a user of that library would run.
"""

import importlib
from typing import Any

import numpy as np

from digitnet.data.dataset import Dataset, Split
from digitnet.recipe import Recipe

NAMES = {
    "digitnet": "digitnet",
    "jax_scan": "JAX, one scan",
    "torch_tuned": "Tuned PyTorch",
    "sklearn_mlp": "scikit-learn",
    "torch_tutorial": "Tutorial PyTorch",
}


class UnsupportedError(Exception):
    """This library cannot train this recipe."""


def trainer(name: str, recipe: Recipe, data: Dataset, device: str = "cpu") -> Any:
    return importlib.import_module(f"benchmarks.peers.{name}").Trainer(recipe, data, device)


def scaled(split: Split, recipe: Recipe, rows: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Inputs scaled once, ahead of training, and their labels."""
    images = np.multiply(split.images[: rows or None], 1 / (recipe.scale * recipe.std), dtype=np.float32)
    images -= recipe.mean / recipe.std
    return images, split.labels[: rows or None]
