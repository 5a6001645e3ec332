"""A model's answers for some samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Labels, Mask
from digitnet.data.dataset import Split
from digitnet.data.split import unseen, were_learnt
from digitnet.engines.predictor import Predictor
from digitnet.errors import DigitnetError
from digitnet.files import PathLike, csv_bytes, protecting_inputs, write_atomically
from digitnet.language import msg
from digitnet.metrics import NO_ANSWER, Evaluation, softmax
from digitnet.network.trained import Trained
from digitnet.training.scoring import Answers, answer, evaluation


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """`guesses` and `labels` are positions in `classes`. A blank image has the guess -1, and no label."""

    model: Trained
    predictor: Predictor
    source: Split  # every sample of the source
    rows: range | list[int]  # the numbers of those that are answered here
    source_names: tuple[str, ...] | None = None
    source_ids: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()  # how the source was understood
    inputs: tuple[PathLike, ...] = ()  # the files that were read
    left_out: int = 0  # samples that `unseen` has left out

    def __repr__(self) -> str:
        return f"Predictions({len(self.rows):,} samples, {len(self.classes):,} classes)"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes

    @property
    def images(self) -> NDArray[Any]:
        """(n, *shape), as the model received them."""
        return self._split.images.reshape(-1, *self.model.preparation.shape)

    @property
    def labels(self) -> Labels | None:
        """The true ones, where they are known."""
        return self._split.labels

    @property
    def names(self) -> tuple[str, ...] | None:
        """Of the files, where each sample is one."""
        return self.source_names and tuple(self.source_names[row] for row in self.rows)

    @property
    def guesses(self) -> Labels:
        return self._answers.guesses

    @property
    def confidences(self) -> Floats:
        return self._answers.confidences

    @cached_property
    def outputs(self) -> Floats:
        return self.predictor.outputs(self._split.images)

    @cached_property
    def probabilities(self) -> Floats:
        return softmax(self.outputs, self.model.temperature)

    @cached_property
    def learnt(self) -> Mask:
        """Which samples were in the model's training data."""
        return were_learnt(self.source, self.model.learnt)[self._chosen]

    def unseen(self) -> "Predictions":
        """Without the samples that the model learnt from, unless too few would be left."""
        kept = unseen(self.learnt)
        if kept.all():
            return self
        return replace(self, rows=np.array(self.rows)[kept].tolist(), left_out=int((~kept).sum()))

    def evaluation(self) -> Evaluation:
        if self.labels is None:
            raise DigitnetError(
                msg("This data has no labels to score against. Name them with --labels, or use predict.")
            )
        return evaluation(self.model, self._split, self._answers, int(self.learnt.sum()), self.left_out)

    def columns(self, *, scores: bool = False) -> dict[str, list[Any]]:
        """The answers as a table; `pandas.DataFrame` takes it as it is."""
        names, answered = np.array([*self.classes, None]), self.guesses != NO_ANSWER
        table: dict[str, list[Any]] = {"row": list(self.rows)}
        if self.source_ids and self.source_ids != tuple(map(str, range(len(self.source)))):
            table["id"] = [self.source_ids[row] for row in self.rows]
        if self.names:
            table["file"] = list(self.names)
        table["label"] = names[self.guesses].tolist()
        table["confidence"] = np.where(answered, _rounded(self.confidences), None).tolist()  # type: ignore[call-overload]
        if self.labels is not None:
            table |= {"true": names[self.labels].tolist(), "right": (self.guesses == self.labels).tolist()}
        for kind, values in (
            {"output": self.outputs, "probability": self.probabilities}.items() if scores else ()
        ):
            columns = zip(self.classes, _rounded(values).T.tolist(), strict=True)
            table |= {f"{kind}_{name}": column for name, column in columns}
        return table

    def to_csv(self, *, scores: bool = False, kaggle: bool = False) -> bytes:
        """`kaggle` gives a submission: the data's own ids or else numbers from 1, and the labels."""
        table = self.columns(scores=scores)
        if kaggle:
            ids = [self.source_ids[row] if self.source_ids else row + 1 for row in self.rows]
            table = {"ImageId": ids, "Label": table["label"]}
        return csv_bytes(list(table), zip(*table.values(), strict=True))

    def save(self, path: PathLike, *, scores: bool = False, kaggle: bool = False) -> Path:
        with protecting_inputs(*self.inputs):
            return write_atomically(path, self.to_csv(scores=scores, kaggle=kaggle))

    @property
    def _chosen(self) -> slice | list[int]:
        rows = self.rows
        return (
            slice(rows.start, rows.stop, rows.step)
            if isinstance(rows, range) and rows.step > 0
            else list(rows)
        )

    @cached_property
    def _split(self) -> Split:
        return self.source.take(self._chosen)

    @cached_property
    def _answers(self) -> Answers:
        return answer(self.model, self.predictor, self._split)


def _rounded(values: Floats) -> NDArray[np.float64]:
    return values.astype(np.float64).round(6)
