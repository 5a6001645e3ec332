"""A recipe as a stand-alone PyTorch script, with only the parts that the recipe uses."""

import ast
import json
import math
import re
from importlib import resources

import jinja2

from digitnet.augment import distortion, warp_layout
from digitnet.data.looks import MNIST_SHAPE
from digitnet.errors import DigitnetError
from digitnet.metrics import least_loss
from digitnet.network import locality
from digitnet.network.architecture import INPUT_SETTINGS, Architecture, Preparation
from digitnet.network.trained import Trained
from digitnet.recipe import RECIPES, Recipe
from digitnet.training import focus
from digitnet.training.feed import ENDING_FRACTION, ENDING_STRENGTH

_DIGITS = tuple("0123456789")


def recipe_script(recipe: Recipe) -> str:
    """The script that trains by this recipe on MNIST."""
    return _script(recipe, MNIST_SHAPE, len(_DIGITS), "mnist")


def model_script(model: Trained) -> str:
    """The script that trains this model's network again. An imported model gets the usual settings."""
    network, inputs = model.architecture, model.preparation
    recipe = (model.recipe or Recipe("imported")).replace(
        **{name: getattr(network, name) for name in ("hidden", "activation", "batchnorm", "dropout")},
        **{name: getattr(inputs, name) for name in INPUT_SETTINGS},
        members=len(model.members),
    )
    on_mnist = (inputs.shape, model.classes) == (MNIST_SHAPE, _DIGITS) and model.history.data in ("mnist", "")
    data = "mnist" if on_mnist else "features" if model.loading.get("kind") == "features" else "images"
    return _script(recipe, inputs.shape, network.outputs, data)


def _script(recipe: Recipe, shape: tuple[int, ...], classes: int, data: str) -> str:
    if recipe.members > 1:
        raise DigitnetError(
            f"A script trains one network, and this is a committee of {recipe.members}. "
            "Export the model as .onnx or .pt, or a recipe with members = 1 as .py."
        )
    inputs = Preparation.from_recipe(recipe, shape)
    network = Architecture.from_recipe(recipe, inputs.features, classes)
    environment = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["number"] = _number
    template = resources.files(__package__).joinpath("script.py.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        recipe.settings(),
        # A model file's own words could end the docstring and become code, so none goes in.
        name=json.dumps(re.sub(r"[^\w-]", "_", recipe.name)[:40], ensure_ascii=False)[1:-1],
        about=next((known.about for known in RECIPES.values() if known == recipe), ""),
        data=data,
        shape=shape,
        network=network,
        batchnorm=recipe.batchnorm and bool(recipe.hidden),
        validation=recipe.validation or 0.1 * (recipe.patience > 0),
        engine_source=_engine_source,
        distort=distortion,
        degrees=math.degrees,
        warp=warp_layout,
        local=locality,
        locality=recipe.locality if recipe.hidden else 0,
        focusing=focus,
        least_loss=least_loss(classes, recipe.loss, recipe.label_smoothing),
        calm_share=ENDING_FRACTION,
        calm_strength=ENDING_STRENGTH,
    )


def _engine_source(name: str) -> str:
    """A class of the PyTorch engine, read as text so that writing a script needs no PyTorch."""
    source = resources.files("digitnet.engines.torch").joinpath("network.py").read_text(encoding="utf-8")
    node = next(node for node in ast.parse(source).body if getattr(node, "name", "") == name)
    text = str(ast.get_source_segment(source, node))
    # The rest of its docstring is about its place in the package.
    return re.sub(r'"""(.*?\.)\s.*?"""', r'"""\1"""', text, count=1)


def _number(value: float) -> str:
    """As a person would type it: 255, 0.1307 or 2**0.5."""
    return "2**0.5" if value == math.sqrt(2) else f"{value:.12g}"
