"""How well each way of running a set of weights explains labelled samples."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from digitnet.arrays import Floats, Labels, Rows, Weights
from digitnet.engines.predictor import Predictor
from digitnet.interop.chain import Chain, StoredNorm
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.definitions import BATCHNORM_EPSILON
from digitnet.network.mathematics import FUNCTIONS
from digitnet.network.trained import Trained

# Accuracy cannot tell scalings apart, so the score is the cross-entropy. Each loss function leaves outputs of
# its own size: they want a temperature near 1 after cross-entropy, and near 0.1 after squared error.
_TEMPERATURES = {False: (0.35, 5.0), True: (0.05, 0.25)}  # by whether the outputs are one-hot
_TEMPERATURE_PRECISION, _TEMPERATURE_SAMPLES = 1.05, 1000
_ONE_HOT_SUM_ERROR, _ONE_HOT_SQUARED_ERROR = 0.2, 0.5  # the most, on average, of outputs that are one-hot


@dataclass(frozen=True)
class Candidate:
    """One way in which the weights may have run."""

    activations: tuple[str, ...]  # one for each hidden layer
    preparation: Preparation
    norm_after: bool | None = None  # BatchNorm follows the activation; None if there is none to place
    dark_ink: bool = False  # it learnt from images that digitnet inverts as it loads them
    links: tuple[tuple[int, int], ...] = ()  # residual links between hidden layers: (from, to)
    link_first: bool = False  # before the activation


@dataclass(frozen=True, eq=False)
class Score:
    candidate: Candidate
    losses: Floats  # of each sample
    squared_errors: Floats
    loss: float
    plain_loss: float  # at temperature 1
    accuracy: float
    temperature: float
    one_hot: bool  # its outputs are near 0 and 1, as after training with squared error

    @property
    def has_usual_size(self) -> bool:
        low, high = _TEMPERATURES[self.one_hot]
        return low * _TEMPERATURE_PRECISION < self.temperature < high / _TEMPERATURE_PRECISION


class Scorer(ABC):
    _most_excess = 1  # how many times too large the outputs of a network that works can be

    def __init__(self, samples: Rows, labels: Labels) -> None:
        self._samples, self._labels, self._scores = samples, labels, dict[Candidate, Score]()

    @abstractmethod
    def outputs(self, candidate: Candidate) -> Floats: ...

    @property
    def chance(self) -> float:
        """The accuracy of always naming the most common class."""
        return float(np.bincount(self._labels).max() / len(self._labels))

    def score(self, candidate: Candidate) -> Score:
        if candidate not in self._scores:
            outputs = np.ascontiguousarray(np.nan_to_num(self.outputs(candidate)).clip(-1e15, 1e15).T)
            margins = outputs - outputs.max(axis=0)  # (classes, samples)
            right = margins[self._labels, np.arange(len(self._labels))]
            errors = outputs - (np.arange(len(outputs))[:, None] == self._labels)
            squared = np.sum(errors**2, axis=0)
            sum_error = abs(errors.sum(axis=0).mean())
            one_hot = bool(sum_error < _ONE_HOT_SUM_ERROR and squared.mean() < _ONE_HOT_SQUARED_ERROR)
            low, high = _TEMPERATURES[one_hot]
            temperature = _best_temperature(margins, right, low, high * (1 if one_hot else self._most_excess))
            losses, plain_losses = (
                np.log(np.exp(margins / t).sum(axis=0)) - right / t for t in (temperature, 1)
            )
            plain_loss = float(plain_losses.mean())
            accuracy = float(np.mean(outputs.argmax(axis=0) == self._labels))
            self._scores[candidate] = Score(
                candidate, losses, squared, float(losses.mean()), plain_loss, accuracy, temperature, one_hot
            )
        return self._scores[candidate]


class ChainScorer(Scorer):
    def __init__(self, chain: Chain, samples: Rows, labels: Labels) -> None:
        super().__init__(samples, labels)
        self.chain, self._first, self._first_norm = chain, chain.linears[0], chain.norms.get(1)
        if 0 in chain.norms:
            self._first = chain.norms[0].folded_before(self._first)
        if len(chain.linears) == 1:  # it learns at any rate, so raw pixels may have given it huge outputs
            self._most_excess = 255
        self._first_totals = self._first.weight.sum(axis=1)
        self._linears = {after: chain.folded(after) for after in (False, True)}
        self._products: dict[Preparation, Floats] = {}
        self._unlinked: dict[Candidate, list[Floats]] = {}  # of the last candidate that was given links

    def of_first(self, count: int) -> "ChainScorer":
        fewer = ChainScorer(self.chain, self._samples[:count], self._labels[:count])
        fewer._products = {inputs: products[:count] for inputs, products in self._products.items()}
        return fewer

    def outputs(self, candidate: Candidate) -> Floats:
        return self._next_sums(candidate, self._hidden_outputs(candidate))

    def mismatch(self, candidate: Candidate) -> float:
        """0 if a typical unit has the mean and variance that the first layer's BatchNorm recorded."""
        if not isinstance(self._first_norm, StoredNorm):
            return 0
        values = self._first_sums(candidate)
        if candidate.norm_after and candidate.activations:
            values = FUNCTIONS[candidate.activations[0]][0](values)
        mean, variance = (self._first_norm.tensors[f"running_{part}"] for part in ("mean", "var"))
        variance = variance + BATCHNORM_EPSILON
        shift = np.log1p((values.mean(axis=0) - mean) ** 2 / variance)
        stretch = np.log((values.var(axis=0) + BATCHNORM_EPSILON) / variance) ** 2
        return float(np.median(shift + stretch))

    def _hidden_outputs(self, candidate: Candidate) -> list[Floats]:
        sources, hidden = {end: start for start, end in candidate.links}, list[Floats]()
        if sources:  # up to its first link, it runs as it would without any
            if (unlinked := replace(candidate, links=(), link_first=False)) not in self._unlinked:
                self._unlinked = {unlinked: self._hidden_outputs(unlinked)}
            hidden = self._unlinked[unlinked][: min(sources)]
        for number in range(len(hidden), len(candidate.activations)):
            z, function = self._next_sums(candidate, hidden), FUNCTIONS[candidate.activations[number]][0]
            if number not in sources:
                hidden.append(function(z))
            else:
                link = hidden[sources[number]]
                hidden.append(function(z + link) if candidate.link_first else function(z) + link)
        return hidden

    def _next_sums(self, candidate: Candidate, hidden: list[Floats]) -> Floats:
        """Of the layer that follows those whose outputs are `hidden`."""
        if hidden:
            return self._linears[bool(candidate.norm_after)][len(hidden)].apply(hidden[-1])
        z, folded_on = self._first_sums(candidate), candidate.norm_after and candidate.activations
        return self._first_norm.apply(z) if self._first_norm and not folded_on else z

    def _first_sums(self, candidate: Candidate) -> Floats:
        """The largest product is the same for every scaling, so it is made once."""
        first, inputs = self._first, candidate.preparation
        if (unscaled := replace(inputs, scale=1, mean=0, std=1)) not in self._products:
            layer = Architecture(inputs.features, (), len(first.bias))
            weights = {"fc1.weight": first.weight, "fc1.bias": np.zeros_like(first.bias)}
            self._products[unscaled] = outputs_of(layer, unscaled, weights, self._samples)
        gain, offset = inputs.gain, inputs.offset
        if candidate.dark_ink:
            gain, offset = -gain, 255 * gain + offset
        sums: Floats = self._products[unscaled] * gain + (offset * self._first_totals + first.bias)
        return sums


def outputs_of(architecture: Architecture, inputs: Preparation, weights: Weights, samples: Rows) -> Floats:
    names = tuple(map(str, range(architecture.outputs)))
    return Predictor(Trained(architecture, inputs, names, (weights,))).outputs(samples)


def _best_temperature(margins: Floats, right: Floats, low: float, high: float) -> float:
    """The loss has one minimum, so bisect on its slope."""
    margins, right = margins[:, :_TEMPERATURE_SAMPLES], right[:_TEMPERATURE_SAMPLES]
    while high > _TEMPERATURE_PRECISION * low:
        middle = (low * high) ** 0.5
        powers = np.exp(margins / middle)
        too_sure = (np.einsum("cs,cs->s", powers, margins) / powers.sum(axis=0) - right).sum() > 0
        low, high = (middle, high) if too_sure else (low, middle)
    return float((low * high) ** 0.5)
