"""An engine's gradients against central differences of a float64 copy of the network."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from digitnet.analysis.gradcheck_reference import INPUT, Reference, scaled
from digitnet.arrays import Labels, Rows, Weights
from digitnet.data.dataset import Dataset
from digitnet.engines.choice import Choice
from digitnet.errors import DigitnetError
from digitnet.language import listing, msg, sentences
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.definitions import ACTIVATIONS
from digitnet.network.initial import initial_weights
from digitnet.network.mathematics import Activate, Array, BatchNorm, Linear
from digitnet.recipe import Recipe

TOLERANCE = 1e-3  # float32 rounding gives about 1e-6, and a wrong formula about 1
_BATCH_SIZE = 16
_FLOOR = 0.03  # of nearby gradients' size: a bias before BatchNorm has a true gradient of 0
_ATTEMPTS = 30
_FAINT = 0.3  # of the layer's typical deviation
_KINK_MARGIN = 10  # times float32's typical error
_MOST_ROUNDING = 1e-4


@dataclass(frozen=True)
class TensorCheck:
    name: str
    shape: tuple[int, ...]
    backpropagated: float  # the largest sampled entry, by each method
    numerical: float
    error: float  # the worst difference, as a fraction of the gradient's size

    @property
    def passed(self) -> bool:
        return self.error < TOLERANCE


@dataclass(frozen=True, repr=False)
class GradientCheck:
    recipe: str
    engine: str
    tensors: tuple[TensorCheck, ...]
    torch_passed: bool | None  # torch.autograd.gradcheck's answer, if it was asked

    @property
    def passed(self) -> bool:
        return all(tensor.passed for tensor in self.tensors) and self.torch_passed is not False

    def table(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [
                t.name,
                "x".join(map(str, t.shape)),
                f"{t.backpropagated:.6e}",
                f"{t.numerical:.6e}",
                f"{t.error:.1e}",
                msg("ok") if t.passed else msg("WRONG"),
            ]
            for t in self.tensors
        ]
        header = [msg("tensor"), msg("shape"), msg("backpropagation"), msg("finite difference"), msg("error")]
        return [*header, ""], rows

    def verdict(self) -> str:
        wrong = [tensor.name for tensor in self.tensors if not tensor.passed]
        values = {"limit": TOLERANCE, "recipe": self.recipe, "engine": self.engine}
        found = msg("Passed: every error is below {limit:g} ({recipe}, {engine} engine).", **values)
        if wrong:
            found = msg(
                "FAILED: {names} differ by more than {limit:g} ({recipe}, {engine} engine).",
                names=listing(wrong),
                **values,
            )
        by_torch = {
            True: msg("torch.autograd.gradcheck passed."),
            False: msg("torch.autograd.gradcheck FAILED."),
            None: msg("torch.autograd.gradcheck was not run."),
        }
        return sentences(found, by_torch[self.torch_passed])

    def to_json(self) -> dict[str, Any]:
        tensors = [
            {
                name: None if isinstance(v, float) and not math.isfinite(v) else v
                for name, v in vars(t).items()
            }
            for t in self.tensors
        ]
        return vars(self) | {"tensors": tensors, "tolerance": TOLERANCE, "passed": self.passed}

    def __repr__(self) -> str:
        return f"GradientCheck({self.verdict()})"


def check_gradients(
    recipe: Recipe, dataset: Dataset, choice: Choice, *, samples: int, use_torch: bool
) -> GradientCheck:
    # Dropout would make the loss random, and deskew comes before the network.
    recipe, random = recipe.replace(dropout=0, deskew=False), np.random.default_rng(recipe.seed)
    preparation = Preparation.from_recipe(recipe, dataset.shape)
    network = Architecture.from_recipe(recipe, preparation.features, len(dataset.classes))
    weights, images, labels, reference = _smooth_point(network, preparation, recipe, dataset, random)

    engine = choice.build(network, preparation, weights, recipe)
    found = engine.gradients(images, labels)
    gradients = found.parameters | {INPUT: found.inputs}
    probes = {
        name: probe_tensor(reference, name, gradients[name], samples, random) for _, name in reference.names()
    }
    checks, norms = [], {}
    for number, name in reference.names():
        nearby = {number, len(network.layers)} - {0}  # its own layer and the last
        floor = _FLOOR * max(probes[other].size for n, other in reference.names() if n in nearby) or 1e-12
        if name == INPUT:  # a pixel acts through the scaling and a weight
            floor *= preparation.gain * math.sqrt(np.mean(weights["fc1.weight"] ** 2))
        norms[name] = probes[name].norm(floor)
        checks.append(probes[name].check(floor))

    torch_passed = None
    if use_torch:
        from digitnet.analysis.gradcheck_torch import torch_agrees

        directions = {name: _signs(gradients[name].shape, random) / norm for name, norm in norms.items()}
        tensors = weights | {INPUT: images}
        torch_passed = torch_agrees(
            network, preparation, recipe, tensors, labels, gradients, directions, TOLERANCE
        )
    return GradientCheck(recipe.name, engine.name, tuple(checks), torch_passed)


class Differenced(Protocol):
    """A loss as a function of some tensors."""

    tensors: dict[str, Array]
    step: float  # of a tensor's typical entry

    def loss(self, changed: str) -> float:
        """Only the tensor `changed` differs from what it was at first."""


@dataclass(frozen=True)
class Probe:
    """One tensor's gradient by both methods. A gradient below `floor` is judged as if it had that size."""

    name: str
    gradient: Array
    backpropagated: Array  # at the sampled entries
    numerical: Array
    whole_difference: float  # between the two slopes along a direction that moves every entry

    @property
    def size(self) -> float:
        return float(np.abs(self.numerical).max())

    def norm(self, floor: float) -> float:
        return max(float(np.linalg.norm(self.gradient)), floor * math.sqrt(self.gradient.size))

    def check(self, floor: float) -> TensorCheck:
        errors = np.abs(self.backpropagated - self.numerical) / max(self.size, floor)
        error = float(np.max([*errors, self.whole_difference / self.norm(floor)]))
        shown = np.abs(self.numerical).argmax()
        pair = float(self.backpropagated[shown]), float(self.numerical[shown])
        return TensorCheck(self.name, self.gradient.shape, *pair, error)


