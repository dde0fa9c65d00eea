"""A model as data. A run stores this, so it opens even if the registry's defaults change."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal

from msgspec import Meta

from lipmodels.setting_types import ModelError, between, check_settings, require_known

COMPACT = "compact"
TRUNK_FEATURES = {
    COMPACT: 128,
    "effnetv2-t": 384,
    "effnetv2-m": 384,
    "effnetv2-l": 384,
    "shufflenet-0.5": 1024,
    "shufflenet-1.0": 1024,
    "mobilenetv2": 1280,
    "resnet18": 512,
}
"""The length of the vector that each trunk makes of a frame."""
TCN_KINDS = {
    "centred": "prelu",
    "causal": "relu",
    "multiscale": "prelu",
    "dense": "silu",
    "residual": "relu",
}
"""Each with its usual activation."""
AUTO = "auto"
MULTISCALE_KERNELS = (3, 5, 7)
DENSE_DILATIONS = (1, 2, 5)
_EFFICIENTNET_STAGES = 6

_Count = Annotated[int, between(1, 4096)]
_Fraction = Annotated[float, Meta(ge=0, lt=1, description="of at least 0 and less than 1")]
_Positive = Annotated[float, Meta(gt=0, lt=1, description="of more than 0 and less than 1")]
_Activation = Literal["relu", "prelu", "silu"]
_Side = Literal[1, 3, 5, 7, 9, 11, 13, 15]
_Kernel = Annotated[tuple[_Side, ...], Meta(description="[frames, pixels], both odd and up to 15")]
_Widths = Annotated[
    tuple[Annotated[int, between(4, 1024)], ...], Meta(description="whole numbers from 4 to 1024")
]
_Depths = Annotated[
    tuple[Annotated[int, between(1, 32)], ...], Meta(description="whole numbers from 1 to 32")
]


@dataclass(frozen=True)
class ModelConfig:
    """`asdict` gives plain JSON, and `ModelConfig(**that)` an equal configuration."""

    trunk: str
    stem_kernel: _Kernel
    """Its size in frames and in pixels. The papers' (3, 5, 5) is also understood."""
    stem_pool: bool
    tcn: str
    tcn_width: _Count
    tcn_dropout: _Fraction
    stem_channels: _Count = 24
    activation: _Activation = "relu"
    """The activation of the stem, and of the ResNet, ShuffleNet and compact trunks."""
    norm_eps: _Positive = 1e-5
    """The epsilon of batch norm in the stem and trunk."""
    norm_momentum: _Positive = 0.1
    """The momentum of every batch norm, in torch's sense: TensorFlow's 0.99 is 0.01."""
    cbam: bool = False
    transformer: bool = False
    transformer_heads: _Count = 8
    transformer_dropout: _Fraction = 0.1
    stochastic_depth: _Fraction = 0.0
    """The chance that training skips the trunk's last residual branch. It rises from 0 at the first
    branch."""
    feature_norm: bool = False
    """Batch norm without affine terms on the trunk's features. It adds no parameter."""
    identity_start: bool = False
    """The trunk's blocks start by passing their input on, so a deep trunk learns sooner."""
    dropout: _Fraction = 0.0
    """The dropout before the classifier."""
    trunk_widths: _Widths = ()
    trunk_depths: _Depths = ()
    """The channels and layers of EfficientNet's stages. Empty means the named trunk's own."""
    stem_activation: Literal["auto", _Activation] = "auto"
    tcn_activation: Literal["auto", _Activation] = "auto"
    tcn_growth: _Count = 384
    """The channels that each layer of the dense TCN adds."""
    word_boundaries: bool = False
    """The TCN reads one more channel, which is 1 on the word's frames and 0 elsewhere."""
    frame_positions: bool = False
    """The TCN is told how far each frame is from the clip's middle, where the word is."""
    max_pooling: bool = False
    """The classifier reads each channel's maximum over time as well as its mean."""

    @property
    def chosen_stem_activation(self) -> str:
        return self.activation if self.stem_activation == AUTO else self.stem_activation

    @property
    def chosen_tcn_activation(self) -> str:
        return TCN_KINDS[self.tcn] if self.tcn_activation == AUTO else self.tcn_activation

    @property
    def step_features(self) -> int:
        """The length of the vector that the TCN makes of each frame."""
        return self.tcn_width + (self.tcn == "dense") * len(DENSE_DILATIONS) * self.tcn_growth

    def __post_init__(self) -> None:
        check_settings(self, ModelError)
        if len(kernel := self.stem_kernel) == 3 and kernel[1] == kernel[2]:
            object.__setattr__(self, "stem_kernel", kernel[:2])
        for name, holds, wanted in self._rules():
            if not holds:
                value = getattr(self, name)
                raise ModelError(f"The setting {name} must be {wanted}, not {value!r}.")

    def changed(self, **changes: Any) -> "ModelConfig":
        for name in changes:
            require_known(name, [field.name for field in fields(self)], "model setting")
        return replace(self, **changes)

    def _rules(self) -> Iterator[tuple[str, bool, str]]:
        """What the annotations cannot say. Later rules rely on earlier ones having held."""
        for name, known in (("trunk", TRUNK_FEATURES), ("tcn", TCN_KINDS)):
            yield name, getattr(self, name) in known, f"one of {', '.join(known)}"
        yield "stem_kernel", len(self.stem_kernel) == 2, "[frames, pixels]"
        if self.transformer:
            width = TRUNK_FEATURES[self.trunk]
            yield "transformer_heads", width % self.transformer_heads == 0, f"a divisor of {width}"
        if shared := {"multiscale": "tcn_width", "dense": "tcn_growth"}.get(self.tcn):
            scales = len(MULTISCALE_KERNELS)
            yield shared, getattr(self, shared) % scales == 0, f"a multiple of {scales}"
        for name in ("trunk_widths", "trunk_depths"):
            if stages := getattr(self, name):
                is_efficientnet = self.trunk.startswith("effnetv2")
                yield name, is_efficientnet, "empty, except for an EfficientNet trunk"
                yield name, len(stages) == _EFFICIENTNET_STAGES, f"{_EFFICIENTNET_STAGES} numbers"
