"""The model file: one safetensors file, with all but the tensors as JSON in its metadata."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from digitnet.arrays import Weights
from digitnet.errors import DigitnetError
from digitnet.files import PathLike, mark_input
from digitnet.language import msg
from digitnet.network.architecture import Architecture, Preparation
from digitnet.network.history import History
from digitnet.network.input_format import format_from_json, format_from_loading, format_to_json
from digitnet.network.learnt import Learnt
from digitnet.network.own import OwnArchitecture
from digitnet.network.targets import TargetScaling
from digitnet.network.trained import Trained
from digitnet.recipe import SETTINGS, Recipe

FORMAT_VERSION = 2


def model_bytes(
    model: Trained, *, half: bool = False, resume: tuple[dict[str, Any], Weights] | None = None
) -> bytes:
    """The file's contents. `half` stores float16; `resume` adds what makes it a checkpoint."""
    tensors = {
        _prefix(index, len(model.members)) + name: tensor.astype(np.float16)
        if half and tensor.ndim == 2
        else tensor
        for index, weights in enumerate(model.members)
        for name, tensor in weights.items()
    }
    fields: dict[str, Any] = {
        **({"own": model.own.to_json()} if model.own else {"architecture": asdict(model.architecture)}),
        "preparation": asdict(model.preparation),
        "classes": model.classes,
        "members": len(model.members),
        "recipe": model.recipe and asdict(model.recipe),
        "history": model.history,
        "input_format": format_to_json(model.input_format),
        "temperature": model.temperature,
    }
    if model.targets:
        fields["targets"] = asdict(model.targets)
    if resume:
        fields["resume"] = resume[0]
        tensors |= {f"resume.{name}": tensor for name, tensor in resume[1].items()}
    metadata = {name: json.dumps(value, default=vars) for name, value in fields.items()}
    metadata |= {"learnt": model.learnt.json_text(), "digitnet_format": str(FORMAT_VERSION)}
    contiguous = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    return safetensors.numpy.save(contiguous, metadata)


def read_model(path: PathLike) -> Trained:
    mark_input(path)
    return read_checkpoint_model(path)


def read_checkpoint_model(path: PathLike) -> Trained:
    with _opened(path) as (fields, file):
        count = SETTINGS["members"].parse(fields["members"])
        return Trained(
            OwnArchitecture.from_json(fields["own"])
            if "own" in fields
            else Architecture(**fields["architecture"]),
            Preparation(**fields["preparation"]),
            tuple(fields["classes"]),
            tuple(_tensors(file, _prefix(index, count), fields) for index in range(count)),
            None if fields["recipe"] is None else Recipe(**fields["recipe"]),
            History.from_dict(fields["history"]),
            format_from_json(fields["input_format"]),
            float(fields["temperature"]),
            Learnt.from_json(fields["learnt"]),
            TargetScaling(**fields["targets"]) if "targets" in fields else None,
        )


def read_fields(path: PathLike) -> dict[str, Any]:
    with _opened(path) as (fields, _):
        return fields


def read_resume(path: PathLike) -> tuple[dict[str, Any], Weights]:
    """What a checkpoint holds beyond its model."""
    with _opened(path) as (fields, file):
        return dict(fields["resume"]), _tensors(file, "resume.", fields)


def _prefix(index: int, members: int) -> str:
    return f"members.{index}." if members > 1 else ""


def _tensors(file: Any, prefix: str, fields: dict[str, Any]) -> Weights:
    """In the types that our kernels take. A user's module has tensors of any type."""
    names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
    tensors = {
        name.removeprefix(prefix): file.get_tensor(name)
        for name in names
        if prefix or not name.startswith("resume.")
    }
    if "own" in fields:
        return tensors
    return {
        name: tensor.astype(np.int64 if name.endswith("num_batches_tracked") else np.float32, copy=False)
        for name, tensor in tensors.items()
    }


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[dict[str, Any], Any]]:
    """The file's fields and tensors. Whatever goes wrong in reading them becomes a clear error."""
    if not Path(path).is_file():
        raise DigitnetError(msg("There is no model file {path}. `digitnet train` makes one.", path=path))
    try:
        file: Any = safetensors.safe_open(str(path), framework="numpy")
    except (safetensors.SafetensorError, OSError) as error:
        raise DigitnetError(
            msg(
                "{path} is truncated or is not a digitnet model ({reason}). "
                "For a PyTorch file, use `digitnet import`.",
                path=path,
                reason=str(error),
            )
        ) from error
    with file:
        metadata = file.metadata() or {}
        version = metadata.pop("digitnet_format", None)
        if version is None:
            raise DigitnetError(
                msg("{path} holds tensors but is not a digitnet model. Try `digitnet import`.", path=path)
            )
        if version not in ("1", str(FORMAT_VERSION)):
            raise DigitnetError(
                msg(
                    "{path} has format {found}, newer than this digitnet's {known}. Upgrade digitnet.",
                    path=path,
                    found=version,
                    known=FORMAT_VERSION,
                )
            )
        try:
            fields = {name: json.loads(text) for name, text in metadata.items()}
            yield _from_format_1(fields) if version == "1" else fields, file
        except (
            LookupError,
            ValueError,
            TypeError,
            AttributeError,
            OverflowError,
            safetensors.SafetensorError,
        ) as error:
            reason = (
                msg("it lacks {key}", key=str(error))
                if isinstance(error, KeyError)
                else getattr(error, "message", str(error))
            )
            raise DigitnetError(msg("{path} is damaged: {reason}", path=path, reason=reason)) from error


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """It had `loading` in place of `input_format` and `learnt`."""
    loading, recipe = dict(fields["loading"]), fields["recipe"] or {}
    shape, classes = tuple(fields["preparation"]["shape"]), tuple(fields["classes"])
    mixed_in = recipe.get("name") == "fine-tune" and "kind" not in loading
    on_mnist = fields["history"]["data"] == "mnist"
    mnist = (recipe.get("train_rows") or 60_000) if on_mnist else 60_000 * mixed_in
    learnt = {"digests": "", "mnist": mnist, "fingerprint": loading.get("trained_on", ())}
    input_format = format_from_loading(loading, shape, classes)
    return fields | {"input_format": format_to_json(input_format), "learnt": learnt}
