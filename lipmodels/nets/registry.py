"""The named models, exactly as their papers describe them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from lipdata.errors import LipdataError
from lipmodels.nets.config import ModelConfig
from lipmodels.nets.efficientnet import EfficientNetV2
from lipmodels.nets.layers import Trunk
from lipmodels.nets.reader import LipReader
from lipmodels.nets.shufflenet import ShuffleNetV2

TRUNKS: dict[str, Callable[[ModelConfig], Trunk]] = {
    "effnetv2-t": partial(
        EfficientNetV2, widths=(8, 16, 32, 56, 64, 112), depths=(1, 2, 2, 3, 5, 8)
    ),
    "shufflenet-0.5": partial(ShuffleNetV2, widths=(48, 96, 192)),
}

MODELS = {
    # Koumparoulis and Potamianos, "Accurate and Resource-Efficient Lipreading with
    # EfficientNetV2 and Transformers".
    "effnetv2-t": ModelConfig(
        trunk="effnetv2-t",
        stem_kernel=(3, 5),
        stem_pool=False,
        norm_eps=1e-3,
        transformer_heads=8,
        tcn="centred",
        tcn_width=463,
        tcn_dropout=0.2,
        dropout=0.3,
    ),
    # "Chinese Lip-Reading Research Based on ShuffleNet and CBAM".
    "shufflenet-0.5-cbam": ModelConfig(
        trunk="shufflenet-0.5",
        stem_kernel=(5, 7),
        stem_pool=True,
        cbam=True,
        tcn="causal",
        tcn_width=256,
        tcn_dropout=0.5,
    ),
}


def model_config(name: str, **changes: Any) -> ModelConfig:
    if name not in MODELS:
        raise LipdataError(f"There is no model called {name!r}. Choose {' or '.join(MODELS)}.")
    return replace(MODELS[name], **changes)


def build(config: ModelConfig, num_classes: int) -> LipReader:
    return LipReader(config, TRUNKS[config.trunk](config), num_classes)


def create(name: str, num_classes: int, **changes: Any) -> LipReader:
    """A fresh network: (B, 1, T, H, W) to logits. `changes` are fields of `ModelConfig`."""
    return build(model_config(name, **changes), num_classes)
