"""A data set, once it is loaded."""

import operator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Labels, Mask, Rows
from digitnet.compiler.threads import in_pieces, threads_for
from digitnet.network.input_format import MNIST_FORMAT, FeatureFormat, InputFormat, default_format
from digitnet.network.learnt import Learnt

_MANY_VALUES = 20_000_000


@dataclass(frozen=True, eq=False)
class Split:
    """Samples and their labels. It is also a PyTorch Dataset, which a DataLoader takes as it is."""

    images: Rows  # (n, features): images as light ink on black from 0 to 255, or features as they were given
    labels: Labels | None = None
    is_mnist: bool = False  # all of MNIST's training images, in their order
    input_format: InputFormat | None = None  # its data set's
    classes: tuple[str, ...] = ()  # likewise

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, number: int) -> Any:
        """As in torchvision: a (1, height, width) tensor from 0 to 1, and an int. Features are scaled."""
        import torch

        form = self.input_format or FeatureFormat(self.images.shape[1:])
        values = form.scaled(self.images[operator.index(number)][None])[0]
        sample = torch.from_numpy(
            values / np.float32(form.common_scale if isinstance(form, FeatureFormat) else 255)
        )
        if len(form.shape) == 2:
            sample = sample.reshape(1, *form.shape)
        return sample if self.labels is None else (sample, int(self.labels[number]))

    def take(self, rows: slice | list[int] | NDArray[np.integer] | Mask) -> "Split":
        labels = None if self.labels is None else self.labels[rows]
        return Split(_taken(self.images, rows), labels, input_format=self.input_format, classes=self.classes)


def _taken(images: Rows, rows: slice | list[int] | NDArray[np.integer] | Mask) -> Rows:
    """images[rows], on every core if they are many."""
    if isinstance(rows, slice) or len(rows) * images.shape[1] < _MANY_VALUES or not images.flags.c_contiguous:
        return images[rows]
    numbers = np.arange(len(images))[rows]
    taken = np.empty((len(numbers), *images.shape[1:]), images.dtype)

    def fill(part: slice) -> None:
        images.take(numbers[part], axis=0, out=taken[part], mode="clip")  # "raise" would copy twice

    in_pieces(len(numbers), len(numbers), threads_for(taken.nbytes), fill)
    return taken


@dataclass(frozen=True, eq=False)
class Samples:
    """One split, and where it came from."""

    split: Split
    names: tuple[str, ...] | None = None  # each sample's file
    ids: tuple[str, ...] | None = None  # each sample's key in its table
    notes: tuple[str, ...] = ()
    name: str = ""  # the source's
    why_unlabelled: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    name: str
    shape: tuple[int, ...]  # of one sample: (height, width), or (features,)
    classes: tuple[str, ...]
    train: Split | None
    test: Split | None
    input_format: InputFormat = MNIST_FORMAT  # or, for another shape, the default of that shape
    notes: tuple[str, ...] = ()  # how the source was understood, for the user
    # In fine-tuning:
    new_rows: int = 0  # the first training samples are new, and the rest are known already
    known: Learnt = field(default_factory=Learnt)  # what the model has learnt from before

    def __repr__(self) -> str:
        sizes = f"train={len(self.train or ())}, test={len(self.test or ())}"
        return f"Dataset({self.name!r}, shape={self.shape}, classes={len(self.classes)}, {sizes})"

    def __post_init__(self) -> None:
        if self.input_format is MNIST_FORMAT:
            object.__setattr__(self, "input_format", default_format(self.shape))
        for name in ("train", "test"):
            if (split := getattr(self, name)) is not None:
                split = replace(split, input_format=self.input_format, classes=self.classes)
                object.__setattr__(self, name, split)


def stratified_rows(labels: Labels, count: int, random: np.random.Generator) -> Mask:
    """Choose `count` samples, with each class in proportion."""
    shuffled = random.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    chosen = np.zeros(len(labels), bool)
    chosen[by_class[((np.arange(count) + 0.5) * len(labels) / max(count, 1)).astype(int)]] = True
    return chosen
