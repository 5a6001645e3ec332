"""A recipe as a stand-alone PyTorch script, with only the parts that the recipe uses."""

import re
from typing import Any

from digitnet.data.mnist import DIGITS
from digitnet.errors import DigitnetError
from digitnet.imaging.measures import MNIST_SHAPE
from digitnet.interop.script_cutter import literal, read_source, stand_alone, with_constants
from digitnet.language import msg
from digitnet.metrics import least_loss
from digitnet.network.architecture import INPUT_SETTINGS, Architecture, Preparation
from digitnet.network.definitions import OPTIMIZERS
from digitnet.network.input_format import FeatureFormat
from digitnet.network.trained import Trained
from digitnet.recipe import RECIPES, Recipe
from digitnet.training.feed import EARLY_STOPPING_FRACTION

_LINE_LENGTH = 110


def recipe_script(recipe: Recipe) -> str:
    """The script that trains by this recipe on MNIST."""
    return _script(recipe, MNIST_SHAPE, len(DIGITS), {"data": "mnist"})


def model_script(model: Trained) -> str:
    """The script that trains this model's network again. An imported model gets the usual settings."""
    network, inputs = model.architecture, model.preparation
    recipe = (model.recipe or Recipe("imported")).replace(
        **{name: getattr(network, name) for name in ("hidden", "activation", "batchnorm", "dropout")},
        **{name: getattr(inputs, name) for name in INPUT_SETTINGS},
        members=len(model.members),
    )
    on_mnist = (inputs.shape, model.classes) == (MNIST_SHAPE, DIGITS) and model.history.data in ("mnist", "")
    data: dict[str, Any] = {"data": "mnist" if on_mnist else "images"}
    if isinstance(form := model.input_format, FeatureFormat):
        data = {"data": "features", "centres": form.centres, "spreads": form.scales}
    return _script(recipe, inputs.shape, network.outputs, data)


def _script(recipe: Recipe, shape: tuple[int, ...], classes: int, data: dict[str, Any]) -> str:
    if recipe.members > 1:
        raise DigitnetError(
            msg(
                "A script trains one network, and this is a committee of {count}. "
                "Export the model as .onnx or .pt, or a recipe with members = 1 as .py.",
                count=recipe.members,
            )
        )
    network = Architecture.from_recipe(recipe, Preparation.from_recipe(recipe, shape).features, classes)
    values = recipe.settings() | {"centres": ()} | data
    values |= {
        "shape": shape,
        "validation": recipe.validation or EARLY_STOPPING_FRACTION * (recipe.patience > 0),
        "least_loss": round(least_loss(classes, recipe.loss, recipe.label_smoothing), 6),
    }
    if not recipe.hidden:
        values |= {"batchnorm": False, "dropout": 0, "locality": 0}

    source = read_source("digitnet.interop.script_trainer")
    default = Recipe()
    for before, after in zip(
        _own_lines(default, Architecture.from_recipe(default, 784, 10)),
        _own_lines(recipe, network),
        strict=True,
    ):
        assert before in source, before
        source = source.replace(before, after)
    source = with_constants(source, {name.upper(): value for name, value in values.items()})
    return _docstring(recipe, network, data["data"]) + stand_alone(source)


def _own_lines(recipe: Recipe, network: Architecture) -> tuple[str, str, str]:
    """The code that constants cannot express: the layers, the way through them, and the optimiser."""
    layers, forward = [], []
    for layer in network.layers:
        layers.append(f"self.{layer.name} = nn.Linear({layer.inputs}, {layer.units})")
        value = f"self.{layer.name}(x)"
        if layer.batchnorm:
            layers.append(f"self.{layer.norm_name} = nn.BatchNorm1d({layer.units})")
            value = f"self.{layer.norm_name}({value})"
        if layer.activation != "none":
            value = f"nn.functional.{layer.activation}({value})"
        forward.append(f"x = self.dropout({value})" if layer.dropout else f"x = {value}")

    optimizer = OPTIMIZERS[recipe.optimizer]
    options = {name: value for name, value in recipe.optimizer_arguments().items() if value != (0.9, 0.999)}
    if recipe.weight_decay or optimizer.decoupled:  # AdamW's own default is not 0
        options["weight_decay"] = recipe.weight_decay
    arguments = ", ".join(
        [
            "network.parameters(), lr=LEARNING_RATE",
            *(f"{name}={literal(value)}" for name, value in options.items()),
        ]
    )
    call = f"    optimizer = torch.optim.{optimizer.torch}"
    if len(f"{call}({arguments})") > _LINE_LENGTH:
        arguments = f"\n        {arguments}\n    "
    return "\n        ".join(layers), "\n        ".join(forward), f"{call}({arguments})"


def _docstring(recipe: Recipe, network: Architecture, data: str) -> str:
    # A model file's own words could end the docstring and become code, so none goes in.
    name, widths = re.sub(r"[^\w-]", "_", recipe.name)[:40], "-".join(map(str, network.widths))
    purpose, argument = (" for MNIST", "") if data == "mnist" else ("", " with the path of your data")
    paragraphs = [
        f"{name}: a {widths} network{purpose}, in plain PyTorch.",
        *(known.about for known in RECIPES.values() if known == recipe),
        f"Run this file{argument} to train the network and save its weights. Then change something!",
    ]
    return '"""' + "\n\n".join(paragraphs) + '\n"""\n\n'
