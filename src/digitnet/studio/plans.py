"""From the Train tab's form to a recipe, and to the command that would train the same model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from digitnet.api.train import recipe_for
from digitnet.data.dataset import Dataset
from digitnet.errors import DigitnetError
from digitnet.language import Language, Message, msg, translate
from digitnet.recipe import RECIPES, SETTINGS, Recipe
from digitnet.shell import printable, shell_words
from digitnet.studio.limits import RequestError, check_size
from digitnet.training.feed import validation_size

VALIDATION = 0.1  # held out unless the form says otherwise, so that no curve needs the test set

_GROUPS = {
    "network": msg("Network"),
    "input": msg("Input"),
    "loss": msg("Loss"),
    "optimizer": msg("Optimiser"),
    "schedule": msg("Schedule"),
    "run": msg("Training"),
}
_TITLES = {word: setting.title for setting in SETTINGS.values() for word in (setting.name, setting.flag)}


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    changes: dict[str, str]  # from the form as it is when the recipe is picked
    command: str
    parameters: int


class Planner:
    def __init__(self, source: str, dataset: Dataset) -> None:
        self._dataset = dataset
        self._bases = {name: recipe_for(name, source, dataset)[0] for name in RECIPES}
        self._data_words = [] if source == "mnist" else ["--data", source]

    def plan(self, name: str, settings: Mapping[str, object]) -> Plan:
        """Whatever would stop the run from starting is raised now, with the field that it is about.

        `name` is never taken for a file's, as it would be by `train`.
        """
        if name not in self._bases:
            message = msg("No recipe is called {name!r}. Pick one from the list.", name=name)
            raise RequestError(message, field="recipe")
        for key, value in settings.items():
            _check_field(key, value)
        try:
            return self._plan(name, settings)
        except DigitnetError as error:
            raise RequestError(naming_fields(error.message), field=self._cause(name, settings)) from error

    def form(self) -> dict[str, Any]:
        """The settings' declarations, and the values that each recipe gives them."""
        settings = [
            {
                "name": setting.name,
                "title": translate(setting.title),
                "help": translate(naming_fields(setting.help)),
                "group": translate(_GROUPS.get(setting.group, setting.group)),
                "choices": setting.choices,
                "isSwitch": isinstance(setting.default, bool),
            }
            for setting in SETTINGS.values()
        ]
        recipes = {
            name: {"about": translate(RECIPES[name].about), "values": _as_text(self._offered(name))}
            for name in self._bases
        }
        return {"settings": settings, "recipes": recipes}

    def _plan(self, name: str, settings: Mapping[str, object]) -> Plan:
        offered = self._offered(name)
        recipe = offered.replace(**settings)
        parameters = check_size(recipe, self._dataset)
        samples = len(self._dataset.train or ())
        validation_size(recipe, min(recipe.train_rows or samples, samples))
        before = _as_text(offered)
        changes = {key: text for key, text in _as_text(recipe).items() if text != before[key]}
        words = ["digitnet", "train", name, *self._data_words, *recipe.flags_from(self._bases[name])]
        return Plan(recipe, changes, printable(shell_words(*words)), parameters)

    def _cause(self, name: str, settings: Mapping[str, object]) -> str | None:
        """The last setting without whose change the plan is good."""
        for suspect in reversed(list(settings)):
            try:
                self._plan(name, {key: value for key, value in settings.items() if key != suspect})
            except DigitnetError:
                continue
            return suspect
        return None

    def _offered(self, name: str) -> Recipe:
        base = self._bases[name]
        return base.replace(validation=base.validation or VALIDATION)


def naming_fields(message: str) -> Message:
    """The message, with the form's titles in the place of flags."""
    return Message(partial(_with_titles, message))


def _with_titles(message: str, language: Language) -> str:
    def title(found: re.Match[str]) -> str:
        word = found[0]
        is_ordinary = language == "en" and word.isalpha()  # such as "validation"
        return word if is_ordinary or word not in _TITLES else f"“{translate(_TITLES[word], language)}”"

    return re.sub(r"[A-Za-z0-9_-]+", title, translate(message, language))


def _check_field(key: str, value: object) -> None:
    if key not in SETTINGS:
        raise RequestError(msg("There is no setting called {name!r}.", name=key))
    setting = SETTINGS[key]
    try:
        setting.parse(value)
    except DigitnetError as error:
        message = msg("“{field}” must be {allowed}.", field=setting.title, allowed=setting.allowed)
        if key == "hidden":  # the form has a field for each layer
            message = msg(
                "Each layer takes one whole number of neurons, from 1 to {high:,}.", high=setting.high
            )
        raise RequestError(message, field=key) from error


def _as_text(recipe: Recipe) -> dict[str, str]:
    return {
        name: SETTINGS[name].format(value).removesuffix(".0") for name, value in recipe.settings().items()
    }
