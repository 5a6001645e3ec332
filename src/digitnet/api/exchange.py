"""Moving models to and from other programs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from digitnet.api.export import export_model
from digitnet.api.model import Model
from digitnet.errors import DigitnetError
from digitnet.files import PathLike, protecting_inputs
from digitnet.language import msg
from digitnet.network.modelfile import read_model
from digitnet.network.trained import Trained
from digitnet.recipe import RECIPES, Recipe, find_recipe
from digitnet.shell import tell

if TYPE_CHECKING:
    import torch


def export(
    model: Model | Recipe | PathLike, path: PathLike, *, force: bool = False, input: str = "pixels"
) -> Path:
    """As `Model.export`. For a .py script, `model` may also be a recipe, its name or its TOML file."""
    with protecting_inputs():
        return export_model(open_source(model), path, force=force, input=input)


def open_source(model: Model | Recipe | PathLike) -> Trained | Recipe:
    if not isinstance(model, str | os.PathLike):
        return model if isinstance(model, Recipe) else model.trained
    return (
        find_recipe(model) if model in RECIPES or Path(model).suffix.lower() == ".toml" else read_model(model)
    )


def import_model(
    path: "PathLike | torch.nn.Module",
    *,
    network: Any = None,
    activation: str | Sequence[str] | None = None,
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
) -> Model:
    """Make a model of a live PyTorch module, or of a PyTorch, Keras, ONNX or NumPy file.

    No code from the file is run. `network` is your own module or class, which takes the file's weights.
    The network's input is (pixel / scale - mean) / std, and `batchnorm` comes "before" or "after" the
    activation. What is not stated is measured on `data`, by default MNIST, or else asked for; `options` say
    how to read that data. `key` chooses among the networks of a checkpoint.
    """
    from digitnet.interop.importer import import_file, import_module
    from digitnet.interop.options import ImportOptions

    names = activation if activation is None or isinstance(activation, str) else tuple(activation)
    given = ImportOptions(names, scale, mean, std, deskew, even_width, batchnorm, classes, key, data, options)
    if isinstance(path, str | os.PathLike):
        trained, notes = import_file(Path(path), given, network)
    elif hasattr(path, "state_dict") and network is None:
        trained, notes = import_module(path, given)
    else:
        raise DigitnetError(
            msg(
                "import_model takes a file's path, or a PyTorch module without network=; got {kind}. "
                "Save any other model to a file first.",
                kind=type(path).__name__,
            )
        )
    for note in notes if verbose else ():
        tell(note)
    return Model(trained)
