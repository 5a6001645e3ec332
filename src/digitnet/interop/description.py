"""What an exported file says about its model, beside the weights."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from digitnet.arrays import Weights
from digitnet.errors import DigitnetError
from digitnet.language import msg
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.input_format import format_from_json, format_from_loading, format_to_json
from digitnet.network.targets import TargetScaling
from digitnet.network.trained import Trained


def description_of(model: Trained) -> dict[str, str]:
    """Each field as JSON."""
    fields = {
        "classes": model.classes,
        "architecture": asdict(model.architecture),
        "preparation": asdict(model.preparation),
        "input_format": format_to_json(model.input_format),
        "temperature": model.temperature,
    }
    if model.targets:
        fields["targets"] = asdict(model.targets)
    return {name: json.dumps(value, ensure_ascii=False) for name, value in fields.items()}


def described_model(description: Mapping[str, Any], tensors: Weights) -> Trained:
    """The inverse of `description_of`, for the state_dict of a model's PyTorch module."""
    members: dict[str, Weights] = {}
    for name, tensor in tensors.items():
        *member, layer, part = ["", *name.split(".")]
        members.setdefault(".".join(member), {})[f"{layer}.{part}"] = tensor
    try:
        fields = {name: json.loads(text) for name, text in description.items()}
        inputs, classes = Preparation(**fields["preparation"]), tuple(fields["classes"])
        if "loading" in fields:  # as digitnet 0.1 wrote it
            input_format = format_from_loading(fields["loading"], inputs.shape, classes)
        else:
            input_format = format_from_json(fields["input_format"])
        return Trained(
            Architecture(**fields["architecture"]),
            inputs,
            classes,
            tuple(members.values()),
            input_format=input_format,
            temperature=float(fields["temperature"]),
            targets=TargetScaling(**fields["targets"]) if "targets" in fields else None,
        )
    except (KeyError, ValueError, TypeError, OverflowError) as error:
        raise DigitnetError(msg("Its description does not fit its weights. Export it again.")) from error
