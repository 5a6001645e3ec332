"""One picture's way through a network, down to a single neuron's arithmetic."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from digitnet.api.model import Model
from digitnet.arrays import Floats
from digitnet.data.loading import load_samples
from digitnet.engines.interface import Activations
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.mathematics import BatchNorm


class Normalisation(NamedTuple):
    """BatchNorm in prediction: result = (sum - mean) / spread * gain + shift."""

    mean: float
    spread: float
    gain: float
    shift: float
    result: float


@dataclass(frozen=True, eq=False)
class Neuron:
    """output = activation(normalisation(sum)), where sum = weights . inputs + bias."""

    inputs: Floats
    weights: Floats
    bias: float
    sum: float
    normalisation: Normalisation | None
    activation: str
    output: float

    @property
    def products(self) -> Floats:
        return self.inputs * self.weights

    def largest(self, count: int) -> NDArray[np.intp]:
        """The positions of the inputs that move the sum most, largest first."""
        return np.argsort(-np.abs(self.products), kind="stable")[:count]


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """Of a committee, `probabilities` are the vote's, and the rest is its first network's."""

    model: Model
    inputs: Floats  # (features,): deskewed and scaled
    layers: tuple[Activations, ...]  # each of (units,)
    probabilities: Floats
    evidence: Floats  # (features,): for the answer, or if negative, against it

    @property
    def pixels(self) -> Floats:
        """The inputs before their scaling."""
        preparation = self.model.trained.preparation
        return (self.inputs - np.float32(preparation.offset)) / np.float32(preparation.gain)

    @property
    def answer(self) -> int:
        """A position in the model's classes."""
        return int(self.probabilities.argmax())

    def __repr__(self) -> str:
        return f"Trace(answer={self.model.classes[self.answer]!r}, confidence={self.probabilities.max():.4f})"

    def neuron(self, layer: int, unit: int) -> Neuron:
        """Layers count from 1, as in fc1; units count from 0, as a weight matrix's rows do."""
        widths = self.model.architecture.widths
        if not (1 <= layer < len(widths) and 0 <= unit < widths[layer]):
            shape = "-".join(map(str, widths))
            raise DigitnetError(
                msg(
                    "A {shape} network has no unit {unit} in layer {layer}.",
                    shape=shape,
                    unit=unit,
                    layer=layer,
                )
            )
        spec, tensors = self.model.architecture.layers[layer - 1], self.model.trained.members[0]
        total, output = (float(values[unit]) for values in self.layers[layer - 1])
        normalisation = None
        if spec.batchnorm:
            parts = ("weight", "bias", "running_mean", "running_var")
            gain, shift, mean, variance = (tensors[f"{spec.norm_name}.{part}"][[unit]] for part in parts)
            norm = BatchNorm(gain, shift, mean, variance)
            result = norm.forward(np.array([total]))
            normalisation = Normalisation(
                *(value.item() for value in (mean, norm.deviation, gain, shift, result))
            )
        inputs = self.inputs if layer == 1 else self.layers[layer - 2].outputs
        weights, bias = tensors[f"{spec.name}.weight"][unit], float(tensors[f"{spec.name}.bias"][unit])
        return Neuron(inputs, weights, bias, total, normalisation, spec.activation, output)


def trace(model: Model, picture: Any) -> Trace:
    """Follow one image, in any form that `Model.predict` takes, through every layer."""
    image = load_samples(picture, model.trained).split  # prepared once, for all the calls below
    if len(image) != 1:
        raise DigitnetError(msg("trace follows one image; this source has {count:,}.", count=len(image)))
    layers = tuple(Activations(sums[0], outputs[0]) for sums, outputs in model.activations(image))
    evidence = model.evidence(image)[0]
    return Trace(model, model.inputs(image)[0], layers, model.predict_proba(image)[0], evidence)
