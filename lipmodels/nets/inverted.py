"""The trunks of inverted residual blocks: EfficientNetV2 and MobileNetV2."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from torch import nn

from lipmodels.nets.attention import SqueezeExcite
from lipmodels.nets.config import TRUNK_FEATURES, ModelConfig
from lipmodels.nets.layers import Block, conv_norm
from lipmodels.nets.trunk import trunk


class _Stage(NamedTuple):
    kind: str
    """`plain`, `fused`, `separable`, or `gated`, which is separable with squeeze-and-excite."""
    expansion: int
    stride: int


_EFFICIENTNET = (
    _Stage("plain", 1, 1),
    _Stage("fused", 4, 2),
    _Stage("fused", 4, 2),
    _Stage("gated", 4, 2),
    _Stage("gated", 6, 1),
    _Stage("gated", 6, 2),
)
_MOBILENET = (
    _Stage("separable", 1, 1),
    *(_Stage("separable", 6, stride) for stride in (2, 2, 2, 1, 2, 1)),
)


def efficientnet_v2(
    config: ModelConfig, widths: Sequence[int], depths: Sequence[int]
) -> nn.Sequential:
    widths, depths = config.trunk_widths or widths, config.trunk_depths or depths
    blocks = _blocks(config.stem_channels, _EFFICIENTNET, widths, depths, "silu")
    ending = 2 * TRUNK_FEATURES[config.trunk], "silu"
    return trunk(config, blocks, widths[-1], ending).append(nn.GLU())


def mobilenet_v2(
    config: ModelConfig, widths: Sequence[int], depths: Sequence[int]
) -> nn.Sequential:
    blocks = _blocks(config.stem_channels, _MOBILENET, widths, depths, "relu6")
    return trunk(config, blocks, widths[-1], (TRUNK_FEATURES[config.trunk], "relu6"))


def _blocks(
    channels: int,
    stages: Sequence[_Stage],
    widths: Sequence[int],
    depths: Sequence[int],
    activation: str,
) -> list[Block]:
    blocks = []
    for first, width, depth in zip(stages, widths, depths, strict=True):
        for stage in [first] + [first._replace(stride=1)] * (depth - 1):
            branch = nn.Sequential(*_branch(stage, channels, width, activation))
            keeps_shape = stage.stride == 1 and channels == width
            blocks.append(Block(branch, nn.Identity() if keeps_shape else None))
            channels = width
    return blocks


def _branch(stage: _Stage, inputs: int, outputs: int, activation: str) -> list[nn.Module]:
    activated = partial(conv_norm, activation=activation)
    wide = stage.expansion * inputs
    if stage.kind == "plain":
        return [activated(inputs, outputs, 3, stage.stride)]
    if stage.kind == "fused":
        return [activated(inputs, wide, 3, stage.stride), conv_norm(wide, outputs, 1)]
    layers: list[nn.Module] = [activated(inputs, wide, 1)] if stage.expansion > 1 else []
    layers.append(activated(wide, wide, 3, stage.stride, groups=wide))
    if stage.kind == "gated":
        layers.append(SqueezeExcite(wide, inputs // 4))
    return [*layers, conv_norm(wide, outputs, 1)]
