"""Fully connected networks for handwritten digits.

model = digitnet.train("basic", epochs=3)
model.evaluate("mnist").accuracy
digitnet.read("photo.jpg").text
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from digitnet.analysis.curves import CurveRecorder as CurveRecorder
    from digitnet.api.compare import compare as compare
    from digitnet.api.drawings import save_drawing as save_drawing
    from digitnet.api.exchange import import_model as import_model
    from digitnet.api.gradcheck import gradcheck as gradcheck
    from digitnet.api.model import Model as Model
    from digitnet.api.model import load as load
    from digitnet.api.read import read as read
    from digitnet.api.read import read_pages as read_pages
    from digitnet.api.trace import trace as trace
    from digitnet.api.train import train as train
    from digitnet.data.loading import load_data as load_data
    from digitnet.data.summary import summarise_data as summarise_data
    from digitnet.errors import DigitnetError as DigitnetError
    from digitnet.errors import DivergedError as DivergedError
    from digitnet.recipe import RECIPES as RECIPES
    from digitnet.recipe import Recipe as Recipe
    from digitnet.training.observer import Observer as Observer

# Each name is imported when first used, so that a command pays only for what it needs.
_HOMES = {
    "CurveRecorder": "analysis.curves",
    "DigitnetError": "errors",
    "DivergedError": "errors",
    "Model": "api.model",
    "Observer": "training.observer",
    "RECIPES": "recipe",
    "Recipe": "recipe",
    "compare": "api.compare",
    "gradcheck": "api.gradcheck",
    "import_model": "api.exchange",
    "load": "api.model",
    "load_data": "data.loading",
    "read": "api.read",
    "read_pages": "api.read",
    "save_drawing": "api.drawings",
    "summarise_data": "data.summary",
    "trace": "api.trace",
    "train": "api.train",
}


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return importlib.import_module("digitnet.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module 'digitnet' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"digitnet.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(_HOMES)


if "IPython" in sys.modules:
    importlib.import_module("digitnet.notebook").register_views()
