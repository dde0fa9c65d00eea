"""Every setting that decides a run's weights.

The defaults here switch things off and never change, since older runs rely on them. What
`lipdata train` does by default is in `default.toml`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

from lipdata.errors import LipdataError
from lipdata.roi.flags import CHECKS
from lipmodels.nets.config import ModelConfig
from lipmodels.results import Epoch, best_epoch
from lipmodels.setting_types import between, check_settings, require_known

ANY_FLAG = "any"
_Share = Annotated[float, between(0, 1)]


class RecipeError(LipdataError):
    """A recipe or an experiment file is unreadable, or does not fit the dataset."""


@dataclass(frozen=True)
class Recipe:
    """docs/recipes.md explains each setting."""

    epochs: Annotated[int, between(1, 100_000)] = 30
    seed: Annotated[int, between(0, 2**32 - 1)] = 0
    batch_size: Annotated[int, between(2, 65_536)] = 16
    """Clips in one step, over all ranks and accumulated passes."""
    exclude_flags: list[str] = field(default_factory=list)

    crop_size: Literal[0, 88, 112] = 0
    least_clips: Annotated[int, between(0, 10**9)] = 0
    expects_init: bool = False
    as_published: bool = False
    freeze: bool = False
    keep: Literal["best", "last"] = "best"

    optimiser: Literal["adamw", "adam", "rmsprop", "muon"] = "adamw"
    learning_rate: Annotated[float, between(1e-12, 1e30)] = 1e-3
    back_end_rate: Annotated[float, between(0, 100)] = 1.0
    weight_decay: _Share = 0.0
    gradient_clip: Annotated[float, between(0, 1e6)] = 0.0
    ema: Annotated[float, between(0, 0.999999)] = 0.0

    schedule: Literal["constant", "cosine", "steps"] = "constant"
    warm_up: _Share = 0.0
    warm_up_epochs: Annotated[float, between(0, 100_000)] = 0.0
    warm_up_from: _Share = 0.0
    decay: _Share = 1.0
    decay_epochs: Annotated[float, between(0.01, 100_000)] = 1.0

    label_smoothing: Annotated[float, between(0, 0.9)] = 0.0
    sound_weight: Annotated[float, between(0, 1000)] = 0.0
    mixup: Annotated[float, between(0, 10)] = 0.0
    time_mask: Annotated[int, between(0, 3000)] = 0
    variable_length: bool = False
    shift: Annotated[int, between(0, 32)] = 0
    mirror: _Share = 0.0
    upside_down: _Share = 0.0
    rotation: Annotated[float, between(0, 180)] = 0.0
    scale: _Share = 0.0
    aspect: _Share = 0.0
    warp: Annotated[float, between(0, 32)] = 0.0
    gamma: _Share = 0.0
    lighting: _Share = 0.0
    texture: _Share = 0.0
    speed: _Share = 0.0
    time_shift: Annotated[int, between(0, 3000)] = 0
    splice: Annotated[float, between(0, 0.5)] = 0.0
    blur: Annotated[float, between(0, 10)] = 0.0
    randaugment: Annotated[int, between(0, 10)] = 0
    randaugment_magnitude: Annotated[int, between(0, 30)] = 9

    normalisation: Literal["dataset", "motion"] = "dataset"
    model_changes: dict[str, Any] = field(default_factory=dict)
    """Fields of `ModelConfig` that differ from the paper's."""

    def __post_init__(self) -> None:
        flags: Any = self.exclude_flags
        flags = sorted(set(map(str, flags if isinstance(flags, list | tuple) else [flags])))
        for flag in flags:
            require_known(flag, [*(check.flag for check in CHECKS), ANY_FLAG], "flag")
        object.__setattr__(self, "exclude_flags", flags)
        check_settings(self, RecipeError)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Recipe":
        """From one flat table of recipe settings and model settings."""
        check_names(settings)
        own = {name: value for name, value in settings.items() if name not in MODEL_SETTINGS}
        return cls(**own, model_changes=model_settings(settings))

    def kept_epoch(self, history: Sequence[Epoch]) -> Epoch:
        """The one whose weights a run keeps."""
        return history[-1] if self.keep == "last" else best_epoch(history)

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
"""The model settings that help a network to learn, and that change no parameter's shape."""
RECIPE_SETTINGS = tuple(own.name for own in fields(Recipe) if own.name != "model_changes")


def check_names(settings: Mapping[str, Any]) -> None:
    for name in settings:
        require_known(name, RECIPE_SETTINGS + MODEL_SETTINGS, "setting")


def model_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The model's settings among `settings`, as they are after a round trip through JSON."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in settings.items()
        if name in MODEL_SETTINGS
    }
