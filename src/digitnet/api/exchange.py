"""Moving models to and from ONNX and PyTorch."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from digitnet.errors import DigitnetError, require
from digitnet.files import PathLike, check_writable, write_atomically
from digitnet.recipe import RECIPES, Recipe, find_recipe

if TYPE_CHECKING:
    from digitnet.api.model import Model

_SUFFIXES = (".onnx", ".pt", ".pth", ".py")


def export(model: "Model | Recipe | PathLike", path: PathLike) -> Path:
    """Write a model in the form that the suffix of `path` names, and return the path.

    .onnx takes raw pixels and gives probabilities. .pt is the state_dict of `to_torch()`.
    .py is a stand-alone PyTorch script that trains by the model's recipe; for that, `model` may also be
    a recipe, its name or its TOML file.
    """
    from digitnet.network.modelfile import read_model

    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise DigitnetError(
            f"The name's ending chooses what to export: .onnx, .pt or .py. {path} has none of them."
        )
    if isinstance(model, str | os.PathLike) and (model in RECIPES or Path(model).suffix.lower() == ".toml"):
        model = find_recipe(model)
    if isinstance(model, Recipe):
        if suffix != ".py":
            raise DigitnetError(
                f"A recipe has no weights, so it exports only as .py. For {suffix}, train it first."
            )
        from digitnet.interop.script import recipe_script

        return write_atomically(path, recipe_script(model).encode())

    trained = read_model(model) if isinstance(model, str | os.PathLike) else model.trained
    if suffix == ".py":
        from digitnet.interop.script import model_script

        return write_atomically(path, model_script(trained).encode())
    extra = "onnx" if suffix == ".onnx" else "torch"
    for module in ("torch", "onnxscript") if suffix == ".onnx" else ("torch",):
        require(module, extra, f"Exporting {suffix}")
    check_writable(path)
    from digitnet.interop.exports import onnx_bytes, state_dict_bytes

    return write_atomically(path, (onnx_bytes if suffix == ".onnx" else state_dict_bytes)(trained))


def import_model(
    path: PathLike,
    *,
    activation: str | None = None,
    scale: float | None = None,
    mean: float | None = None,
    std: float | None = None,
    deskew: bool | None = None,
    even_width: float | None = None,
    batchnorm: str | None = None,
    classes: Sequence[object] | None = None,
    key: str | None = None,
    data: Any = None,
    verbose: bool = True,
    **options: Any,
) -> "Model":
    """Make a model of a fully connected network in a state_dict, checkpoint or whole model from torch.save.

    No code from the file is run. The network's input is (pixel / scale - mean) / std, and `batchnorm` comes
    "before" or "after" the activation. What is not given is found by scoring on `data`, by default MNIST;
    `options` say how to read that. `key` chooses among the networks of a checkpoint.
    """
    require("torch", "torch", "Importing")
    from digitnet.api.model import Model
    from digitnet.interop.importer import Told, import_file

    told = Told(activation, scale, mean, std, deskew, even_width, batchnorm, classes, key, data, options)
    trained, notes = import_file(Path(path), told)
    if verbose:
        print(*notes, sep="\n", file=sys.stderr)
    return Model(trained)
