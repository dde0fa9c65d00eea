"""Gates that weigh a frame's channels and positions."""

import torch
from torch import Tensor, nn

from lipmodels.nets.layers import SpatialMean

_CBAM_REDUCTION = 16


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


class Cbam(nn.Module):
    """A gate on the channels, then a gate on the positions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel_gate = nn.Sequential(
            nn.Linear(channels, channels // _CBAM_REDUCTION, bias=False),
            nn.ReLU(),
            nn.Linear(channels // _CBAM_REDUCTION, channels, bias=False),
        )
        self.spatial_gate = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        score = self.channel_gate(maps.mean(dim=(2, 3))) + self.channel_gate(maps.amax(dim=(2, 3)))
        maps = maps * (0.2 * score + 0.5).clamp(0, 1)[:, :, None, None]
        summary = torch.stack([maps.mean(dim=1), maps.amax(dim=1)], dim=1)
        return maps * self.spatial_gate(summary).sigmoid()
