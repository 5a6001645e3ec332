"""Adapting a trained model to new data without losing what it knew."""

from dataclasses import asdict, replace

import numpy as np

from digitnet.arrays import Weights, spread_positions
from digitnet.data.dataset import Dataset, Split
from digitnet.data.loading import fits_model
from digitnet.data.mnist import DIGITS, load_mnist
from digitnet.engines.predictor import Predictor
from digitnet.errors import DigitnetError
from digitnet.imaging.measures import nearest_others
from digitnet.language import listing, msg
from digitnet.network.trained import Trained
from digitnet.recipe import Recipe

_EPOCHS = 2
_EPOCHS_ALONE = 5
_RATE, _RATE_FOR_NEW_CLASSES = 0.001, 0.003


def prepare_finetuning(
    model: Trained, dataset: Dataset
) -> tuple[Recipe, Dataset, tuple[Weights, ...], list[str]]:
    """The recipe, the data to train on, each member's starting weights, and notes for the user.

    `dataset` is what `load_data(source, model=model)` gives.
    """
    if not fits_model(dataset, model):
        raise DigitnetError(
            msg("This data set was not loaded for this model. Use load_data(source, model=model).")
        )
    if dataset.train is None or dataset.train.labels is None:
        raise DigitnetError(msg("{data} has no training samples with labels.", data=dataset.name))
    recipe, train, known = _recipe(model), dataset.train, model.learnt
    notes: list[str] = []
    if added := dataset.classes[len(model.classes) :]:
        if model.own:
            raise DigitnetError(
                msg(
                    "{name} has no outputs for the new classes {names}.",
                    name=model.own.name,
                    names=listing(added, 12),
                )
            )
        notes.append(msg("New classes: {names}.", names=listing(added, 12)))
        recipe = recipe.replace(learning_rate=_RATE_FOR_NEW_CLASSES)
    replay = None if train.is_mnist else _mnist_if_known(model)
    renamed = bool(replay and _renames_digits(model, train, replay))
    absent = set(np.delete(dataset.classes, np.unique(dataset.train.labels)).tolist()) - set(
        DIGITS if replay else ()
    )
    if absent:
        raise DigitnetError(
            msg(
                "{data} has no samples of {names}, so the model would forget those classes. "
                "Add some of each, such as those that it first learnt from.",
                data=dataset.name,
                names=listing((name for name in dataset.classes if name in absent), 12),
            )
        )
    if replay and not renamed:
        notes.append(msg("MNIST's training images are mixed in, so that the model keeps reading them."))
        train, known = _joined(train, replay), known.plus(mnist=len(replay))
    else:
        recipe = recipe.replace(epochs=_EPOCHS_ALONE)
        notes += [
            msg("These are digits under other names, so MNIST is not mixed in to contradict them.")
        ] * renamed
    start = tuple(_grown(weights, model, len(added)) if added else weights for weights in model.members)
    return recipe, replace(dataset, train=train, new_rows=len(dataset.train), known=known), start, notes


def _recipe(model: Trained) -> Recipe:
    """The model's own network, input and loss, with a short and gentle run."""
    network, learnt = model.architecture, model.recipe or Recipe()
    preparation = {name: value for name, value in asdict(model.preparation).items() if name != "shape"}
    writing = model.input_format.is_writing
    return Recipe(
        "fine-tune",
        hidden=network.hidden,
        activation=network.activation,
        batchnorm=network.batchnorm,
        dropout=network.dropout,
        members=len(model.members),
        **preparation,
        distortion=(learnt.distortion or 0.5) if writing else learnt.distortion,
        loss=learnt.loss,
        label_smoothing=learnt.label_smoothing,
        optimizer="adam",
        beta2=0.99,
        learning_rate=_RATE,
        schedule="linear",
        batch_size=128,
        epochs=_EPOCHS,
    )


def _mnist_if_known(model: Trained) -> Split | None:
    """MNIST's training images, if the model reads them now. An imported model has no other record of that."""
    if model.preparation.shape != (28, 28) or not set(DIGITS) <= set(model.classes):
        return None
    mnist = load_mnist().train
    assert mnist is not None and mnist.labels is not None
    labels = np.array([model.classes.index(digit) for digit in DIGITS], np.int32)[mnist.labels]
    guesses = Predictor(model).outputs(mnist.images[:500]).argmax(axis=1)
    return Split(mnist.images, labels) if np.mean(guesses == labels[:500]) > 0.7 else None


def _renames_digits(model: Trained, data: Split, mnist: Split) -> bool:
    """Whether the labels disagree with the model although the images are digits, as with one, two, three.

    They are digits if the model's answers span most of its classes and still tell the labels, or if
    an image is often nearer to one of MNIST's than to any other of its own class.
    """
    sample = data.take(spread_positions(len(data), 500))
    assert sample.labels is not None
    labels, guesses = sample.labels, Predictor(model).outputs(sample.images).argmax(axis=1)
    if np.mean(guesses == labels) > 0.3 or len(np.unique(labels)) < 2:
        return False
    told = [np.bincount(labels[guesses == guess]).max() for guess in np.unique(guesses)]
    if sum(count > len(sample) / 25 for count in told) >= 8 and sum(told) > 0.7 * len(sample):
        return True
    distinct = 0
    for label in np.unique(labels):
        images, digit = sample.images[labels == label], np.bincount(guesses[labels == label]).argmax()
        rivals = mnist.images[np.flatnonzero(mnist.labels == digit)[: len(images)]]
        nearest = nearest_others(images, np.concatenate([images, rivals]))
        distinct += int((nearest < len(images)).sum()) if len(images) >= 5 else len(images)
    return distinct < 0.8 * len(sample)


def _joined(first: Split, second: Split) -> Split:
    assert first.labels is not None and second.labels is not None
    return Split(np.concatenate([first.images, second.images]), np.concatenate([first.labels, second.labels]))


def _grown(weights: Weights, model: Trained, added: int) -> Weights:
    """Each new output starts as the mean of the old ones, so it wins nowhere until it has learnt."""
    grown = {name: tensor.copy() for name, tensor in weights.items()}
    for part in ("weight", "bias"):
        name = f"{model.architecture.layers[-1].name}.{part}"
        grown[name] = np.concatenate(
            [grown[name], grown[name].mean(axis=0, keepdims=True).repeat(added, axis=0)]
        )
    return grown
