"""A model's answers, and its score on labelled samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from digitnet.arrays import Floats, Labels, Mask, Rows
from digitnet.data.dataset import Split
from digitnet.data.split import unseen, were_learnt
from digitnet.engines.predictor import Predictor
from digitnet.errors import DigitnetError
from digitnet.imaging.measures import are_blank
from digitnet.language import msg
from digitnet.metrics import NO_ANSWER, Evaluation, mean_loss, softmax
from digitnet.network.input_format import ImageFormat
from digitnet.network.learnt import Digests, digests_of
from digitnet.network.trained import Trained
from digitnet.recipe import Recipe

_OUTPUTS_AT_ONCE = 2**20
_COUNTED_COPIES = 5000  # in a larger split, the margin of error is small anyway


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """For some samples of a split. Each part is worked out when it is first needed."""

    model: Trained
    predictor: Predictor
    source: Split
    rows: range | list[int]  # the numbers of the samples that are answered here
    left_out: int = 0  # samples that `unseen` has left out

    @property
    def labels(self) -> Labels | None:
        """The true ones, where they are known."""
        return self._split.labels

    @property
    def guesses(self) -> Labels:
        return self._scores[0]

    @property
    def confidences(self) -> Floats:
        return self._scores[1]

    @cached_property
    def outputs(self) -> Floats:
        return self.predictor.outputs(self._split.images)

    @cached_property
    def learnt(self) -> Mask:
        """Which samples were in the model's training data."""
        return were_learnt(self.source, self.model.learnt, self._digests)[self._chosen]

    def unseen(self) -> Self:
        """Without the samples that the model learnt from, unless too few would be left."""
        if (kept := unseen(self.learnt)).all():
            return self
        rows = np.arange(len(self.source))[self._chosen][kept].tolist()
        rest = replace(self, rows=rows, left_out=len(kept) - len(rows))
        vars(rest).update(_digests=self._digests, learnt=self.learnt[kept])  # they are known already
        return rest

    def evaluation(self) -> Evaluation:
        if self.labels is None:
            raise DigitnetError(
                msg("This data has no labels to score against. Name them with --labels, or use predict.")
            )
        (guesses, _, loss), count = self._scores, len(self.rows)
        copies = count - len(np.unique(self._digests[self._chosen])) if count <= _COUNTED_COPIES else 0
        learnt = int(self.learnt.sum())
        return Evaluation(self.model.classes, self.labels, guesses, loss, learnt, self.left_out, copies)

    @property
    def _chosen(self) -> slice | list[int]:
        if isinstance(rows := self.rows, range) and rows.step > 0:
            return slice(rows.start, rows.stop, rows.step)
        return list(rows)

    @cached_property
    def _split(self) -> Split:
        return self.source.take(self._chosen)

    @cached_property
    def _digests(self) -> Digests:
        return digests_of(self.source.images)

    @cached_property
    def _scores(self) -> tuple[Labels, Floats, float]:
        """The guesses, the confidences and the mean loss.

        A piece at a time, unless `outputs` was asked for: with thousands of classes they may not fit.
        """
        model, split, whole = self.model, self._split, vars(self).get("outputs")
        recipe, size, total = model.recipe or Recipe(), _OUTPUTS_AT_ONCE // len(model.classes) + 1, 0.0
        guesses, confidences = np.empty(len(split), np.int32), np.empty(len(split), np.float32)
        for rows in (slice(start, start + size) for start in range(0, len(split), size)):
            outputs = self.predictor.outputs(split.images[rows]) if whole is None else whole[rows]
            guesses[rows] = outputs.argmax(axis=1)
            confidences[rows] = softmax(outputs, model.temperature)[np.arange(len(outputs)), guesses[rows]]
            if split.labels is not None:
                loss = mean_loss(outputs, split.labels[rows], recipe.loss, recipe.label_smoothing)
                total += len(outputs) * loss
        guesses[unanswerable(model, split.images)] = NO_ANSWER
        return guesses, confidences, total / len(split)


def unanswerable(model: Trained, rows: Rows) -> Mask:
    """Blank images, for a model of writing that has no class for them."""
    form = model.input_format
    if isinstance(form, ImageFormat) and form.is_writing and not form.blank_class:
        return are_blank(rows)
    return np.zeros(len(rows), bool)


def score_split(model: Trained, split: Split, learnt: int = 0) -> Evaluation:
    """On all of it. `learnt` counts samples that are known to be training data."""
    result = Answers(model, Predictor(model), split, range(len(split))).evaluation()
    return replace(result, learnt=max(learnt, result.learnt))


def score_test_split(model: Trained, test: Split) -> Evaluation:
    """Without what the model has learnt from. The result also goes into the model's history."""
    result = Answers(model, Predictor(model), test, range(len(test))).unseen().evaluation()
    history = model.history
    history.test_accuracy, history.test_loss = result.accuracy, result.loss
    history.test_count, history.test_on_training_data = result.count, result.on_training_data
    return result
