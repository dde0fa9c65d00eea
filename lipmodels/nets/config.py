"""A model as data. A run stores this, so it opens even if the registry's defaults change."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelConfig:
    trunk: str
    """A key of `registry.TRUNKS`."""
    stem_kernel: tuple[int, int]
    """Frames, and pixels each way."""
    stem_pool: bool
    tcn: str
    """A key of `temporal.TCN_UNITS`."""
    tcn_width: int
    tcn_dropout: float
    stem_channels: int = 24
    norm_eps: float = 1e-5
    """Of batch norm in the stem and trunk."""
    cbam: bool = False
    transformer_heads: int = 0
    """0 leaves the Transformer layer out."""
    feature_norm: bool = False
    """Batch norm without affine terms on the trunk's features. It adds no parameter."""
    identity_start: bool = False
    """EfficientNet's residual blocks start as the identity, so a deep trunk learns sooner."""
    dropout: float = 0.0
    """Before the classifier."""
