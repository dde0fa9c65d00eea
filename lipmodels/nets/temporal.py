"""The back ends. `real` marks each clip's own frames, (B, T); None means that all are."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from lipmodels.nets.config import MULTISCALE_KERNELS, ModelConfig
from lipmodels.nets.layers import ACTIVATIONS

_DILATIONS = (1, 2, 4, 8)
_FEED_FORWARD_WIDTH = 128


class TransformerLayer(nn.Module):
    """One post-norm layer without positional encoding, on (B, T, width)."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, _FEED_FORWARD_WIDTH),
            nn.ReLU(),
            nn.LayerNorm(_FEED_FORWARD_WIDTH),
            nn.Linear(_FEED_FORWARD_WIDTH, width),
        )
        self.attention_norm, self.output_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, steps: Tensor, real: Tensor | None) -> Tensor:
        padding = None if real is None else ~real
        attended, _ = self.attention(steps, steps, steps, padding, need_weights=False)
        steps = self.attention_norm(steps + self.dropout(attended))
        return self.output_norm(steps + self.dropout(self.feed_forward(steps)))


class _SideBySide(nn.ModuleList):
    def forward(self, steps: Tensor) -> Tensor:
        return torch.cat([scale(steps) for scale in self], dim=1)


def _centred_unit(inputs: int, outputs: int, dilation: int, kernel: int = 3) -> nn.Sequential:
    reach = dilation * (kernel // 2)
    convolution = nn.Conv1d(inputs, outputs, kernel, padding=reach, dilation=dilation)
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs), nn.PReLU(outputs))


def _multiscale_unit(inputs: int, outputs: int, dilation: int) -> nn.Sequential:
    share = outputs // len(MULTISCALE_KERNELS)
    scales = (_centred_unit(inputs, share, dilation, kernel) for kernel in MULTISCALE_KERNELS)
    return nn.Sequential(_SideBySide(scales))


def _causal_unit(inputs: int, outputs: int, dilation: int) -> nn.Sequential:
    convolution = weight_norm(nn.Conv1d(inputs, outputs, 3, dilation=dilation))
    return nn.Sequential(nn.ZeroPad1d((2 * dilation, 0)), convolution, nn.ReLU())


class _TcnKind(NamedTuple):
    unit: Callable[[int, int, int], nn.Sequential]
    activation: str
    projects_every_shortcut: bool = False


_TCN_KINDS = {
    "centred": _TcnKind(_centred_unit, "prelu"),
    "causal": _TcnKind(_causal_unit, "relu"),
    "multiscale": _TcnKind(_multiscale_unit, "prelu", projects_every_shortcut=True),
}


class TcnBlock(nn.Module):
    """Keeps the length of (B, channels, T)."""

    def __init__(self, config: ModelConfig, inputs: int, dilation: int) -> None:
        super().__init__()
        kind, width = _TCN_KINDS[config.tcn], config.tcn_width
        self.units = nn.ModuleList(
            kind.unit(channels, width, dilation).append(nn.Dropout(config.tcn_dropout))
            for channels in (inputs, width)
        )
        projects = dilation == 1 or kind.projects_every_shortcut
        self.shortcut = nn.Conv1d(inputs, width, 1) if projects else nn.Identity()
        self.activation = ACTIVATIONS[kind.activation](width)

    def forward(self, steps: Tensor, real: Tensor | None) -> Tensor:
        changed = steps
        for unit in self.units:
            changed = unit(changed if real is None else changed * real[:, None])
        return self.activation(changed + self.shortcut(steps))


def tcn_blocks(config: ModelConfig, inputs: int) -> nn.ModuleList:
    return nn.ModuleList(
        TcnBlock(config, inputs if dilation == 1 else config.tcn_width, dilation)
        for dilation in _DILATIONS
    )
