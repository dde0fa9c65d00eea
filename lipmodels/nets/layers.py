"""Pieces that several networks share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipmodels.nets.config import ModelConfig


def conv_norm(
    inputs: int,
    outputs: int,
    kernel: int,
    stride: int = 1,
    *,
    eps: float,
    groups: int = 1,
    activation: Callable[..., nn.Module] | None = None,
) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    layers = nn.Sequential(convolution, nn.BatchNorm2d(outputs, eps))
    return layers.append(activation(inplace=True)) if activation else layers


class Trunk(nn.Sequential):
    """Maps each frame's stem output to a vector of `features`."""

    features: int


class SpatialMean(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean(dim=(2, 3))


class Stem(nn.Module):
    """The 3D convolution, computed as a 2D one whose channels are neighbouring frames.

    The sums and the weights are the same, but 2D kernels are far better tuned.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.depth, side = config.stem_kernel
        self.layers = conv_norm(
            self.depth, config.stem_channels, side, 2, eps=config.norm_eps, activation=nn.ReLU
        )
        if config.stem_pool:
            self.layers.append(nn.MaxPool2d(3, 2, 1))

    def forward(self, clips: Tensor) -> Tensor:
        """(B, T, H, W) to (B * T, channels, H', W'), laid out channels-last."""
        frames = clips.shape[1]
        padded = functional.pad(clips, (0, 0, 0, 0, self.depth // 2, self.depth // 2))
        neighbours = torch.stack([padded[:, lag : lag + frames] for lag in range(self.depth)], -1)
        return self.layers(neighbours.flatten(0, 1).permute(0, 3, 1, 2))
