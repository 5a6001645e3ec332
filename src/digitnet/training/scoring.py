"""A model's score on labelled rows."""

import numpy as np

from digitnet.arrays import Floats, Labels
from digitnet.data.dataset import Split
from digitnet.engines.predictor import Predictor
from digitnet.metrics import Evaluation, mean_loss
from digitnet.network.trained import Trained
from digitnet.recipe import Recipe


def score(model: Trained, outputs: Floats, labels: Labels) -> Evaluation:
    """The loss is the one that the model was trained with."""
    recipe = model.recipe or Recipe()
    loss = mean_loss(outputs, labels, recipe.loss, recipe.label_smoothing)
    return Evaluation(model.classes, labels, outputs.argmax(axis=1).astype(np.int32), loss)


def score_split(model: Trained, split: Split) -> Evaluation:
    assert split.labels is not None
    return score(model, Predictor(model).outputs(split.images), split.labels)


def score_test_split(model: Trained, test: Split) -> Evaluation:
    """The result also goes into the model's history."""
    result = score_split(model, test)
    model.history.test_accuracy, model.history.test_loss = result.accuracy, result.loss
    return result
