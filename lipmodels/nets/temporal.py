"""The back ends. Their argument `real` (B, T) is false on padding, or None if there is none."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from lipmodels.nets.config import MULTISCALE_KERNELS, ModelConfig
from lipmodels.nets.dense import dense_blocks
from lipmodels.nets.layers import ACTIVATIONS, centred_unit, masked

_DILATIONS = (1, 2, 4, 8)
_RESIDUAL_DILATIONS = (1, 2, 4, 1)
_FEED_FORWARD_WIDTH = 128
_POSITIONS, _FRAMES_BETWEEN_POSITIONS = 5, 4


class FramePositions(nn.Module):
    """Adds a smooth code of each frame's distance from the clip's middle to (B, T, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.code = nn.Linear(_POSITIONS, width)

    def forward(self, steps: Tensor, lengths: Tensor | None) -> Tensor:
        frames = torch.arange(steps.shape[1], device=steps.device)[:, None].float()
        middle = frames.mean() if lengths is None else (lengths[:, None, None] - 1) / 2
        places = torch.arange(_POSITIONS, device=steps.device) - _POSITIONS // 2
        distances = (frames - middle) / _FRAMES_BETWEEN_POSITIONS - places
        return steps + self.code((-distances.square() / 2).exp())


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


def _multiscale_unit(inputs: int, outputs: int, dilation: int, activation: str) -> nn.Sequential:
    share = outputs // len(MULTISCALE_KERNELS)
    scales = (
        centred_unit(inputs, share, dilation, activation, kernel) for kernel in MULTISCALE_KERNELS
    )
    return nn.Sequential(_SideBySide(scales))


def _causal_unit(inputs: int, outputs: int, dilation: int, activation: str) -> nn.Sequential:
    convolution = weight_norm(nn.Conv1d(inputs, outputs, 3, dilation=dilation))
    padding = nn.ZeroPad1d((2 * dilation, 0))
    return nn.Sequential(padding, convolution, ACTIVATIONS[activation](outputs))


_UNITS: dict[str, Callable[[int, int, int, str], nn.Sequential]] = {
    "centred": centred_unit,
    "causal": _causal_unit,
    "multiscale": _multiscale_unit,
}


class TcnBlock(nn.Module):
    """Keeps the length of (B, channels, T)."""

    def __init__(self, config: ModelConfig, inputs: int, dilation: int) -> None:
        super().__init__()
        unit, width, activation = _UNITS[config.tcn], config.tcn_width, config.chosen_tcn_activation
        self.units = nn.ModuleList(
            unit(channels, width, dilation, activation).append(nn.Dropout(config.tcn_dropout))
            for channels in (inputs, width)
        )
        projects = dilation == 1 or config.tcn == "multiscale"
        self.shortcut = nn.Conv1d(inputs, width, 1) if projects else nn.Identity()
        self.activation = ACTIVATIONS[activation](width)

    def forward(self, steps: Tensor, real: Tensor | None) -> Tensor:
        changed = steps
        for unit in self.units:
            changed = unit(masked(changed, real))
        return self.activation(changed + self.shortcut(steps))


class ResidualUnit(nn.Module):
    """One convolution added to its input, which is half of a `TcnBlock`."""

    def __init__(self, config: ModelConfig, inputs: int, dilation: int) -> None:
        super().__init__()
        width = config.tcn_width
        self.unit = centred_unit(inputs, width, dilation, config.chosen_tcn_activation)
        self.unit.append(nn.Dropout(config.tcn_dropout))
        self.shortcut = nn.Identity() if inputs == width else nn.Conv1d(inputs, width, 1)

    def forward(self, steps: Tensor, real: Tensor | None) -> Tensor:
        return self.shortcut(steps) + self.unit(masked(steps, real))


def tcn_blocks(config: ModelConfig, inputs: int) -> nn.ModuleList:
    if config.tcn == "dense":
        return dense_blocks(config, inputs)
    is_residual = config.tcn == "residual"
    block, dilations = (
        (ResidualUnit, _RESIDUAL_DILATIONS) if is_residual else (TcnBlock, _DILATIONS)
    )
    return nn.ModuleList(
        block(config, config.tcn_width if number else inputs, dilation)
        for number, dilation in enumerate(dilations)
    )
