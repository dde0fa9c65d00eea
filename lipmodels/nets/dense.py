"""The densely connected TCN of Ma et al. (2021). Its layers keep the length of (B, channels, T)."""

import torch
from torch import Tensor, nn

from lipmodels.nets.config import DENSE_DILATIONS, MULTISCALE_KERNELS, ModelConfig
from lipmodels.nets.layers import ACTIVATIONS, centred_unit, masked, temporal_mean

_BLOCKS = 4
_GATE_REDUCTION = 16


class _OnEachFrame(nn.Sequential):
    """Layers that see one frame at a time, so padding needs no mask."""

    def forward(self, steps: Tensor, _real: Tensor | None = None) -> Tensor:
        for layer in self:
            steps = layer(steps)
        return steps


def _gate(channels: int, activation: str) -> nn.Sequential:
    squeezed = max(1, channels // _GATE_REDUCTION)
    return nn.Sequential(
        nn.Linear(channels, squeezed, bias=False),
        ACTIVATIONS[activation](squeezed),
        nn.Linear(squeezed, channels, bias=False),
        nn.Sigmoid(),
    )


class DenseLayer(nn.Module):
    """Appends `tcn_growth` channels to its input."""

    def __init__(self, config: ModelConfig, inputs: int, dilation: int) -> None:
        super().__init__()
        growth, activation = config.tcn_growth, config.chosen_tcn_activation
        share = growth // len(MULTISCALE_KERNELS)
        self.gates = nn.ModuleList(_gate(inputs, "silu") for _ in MULTISCALE_KERNELS)
        self.first, self.second = (
            nn.ModuleList(
                centred_unit(channels, share, dilation, activation, kernel)
                for kernel in MULTISCALE_KERNELS
            )
            for channels in (inputs, growth)
        )
        self.dropout = nn.Dropout(config.tcn_dropout)
        self.shortcut = nn.Conv1d(inputs, growth, 1)
        self.activation = ACTIVATIONS[activation](growth)

    def forward(self, steps: Tensor, real: Tensor | None) -> Tensor:
        summary, seen = temporal_mean(steps, real), masked(steps, real)
        gated = zip(self.gates, self.first, strict=True)
        branches = [branch(seen * gate(summary)[:, :, None]) for gate, branch in gated]
        hidden = masked(self.dropout(torch.cat(branches, dim=1)), real)
        changed = self.dropout(torch.cat([branch(hidden) for branch in self.second], dim=1))
        return torch.cat([steps, self.activation(changed + self.shortcut(steps))], dim=1)


def dense_blocks(config: ModelConfig, inputs: int) -> nn.ModuleList:
    """Four blocks, each of a transition and three dense layers, followed by batch norm."""
    width, layers = config.tcn_width, nn.ModuleList()
    for block in range(_BLOCKS):
        activation = ACTIVATIONS[config.chosen_tcn_activation if block else "prelu"](width)
        reduction = nn.Conv1d(inputs, width, 1, bias=False)
        layers.append(_OnEachFrame(reduction, nn.BatchNorm1d(width), activation))
        inputs = width
        for dilation in DENSE_DILATIONS:
            layers.append(DenseLayer(config, inputs, dilation))
            inputs += config.tcn_growth
    return layers.append(_OnEachFrame(nn.BatchNorm1d(inputs)))
