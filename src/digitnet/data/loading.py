"""From whatever a user has to a data set for training, or to samples for a model.

The readers are imported only when they are needed, so that MNIST loads without them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, cast

from digitnet.data.dataset import Dataset, Split
from digitnet.data.mnist import load_mnist

LOADING_OPTIONS = ("labels", "test_data", "encoding", "shape", "pixel_range", "style", "mirror")


class _Input(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


class DataModel(Protocol):
    """What loading needs to know of a trained model."""

    @property
    def preparation(self) -> _Input: ...
    @property
    def classes(self) -> tuple[str, ...]: ...
    @property
    def loading(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True, eq=False)
class Samples:
    split: Split  # its labels are positions in the model's classes, or None
    names: tuple[str, ...] | None = None  # a file name for each row
    notes: tuple[str, ...] = ()


def load_data(source: Any = "mnist", *, model: DataModel | None = None, **options: Any) -> Dataset:
    """Labelled training and test splits. Without a test split, a stratified tenth is held out.

    `options` are those of LOADING_OPTIONS. With `model`, the images take its shape and style, and the
    classes are its own followed by any new ones.
    """
    if isinstance(source, Dataset) and (model is None or fits_model(source, model)):
        return source
    if _is_plain_mnist(source, model, options):
        return load_mnist()
    from digitnet.data.assembly import assemble_dataset

    return assemble_dataset(source, model, options)


def load_samples(source: Any, model: DataModel, **options: Any) -> Samples:
    """The rows for `model` to score: the test split if the source has one, and otherwise all of them."""
    if _is_plain_mnist(source, model, options):
        return Samples(cast(Split, load_mnist(train=False).test))
    from digitnet.data.assembly import assemble_samples

    return Samples(*assemble_samples(source, model, options))


def fits_model(dataset: Dataset, model: DataModel) -> bool:
    return dataset.shape == model.preparation.shape and dataset.classes[: len(model.classes)] == model.classes


def learnt_from_mnist(model: DataModel) -> bool:
    """Whether the model takes MNIST's images as they are and begins with its classes."""
    digits = model.classes[:10] == tuple("0123456789")
    return digits and model.preparation.shape == (28, 28) and "kind" not in model.loading


def _is_plain_mnist(source: Any, model: DataModel | None, options: dict[str, Any]) -> bool:
    fits = model is None or (learnt_from_mnist(model) and len(model.classes) == 10)
    return isinstance(source, str) and source == "mnist" and fits and all(o is None for o in options.values())
