"""ShuffleNetV2, with the CBAM of "Chinese Lip-Reading Research Based on ShuffleNet and CBAM"."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lipmodels.nets.config import ModelConfig
from lipmodels.nets.layers import SpatialMean, Trunk, conv_norm

_UNITS = (4, 8, 4)
_ENDING_CHANNELS = 1024


class Unit(nn.Module):
    """A stage's first unit halves the resolution; the others transform half of the channels."""

    def __init__(self, inputs: int, outputs: int, is_first: bool, eps: float) -> None:
        super().__init__()
        half, stride = outputs // 2, 2 if is_first else 1

        def separable(channels: int) -> list[nn.Module]:
            depthwise = conv_norm(channels, channels, 3, stride, eps=eps, groups=channels)
            return [depthwise, conv_norm(channels, half, 1, eps=eps, activation=nn.ReLU)]

        entry = conv_norm(inputs if is_first else half, half, 1, eps=eps, activation=nn.ReLU)
        self.branch = nn.Sequential(entry, *separable(half))
        self.side = nn.Sequential(*separable(inputs)) if is_first else None

    def forward(self, maps: Tensor) -> Tensor:
        kept, branched = maps.chunk(2, dim=1) if self.side is None else (self.side(maps), maps)
        # Interleaving is the concatenation and the shuffle in one copy, and stays channels-last.
        halves = [half.permute(0, 2, 3, 1) for half in (kept, self.branch(branched))]
        return torch.stack(halves, dim=-1).flatten(3).permute(0, 3, 1, 2)


class Cbam(nn.Module):
    """A gate on the channels, then a gate on the positions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel_gate = nn.Sequential(
            nn.Linear(channels, channels // 16, bias=False),
            nn.ReLU(),
            nn.Linear(channels // 16, channels, bias=False),
        )
        self.spatial_gate = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        score = self.channel_gate(maps.mean(dim=(2, 3))) + self.channel_gate(maps.amax(dim=(2, 3)))
        maps = maps * (0.2 * score + 0.5).clamp(0, 1)[:, :, None, None]
        summary = torch.stack([maps.mean(dim=1), maps.amax(dim=1)], dim=1)
        return maps * self.spatial_gate(summary).sigmoid()


class ShuffleNetV2(Trunk):
    def __init__(self, config: ModelConfig, widths: Sequence[int]) -> None:
        super().__init__()
        channels = config.stem_channels
        for width, units in zip(widths, _UNITS, strict=True):
            for unit in range(units):
                self.append(Unit(channels, width, unit == 0, config.norm_eps))
                channels = width
        self.append(
            conv_norm(channels, _ENDING_CHANNELS, 1, eps=config.norm_eps, activation=nn.ReLU)
        )
        if config.cbam:
            self.append(Cbam(_ENDING_CHANNELS))
        self.append(SpatialMean())
        self.features = _ENDING_CHANNELS
