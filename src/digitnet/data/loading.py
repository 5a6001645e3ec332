"""From whatever a user has to a data set for training, or to samples for a model.

The pipeline is imported only when it is needed, so that MNIST loads without it.
"""

from dataclasses import replace
from typing import Any, Protocol, cast

from digitnet.data.dataset import Dataset, Samples, Split
from digitnet.data.mnist import DIGITS, load_mnist
from digitnet.data.options import LOADING_OPTIONS as LOADING_OPTIONS
from digitnet.data.options import Options
from digitnet.data.split import tenth_of
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.input_format import MNIST_FORMAT, FeatureFormat, InputFormat


class DataModel(Protocol):
    """What loading needs to know of a trained model."""

    @property
    def input_format(self) -> InputFormat: ...
    @property
    def classes(self) -> tuple[str, ...]: ...


def load_data(source: Any = "mnist", *, model: DataModel | None = None, **options: Any) -> Dataset:
    """Labelled training and test splits. Without a test split, a stratified tenth is held out.

    `options` are those of LOADING_OPTIONS. With `model`, the samples take its input format, and the
    classes are its own followed by any new ones.
    """
    if isinstance(source, Dataset) and (model is None or fits_model(source, model)):
        _check_not_relabelled(options)
        return source
    if _is_plain_mnist(source, model, options):
        return load_mnist()
    from digitnet.data.pipeline import Expected, load_for_training

    expected = Expected(model.input_format, model.classes) if model else Expected()
    return load_for_training(source, Options.parse(options), expected)


def load_samples(source: Any, model: DataModel, **options: Any) -> Samples:
    """The samples for `model` to score: the test split if the source has one, and otherwise all of them."""
    if type(source) is Split:
        _check_not_relabelled(options)
        form, classes = source.input_format, source.classes
        if form is None or (_alike(form, model.input_format) and model.classes[: len(classes)] == classes):
            return Samples(source)
        source = Dataset(msg("the data set"), form.shape, classes, None, source, form)
    if _is_plain_mnist(source, model, options):
        return Samples(cast(Split, load_mnist(train=False).test))
    from digitnet.data.pipeline import Expected, load_for_scoring

    expected = Expected(model.input_format, model.classes, learning=False)
    return load_for_scoring(source, Options.parse(options), expected)


def load_as_format_1(source: Any, model: DataModel, options: dict[str, Any]) -> Dataset:
    """The data as the release that wrote `model`'s checkpoint loaded it, so that the run can go on."""
    from digitnet.data.pipeline import Expected, load_as_found

    dataset = load_as_found(source, Options.parse(options), Expected(model.input_format, model.classes))
    has_test_split = dataset.test and dataset.test.labels is not None
    if has_test_split or not dataset.train or dataset.train.labels is None:
        return dataset
    held = tenth_of(dataset.train.labels)
    return replace(dataset, train=dataset.train.take(~held), test=dataset.train.take(held))


def fits_model(dataset: Dataset, model: DataModel) -> bool:
    begins_alike = dataset.classes[: len(model.classes)] == model.classes
    return begins_alike and _alike(dataset.input_format, model.input_format)


def reads_mnist(model: DataModel) -> bool:
    """Whether the model takes MNIST's images as they are and begins with its classes."""
    return model.input_format == MNIST_FORMAT and model.classes[:10] == DIGITS


def _alike(one: InputFormat, other: InputFormat) -> bool:
    return one == other if FeatureFormat in (type(one), type(other)) else one.shape == other.shape


def _check_not_relabelled(options: dict[str, Any]) -> None:
    for name in ("labels", "test_data"):
        if options.get(name) is not None:
            raise DigitnetError(
                msg("This data is loaded already, so it takes no {name}. Give that to load_data.", name=name)
            )


def _is_plain_mnist(source: Any, model: DataModel | None, options: dict[str, Any]) -> bool:
    fits = model is None or (reads_mnist(model) and model.classes == DIGITS)
    return isinstance(source, str) and source == "mnist" and fits and all(o is None for o in options.values())
