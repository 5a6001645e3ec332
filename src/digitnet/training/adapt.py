"""Fitting a recipe that was tuned for MNIST to other data. The rules were chosen on validation rows."""

import math

import numpy as np

from digitnet.augment.warp import Warper
from digitnet.data.dataset import Dataset, Split
from digitnet.data.looks import blurs_classes
from digitnet.data.pixels import sample_positions
from digitnet.recipe import Recipe

_MNIST_ROWS = 54_000  # or more: what the recipes were tuned for
_MOST_STRETCH = 50  # times the recipe's epochs
_SAMPLE_ROWS = 600
_FOR_HANDWRITING_ONLY = {"deskew": False, "even_width": 0, "locality": 0, "focus": 0}


def adapt(recipe: Recipe, dataset: Dataset) -> tuple[Recipe, list[str]]:
    """The recipe for this data, and a note of what was changed and why."""
    if dataset.train is None or dataset.train.labels is None or dataset.train.images.dtype != np.uint8:
        return recipe.replace(**_FOR_HANDWRITING_ONLY, distortion=0, scale=1, mean=0, std=1), []
    rows = len(dataset.train)
    sample = dataset.train.take(sample_positions(rows, _SAMPLE_ROWS))
    shortage = max(_MNIST_ROWS / rows, 1)  # how many times fewer rows there are
    images = len(dataset.shape) == 2
    if not images or dataset.loading.get("kind") == "plain":
        adapted = _for_other_images(recipe, sample, shortage, distort=images and dataset.loading["paper"])
        reason = "images that are not handwriting"
    elif _deskew_hurts(sample, dataset.shape, recipe.even_width):
        adapted = _for_other_images(recipe, sample, shortage, distort=True)
        reason = "marks whose slant or place tells their class"
    else:
        adapted, reason = _for_handwriting(recipe, shortage), "images of handwriting"
    batch_size = 64 if rows < 2_000 else 128 if rows < 15_000 else recipe.batch_size
    adapted = adapted.replace(batch_size=min(batch_size, recipe.batch_size))
    flags = " ".join(adapted.flags_from(recipe))
    return adapted, [f"Adapted to {rows:,} {reason}: {flags}"] if flags else []


def _for_handwriting(recipe: Recipe, shortage: float) -> Recipe:
    """Distortion makes up for missing rows, given the epochs to see enough of it."""
    distortion = round(min(0.5 * shortage**0.22, 1.2), 1) if shortage > 2 else 0
    return recipe.replace(
        epochs=round(recipe.epochs * min(shortage**0.75, _MOST_STRETCH)),
        distortion=max(recipe.distortion, distortion),
    )


def _for_other_images(recipe: Recipe, sample: Split, shortage: float, *, distort: bool) -> Recipe:
    """No deskew and only slight distortion. They take longer to learn than digits do."""
    mean, std = (round(float(measure(sample.images)) / 255, 3) for measure in (np.mean, np.std))
    distortion = round(min(0.15 * shortage**0.22, 0.4), 2) if shortage > 2 else 0
    epochs = recipe.epochs + min(recipe.epochs, 10)
    return recipe.replace(
        mean=mean,
        std=max(std, 0.01),
        **_FOR_HANDWRITING_ONLY,
        distortion=max(0.3 * recipe.distortion, distortion) if distort else 0,
        epochs=round(epochs * min(math.sqrt(shortage), _MOST_STRETCH)),
    )


def _deskew_hurts(sample: Split, shape: tuple[int, ...], even_width: float) -> bool:
    """Deskew makes / and \\ alike, and evening the widths does so to 0 and O."""
    assert sample.labels is not None
    deskewed = Warper(shape, deskew=True, even_width=even_width).exact(sample.images)
    return blurs_classes(sample.images, deskewed, sample.labels, 0.03)
