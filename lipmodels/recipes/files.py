"""Finding and reading TOML files: ours by name, a user's by path."""

import fnmatch
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lipdata.errors import LipdataError
from lipdata.tables.reading import read_text
from lipmodels.nets.custom import REGISTERED, is_custom
from lipmodels.nets.registry import MODELS, model_config
from lipmodels.recipes.settings import Recipe, RecipeError, check_names, model_settings
from lipmodels.setting_types import require_known

DEFAULT_RECIPE = "default"
_NO_BASE = "none"
_MOST_BASES = 8


@dataclass(frozen=True)
class Shelf:
    """The files of one kind that ship with the package."""

    kind: str
    folder: Path

    def summaries(self) -> dict[str, str]:
        """Each file's opening comment, by its name."""
        return {
            path.stem: read_text(path).splitlines()[0].lstrip("# ")
            for path in sorted(self.folder.glob("*.toml"))
        }

    def find(self, name: str | Path, beside: Path = Path()) -> Path:
        """The path of the shipped file of that name, or else of `name` relative to `beside`."""
        if (ours := self.folder / f"{name}.toml").parent == self.folder and ours.is_file():
            return ours
        if not (beside / name).is_file():
            if Path(name).suffix == ".toml":
                raise RecipeError(f"The {self.kind} {beside / name} does not exist.")
            require_known(str(name), self.summaries(), self.kind)
        return beside / name

    def text(self, name: str) -> str:
        return read_text(self.find(name))


RECIPES = Shelf("recipe", Path(__file__).parent)


@contextmanager
def reading_toml(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the file's tables. An error that is raised in the block gets the file's name."""
    try:
        yield tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RecipeError(f"{path} is not valid TOML: {error}.") from error
    except LipdataError as error:
        raise RecipeError(f"{path}: {error}") from error


def table(value: Any, heading: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise RecipeError(f"Expected a table of settings under [{heading}], not {value!r}.")
    return value


def parse_settings(texts: Iterable[str]) -> dict[str, Any]:
    """Parse texts of the form `NAME=VALUE`. The value is TOML, but text needs no quotes."""
    settings = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise ValueError(f"Write NAME=VALUE, not {text!r}.")
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            value = tomllib.loads(f"value = {value.lower()}")["value"]
        settings[name.replace("-", "_")] = value
    check_names(settings)
    return settings


def load_recipe(name: str | Path, model: str, changes: Mapping[str, Any] | None = None) -> Recipe:
    """The recipe as it applies to `model`, with `changes` on top."""
    recipe = Recipe.of(_settings(RECIPES.find(name), model) | dict(changes or {}))
    if not is_custom(model):
        require_known(model, [*MODELS, *REGISTERED], "model")
        model_config(model, **recipe.model_changes)
        return recipe
    if given := model_settings(changes or {}):
        raise RecipeError(f"{min(given)} is a setting of our models. Set it in {model}'s own code.")
    return replace(recipe, model_changes={})


def _settings(path: Path, model: str, depth: int = 0) -> dict[str, Any]:
    """Its base's settings, then its own, then those of each section that names the model."""
    with reading_toml(path) as own:
        base, sections = str(own.pop("base", DEFAULT_RECIPE)), table(own.pop("for", {}), "for")
        if depth > _MOST_BASES:
            raise RecipeError(f'It is its own base. Write base = "{_NO_BASE}" in one file.')
        below = None if base == _NO_BASE else RECIPES.find(base, path.parent)
        for pattern, section in sections.items():
            if not (fnmatch.filter([*MODELS, *REGISTERED], pattern) or is_custom(pattern)):
                require_known(pattern, [*MODELS, *REGISTERED], "model")
            check_names(table(section, f'for."{pattern}"'))
            if fnmatch.fnmatch(model, pattern):
                own |= section
        Recipe.of(own)
    return (_settings(below, model, depth + 1) if below else {}) | own
