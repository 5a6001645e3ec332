"""From a file or a live module to a model that predicts as that network did."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from digitnet.data.mnist import DIGITS
from digitnet.errors import DigitnetError, require
from digitnet.imaging.measures import MNIST_SHAPE
from digitnet.interop.chain import Chain, NotAChainError, shape_of
from digitnet.interop.description import described_model
from digitnet.interop.guess import TRIED, ActivationNeededError, NoFitError, check_columns, choose, flags
from digitnet.interop.modules import chain_of_saved
from digitnet.interop.opening import open_network
from digitnet.interop.options import RUN_SETTINGS, ImportOptions, Scaling
from digitnet.interop.saved import Saved
from digitnet.interop.scoring import Candidate, ChainScorer
from digitnet.interop.scoring_data import ScoringData, load_for_scoring, scoring_data
from digitnet.interop.script_check import verified
from digitnet.language import listing, msg, sentences
from digitnet.network.architecture import Preparation
from digitnet.network.input_format import InputFormat, plain_format
from digitnet.network.trained import Trained
from digitnet.recipe.settings import checked_activation

if TYPE_CHECKING:
    from digitnet.interop.own_module import OwnModule

Imported = tuple[Trained, list[str]]  # the model, and notes on how it was understood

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
            from digitnet.interop.live import module_with_weights

            if isinstance(found, Chain):
                raise DigitnetError(msg("It states its own network, so leave out --network."))
            return import_module(module_with_weights(network, found.tensors), options)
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
    from digitnet.interop.live import observe
    from digitnet.interop.own_module import OwnModule

    shapes, classes = [options.shape or MNIST_SHAPE], DIGITS
    if options.data is not None:
        options = replace(options, data=load_for_scoring(options))
        shapes.insert(bool(options.shape), options.data.shape)
        classes = options.data.classes
    run = observe(module, shapes, len(options.class_names or classes))
    try:
        chain = run.chain()
    except NotAChainError as error:
        own = OwnModule.of(module, run.shape, max(run.outputs.shape[1], 2))
        model, notes = _import_network(own, options)
        note = msg("So the model runs your own code. To load it again, you need --network (network=).")
        return model, [error.message, note, *notes]
    return _import_chain(chain, options)


def _import_saved(saved: Saved, options: ImportOptions) -> Imported:
    if saved.description and (model := _as_described(saved, options)):
        note = msg("digitnet exported this file, so it names its own activation and scaling.")
        return replace(model, classes=options.class_names or model.classes), [note]
    chain = chain_of_saved(saved)
    if saved.check:
        chain, options = verified(chain, saved.check, options)
    return _import_chain(chain, options)


def _as_described(saved: Saved, options: ImportOptions) -> Trained | None:
    """None if the options overrule the description, as they may after the weights were edited."""
    told = {name: value for name in RUN_SETTINGS if (value := getattr(options, name)) is not None}
    try:
        model = described_model(saved.description, saved.tensors)
    except DigitnetError:
        if told:
            return None
        raise
    stated = asdict(model.preparation) | {"activation": model.architecture.activation}
    return model if told.items() <= stated.items() else None


def _import_chain(chain: Chain, options: ImportOptions) -> Imported:
    chain = chain.with_two_outputs()
    notes = [msg("Found the network {widths}.", widths="-".join(map(str, chain.widths)))]
    if chain.ending != "none":
        notes.append(msg("The {name} after its last layer is left out.", name=chain.ending))
    model, more = _import_network(chain, options)
    return model, [*notes, *more]


def _import_network(network: "Chain | OwnModule", options: ImportOptions) -> Imported:
    outputs, notes = network.widths[-1], list[str]()
    options = replace(options, classes=options.classes or network.classes or None)
    classes, shape = options.class_names or tuple(map(str, range(outputs))), _input_shape(network, options)
    if not len(classes) == len(set(classes)) == outputs:
        raise DigitnetError(
            msg("Its network has {count} outputs, so --classes needs {count} different names.", count=outputs)
        )
    if options.data is not None or (shape, outputs) == (MNIST_SHAPE, len(DIGITS)):
        data = scoring_data(shape, outputs, options, network.columns)
        try:
            return _measured(network, options, data)
        except NoFitError as error:
            notes.append(sentences(msg("It does not work on {name}.", name=data.name), error.message))
            if options.data is not None:
                advice = msg(
                    "Check that this is the data it learnt from, and give the order of its outputs with "
                    "--classes (tried: {classes}).",
                    classes=",".join(data.classes[:12]),
                )
                raise NotAChainError(sentences(notes[-1], advice)) from error
    candidate = _only_candidate(network, options, shape, notes)
    notes.append(msg("Using {options}", options=flags(candidate)))
    return _model(network, candidate, classes, network.columns or plain_format(shape)), notes


def _measured(network: "Chain | OwnModule", options: ImportOptions, data: ScoringData) -> Imported:
    candidates = _candidates(
        network, options, data.input_format.shape, [options.scaling] if options.scaling else data.scalings()
    )
    if data.inverted:
        candidates += [replace(one, dark_ink=True) for one in candidates if not one.preparation.deskew]
    make_scorer = partial(ChainScorer, network) if isinstance(network, Chain) else network.scorer
    scorer = make_scorer(data.samples, data.labels)
    if options.scaling is None:
        check_columns(
            scorer, candidates, (make_scorer(rows, data.labels) for rows in data.with_scaled_columns())
        )
    best = choose(scorer, candidates, ask_deskew=(options.deskew, options.even_width) == (None, None))
    model = _model(network, best.candidate, data.classes, data.input_format)
    notes: list[str] = [
        msg("Using {options}", options=flags(best.candidate)),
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
    network: "Chain | OwnModule", options: ImportOptions, shape: tuple[int, ...], notes: list[str]
) -> Candidate:
    """Where nothing can be measured, everything must be stated."""
    candidates = _candidates(network, options, shape, [options.scaling or (255, 0, 1)])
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
    network: "Chain | OwnModule", options: ImportOptions, shape: tuple[int, ...], scalings: Sequence[Scaling]
) -> list[Candidate]:
    hidden = len(network.widths) - 2
    activations = (
        list({(name,) * hidden: None for name in TRIED})
        if network.activations is None
        else [network.activations]
    )
    if options.activation and hidden:
        named = checked_activation(options.activation, tuple(network.widths[1:-1]))
        told = (named,) * hidden if isinstance(named, str) else named
        if network.activations not in (None, told):
            raise DigitnetError(
                msg(
                    "Its activations are {stated}, not {told}.",
                    stated=listing(activations[0]),
                    told=listing(told),
                )
            )
        activations = [told]
    places: list[bool | None] = [None]
    if network.has_hidden_norms and network.norm_after is None:
        places = [options.batchnorm == "after"] if options.batchnorm else [False, True]
    elif network.norm_after:
        places = [True]
    deskew = bool(options.even_width) if options.deskew is None else options.deskew
    return [
        Candidate(names, Preparation(shape, *scaling, deskew, options.even_width or 0), after)
        for names, scaling in itertools.product(activations, scalings)
        for after in (places[:1] if set(names) == {"none"} else places)
    ]


def _input_shape(network: "Chain | OwnModule", options: ImportOptions) -> tuple[int, ...]:
    inputs = network.widths[0]
    given = options.shape or network.shape
    if given and math.prod(given) != inputs:
        raise DigitnetError(
            msg("Its network has {count} inputs, which --shape does not match.", count=inputs)
        )
    return given or shape_of(inputs)


def _model(
    network: "Chain | OwnModule", candidate: Candidate, classes: tuple[str, ...], input_format: InputFormat
) -> Trained:
    inputs = candidate.preparation
    architecture, weights = network.network(candidate.activations, bool(candidate.norm_after))
    if candidate.dark_ink and not isinstance(network, Chain):
        raise DigitnetError(
            msg("It learnt from dark ink on light paper. Add --style raw to keep the data so.")
        )
    if candidate.dark_ink:  # it expects black + white - input, which the first layer can work out
        black_and_white, weight = 255 * inputs.gain + 2 * inputs.offset, weights["fc1.weight"]
        weights |= {
            "fc1.weight": -weight,
            "fc1.bias": weights["fc1.bias"] + black_and_white * weight.sum(axis=1),
        }
    return Trained(architecture, inputs, classes, (weights,), input_format=input_format)
