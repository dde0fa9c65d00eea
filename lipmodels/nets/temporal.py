"""The back ends. `real` marks each clip's own frames, (B, T); None means that all are."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from lipmodels.nets.config import ModelConfig

_DILATIONS = (1, 2, 4, 8)
_FEED_FORWARD_WIDTH = 128
_TRANSFORMER_DROPOUT = 0.1


class TransformerLayer(nn.Module):
    """One post-norm layer without positional encoding, on (B, T, width)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, _FEED_FORWARD_WIDTH),
            nn.ReLU(),
            nn.LayerNorm(_FEED_FORWARD_WIDTH),
            nn.Linear(_FEED_FORWARD_WIDTH, width),
        )
        self.attention_norm, self.output_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(_TRANSFORMER_DROPOUT)

    def forward(self, steps: Tensor, real: Tensor | None) -> Tensor:
        padding = None if real is None else ~real
        attended, _ = self.attention(steps, steps, steps, padding, need_weights=False)
        steps = self.attention_norm(steps + self.dropout(attended))
        return self.output_norm(steps + self.dropout(self.feed_forward(steps)))


def _centred_unit(inputs: int, outputs: int, dilation: int) -> nn.Sequential:
    convolution = nn.Conv1d(inputs, outputs, 3, padding=dilation, dilation=dilation)
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs), nn.PReLU(outputs))


def _causal_unit(inputs: int, outputs: int, dilation: int) -> nn.Sequential:
    convolution = weight_norm(nn.Conv1d(inputs, outputs, 3, dilation=dilation))
    return nn.Sequential(nn.ZeroPad1d((2 * dilation, 0)), convolution, nn.ReLU())


class _TcnKind(NamedTuple):
    unit: Callable[[int, int, int], nn.Sequential]
    activation: Callable[[int], nn.Module]


TCN_UNITS = {
    "centred": _TcnKind(_centred_unit, nn.PReLU),
    "causal": _TcnKind(_causal_unit, lambda _width: nn.ReLU()),
}


class TcnBlock(nn.Module):
    """Keeps the length of (B, channels, T)."""

    def __init__(self, config: ModelConfig, inputs: int, dilation: int) -> None:
        super().__init__()
        kind, width = TCN_UNITS[config.tcn], config.tcn_width
        self.units = nn.ModuleList(
            kind.unit(channels, width, dilation).append(nn.Dropout(config.tcn_dropout))
            for channels in (inputs, width)
        )
        self.shortcut = nn.Conv1d(inputs, width, 1) if dilation == 1 else nn.Identity()
        self.activation = kind.activation(width)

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
