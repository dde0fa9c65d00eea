"""Every setting that decides a run's weights.

The defaults here switch things off and never change, since older runs rely on them. What
`lipdata train` does by default is in `default.toml`.
"""

import math
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any

from lipdata.errors import LipdataError
from lipdata.roi.flags import CHECKS
from lipdata.settings import SIZES
from lipmodels.nets.config import ModelConfig, require_known

ANY_FLAG = "any"
_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


class RecipeError(LipdataError):
    """A recipe or an experiment file is unreadable, or does not fit the dataset."""


def _between(least: float, most: float, default: float | None = None) -> Any:
    return field(default=least if default is None else default, metadata={"range": (least, most)})


def _one_of(*choices: Any) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class Recipe:
    """docs/recipes.md explains each setting."""

    epochs: int = _between(1, 100_000, 30)
    seed: int = _between(0, 2**32 - 1)
    batch_size: int = _between(2, 65_536, 16)
    """Clips in one step, over all ranks and accumulated passes."""
    exclude_flags: list[str] = field(default_factory=list)

    crop_size: int = _one_of(0, *SIZES)
    least_clips: int = _between(0, 10**9)
    expects_init: bool = False
    as_published: bool = False
    freeze: bool = False

    optimiser: str = _one_of("adamw", "adam", "rmsprop")
    learning_rate: float = _between(1e-12, 1e30, 1e-3)
    back_end_rate: float = _between(0.0, 100, 1.0)
    weight_decay: float = _between(0.0, 1)
    gradient_clip: float = _between(0.0, 1e6)
    ema: float = _between(0.0, 0.999999)

    schedule: str = _one_of("constant", "cosine", "steps")
    warm_up: float = _between(0.0, 1)
    warm_up_epochs: float = _between(0.0, 100_000)
    warm_up_from: float = _between(0.0, 1)
    decay: float = _between(0.0, 1, 1.0)
    decay_epochs: float = _between(0.01, 100_000, 1.0)

    label_smoothing: float = _between(0.0, 0.9)
    mixup: float = _between(0.0, 10)
    time_mask: int = _between(0, 3000)
    variable_length: bool = False
    shift: int = _between(0, 32)
    mirror: float = _between(0.0, 1)
    upside_down: float = _between(0.0, 1)
    rotation: float = _between(0.0, 180)
    blur: float = _between(0.0, 10)
    randaugment: int = _between(0, 10)
    randaugment_magnitude: int = _between(0, 30, 9)

    normalisation: str = _one_of("dataset", "motion")
    model_changes: dict[str, Any] = field(default_factory=dict)
    """Fields of `ModelConfig` that differ from the paper's."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            if setting.type in _KIND_NAMES:
                object.__setattr__(self, setting.name, _checked(setting, vars(self)[setting.name]))
        flags: Any = self.exclude_flags
        flags = sorted(set(map(str, flags if isinstance(flags, list | tuple) else [flags])))
        for flag in flags:
            require_known(flag, [*(check.flag for check in CHECKS), ANY_FLAG], "flag")
        object.__setattr__(self, "exclude_flags", flags)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Recipe":
        """From one flat table of recipe settings and model settings."""
        check_names(settings)
        own = {name: value for name, value in settings.items() if name not in MODEL_SETTINGS}
        return cls(**own, model_changes=model_settings(settings))

    def rate_at(self, step: int, steps_per_epoch: int) -> float:
        steps = self.epochs * steps_per_epoch
        rising = round(self.warm_up * steps + self.warm_up_epochs * steps_per_epoch)
        if step < rising:
            risen = (step + 1) / rising
            return self.warm_up_from + (self.learning_rate - self.warm_up_from) * risen
        if self.schedule == "cosine":
            done = (step - rising) / (steps - rising)
            return self.learning_rate * (1 + math.cos(math.pi * done)) / 2
        if self.schedule == "steps":
            decays = (step - rising) // (self.decay_epochs * steps_per_epoch)
            return self.learning_rate * self.decay**decays
        return self.learning_rate


MODEL_SETTINGS = tuple(setting.name for setting in fields(ModelConfig))
TRAINING_AIDS = (
    "feature_norm",
    "identity_start",
    "stochastic_depth",
    "norm_momentum",
    "dropout",
    "tcn_dropout",
    "transformer_dropout",
)
"""The model settings that help it to learn, and that change no parameter's shape."""
RECIPE_SETTINGS = tuple(own.name for own in fields(Recipe) if own.name != "model_changes")


def check_names(settings: Mapping[str, Any]) -> None:
    for name in settings:
        require_known(name, RECIPE_SETTINGS + MODEL_SETTINGS, "setting")


def model_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """In the form that they have after a round trip through JSON."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in settings.items()
        if name in MODEL_SETTINGS
    }


def _checked(setting: Field[Any], value: Any) -> Any:
    if setting.type is float and (type(value) is int or isinstance(value, float)):
        value = float(value)
    wanted, fits = _KIND_NAMES[type(setting.default)], type(value) is setting.type
    if choices := setting.metadata.get("choices"):
        wanted, fits = f"one of {', '.join(map(str, choices))}", fits and value in choices
    if limits := setting.metadata.get("range"):
        wanted += f" from {limits[0]:.10g} to {limits[1]:.10g}"
        fits = fits and limits[0] <= value <= limits[1]
    if not fits:
        raise RecipeError(f"The setting {setting.name} must be {wanted}, not {value!r}.")
    return value