def probe_tensor(
    reference: Differenced, name: str, gradient: Array, samples: int, random: np.random.Generator
) -> Probe:
    flat = gradient.astype(np.float64).ravel()
    values = reference.tensors[name]
    step = reference.step * (math.sqrt(np.mean(values**2)) or 1)

    def slope(where: Any, direction: float | Array = 1) -> float:
        original, losses = values[where].copy(), []
        for sign in (1, -1):
            values[where] = original + sign * step * direction
            losses.append(reference.loss(name))
        values[where] = original
        return (losses[0] - losses[1]) / (2 * step)

    # Blank pixels and idle units make many entries 0, so half of the sample is the largest ones.
    count = min(samples, flat.size)
    largest = np.argpartition(-np.abs(flat), count // 2)[: count // 2]
    entries = np.union1d(largest, random.choice(flat.size, count - count // 2, replace=False))
    numerical = np.array([slope(np.unravel_index(entry, values.shape)) for entry in entries])
    signs = _signs(flat.shape, random)
    return Probe(
        name,
        gradient,
        flat[entries],
        numerical,
        abs(slope(..., signs.reshape(values.shape)) - float(flat @ signs)),
    )


def draw_batch(dataset: Dataset, random: np.random.Generator) -> tuple[Rows, Labels]:
    split = dataset.train or dataset.test
    assert split is not None and split.labels is not None
    chosen = random.choice(len(split), _BATCH_SIZE, replace=len(split) < _BATCH_SIZE)
    return dataset.input_format.scaled(split.images[chosen]), split.labels[chosen]


def _signs(shape: tuple[int, ...], random: np.random.Generator) -> Array:
    return 2.0 * random.integers(2, size=shape, dtype=np.int8) - 1


def _smooth_point(
    network: Architecture,
    preparation: Preparation,
    recipe: Recipe,
    data: Dataset,
    random: np.random.Generator,
) -> tuple[Weights, Rows, Labels, Reference]:
    """Weights and a batch at which float32 and float64 turn on the same ReLUs."""
    for _ in range(_ATTEMPTS):
        images, labels = draw_batch(data, random)
        weights = _lively_weights(network, recipe, scaled(preparation, images), random)
        parts = network, preparation, recipe, weights | {INPUT: images}, labels
        exact, rounded = Reference(*parts), Reference(*parts, np.float32)
        rounding = [
            np.abs(a - b).mean(axis=0) for a, b in zip(exact.arguments, rounded.arguments, strict=True)
        ]
        clear = all(
            not ACTIVATIONS[layer.activation].kinked or (np.abs(z) > _KINK_MARGIN * error).all()
            for layer, z, error in zip(network.layers, exact.arguments, rounding, strict=True)
        )
        if clear and rounding[-1].max() < _MOST_ROUNDING:
            return weights, images, labels, exact
    raise DigitnetError(
        msg(
            "In a network this large, float32 rounding would hide a wrong gradient. "
            "Check the same settings with fewer or narrower layers, such as --hidden 256,128,64."
        )
    )


def _lively_weights(network: Architecture, recipe: Recipe, x: Array, random: np.random.Generator) -> Weights:
    """Random weights, scaled so that no layer is dead or saturated: a gradient of 0 would prove nothing."""
    weights = initial_weights(network, dataclasses.replace(recipe, init="default"), random)
    for layer in network.layers:
        weight = weights[f"{layer.name}.weight"]
        for _ in range(_ATTEMPTS):
            sums = x @ weight.T
            typical = math.sqrt(sums.var(axis=0).mean())
            # After a narrow layer, a unit's terms may all but cancel, which leaves mostly rounding error.
            faint = sums.std(axis=0) < _FAINT * typical
            if not faint.any():
                break
            weight[faint] = random.uniform(-1, 1, weight[faint].shape) / math.sqrt(layer.inputs)
        gain = 1 / (typical or 1)
        weight *= np.float32(gain)
        shifts = random.normal(0.3, 0.3, (2, layer.units)).astype(np.float32)
        weights[f"{layer.name}.bias"] = (shifts[0] - gain * sums.mean(axis=0)).astype(np.float32)
        z = Linear(weight, weights[f"{layer.name}.bias"]).forward(x)
        if layer.batchnorm:  # at their usual 1 and 0, a formula could leave them out and still pass
            scale = random.uniform(0.5, 1.5, layer.units).astype(np.float32)
            weights[f"{layer.norm_name}.weight"], weights[f"{layer.norm_name}.bias"] = scale, shifts[1]
            z = BatchNorm(scale, shifts[1], z.mean(axis=0), z.var(axis=0)).forward(z)
        x = Activate(layer.activation).forward(z)
    return weights
