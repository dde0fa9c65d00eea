"""Reading an experiment file: settings that all rows share, then a table for each row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lipmodels.recipes import RECIPES, RecipeError, load_recipe
from lipmodels.recipes.files import DEFAULT_RECIPE, Shelf, reading_toml, table
from lipmodels.recipes.settings import MODEL_SETTINGS, RECIPE_SETTINGS
from lipmodels.setting_types import require_known

EXPERIMENTS = Shelf("experiment", Path(__file__).parent)
_OWN_SETTINGS = ("model", "recipe", "seeds", "drop_frames")
_FOLDER_NAME = re.compile(r"\w[\w.+-]{0,99}")


@dataclass(frozen=True)
class Arm:
    """One row of a table: a run for each of its seeds."""

    name: str
    model: str
    recipe: Path
    seeds: list[int]
    drop_frames: list[int]
    settings: dict[str, Any]


def read_experiment(name: str | Path, changes: Mapping[str, Any]) -> list[Arm]:
    """Read and check all rows, before any is trained. `changes` override each row's settings."""
    path = EXPERIMENTS.find(name)
    with reading_toml(path) as shared:
        rows = table(shared.pop("row", {}), "row.NAME")
        _check_names(shared)
        if not rows:
            raise RecipeError('It has no rows. Add [row.NAME] with, say, model = "effnetv2-t".')
        return [
            _arm(row, shared | table(own, f'row."{row}"') | dict(changes), path.parent)
            for row, own in rows.items()
        ]


def _arm(name: str, settings: dict[str, Any], folder: Path) -> Arm:
    if not _FOLDER_NAME.fullmatch(name):
        raise RecipeError(
            f"The row {name!r} names a folder, so use only letters, digits and . + - _"
        )
    _check_names(settings)
    model = str(settings.pop("model", name))
    recipe = RECIPES.find(str(settings.pop("recipe", DEFAULT_RECIPE)), folder)
    seeds, drops = _numbers(settings, "seeds") or [0], _numbers(settings, "drop_frames")
    for seed in seeds:
        load_recipe(recipe, model, settings | {"seed": seed})
    return Arm(name, model, recipe, seeds, drops, settings)


def _check_names(settings: Mapping[str, Any]) -> None:
    known = [name for name in _OWN_SETTINGS + RECIPE_SETTINGS + MODEL_SETTINGS if name != "seed"]
    for name in settings:
        require_known(name, known, "setting")


def _numbers(settings: dict[str, Any], name: str) -> list[int]:
    numbers = settings.pop(name, [])
    if not isinstance(numbers, list) or not all(type(number) is int for number in numbers):
        raise RecipeError(f"{name} must be a list such as [0, 1, 2], not {numbers!r}.")
    return list(dict.fromkeys(numbers))
