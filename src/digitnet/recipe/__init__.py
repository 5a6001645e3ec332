"""A recipe is every setting of a training run. Each setting is declared once, in `settings`."""

from digitnet.recipe.catalogue import RECIPES, find_recipe
from digitnet.recipe.declaration import Setting
from digitnet.recipe.settings import SETTINGS, Recipe

__all__ = ["RECIPES", "SETTINGS", "Recipe", "Setting", "find_recipe"]
