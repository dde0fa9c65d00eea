"""EfficientNetV2 as Koumparoulis and Potamianos scale it for lip reading."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from torch import Tensor, nn

from lipmodels.nets.config import ModelConfig
from lipmodels.nets.layers import SpatialMean, Trunk, conv_norm

_ENDING_CHANNELS = 768


class _Stage(NamedTuple):
    kind: str
    expansion: int
    stride: int


_STAGES = (
    _Stage("plain", 1, 1),
    _Stage("fused", 4, 2),
    _Stage("fused", 4, 2),
    _Stage("inverted", 4, 2),
    _Stage("inverted", 6, 1),
    _Stage("inverted", 6, 2),
)


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            SpatialMean(),
            nn.Linear(channels, squeezed),
            nn.SiLU(),
            nn.Linear(squeezed, channels),
            nn.Sigmoid(),
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps * self.gate(maps)[:, :, None, None]


class Block(nn.Module):
    def __init__(self, stage: _Stage, inputs: int, outputs: int, eps: float) -> None:
        super().__init__()
        activated = partial(conv_norm, eps=eps, activation=nn.SiLU)
        wide = stage.expansion * inputs
        layers: list[nn.Module]
        if stage.kind == "plain":
            layers = [activated(inputs, outputs, 3, stage.stride)]
        elif stage.kind == "fused":
            layers = [
                activated(inputs, wide, 3, stage.stride),
                conv_norm(wide, outputs, 1, eps=eps),
            ]
        else:
            layers = [
                activated(inputs, wide, 1),
                activated(wide, wide, 3, stage.stride, groups=wide),
                SqueezeExcite(wide, inputs // 4),
                conv_norm(wide, outputs, 1, eps=eps),
            ]
        self.branch = nn.Sequential(*layers)
        self.residual = stage.stride == 1 and inputs == outputs

    def start_as_identity(self) -> None:
        """Zero the gain of a residual branch's last batch norm."""
        if self.residual:
            norms = [layer for layer in self.branch.modules() if isinstance(layer, nn.BatchNorm2d)]
            nn.init.zeros_(norms[-1].weight)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.branch(maps) if self.residual else self.branch(maps)


class EfficientNetV2(Trunk):
    def __init__(self, config: ModelConfig, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        channels = config.stem_channels
        for stage, width, depth in zip(_STAGES, widths, depths, strict=True):
            for layer in range(depth):
                block = Block(
                    stage._replace(stride=1) if layer else stage, channels, width, config.norm_eps
                )
                if config.identity_start:
                    block.start_as_identity()
                self.append(block)
                channels = width
        self.append(
            conv_norm(channels, _ENDING_CHANNELS, 1, eps=config.norm_eps, activation=nn.SiLU)
        )
        self.append(SpatialMean()).append(nn.GLU())
        self.features = _ENDING_CHANNELS // 2
