"""Reading a Keras model from its list of layers, without Keras."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from digitnet.arrays import Floats
from digitnet.interop.chain import (
    Affine,
    Chain,
    Dense,
    NotAChainError,
    Step,
    StoredNorm,
    chain_of_steps,
    refuse_part,
)
from digitnet.language import msg
from digitnet.network.definitions import ACTIVATIONS, LEAKY_SLOPE

Config = dict[str, Any]  # its class_name, its config, and in a functional model its inbound_nodes

_ACTIVATIONS = {activation.keras: name for name, activation in ACTIVATIONS.items()} | {"swish": "silu"}
del _ACTIVATIONS["leaky_relu"]  # Keras's function has the slope 0.2
_SOFTMAXES = ("softmax", "softmax_v2", "log_softmax", "log_softmax_v2")
_IDLE_IN_PREDICTION = re.compile(r"InputLayer|Flatten|Reshape|Identity|.*Dropout|GaussianNoise|Random.*")
_LAST_AXIS = (-1, 1, [-1], [1])


def read_keras(config: Config, weights: dict[str, Any]) -> Chain:
    """Of a .keras file, whose weights are filed under each layer's class and a count."""
    groups = {name.replace("\\", "/"): group for name, group in weights.items()}  # as written on Windows
    groups |= {f"layers/{name}": group for name, group in weights.get("layers", {}).items()}
    counts = Counter[str]()

    def weights_of(layer: Config) -> list[Floats]:
        kind = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", layer["class_name"]).lower()
        held = groups[f"layers/{kind}_{counts[kind]}".removesuffix("_0")]["vars"]
        counts[kind] += 1
        return [held[str(number)] for number in range(len(held))]

    return _chain(config, weights_of)


def read_keras_h5(config: Config, weights: dict[str, Any]) -> Chain:
    """Of a .h5 file, whose weights are filed under each layer's name and then their own."""
    order = ("kernel", "bias", "gamma", "beta", "moving_mean", "moving_variance", "mean", "variance", "count")

    def leaves(group: dict[str, Any]) -> Iterator[tuple[int, Floats]]:
        for name, value in group.items():
            yield from (
                leaves(value) if isinstance(value, dict) else [(order.index(name.split(":")[0]), value)]
            )

    def weights_of(layer: Config) -> list[Floats]:
        held = dict(leaves(weights["model_weights"][layer["config"]["name"]]))
        return [held[place] for place in sorted(held)]

    return _chain(config, weights_of)


def _chain(model: Config, weights_of: Callable[[Config], list[Floats]]) -> Chain:
    if model["class_name"] not in ("Sequential", "Functional", "Model"):
        raise NotAChainError(
            msg(
                "It is a Keras model of the class {name!r}, whose code is not in the file.",
                name=model["class_name"],
            )
        )
    layers: list[Config] = model["config"]["layers"] if "layers" in model["config"] else model["config"]
    if model["class_name"] != "Sequential":
        _check_links(model["config"])
    steps = [step for layer in layers for step in _steps(layer, weights_of)]
    if steps[-1:] == ["softmax"]:
        steps.pop()
    if "softmax" in steps:
        raise NotAChainError(msg("It has a softmax before its last layer."))
    rates = [layer["config"]["rate"] for layer in layers if layer["class_name"] == "Dropout"]
    chain, first = chain_of_steps(steps, next(iter(rates), 0.0)), layers[0]["config"]
    shape = tuple((first.get("batch_shape") or first.get("batch_input_shape") or [])[1:])
    if shape and math.prod(shape) != chain.widths[0]:
        raise NotAChainError(msg("Its first dense layer does not take the whole flattened input."))
    shape = tuple(side for side in shape if side > 1)
    return replace(chain, shape=shape if len(shape) == 2 else None)


def _check_links(config: dict[str, Any]) -> None:
    """Each layer must take only the one before it, and the last must be the only output."""
    names = [layer["config"]["name"] for layer in config["layers"]]
    links = [*(layer["inbound_nodes"] for layer in config["layers"][1:]), config["output_layers"]]
    known = set(names)
    for name, link in zip(names, links, strict=True):
        if [text for text in _texts(link) if text in known] != [name]:
            raise NotAChainError(msg("Its layers branch or join after {name!r}.", name=name))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif isinstance(value, str):
        yield value


def _steps(layer: Config, weights_of: Callable[[Config], list[Floats]]) -> list[Step]:
    kind, config = layer["class_name"], layer["config"]

    def weights() -> list[Floats]:
        return [np.asarray(tensor, np.float32) for tensor in weights_of(layer)]

    if not (layer.get("module") or "keras").startswith(("keras", "tf_keras")) or config.get("lora_rank"):
        refuse_part(kind)
    slope = config.get("negative_slope", config.get("alpha"))
    match kind:
        case _ if _IDLE_IN_PREDICTION.fullmatch(kind) and config.get("data_format") != "channels_first":
            return []
        case "Dense" if len(held := weights()) == 1 + config["use_bias"]:
            bias = held[1] if config["use_bias"] else np.zeros(held[0].shape[1], np.float32)
            return [Dense(held[0].T, bias), _activation(config["activation"])]
        case "BatchNormalization" if config["axis"] in _LAST_AXIS:
            *learnt, mean, variance = weights()
            weight, shift = learnt[0] if config["scale"] else None, learnt[-1] if config["center"] else None
            return [StoredNorm.of(weight, shift, mean, variance, config["epsilon"])]
        case "Rescaling":
            return [Affine(*(np.array(config[name], np.float32).ravel() for name in ("scale", "offset")))]
        case "Normalization" if config["axis"] in (None, [], *_LAST_AXIS) and not config.get("invert"):
            stated = [config["mean"], config["variance"]] if config["mean"] is not None else weights()[:2]
            mean, variance = (np.array(part, np.float32).ravel() for part in stated)
            gain = np.reciprocal(np.sqrt(variance).clip(1e-7))
            return [Affine(gain, -mean * gain)]
        case "Activation":
            return [_activation(config["activation"])]
        case "Softmax" if config["axis"] in _LAST_AXIS:
            return ["softmax"]
        case "ReLU" if (config["max_value"], config["threshold"], slope) == (None, 0, 0):
            return ["relu"]
        case "LeakyReLU" if math.isclose(slope, LEAKY_SLOPE, rel_tol=1e-6):
            return ["leaky_relu"]
        case "ELU" if slope == 1:
            return ["elu"]
    refuse_part(f"{kind}({slope:g})" if slope else kind)


def _activation(name: object) -> str:
    if isinstance(name, dict):  # a function, such as tf.nn.relu
        theirs = str(name.get("module")).startswith(("tensorflow.", "keras."))
        name = name["config"] if theirs else f"{name.get('module')}.{name['config']}"
    if name in _SOFTMAXES:
        return "softmax"
    if not isinstance(name, str) or name not in _ACTIVATIONS:
        refuse_part({"leaky_relu": "leaky_relu(0.2)"}.get(str(name), str(name)))
    return _ACTIVATIONS[name]
