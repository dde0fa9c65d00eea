"""Pieces that several networks share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

Activation = Callable[[int], nn.Module]
"""Makes an activation for a number of channels."""

ACTIVATIONS: dict[str, Activation] = {
    "relu": lambda _channels: nn.ReLU(inplace=True),
    "relu6": lambda _channels: nn.ReLU6(inplace=True),
    "silu": lambda _channels: nn.SiLU(inplace=True),
    "prelu": nn.PReLU,
}


def trains_on_gpu(layer: nn.Module, maps: Tensor) -> bool:
    """Whether to use the forms of a layer that are faster only in training on a GPU."""
    return maps.is_cuda and layer.training


class Pointwise(nn.Conv2d):
    """A 1x1 convolution of stride 1, which a GPU trains faster as a matrix product."""

    def forward(self, maps: Tensor) -> Tensor:
        if not trains_on_gpu(self, maps):
            return super().forward(maps)
        cells = functional.linear(maps.permute(0, 2, 3, 1), self.weight.flatten(1), self.bias)
        return cells.permute(0, 3, 1, 2)


class Shuffle(nn.Module):
    """Concatenates two halves and shuffles in two groups, which interleaves their channels."""

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        if not trains_on_gpu(self, first):
            return functional.channel_shuffle(torch.cat([first, second], dim=1), 2)
        # On a GPU, channel_shuffle's result would no longer be channels-last.
        halves = [half.permute(0, 2, 3, 1) for half in (first, second)]
        return torch.stack(halves, dim=-1).flatten(3).permute(0, 3, 1, 2)


def conv_norm(
    inputs: int,
    outputs: int,
    kernel: int,
    stride: int = 1,
    *,
    groups: int = 1,
    activation: str | None = None,
) -> nn.Sequential:
    kind = Pointwise if kernel == stride == groups == 1 else nn.Conv2d
    convolution = kind(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    layers = nn.Sequential(convolution, nn.BatchNorm2d(outputs))
    return layers.append(ACTIVATIONS[activation](outputs)) if activation else layers


def centred_unit(
    inputs: int, outputs: int, dilation: int, activation: str, kernel: int = 3
) -> nn.Sequential:
    """A convolution over time that keeps the length, with batch norm and an activation."""
    reach = dilation * (kernel // 2)
    convolution = nn.Conv1d(inputs, outputs, kernel, padding=reach, dilation=dilation)
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs), ACTIVATIONS[activation](outputs))


def masked(steps: Tensor, real: Tensor | None) -> Tensor:
    """(B, channels, T), with zeros on the frames that `real` (B, T) marks as padding."""
    return steps if real is None else steps * real[:, None]


def temporal_mean(steps: Tensor, real: Tensor | None) -> Tensor:
    if real is None:
        return steps.mean(dim=2)
    return masked(steps, real).sum(dim=2) / real.sum(dim=1, keepdim=True)


def temporal_max(steps: Tensor, real: Tensor | None) -> Tensor:
    return (steps if real is None else steps.masked_fill(~real[:, None], -torch.inf)).amax(dim=2)


def mean_frame(clips: Tensor, real: Tensor | None) -> Tensor:
    """(B, T, H, W) to (B, 1, H, W), leaving out the frames that `real` marks as padding."""
    counted = torch.ones_like(clips[:, :, 0, 0]) if real is None else real
    weights = counted / counted.sum(dim=1, keepdim=True)
    return (clips * weights[:, :, None, None]).sum(dim=1, keepdim=True)


def split_motion(clips: Tensor, real: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """Each clip's mean frame, its frames less that, and their variance (B, 1, 1, 1)."""
    still = mean_frame(clips, real)
    motion = clips - still
    return still, motion, mean_frame(motion.square().mean(dim=(2, 3), keepdim=True), real)


class SpatialMean(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        # In this order the gradient is channels-last too. Mixed layouts run unvectorised.
        return maps.permute(0, 2, 3, 1).mean(dim=(1, 2))


class Block(nn.Module):
    """A trunk's step: a branch, added to its `shortcut` if it has one."""

    def __init__(
        self,
        branch: nn.Sequential,
        shortcut: nn.Module | None = None,
        activation: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.branch = branch
        self.shortcut = shortcut
        self.activation = activation or nn.Identity()
        self.survival = 1.0
        """The chance that a frame takes a residual branch in training."""

    def start_as_identity(self) -> None:
        """Zero the gain of a residual branch's last batch norm."""
        if self.shortcut is not None:
            norms = [layer for layer in self.branch.modules() if isinstance(layer, nn.BatchNorm2d)]
            nn.init.zeros_(norms[-1].weight)

    def forward(self, maps: Tensor) -> Tensor:
        changed = self.branch(maps)
        if self.shortcut is None:
            return changed
        if self.training and self.survival < 1:
            taken = changed.new_empty(changed.shape[0], 1, 1, 1).bernoulli_(self.survival)
            changed = changed * (taken / self.survival)
        return self.activation(self.shortcut(maps) + changed)
