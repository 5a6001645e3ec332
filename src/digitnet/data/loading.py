"""From whatever a user has to a data set for training, or to samples for a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from digitnet.data.dataset import Dataset, Split
from digitnet.data.mnist import load_mnist
from digitnet.errors import DigitnetError

LOADING_OPTIONS = ("labels", "test_data", "encoding", "shape", "pixel_range", "style", "mirror")


@dataclass(frozen=True, eq=False)
class Samples:
    split: Split
    names: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()


def load_data(source: Any = "mnist", *, model: Any = None, **options: Any) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str) and source == "mnist":
        return load_mnist()
    raise DigitnetError("Only mnist can be loaded so far.")


def load_samples(source: Any, model: Any, **options: Any) -> Samples:
    if isinstance(source, np.ndarray) and source.dtype == np.uint8:
        return Samples(Split(source.reshape(-1, model.preparation.features)))
    dataset = load_mnist(train=False) if isinstance(source, str) and source == "mnist" else load_data(source)
    assert dataset.test is not None
    return Samples(dataset.test)
