"""Working out a network's steps from the values that flow through it, however its code is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from digitnet.arrays import Floats
from digitnet.interop.chain import Affine, Chain, Dense, NotAChainError, Step, chain_of_steps
from digitnet.language import listing, msg
from digitnet.metrics import softmax
from digitnet.network.mathematics import FUNCTIONS, Network

_STEP_TOLERANCE = 1e-5  # GELU and its tanh approximation differ by 5e-4
_NETWORK_TOLERANCE = 1e-3  # rounding adds up over the layers


@dataclass(frozen=True, eq=False)
class Call:
    """One layer with weights, and the values (samples, units) that it took and gave."""

    layer: Dense | Affine
    taken: Floats
    given: Floats


def made_up_samples(features: int) -> Floats:
    """Made-up samples at each scale that a network may expect: standardised, 0 to 1, and 0 to 255."""
    random = np.random.default_rng(0)
    uniform = random.random((2, 4, features), np.float32)
    return np.concatenate([random.standard_normal((4, features), np.float32), uniform[0], uniform[1] * 255])


def chain_of_run(inputs: Floats, calls: Sequence[Call], outputs: Floats, dropout: float = 0.0) -> Chain:
    """The chain that turns `inputs` into `outputs` as the run did."""
    if not calls:
        raise NotAChainError(msg("No dense layer was seen when it ran."))
    steps: list[Step] = [*_input_scaling(inputs, calls[0].taken), calls[0].layer]
    for earlier, later in pairwise(calls):
        steps += [_activation(earlier.given, later.taken), later.layer]
    last = calls[-1].given
    classes = np.pad(last, ((0, 0), (2 - min(last.shape[1], 2), 0)))  # see Chain.with_two_outputs
    if not any(_same(ending, outputs) for ending in (softmax(classes), log_softmax(classes))):
        steps.append(_activation(last, outputs))
    chain = chain_of_steps(steps, dropout)
    copy = Network.from_weights(*chain.network(chain.activations or (), norm_after=False))
    if not same_outputs(copy.forward(inputs), last):
        raise NotAChainError(msg("A copy made of its dense layers gives other outputs."))
    return chain


def log_softmax(z: Floats) -> Floats:
    shifted: Floats = z - z.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


def same_outputs(found: Floats, expected: Floats) -> bool:
    allowed = _NETWORK_TOLERANCE * np.abs(expected).max(axis=1, keepdims=True) + _STEP_TOLERANCE
    return found.shape == expected.shape and bool((np.abs(found - expected) <= allowed).all())


def _same(found: Floats, expected: Floats) -> bool:
    return found.shape == expected.shape and np.allclose(found, expected, _STEP_TOLERANCE, _STEP_TOLERANCE)


def _activation(before: Floats, after: Floats) -> str:
    for name, (function, _) in reversed(FUNCTIONS.items()):  # "none" first
        if _same(function(before), after):
            return name
    raise NotAChainError(
        msg(
            "After one of its layers comes a step that is none of {names}. "
            "It may be a residual link or another activation.",
            names=listing(FUNCTIONS),
        )
    )


def _input_scaling(inputs: Floats, taken: Floats) -> list[Affine]:
    """A straight line for each feature, through its lowest and highest sample."""
    if _same(inputs, taken):
        return []
    if inputs.shape == taken.shape:
        low, high, columns = inputs.argmin(axis=0), inputs.argmax(axis=0), np.arange(inputs.shape[1])
        gain = (taken[high, columns] - taken[low, columns]) / (inputs[high, columns] - inputs[low, columns])
        offset = taken[low, columns] - gain * inputs[low, columns]
        if same_outputs(inputs * gain + offset, taken):
            return [Affine(gain, offset)]
    raise NotAChainError(msg("Its input goes through more than a scaling before its first dense layer."))
