"""An exported script saves some outputs with its weights. It may be edited, so only they are trusted."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from digitnet.interop.chain import Chain, NotAChainError
from digitnet.interop.observed import same_outputs
from digitnet.interop.options import ImportOptions
from digitnet.interop.scoring import Candidate, ChainScorer
from digitnet.language import msg
from digitnet.network.architecture import INPUT_SETTINGS, Preparation
from digitnet.network.definitions import ACTIVATIONS
from digitnet.network.input_format import FeatureFormat

_MOST_SAMPLES = 64
_MOST_LAYERS_MIXED = 3  # 512 mixtures of activations


def verified(chain: Chain, check: dict[str, Any], options: ImportOptions) -> tuple[Chain, ImportOptions]:
    """The chain and the options, completed with the way of running that gives the saved outputs."""
    try:
        pixels, expected = (
            np.asarray(check[name].detach()[:_MOST_SAMPLES]) for name in ("pixels", "outputs")
        )
        settings: dict[str, Any] = {"deskew": False, "even_width": 0} | check
        options = replace(
            options, **{name: settings[name] for name in INPUT_SETTINGS if getattr(options, name) is None}
        )
        inputs = Preparation(pixels.shape[1:], **{name: getattr(options, name) for name in INPUT_SETTINGS})
        if not len(pixels) or inputs.features != chain.widths[0]:
            raise ValueError
        samples, columns = pixels.reshape(len(pixels), inputs.features), None
        expected = expected.reshape(len(pixels), chain.widths[-1])
        if "centres" in check:
            columns = FeatureFormat(inputs.shape, centres=check["centres"], scales=check["scales"])
            samples = columns.scaled(samples)
    except (KeyError, AttributeError, TypeError, ValueError, IndexError) as error:
        raise NotAChainError(msg("The test samples that its script saved do not fit its weights.")) from error
    scorer, hidden = ChainScorer(chain, samples, np.zeros(len(samples), np.int32)), len(chain.linears) - 1
    activations = [(name,) * hidden for name in ACTIVATIONS]
    if isinstance(options.activation, tuple) and len(options.activation) == hidden:
        activations.insert(0, options.activation)
    elif hidden <= _MOST_LAYERS_MIXED:
        activations += itertools.product(ACTIVATIONS, repeat=hidden)
    every = itertools.product(activations, {False, chain.has_hidden_norms})
    # The nearest, since in a deep network GELU and SiLU may both be near.
    best = min(
        (Candidate(names, inputs, after) for names, after in every),
        key=lambda one: np.abs(scorer.outputs(one) - expected).sum(),
    )
    if same_outputs(scorer.outputs(best), expected):
        chain = replace(chain, activations=best.activations, norm_after=best.norm_after)
        return replace(chain, shape=inputs.shape, columns=columns), options
    raise NotAChainError(
        msg(
            "No chain of its layers gives the outputs that its script saved. "
            "If its layers have different activations, name each with --activation."
        )
    )
