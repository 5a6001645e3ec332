"""A recipe's settings, as a report lists them."""

from typing import Any

from digitnet.language import msg
from digitnet.network.definitions import OPTIMIZERS
from digitnet.network.own import OwnArchitecture
from digitnet.recipe import SETTINGS, Recipe
from digitnet.training.compare import applied_settings
from digitnet.training.feed import EARLY_STOPPING_FRACTION


def settings_in_use(recipe: Recipe, own: OwnArchitecture | None) -> dict[str, str]:
    """Without those that have no effect in this recipe."""
    if recipe.patience and not recipe.validation:
        recipe = recipe.replace(validation=EARLY_STOPPING_FRACTION)
    optional = {name for optimizer in OPTIMIZERS.values() for name in optimizer.settings}
    in_use = {name: name in OPTIMIZERS[recipe.optimizer].settings for name in optional}
    in_use |= dict.fromkeys(("activation", "batchnorm", "dropout"), bool(recipe.hidden)) | {
        "init_gain": recipe.init == "xavier",
        "init_bias": recipe.init != "default",
        "step_size": recipe.schedule == "step",
        "step_factor": recipe.schedule == "step",
        "cosine_period": recipe.schedule == "cosine" and recipe.cosine_period > 0,
        "warmup": recipe.schedule == "linear",
        "members": recipe.members > 1,
        "train_rows": recipe.train_rows > 0,
        "even_width": recipe.deskew and recipe.even_width > 0,
        "locality": bool(recipe.hidden) and recipe.locality > 0,
        "focus": recipe.focus > 0,
        "patience": recipe.patience > 0,
    }
    return {
        name: value_text(name, value)
        for name, value in applied_settings(recipe, own).items()
        if in_use.get(name, True)
    }


def value_text(name: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return msg("yes") if value else msg("no")
    if name in ("batch_size", "train_rows") and not value:
        return msg("all")
    return f"{value:.6g}" if isinstance(value, float) else SETTINGS[name].format(value).replace(",", ", ")
