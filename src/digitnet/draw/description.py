"""A model and some examples, as the JSON that static/model.js unpacks."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from digitnet.arrays import Weights
from digitnet.data.dataset import Split, stratified_rows
from digitnet.data.loading import reads_mnist
from digitnet.data.mnist import load_mnist
from digitnet.engines.predictor import Predictor
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.architecture import Layer
from digitnet.network.definitions import ACTIVATIONS, BATCHNORM_EPSILON
from digitnet.network.input_format import ImageFormat
from digitnet.network.trained import Trained
from digitnet.shell import printable

_MOST_EXAMPLES, _MOST_EXAMPLE_PIXELS = 1600, 1600 * 28 * 28  # about 350 kB of MNIST
_STRONGEST = 8  # examples that are shown for a neuron


def check_drawable(model: Trained, most_parameters: int) -> None:
    if model.own:
        raise DigitnetError(
            msg(
                "The Draw page shows only digitnet's own layers, "
                "and this model runs your PyTorch module {name}.",
                name=model.own.name,
            )
        )
    if len(model.preparation.shape) != 2:
        raise DigitnetError(
            msg(
                "The Draw page needs a model of images, and this model takes a table of {count:,} features.",
                count=model.preparation.features,
            )
        )
    if (count := model.architecture.parameters * len(model.members)) > most_parameters:
        raise DigitnetError(
            msg(
                "This model has {count:,} parameters, and the limit for the Draw page is {limit:,}. "
                "Use a smaller model.",
                count=count,
                limit=most_parameters,
            )
        )


def describe(model: Trained, examples: Split | None = None) -> dict[str, Any]:
    """Without `examples`, only a model of MNIST gets any: those are public, and a user's are not."""
    preparation, layers = model.preparation, model.architecture.layers
    from_mnist = examples is None and reads_mnist(model)
    if from_mnist:
        examples = load_mnist(train=False).test
    return {
        "classes": [printable(name) for name in model.classes],
        "shape": preparation.shape,
        "framing": _framing(model),
        "deskew": preparation.deskew,
        "evenWidth": preparation.even_width,
        "gain": preparation.gain,
        "offset": preparation.offset,
        "temperature": model.temperature,
        "parameters": model.architecture.parameters * len(model.members),
        "members": [[_layer(layer, weights) for layer in layers] for weights in model.members],
        "examples": _examples(model, examples) | {"fromMnist": from_mnist} if examples else None,
    }


def _framing(model: Trained) -> dict[str, Any] | None:
    """How much of the image a drawing fills, and how it is centred. None leaves it where it is drawn."""
    form = model.input_format
    return (
        {"fill": form.fill, "byMass": form.content == "mnist"}
        if isinstance(form, ImageFormat) and form.is_writing
        else None
    )


def _layer(layer: Layer, weights: Weights) -> dict[str, Any]:
    arrays = {"weights": weights[f"{layer.name}.weight"], "bias": weights[f"{layer.name}.bias"]}
    if layer.batchnorm:
        names = ("running_mean", "running_var", "weight", "bias")
        mean, variance, gain, shift = (weights[f"{layer.norm_name}.{name}"] for name in names)
        arrays |= {
            "mean": mean,
            "spread": np.sqrt(variance + BATCHNORM_EPSILON),
            "gain": gain,
            "shift": shift,
        }
    return {
        "activation": layer.activation,
        "title": "" if layer.activation == "none" else ACTIVATIONS[layer.activation].title,
        "arrays": {name: _base64(array.astype("<f4").tobytes()) for name, array in arrays.items()},
    }


def _examples(model: Trained, split: Split) -> dict[str, Any]:
    count = min(len(split), _MOST_EXAMPLES, _MOST_EXAMPLE_PIXELS // model.preparation.features or 1)
    labels = np.full(len(split), -1, np.int32) if split.labels is None else split.labels
    rows = np.flatnonzero(stratified_rows(labels, count, np.random.default_rng(0)))
    images = np.rint(split.images[rows]).clip(0, 255).astype(np.uint8)
    predictor = Predictor(model)
    layers = predictor.networks[0].activations(predictor.deskewed(images))
    return {
        "pixels": _base64(zlib.compress(images.tobytes())),
        "labels": labels[rows].tolist(),
        "strongest": [_strongest(layer.outputs).tolist() for layer in layers],
    }


def _strongest(outputs: NDArray[Any]) -> NDArray[np.intp]:
    """From (examples, units) to (units, a few): the examples that give each unit its largest outputs."""
    return np.argsort(-outputs, axis=0, kind="stable")[:_STRONGEST].T


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
