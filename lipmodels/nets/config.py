"""A model as data. A run stores this, so it opens even if the registry's defaults change."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from lipdata.errors import LipdataError

TRUNK_FEATURES = {
    "effnetv2-t": 384,
    "effnetv2-m": 384,
    "effnetv2-l": 384,
    "shufflenet-0.5": 1024,
    "shufflenet-1.0": 1024,
    "mobilenetv2": 1280,
    "resnet18": 512,
}
"""The length of the vector that each trunk makes of a frame."""
TCN_KINDS = {"centred": "prelu", "causal": "relu", "multiscale": "prelu", "dense": "silu"}
"""Each with the activation that it was published with."""
ACTIVATIONS = ("relu", "prelu", "silu")
AUTO = "auto"
MULTISCALE_KERNELS = (3, 5, 7)
DENSE_DILATIONS = (1, 2, 5)
_EFFICIENTNET_STAGES = 6
_STAGE_LIMITS = {"trunk_widths": (4, 1024), "trunk_depths": (1, 32)}
_MOST_CHANNELS = 4096
_LONGEST_KERNEL = 15


class ModelError(LipdataError):
    """There is no such model, or a setting of it is misspelt or impossible."""


@dataclass(frozen=True)
class ModelConfig:
    """`asdict` gives plain JSON, and `ModelConfig(**that)` an equal configuration."""

    trunk: str
    stem_kernel: tuple[int, int]
    """Frames, and pixels each way. The papers' (3, 5, 5) is also understood."""
    stem_pool: bool
    tcn: str
    tcn_width: int
    tcn_dropout: float
    stem_channels: int = 24
    activation: str = "relu"
    """Of the stem, and of the ResNet and ShuffleNet trunks."""
    norm_eps: float = 1e-5
    """Of batch norm in the stem and trunk."""
    norm_momentum: float = 0.1
    """Of every batch norm, in torch's sense: TensorFlow's 0.99 is 0.01."""
    cbam: bool = False
    transformer: bool = False
    transformer_heads: int = 8
    transformer_dropout: float = 0.1
    stochastic_depth: float = 0.0
    """The chance that training skips the trunk's last residual branch. It rises from 0."""
    feature_norm: bool = False
    """Batch norm without affine terms on the trunk's features. It adds no parameter."""
    identity_start: bool = False
    """The trunk's blocks start by passing their input on, so a deep trunk learns sooner."""
    dropout: float = 0.0
    """Before the classifier."""
    trunk_widths: tuple[int, ...] = ()
    trunk_depths: tuple[int, ...] = ()
    """The channels and layers of EfficientNet's stages. Empty means the named trunk's own."""
    stem_activation: str = AUTO
    tcn_activation: str = AUTO
    tcn_growth: int = 384
    """The channels that each layer of the dense TCN adds."""
    word_boundaries: bool = False
    """The TCN reads one more channel, which is 1 on the word's frames and 0 elsewhere."""

    @property
    def chosen_stem_activation(self) -> str:
        return self.activation if self.stem_activation == AUTO else self.stem_activation

    @property
    def chosen_tcn_activation(self) -> str:
        return TCN_KINDS[self.tcn] if self.tcn_activation == AUTO else self.tcn_activation

    @property
    def clip_features(self) -> int:
        """The length of the vector that the classifier reads."""
        return self.tcn_width + (self.tcn == "dense") * len(DENSE_DILATIONS) * self.tcn_growth

    def __post_init__(self) -> None:
        for name in _STAGE_LIMITS:
            if isinstance(stages := getattr(self, name), list):
                object.__setattr__(self, name, tuple(stages))
        if isinstance(self.stem_kernel, list | tuple):
            kernel = tuple(self.stem_kernel)
            is_square = len(kernel) == 3 and kernel[1] == kernel[2]
            object.__setattr__(self, "stem_kernel", kernel[:2] if is_square else kernel)
        for name, holds, wanted in self._rules():
            if not holds(value := getattr(self, name)):
                raise ModelError(f"The model setting {name} must be {wanted}, not {value!r}.")

    def changed(self, **changes: Any) -> "ModelConfig":
        for name in changes:
            require_known(name, [field.name for field in fields(self)], "model setting")
        return replace(self, **changes)

    def _rules(self) -> Iterator[tuple[str, Callable[[Any], bool], str]]:
        """Later rules rely on earlier ones having held."""
        choices = {
            "trunk": tuple(TRUNK_FEATURES),
            "tcn": tuple(TCN_KINDS),
            "activation": ACTIVATIONS,
            "stem_activation": (AUTO, *ACTIVATIONS),
            "tcn_activation": (AUTO, *ACTIVATIONS),
        }
        for name, known in choices.items():
            yield name, known.__contains__, f"one of {', '.join(known)}"
        for field in fields(self):
            if field.type is bool:
                yield field.name, lambda value: isinstance(value, bool), "true or false"
            elif field.type is int:
                yield field.name, _is_count, f"a whole number from 1 to {_MOST_CHANNELS}"
            elif field.type is float:
                yield field.name, _is_fraction, "at least 0 and less than 1"
        for name in ("norm_eps", "norm_momentum"):
            yield name, lambda value: value > 0, "more than 0"
        yield "stem_kernel", _is_kernel, f"[frames, pixels], both odd and up to {_LONGEST_KERNEL}"
        if self.transformer:
            width = TRUNK_FEATURES[self.trunk]
            yield "transformer_heads", lambda heads: width % heads == 0, f"a divisor of {width}"
        if shared := {"multiscale": "tcn_width", "dense": "tcn_growth"}.get(self.tcn):
            scales = len(MULTISCALE_KERNELS)
            yield shared, lambda width: width % scales == 0, f"a multiple of {scales}"
        for name, (least, most) in _STAGE_LIMITS.items():
            wanted = f"{_EFFICIENTNET_STAGES} whole numbers from {least} to {most}"
            yield name, partial(_are_stages, least=least, most=most), wanted
            if not self.trunk.startswith("effnetv2"):
                yield name, lambda stages: not stages, "empty, except for an EfficientNet trunk"


def require_known(name: str, known: Iterable[str], kind: str) -> None:
    known = list(known)
    if name not in known:
        close = difflib.get_close_matches(name.lower(), known, 1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise ModelError(f"There is no {kind} {name!r}. {hint}Choose from {', '.join(known)}.")


def _is_count(value: Any) -> bool:
    return type(value) is int and 1 <= value <= _MOST_CHANNELS


def _is_fraction(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1


def _are_stages(value: Any, least: int, most: int) -> bool:
    return (
        isinstance(value, tuple)
        and len(value) in (0, _EFFICIENTNET_STAGES)
        and all(_is_count(number) and least <= number <= most for number in value)
    )


def _is_kernel(value: Any) -> bool:
    return (
        isinstance(value, tuple)
        and len(value) == 2
        and all(_is_count(side) and side % 2 and side <= _LONGEST_KERNEL for side in value)
    )
