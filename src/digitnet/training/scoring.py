"""A model's answers, and its score on labelled samples."""

from typing import NamedTuple

import numpy as np

from digitnet.arrays import Floats, Labels, Mask, Rows
from digitnet.data.dataset import Split
from digitnet.data.split import unseen, were_learnt
from digitnet.engines.predictor import Predictor
from digitnet.imaging.measures import are_blank
from digitnet.metrics import NO_ANSWER, Evaluation, mean_loss, softmax
from digitnet.network.input_format import ImageFormat
from digitnet.network.learnt import digests_of
from digitnet.network.trained import Trained
from digitnet.recipe import Recipe

_OUTPUTS_AT_ONCE = 2**21
_COUNTED_COPIES = 5000  # in a larger split, the margin of error is small anyway


class Answers(NamedTuple):
    guesses: Labels
    confidences: Floats
    loss: float  # the one that the model was trained with; 0 without labels


def answer(model: Trained, predictor: Predictor, split: Split) -> Answers:
    """A piece at a time, as all the outputs for thousands of classes would not fit in memory."""
    recipe, size, total = model.recipe or Recipe(), _OUTPUTS_AT_ONCE // len(model.classes) + 1, 0.0
    guesses, confidences = np.empty(len(split), np.int32), np.empty(len(split), np.float32)
    for rows in (slice(start, start + size) for start in range(0, len(split), size)):
        outputs = predictor.outputs(split.images[rows])
        guesses[rows] = outputs.argmax(axis=1)
        confidences[rows] = softmax(outputs, model.temperature).max(axis=1)
        if split.labels is not None:
            total += len(outputs) * mean_loss(
                outputs, split.labels[rows], recipe.loss, recipe.label_smoothing
            )
    guesses[unanswerable(model, split.images)] = NO_ANSWER
    return Answers(guesses, confidences, total / len(split))


def unanswerable(model: Trained, rows: Rows) -> Mask:
    """Blank images, for a model of writing that has no class for them."""
    form = model.input_format
    if isinstance(form, ImageFormat) and form.is_writing and not form.blank_class:
        return are_blank(rows)
    return np.zeros(len(rows), bool)


def evaluation(
    model: Trained, split: Split, answers: Answers, learnt: int = 0, left_out: int = 0
) -> Evaluation:
    assert split.labels is not None
    copies = len(split) - len(np.unique(digests_of(split.images))) if len(split) <= _COUNTED_COPIES else 0
    return Evaluation(model.classes, split.labels, answers.guesses, answers.loss, learnt, left_out, copies)


def score_split(model: Trained, split: Split, learnt: int = 0, left_out: int = 0) -> Evaluation:
    return evaluation(model, split, answer(model, Predictor(model), split), learnt, left_out)


def score_test_split(model: Trained, test: Split) -> Evaluation:
    """Without what the model has learnt from. The result also goes into the model's history."""
    learnt = were_learnt(test, model.learnt)
    kept = unseen(learnt)
    result = score_split(
        model, test if kept.all() else test.take(kept), int(learnt[kept].sum()), int((~kept).sum())
    )
    history = model.history
    history.test_accuracy, history.test_loss = result.accuracy, result.loss
    history.test_count, history.test_on_training_data = result.count, result.on_training_data
    return result
