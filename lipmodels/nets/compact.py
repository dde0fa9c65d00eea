"""A small front end for small datasets: a close view of the lips, and how they move."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipmodels.nets.attention import Cbam
from lipmodels.nets.config import COMPACT, TRUNK_FEATURES, ModelConfig
from lipmodels.nets.layers import conv_norm, split_motion
from lipmodels.nets.stem import Stem

VIEW_SIDE = 32
VIEW_SHARE = 9 / 11
"""The network sees this share of the crop's width, at `VIEW_SIDE` pixels."""
_WIDTHS, _STRIDES = (32, 32, 64, 64, 128), (2, 1, 2, 1, 2)
_LEAST_SPREAD = 0.03
"""About one grey level, so that a still clip is not blown up into noise."""
_CHANGE_GAIN = 2
"""Brings the change between two frames near to unit variance."""


class MotionStem(Stem):
    """Reads each frame, how it differs from the clip's mean frame, and how from its neighbours.

    All but the first show little of who is speaking.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, extra_inputs=1)

    def forward(self, clips: Tensor, real: Tensor | None = None) -> Tensor:
        still, motion, moving = split_motion(close_view(clips).float(), real)
        mask = 1 if real is None else real[:, :, None, None]
        motion = motion * mask
        face = still - still.mean(dim=(2, 3), keepdim=True)
        spread = (face.square().mean(dim=(2, 3), keepdim=True) + moving).sqrt()
        frames = (face + motion) * mask / spread.clamp(min=_LEAST_SPREAD)
        motion = motion / moving.sqrt().clamp(min=_LEAST_SPREAD)
        reach, length = self.depth // 2, motion.shape[1]
        padded = functional.pad(motion, (0, 0, 0, 0, reach, reach))
        neighbours = [padded[:, first : first + length] for first in range(self.depth)]
        changes = [(later - earlier) * _CHANGE_GAIN for earlier, later in pairwise(neighbours)]
        # Stacking and then transposing is twice as fast as stacking channels-last.
        pixels = torch.stack([frames, motion, *changes]).flatten(1).T.contiguous()
        return self.layers(
            pixels.view(-1, VIEW_SIDE, VIEW_SIDE, self.depth + 1).permute(0, 3, 1, 2)
        )


def close_view(clips: Tensor) -> Tensor:
    """(B, T, H, W) to `VIEW_SIDE` pixels. Training's augmentation gives that view directly."""
    if clips.shape[-1] == VIEW_SIDE:
        return clips
    edge = round(clips.shape[-1] * (1 - VIEW_SHARE) / 2)
    halved = functional.avg_pool2d(clips[..., edge:-edge, edge:-edge].flatten(0, 1)[:, None], 2)
    viewed = functional.interpolate(halved, (VIEW_SIDE, VIEW_SIDE), mode="bilinear")
    return viewed.reshape(clips.shape[0], -1, VIEW_SIDE, VIEW_SIDE)


class _Cells(nn.Module):
    """Keeps the last map's cells apart, since upper and lower lip say different things."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1)


def compact_trunk(config: ModelConfig) -> nn.Sequential:
    layers = nn.Sequential()
    channels, side = config.stem_channels, VIEW_SIDE // (4 if config.stem_pool else 2)
    for width, stride in zip(_WIDTHS, _STRIDES, strict=True):
        layers.append(conv_norm(channels, width, 3, stride, activation=config.activation))
        channels, side = width, side // stride
    if config.cbam:
        layers.append(Cbam(channels))
    return layers.extend([_Cells(), nn.Linear(channels * side**2, TRUNK_FEATURES[COMPACT])])
