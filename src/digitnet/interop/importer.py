"""From a file or a live module to a model that predicts as that network did."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from digitnet.errors import DigitnetError, require
from digitnet.imaging.measures import MNIST_SHAPE
from digitnet.interop.chain import Chain, NotAChainError
from digitnet.interop.description import described_model
from digitnet.interop.guess import TRIED, ActivationNeededError, NoFitError, check_columns, choose, flags
from digitnet.interop.modules import chain_of_saved
from digitnet.interop.opening import open_network
from digitnet.interop.options import RUN_SETTINGS, ImportOptions, Scaling
from digitnet.interop.saved import Saved
from digitnet.interop.scoring import Candidate, Scorer
from digitnet.interop.scoring_data import ScoringData, plain_format, scoring_data
from digitnet.interop.script_check import verified
from digitnet.language import listing, msg, sentences
from digitnet.network.architecture import Preparation
from digitnet.network.input_format import InputFormat
from digitnet.network.trained import Trained
from digitnet.recipe.settings import checked_activation

Imported = tuple[Trained, list[str]]  # the model, and notes on how it was understood

_SMALLEST_SIDE = 6  # 4, 9, 16 or 25 inputs are more likely measurements than pixels
_USE_NETWORK = msg(
    "If you have its PyTorch class, add --network FILE.py:NAME (in Python, network=NAME), "
    "and digitnet will run that code."
)


def import_file(path: Path, options: ImportOptions, network: Any = None) -> Imported:
    """`network` is the user's module, or a function that makes it. It takes the file's weights."""
    if not path.is_file():
        raise DigitnetError(msg("There is no file {path}.", path=path))
    found = None
    try:
        found = open_network(path, options.key)
        if network is not None:
            require("torch", "torch", "network=")
            from digitnet.interop.live import with_weights

            if isinstance(found, Chain):
                raise DigitnetError(msg("It states its own network, so leave out --network."))
            return import_module(with_weights(network, found.tensors), options)
        return _import_chain(found, options) if isinstance(found, Chain) else _import_saved(found, options)
    except ActivationNeededError:
        raise
    except DigitnetError as error:
        could_run = isinstance(error, NotAChainError) and isinstance(found, Saved) and network is None
        advice = _USE_NETWORK if could_run else ""
        raise DigitnetError(
            sentences(msg("Cannot import {path}.", path=path), error.message, advice)
        ) from error


def import_module(module: Any, options: ImportOptions) -> Imported:
    from digitnet.interop.live import read_module

    try:
        chain = read_module(module)
    except NotAChainError as error:
        problem = msg("The module is not a chain of dense layers.")
        raise DigitnetError(sentences(problem, error.message)) from error
    return _import_chain(chain, options)


def _import_saved(saved: Saved, options: ImportOptions) -> Imported:
    untold = all(getattr(options, name) is None for name in RUN_SETTINGS)
    if saved.description and untold:
        model = described_model(saved.description, saved.tensors)
        note = msg("digitnet exported this file, so it names its own activation and scaling.")
        return replace(model, classes=options.class_names or model.classes), [note]
    chain = chain_of_saved(saved)
    if saved.check:
        chain, options = verified(chain, saved.check, options)
    return _import_chain(chain, options)


def _import_chain(chain: Chain, options: ImportOptions) -> Imported:
    chain = chain.with_two_outputs()
    outputs = chain.widths[-1]
    options = replace(options, classes=options.classes or chain.classes or None)
    classes, shape = options.class_names or tuple(map(str, range(outputs))), _input_shape(chain, options)
    if not len(classes) == len(set(classes)) == outputs:
        raise DigitnetError(
            msg("Its network has {count} outputs, so --classes needs {count} different names.", count=outputs)
        )
    widths = "-".join(map(str, chain.widths))
    notes: list[str] = [msg("Found the network {widths}.", widths=widths)]
    if chain.ending != "none":
        notes.append(msg("The {name} after its last layer is left out.", name=chain.ending))
    if options.data is not None or (shape, outputs) == (MNIST_SHAPE, 10):
        data = scoring_data(shape, outputs, options, chain.columns)
        try:
            model, measured = _measured(chain, options, data)
            return model, [*notes, *measured]
        except NoFitError as error:
            notes.append(sentences(msg("It does not work on {name}.", name=data.name), error.message))
            if options.data is not None:
                advice = msg(
                    "Check that this is the data it learnt from, and give the order of its outputs with "
                    "--classes (tried: {classes}).",
                    classes=",".join(data.classes[:12]),
                )
                raise NotAChainError(sentences(notes[-1], advice)) from error
    candidate = _only_candidate(chain, options, shape, notes)
    notes.append(msg("Using {options}", options=flags(candidate, chain)))
    return _model(chain, candidate, classes, chain.columns or plain_format(shape)), notes


def _measured(chain: Chain, options: ImportOptions, data: ScoringData) -> Imported:
    candidates = _candidates(
        chain, options, data.input_format.shape, [options.scaling] if options.scaling else data.scalings()
    )
    if data.inverted:
        candidates += [replace(one, dark_ink=True) for one in candidates if not one.preparation.deskew]
    scorer = Scorer(chain, data.samples, data.labels)
    if options.scaling is None:
        check_columns(scorer, candidates, chain, data)
    best = choose(scorer, candidates, chain, ask_deskew=(options.deskew, options.even_width) == (None, None))
    model = _model(chain, best.candidate, data.classes, data.input_format)
    notes: list[str] = [
        msg("Using {options}", options=flags(best.candidate, chain)),
        msg(
            "With these it gets {accuracy:.2%} of {count:,} training samples of {name} right.",
            accuracy=best.accuracy,
            count=len(data.labels),
            name=data.name,
        ),
    ]
    if best.candidate.dark_ink:
        notes.append(msg("It learnt from dark ink on light paper."))
    if best.one_hot:
        notes.append(
            msg("It learnt with squared error, so its confidences were calibrated on those samples.")
        )
        model = replace(model, temperature=best.temperature)
    return model, notes


def _only_candidate(
    chain: Chain, options: ImportOptions, shape: tuple[int, ...], notes: list[str]
) -> Candidate:
    """Where nothing can be measured, everything must be stated."""
    candidates = _candidates(chain, options, shape, [options.scaling or (255, 0, 1)])
    missing = {
        "--activation": len({one.activations for one in candidates}) > 1,
        "--scale": options.scaling is None,
        "--batchnorm": len({one.norm_after for one in candidates}) > 1,
    }
    needed = [flag for flag in missing if missing[flag]]
    if needed == ["--activation"]:
        raise ActivationNeededError("relu")
    if needed:
        problem = msg(
            "The file does not say how it ran. Give {options}, or name labelled data with --data so that it "
            "can be measured. The network's input is (value / scale - mean) / std.",
            options=listing(needed),
        )
        raise DigitnetError(sentences(*notes, problem))
    return candidates[0]


def _candidates(
    chain: Chain, options: ImportOptions, shape: tuple[int, ...], scalings: Sequence[Scaling]
) -> list[Candidate]:
    hidden = len(chain.linears) - 1
    activations = [(name,) * hidden for name in TRIED] if chain.activations is None else [chain.activations]
    if options.activation and hidden:
        named = checked_activation(options.activation, tuple(chain.widths[1:-1]))
        told = (named,) * hidden if isinstance(named, str) else named
        if chain.activations not in (None, told):
            raise DigitnetError(
                msg(
                    "Its activations are {stated}, not {told}.",
                    stated=listing(activations[0]),
                    told=listing(told),
                )
            )
        activations = [told]
    after = (
        chain.norm_after
        if chain.norm_after is not None or not options.batchnorm
        else options.batchnorm == "after"
    )
    places = [False, True] if after is None and chain.has_hidden_norms else [bool(after)]
    deskew = bool(options.even_width) if options.deskew is None else options.deskew
    every = (
        Candidate(
            names,
            Preparation(shape, *scaling, deskew, options.even_width or 0),
            after and set(names) != {"none"},
        )
        for names, scaling, after in itertools.product(activations, scalings, places)
    )
    return list(dict.fromkeys(every))


def _input_shape(chain: Chain, options: ImportOptions) -> tuple[int, ...]:
    """As given or stated; or else a square image, if that is possible; or else a row of features."""
    inputs = chain.widths[0]
    side, given = math.isqrt(inputs), options.shape or chain.shape
    if given and math.prod(given) != inputs:
        raise DigitnetError(
            msg("Its network has {count} inputs, which --shape does not match.", count=inputs)
        )
    return given or ((side, side) if side**2 == inputs and side >= _SMALLEST_SIDE else (inputs,))


def _model(
    chain: Chain, candidate: Candidate, classes: tuple[str, ...], input_format: InputFormat
) -> Trained:
    inputs = candidate.preparation
    network, weights = chain.network(candidate.activations, candidate.norm_after)
    if candidate.dark_ink:  # it expects black + white - input, which the first layer can work out
        black_and_white, weight = 255 * inputs.gain + 2 * inputs.offset, weights["fc1.weight"]
        weights |= {
            "fc1.weight": -weight,
            "fc1.bias": weights["fc1.bias"] + black_and_white * weight.sum(axis=1),
        }
    return Trained(network, inputs, classes, (weights,), input_format=input_format)
