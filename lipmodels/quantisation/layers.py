"""Rearranging our networks, with the same logits, into shapes that suit 8-bit kernels.

Those kernels read four input channels at a time and write sixteen output channels at a time. A
convolution with fewer leaves most of the processor idle, and ours that work on the largest
pictures have very few. So neighbouring columns of pixels are treated as further channels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipmodels.nets.folding import fold_norms
from lipmodels.nets.stem import Stem

_OUTPUT_LANES = 16
_COLUMNS = 4
"""The stem reads this many columns as channels. With its stride of 2 they give two outputs."""


def rearrange_for_int8(network: nn.Module) -> None:
    """Change `network` in place. It can no longer train."""
    fold_norms(network)
    for parent in list(network.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is Stem:
                setattr(parent, name, _PackedStem(layer))
            elif isinstance(layer, nn.Conv2d) and _is_narrow(layer):
                setattr(parent, name, _TwoColumnsAtOnce(layer))


def _is_narrow(layer: nn.Conv2d) -> bool:
    is_plain = layer.kernel_size == (3, 3) and layer.stride == layer.padding == (1, 1)
    return is_plain and layer.groups == 1 and 2 * layer.out_channels <= _OUTPUT_LANES


class _Paired(nn.Module):
    """The weights of a convolution that gives two neighbouring columns as twice the channels."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        assert layer.bias is not None
        weight, stride = layer.weight.detach(), layer.stride[1]
        shifted = [functional.pad(weight, ends) for ends in ((0, stride), (stride, 0))]
        self.weight = nn.Parameter(torch.cat(shifted))
        self.bias = nn.Parameter(layer.bias.detach().repeat(2))

    @staticmethod
    def unpaired(maps: Tensor) -> Tensor:
        """This moves nothing in ONNX Runtime, where 8-bit maps lie channels-last."""
        channels, rows, pairs = maps.shape[1:]
        cells = maps.permute(0, 2, 3, 1).reshape(-1, rows, 2 * pairs, channels // 2)
        return cells.permute(0, 3, 1, 2)


class _TwoColumnsAtOnce(_Paired):
    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__(layer)
        self.original = layer

    def forward(self, maps: Tensor) -> Tensor:
        if maps.shape[-1] % 2:
            return self.original(maps)
        return self.unpaired(functional.conv2d(maps, self.weight, self.bias, (1, 2), 1))


class _PackedStem(_Paired):
    def __init__(self, stem: Stem) -> None:
        convolution, *rest = stem.layers
        assert isinstance(convolution, nn.Conv2d)
        super().__init__(convolution)
        self.depth, self.reach = stem.depth, convolution.kernel_size[0] // 2
        before = -self.reach % _COLUMNS
        after = -(before + self.weight.shape[3]) % _COLUMNS
        padded = functional.pad(self.weight.detach(), (before, after))
        self.weight = nn.Parameter(_packed(padded).flatten(1, 2).contiguous())
        left = (before + self.reach) // _COLUMNS
        self.padding = left, self.weight.shape[3] - 1 - left, self.reach, self.reach
        # A ReLU that directly follows the convolution costs nothing once it is quantised.
        self.relu = any(isinstance(layer, nn.ReLU) for layer in rest)
        self.rest = nn.Sequential(*(layer for layer in rest if not isinstance(layer, nn.ReLU)))

    def forward(self, clips: Tensor, real: None = None) -> Tensor:
        """An exported network reads no padding, so there is no mask of `real` frames."""
        frames, ends = clips.shape[1], (self.depth // 2,) * 2
        packed = functional.pad(_packed(clips), (0, 0, 0, 0, 0, 0, *ends))
        neighbours = torch.cat([packed.narrow(1, step, frames) for step in range(self.depth)], 2)
        padded = functional.pad(neighbours.flatten(0, 1), self.padding)
        maps = functional.conv2d(padded, self.weight, self.bias, (2, 1))
        return self.rest(self.unpaired(maps.relu() if self.relu else maps))


def _packed(pictures: Tensor) -> Tensor:
    """(A, B, H, W) to (A, B, 4, H, W / 4)."""
    return pictures.unflatten(3, (-1, _COLUMNS)).permute(0, 1, 4, 2, 3)
