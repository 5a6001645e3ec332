"""From the Train tab's form to a recipe, and to the command that would train the same model."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from digitnet.api.train import suited
from digitnet.data.dataset import Dataset
from digitnet.errors import DigitnetError
from digitnet.recipe import RECIPES, SETTINGS, Recipe
from digitnet.shell import shell_words
from digitnet.studio.limits import Refusal, check_size

VALIDATION = 0.1  # held out unless the form says otherwise, so that no curve needs the test split


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    changes: dict[str, str]  # from the form as it is when the recipe is picked
    command: str
    parameters: int

    def to_json(self) -> dict[str, Any]:
        described = {"recipe": self.recipe.name, "changes": self.changes}
        return described | {"command": self.command, "parameters": self.parameters}


class Planner:
    def __init__(self, source: str, dataset: Dataset) -> None:
        self._dataset = dataset
        self._bases = {name: suited(name, source, dataset)[0] for name in RECIPES}
        self._data_words = [] if source == "mnist" else ["--data", source]

    def plan(self, name: str, settings: Mapping[str, object]) -> Plan:
        """`name` is never taken for a file's, as it would be by `train`."""
        if name not in self._bases:
            raise Refusal(f"No recipe is called {name!r}. Pick one from the list.", "recipe", name=name)
        for key, value in settings.items():
            if key not in SETTINGS:
                raise Refusal(f"There is no setting called {key!r}.", "unknown", name=key)
            try:
                SETTINGS[key].parse(value)
            except DigitnetError as error:
                raise Refusal(str(error), "setting", name=key) from error
        offered = self._offered(name)
        recipe = offered.replace(**settings)
        before = _as_text(offered)
        changes = {key: text for key, text in _as_text(recipe).items() if text != before[key]}
        words = ["digitnet", "train", name, *self._data_words, *recipe.flags_from(self._bases[name])]
        return Plan(recipe, changes, shell_words(*words), check_size(recipe, self._dataset))

    def form(self) -> dict[str, Any]:
        """The settings' declarations, and the values that each recipe gives them."""
        settings = [
            {key: None if value in (math.inf, -math.inf) else value for key, value in asdict(setting).items()}
            | {"kind": type(setting.default).__name__}
            for setting in SETTINGS.values()
        ]
        recipes = {
            name: {"about": base.about, "values": _as_text(self._offered(name))}
            for name, base in self._bases.items()
        }
        return {"settings": settings, "recipes": recipes}

    def _offered(self, name: str) -> Recipe:
        base = self._bases[name]
        return base.replace(validation=base.validation or VALIDATION)


def _as_text(recipe: Recipe) -> dict[str, str]:
    return {
        name: SETTINGS[name].format(value).removesuffix(".0") for name, value in recipe.settings().items()
    }
