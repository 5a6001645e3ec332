"""A data set, once it has been read and understood."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Labels, Rows


@dataclass(frozen=True, eq=False)
class Split:
    images: Rows  # (n, features); as uint8, light ink on black from 0 to 255
    labels: Labels | None = None

    def __len__(self) -> int:
        return len(self.images)

    def take(self, rows: slice | NDArray[np.integer]) -> "Split":
        return Split(self.images[rows], None if self.labels is None else self.labels[rows])


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    shape: tuple[int, ...]  # of one sample: (height, width), or (features,)
    classes: tuple[str, ...]
    train: Split | None
    test: Split | None
    loading: dict[str, Any] = field(default_factory=dict)  # JSON: a model keeps it, to read more data alike
    notes: tuple[str, ...] = ()  # how the source was understood, for the user
    new_rows: int = 0  # in fine-tuning, the first training rows are new, and the rest are known already


def stratified_rows(labels: Labels, count: int, random: np.random.Generator) -> NDArray[np.bool_]:
    """Choose `count` rows, with each class in proportion."""
    shuffled = random.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    chosen = np.zeros(len(labels), bool)
    chosen[by_class[((np.arange(count) + 0.5) * len(labels) / max(count, 1)).astype(int)]] = True
    return chosen
