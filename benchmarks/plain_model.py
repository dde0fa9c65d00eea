"""The plain eager model: the same weights, computed the way papers' code usually is."""

import copy

import torch
from torch import nn

from lipmodels.nets.attention import Cbam, SqueezeExcite
from lipmodels.nets.layers import Pointwise, Shuffle, SpatialMean
from lipmodels.nets.stem import Stem


class PlainStem(nn.Module):
    """Conv3d, BatchNorm3d, activation, MaxPool3d. It leaves the default memory format."""

    def __init__(self, stem):
        super().__init__()
        flat, flat_norm, *rest = stem.layers
        kernel = (stem.depth, *flat.kernel_size)
        padding = [side // 2 for side in kernel]
        convolution = nn.Conv3d(1, flat.out_channels, kernel, (1, 2, 2), padding, bias=False)
        convolution.load_state_dict({"weight": flat.weight[:, None]})
        norm = nn.BatchNorm3d(flat.out_channels, flat_norm.eps, flat_norm.momentum)
        norm.load_state_dict(flat_norm.state_dict())
        [activation] = (layer for layer in rest if not isinstance(layer, nn.MaxPool2d))
        self.layers = nn.Sequential(convolution, norm, activation)
        if len(rest) > 1:
            self.layers.append(nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)))

    def forward(self, clips, real=None):
        clips = clips if real is None else clips * real[:, :, None, None]
        return self.layers(clips[:, None]).transpose(1, 2).flatten(0, 1).contiguous()


class PlainSqueezeExcite(nn.Module):
    def __init__(self, squeeze_excite):
        super().__init__()
        self.gate = squeeze_excite.gate[1:]

    def forward(self, maps):
        return maps * self.gate(maps.mean(dim=(2, 3)))[..., None, None]


class PlainCbam(nn.Module):
    def __init__(self, cbam):
        super().__init__()
        self.mlp, self.convolution = cbam.channel_gate, cbam.spatial_gate

    def forward(self, maps):
        score = self.mlp(maps.mean(dim=(2, 3))) + self.mlp(maps.amax(dim=(2, 3)))
        maps = maps * torch.clamp(0.2 * score + 0.5, 0, 1)[..., None, None]
        pooled = [maps.mean(dim=1, keepdim=True), maps.amax(dim=1, keepdim=True)]
        return maps * torch.sigmoid(self.convolution(torch.cat(pooled, dim=1)))


class PlainShuffle(nn.Module):
    def forward(self, first, second):
        maps = torch.cat([first, second], dim=1)
        return maps.unflatten(1, (2, -1)).transpose(1, 2).contiguous().flatten(1, 2)


def plain_convolution(pointwise):
    convolution = nn.Conv2d(pointwise.in_channels, pointwise.out_channels, 1, bias=False)
    convolution.weight = pointwise.weight
    return convolution


_PLAIN = {
    Pointwise: plain_convolution,
    Shuffle: lambda _: PlainShuffle(),
    Stem: PlainStem,
    SqueezeExcite: PlainSqueezeExcite,
    Cbam: PlainCbam,
    SpatialMean: lambda _: nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
}
"""Every layer that assumes channels-last, since it would slow the baseline down unfairly."""


def plain(model):
    model = copy.deepcopy(model)
    for parent in list(model.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) in _PLAIN:
                setattr(parent, name, _PLAIN[type(layer)](layer).train(model.training))
    return model
