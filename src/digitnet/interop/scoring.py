"""How well one guess at what a PyTorch file leaves out explains its weights, on labelled data.

Accuracy alone cannot tell: a ReLU network that learnt from pixel / 255 is as accurate on raw pixels.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from digitnet.arrays import Floats, Labels, Rows
from digitnet.augment.warp import Warper
from digitnet.interop.chain import Chain, Norm
from digitnet.metrics import fit_temperature, mean_loss
from digitnet.network.architecture import Preparation

FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "gelu": nn.functional.gelu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "none": lambda values: values,
    # digitnet has none of these. They are tried so that such a network is not taken for another.
    "LeakyReLU": partial(nn.functional.leaky_relu, negative_slope=0.2),
    "ELU": nn.functional.elu,
    "SiLU": nn.functional.silu,
}

_FIRST_ROUND_ROWS, _FINALISTS = 300, 6
_DESKEW_HANDICAP = 1.5  # upright digits are up to a fifth easier even for a network that never saw them
_RAW_HANDICAP = 1.1  # raw pixels saturate sigmoid and tanh, which can flatter a half-trained network
_RARITY_HANDICAP = 1.04  # most networks use ReLU
_GELU_HANDICAP = 1.15  # a ReLU network does a few per cent better with it
_USUAL_TEMPERATURE, _TEMPERATURE_WEIGHT = 0.85, 0.1  # cross-entropy leaves a network slightly too modest
_LOSS_FLOOR = 0.005  # below this, differences are chance


@dataclass(frozen=True)
class Candidate:
    activations: tuple[str, ...]  # one for each hidden layer
    preparation: Preparation
    norm_after: bool = False  # BatchNorm follows the activation
    dark_ink: bool = False  # it learnt from images that digitnet inverts as it loads them


@dataclass(frozen=True, eq=False)
class Score:
    candidate: Candidate
    guesses: Labels
    accuracy: float
    temperature: float  # at which its probabilities are best
    one_hot: bool  # its outputs look like those of a network trained with squared error
    cost: float  # the loss at that temperature, times a factor for each sign of a wrong guess


class Scorer:
    def __init__(self, chain: Chain, shape: tuple[int, ...], rows: Rows, labels: Labels) -> None:
        self._chain, self._shape, self._rows, self._labels = chain, shape, rows, labels
        self._pixels = torch.tensor(rows, dtype=torch.float32)
        self._deskewed: dict[float, Tensor] = {}  # by even_width

    def ranked(self, candidates: Sequence[Candidate]) -> list[Score]:
        """The likeliest few, best first."""
        if len(candidates) > _FINALISTS:
            candidates = sorted(candidates, key=lambda one: self._score(one, _FIRST_ROUND_ROWS).cost)
        return sorted(map(self._score, candidates[:_FINALISTS]), key=lambda score: score.cost)

    def _score(self, candidate: Candidate, count: int | None = None) -> Score:
        (outputs, surprise), labels = self._run(candidate, count), self._labels[:count]
        spread = float(outputs.std(axis=1, dtype=np.float64).mean()) + 1e-9
        temperature = spread * fit_temperature(outputs / np.float32(spread), labels)
        one_hot = mean_loss(outputs, labels, "mse") * outputs.shape[1] < 0.8 * (1 - 1 / outputs.shape[1])
        cost = (mean_loss(outputs / np.float32(temperature), labels) + _LOSS_FLOOR) * (1 + surprise)
        if not one_hot:
            cost *= 1 + _TEMPERATURE_WEIGHT * abs(math.log(temperature / _USUAL_TEMPERATURE))
        cost *= _DESKEW_HANDICAP if candidate.preparation.deskew else 1
        cost *= _DESKEW_HANDICAP if candidate.preparation.even_width else 1
        cost *= _RAW_HANDICAP if candidate.preparation.gain >= 1 else 1
        cost *= 1 if "relu" in candidate.activations else _RARITY_HANDICAP
        cost *= _GELU_HANDICAP if "gelu" in candidate.activations else 1
        guesses = outputs.argmax(axis=1).astype(np.int32)
        return Score(candidate, guesses, float(np.mean(guesses == labels)), temperature, one_hot, cost)

    def _run(self, candidate: Candidate, count: int | None) -> tuple[Floats, float]:
        """The outputs, and how far the BatchNorm layers' inputs are from what they met in training."""
        inputs, surprises = candidate.preparation, [0.0]

        def normalised(values: Tensor, place: int) -> Tensor:
            if (norm := self._chain.norms.get(place)) is None:
                return values
            surprises.append(_surprise(norm, values, after_dropout=place > 1))
            gain, offset = map(torch.from_numpy, norm.affine())
            return values * gain + offset

        pixels = (self._deskew(inputs.even_width) if inputs.deskew else self._pixels)[:count]
        pixels = 255 - pixels if candidate.dark_ink else pixels
        values = normalised((pixels * inputs.gain).add_(inputs.offset), 0)
        layers = zip(self._chain.linears, (*candidate.activations, "none"), strict=True)
        for place, (linear, activation) in enumerate(layers, 1):
            values = nn.functional.linear(
                values, torch.from_numpy(linear.weight), torch.from_numpy(linear.bias)
            )
            if candidate.norm_after:
                values = normalised(FUNCTIONS[activation](values), place)
            else:
                values = FUNCTIONS[activation](normalised(values, place))
        return values.nan_to_num().clamp(-1e15, 1e15).numpy(), sum(surprises)

    def _deskew(self, even_width: float) -> Tensor:
        if even_width not in self._deskewed:
            warper = Warper(self._shape, deskew=True, even_width=even_width)
            self._deskewed[even_width] = torch.from_numpy(warper.exact(self._rows))
        return self._deskewed[even_width]


def _surprise(norm: Norm, values: Tensor, *, after_dropout: bool) -> float:
    """0 where a typical unit has the mean and variance that BatchNorm recorded.

    A recorded mean lags behind the weights, and dropout adds to a variance, so those count for less.
    """
    mean, variance = (torch.from_numpy(norm.tensors[f"running_{part}"]) for part in ("mean", "var"))
    shift = ((values.mean(dim=0) - mean).square() / (variance + norm.epsilon)).log1p()
    stretch = ((values.var(dim=0, correction=0) + norm.epsilon) / (variance + norm.epsilon)).log().square()
    return float((shift + stretch * (0.1 if after_dropout else 1)).nan_to_num(1e9, 1e9).median())
