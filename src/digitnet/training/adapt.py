"""Fitting a recipe that was tuned for MNIST to other data. The rules were chosen on validation samples."""

import math

import numpy as np

from digitnet.arrays import spread_positions
from digitnet.augment.warp import Warper
from digitnet.data.dataset import Dataset, Split
from digitnet.imaging.measures import blurs_classes
from digitnet.language import msg
from digitnet.network.input_format import FeatureFormat
from digitnet.recipe import Recipe

_MNIST_SAMPLES = 54_000  # or more: what the recipes were tuned for
_MOST_STRETCH = 50  # times the recipe's epochs
_JUDGED_SAMPLES = 600
_FOR_HANDWRITING_ONLY = {"deskew": False, "even_width": 0, "locality": 0, "focus": 0}


def adapt(recipe: Recipe, dataset: Dataset, *, tuned: bool = True) -> tuple[Recipe, str]:
    """The recipe for this data, and what about the data changed it. Features change any recipe's input."""
    form, count = dataset.input_format, len(dataset.train or ())
    if dataset.train is None or dataset.train.labels is None:
        return recipe, ""
    sample = dataset.train.take(spread_positions(count, _JUDGED_SAMPLES))
    shortage = max(_MNIST_SAMPLES / count, 1)  # how many times fewer samples there are
    if isinstance(form, FeatureFormat):
        adapted = _for_other_images(recipe, sample, shortage, distort=False) if tuned else recipe
        adapted = adapted.replace(scale=form.common_scale, mean=0, std=1)
        reason = msg("{count:,} samples of features", count=count)
    elif not form.is_writing:
        adapted = _for_other_images(recipe, sample, shortage, distort=form.paper)
        reason = msg("{count:,} images that are not handwriting", count=count)
    elif _deskew_hurts(sample, dataset.shape, recipe.even_width):
        adapted = _for_other_images(recipe, sample, shortage, distort=True)
        reason = msg("{count:,} marks whose slant or place tells their class", count=count)
    else:
        adapted, reason = (
            _for_handwriting(recipe, shortage),
            msg("{count:,} images of handwriting", count=count),
        )
    batch_size = 64 if count < 2_000 else 128 if count < 15_000 else recipe.batch_size
    return adapted.replace(batch_size=min(batch_size, recipe.batch_size)) if tuned else adapted, reason


def _for_handwriting(recipe: Recipe, shortage: float) -> Recipe:
    """Distortion makes up for missing samples, given the epochs to see enough of it."""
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
