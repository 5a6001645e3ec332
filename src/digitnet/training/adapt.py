"""Fitting a tuned recipe, which was made for MNIST, to other data. Each rule was chosen on validation rows."""

import math

import numpy as np

from digitnet.data.dataset import Dataset, Split
from digitnet.data.pixels import sample_positions
from digitnet.data.warp import Warper
from digitnet.recipe import Recipe

_MNIST_ROWS = 54_000  # or more: what the recipes were tuned for
_SAMPLE_ROWS = 600


def adapt(recipe: Recipe, dataset: Dataset) -> tuple[Recipe, list[str]]:
    """The recipe for this data, and a note of what was changed and why."""
    if dataset.train is None or dataset.train.labels is None or dataset.train.images.dtype != np.uint8:
        return recipe.replace(deskew=False, distortion=0, scale=1, mean=0, std=1), []
    rows = len(dataset.train)
    sample = dataset.train.take(sample_positions(rows, _SAMPLE_ROWS))
    writing = len(dataset.shape) == 2 and dataset.loading.get("kind") != "plain"
    adapted, reasons = recipe, []
    if not writing:
        adapted = _for_other_images(adapted, sample, dataset.shape)
        reasons.append("images that are not handwriting")
    elif _deskew_hurts(sample, dataset.shape):
        adapted = adapted.replace(deskew=False, distortion=min(recipe.distortion, 0.25))
        reasons.append("classes that differ in slant or place")
    if rows < _MNIST_ROWS:
        adapted = _for_fewer_rows(adapted, rows, distort=adapted.deskew)
        reasons.append(f"{rows:,} rows")
    if adapted == recipe:
        return recipe, []
    return adapted, [f"Adapted to {' and '.join(reasons)}: {' '.join(adapted.flags_from(recipe))}"]


def _for_other_images(recipe: Recipe, sample: Split, shape: tuple[int, ...]) -> Recipe:
    mean, std = (round(float(measure(sample.images)) / 255, 3) for measure in (np.mean, np.std))
    return recipe.replace(
        deskew=False,
        distortion=0,
        mean=mean,
        std=max(std, 0.01),
        epochs=max(recipe.epochs, min(3 * recipe.epochs, 20)),
    )


def _for_fewer_rows(recipe: Recipe, rows: int, *, distort: bool) -> Recipe:
    shortage = _MNIST_ROWS / rows
    return recipe.replace(
        epochs=round(recipe.epochs * math.sqrt(shortage)),
        batch_size=min(recipe.batch_size, 64),
        distortion=1 if distort else recipe.distortion,
    )


def _deskew_hurts(sample: Split, shape: tuple[int, ...]) -> bool:
    """Deskew makes / and \\ alike. Whether it does harm shows in each image's nearest neighbour."""
    deskewed = Split(Warper(shape, deskew=True).exact(sample.images), sample.labels)
    return _neighbour_accuracy(deskewed) < _neighbour_accuracy(sample) - 0.03 - 1 / math.sqrt(len(sample)) / 2


def _neighbour_accuracy(sample: Split) -> float:
    assert sample.labels is not None
    images = sample.images.astype(np.float32)
    images /= np.linalg.norm(images, axis=1, keepdims=True) + 1
    likeness = images @ images.T
    np.fill_diagonal(likeness, -1)
    return float(np.mean(sample.labels[likeness.argmax(axis=1)] == sample.labels))
