"""A model's answers for some rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Floats, Labels
from digitnet.files import PathLike, csv_bytes, write_atomically


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """`guesses` and `labels` are positions in `classes`."""

    classes: tuple[str, ...]
    rows: range  # their numbers in the source
    images: NDArray[Any]  # (n, *shape), as the model received them
    outputs: Floats
    probabilities: Floats
    labels: Labels | None  # the true ones, where known
    names: tuple[str, ...] | None  # of the files, where each row is one
    notes: tuple[str, ...]  # how the source was understood

    @property
    def guesses(self) -> Labels:
        guesses: Labels = self.outputs.argmax(axis=1).astype(np.int32)
        return guesses

    @property
    def confidences(self) -> Floats:
        confidences: Floats = self.probabilities.max(axis=1)
        return confidences

    def columns(self, *, scores: bool = False) -> dict[str, list[Any]]:
        """The answers as a table; `pandas.DataFrame` takes it as it is."""
        names = np.array(self.classes)
        table: dict[str, list[Any]] = {"row": list(self.rows)}
        if self.names:
            table["file"] = list(self.names)
        table |= {"label": names[self.guesses].tolist(), "confidence": _rounded(self.confidences)}
        if self.labels is not None:
            table |= {"true": names[self.labels].tolist(), "right": (self.guesses == self.labels).tolist()}
        for kind, values in (
            {"output": self.outputs, "probability": self.probabilities}.items() if scores else ()
        ):
            table |= {
                f"{kind}_{name}": _rounded(column)
                for name, column in zip(self.classes, values.T, strict=True)
            }
        return table

    def to_csv(self, *, scores: bool = False, kaggle: bool = False) -> bytes:
        """`kaggle` gives a submission: ImageId, counting from 1, and Label."""
        table = self.columns(scores=scores)
        if kaggle:
            table = {"ImageId": [row + 1 for row in self.rows], "Label": table["label"]}
        return csv_bytes(list(table), zip(*table.values(), strict=True))

    def save(self, path: PathLike, *, scores: bool = False, kaggle: bool = False) -> Path:
        return write_atomically(path, self.to_csv(scores=scores, kaggle=kaggle))


def _rounded(values: Floats) -> list[float]:
    return list(values.astype(np.float64).round(6).tolist())
