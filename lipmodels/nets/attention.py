"""Gates that weigh a frame's channels and positions."""

import torch
from torch import Tensor, nn

_CBAM_REDUCTION = 16


class _MeanOfCells(nn.Module):
    def forward(self, cells: Tensor) -> Tensor:
        return cells.mean(dim=1)


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            _MeanOfCells(),
            nn.Linear(channels, squeezed),
            nn.SiLU(),
            nn.Linear(squeezed, channels),
            nn.Sigmoid(),
        )

    def forward(self, maps: Tensor) -> Tensor:
        # ONNX Runtime computes the mean and the product faster with the channels innermost.
        grid = maps.permute(0, 2, 3, 1)
        cells = grid.flatten(1, 2)
        return (cells * self.gate(cells)[:, None]).view_as(grid).permute(0, 3, 1, 2)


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
        # The maps lie channels-last in memory, and this view keeps their gradients so too.
        cells = maps.permute(0, 2, 3, 1)
        score = self.channel_gate(cells.mean(dim=(1, 2))) + self.channel_gate(
            cells.amax(dim=(1, 2))
        )
        cells = cells * (0.2 * score + 0.5).clamp(0, 1)[:, None, None]
        summary = torch.stack([cells.mean(dim=3), cells.amax(dim=3)], dim=1)
        return cells.permute(0, 3, 1, 2) * self.spatial_gate(summary).sigmoid()
