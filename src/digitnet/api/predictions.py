"""A model's answers for some samples."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats
from digitnet.files import PathLike, csv_of_columns, protecting_inputs, write_atomically
from digitnet.metrics import NO_ANSWER, softmax
from digitnet.training.scoring import Answers


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictions(Answers):
    """`guesses` and `labels` are positions in `classes`. A blank image has the guess -1, and no label."""

    source_names: tuple[str, ...] | None = None
    source_ids: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()  # how the source was understood
    inputs: tuple[PathLike, ...] = ()  # the files that were read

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
    def names(self) -> tuple[str, ...] | None:
        """Of the files, where each sample is one."""
        return self.source_names and tuple(self.source_names[row] for row in self.rows)

    @cached_property
    def probabilities(self) -> Floats:
        return softmax(self.outputs, self.model.temperature)

    def columns(self, *, scores: bool = False) -> dict[str, list[Any]]:
        """The answers as a table; `pandas.DataFrame` takes it as it is."""
        by_class = {"output": self.outputs, "probability": self.probabilities} if scores else {}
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
        for kind, values in by_class.items():
            columns = zip(self.classes, _rounded(values).T.tolist(), strict=True)
            table |= {f"{kind}_{name}": column for name, column in columns}
        return table

    def to_csv(self, *, scores: bool = False, kaggle: bool = False) -> bytes:
        """`kaggle` gives a submission: the data's own ids or else numbers from 1, and the labels."""
        table = self.columns(scores=scores)
        if kaggle:
            ids = [self.source_ids[row] if self.source_ids else row + 1 for row in self.rows]
            table = {"ImageId": ids, "Label": table["label"]}
        return csv_of_columns(list(table), table.values())

    def save(self, path: PathLike, *, scores: bool = False, kaggle: bool = False) -> Path:
        with protecting_inputs(*self.inputs):
            return write_atomically(path, self.to_csv(scores=scores, kaggle=kaggle))


def _rounded(values: Floats) -> NDArray[np.float64]:
    return values.astype(np.float64).round(6)
