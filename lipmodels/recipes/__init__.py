"""How to train: the settings, and the TOML files beside this one that give them values."""

from lipmodels.recipes.files import RECIPES, load_recipe
from lipmodels.recipes.settings import Recipe, RecipeError

__all__ = ["RECIPES", "Recipe", "RecipeError", "load_recipe"]
