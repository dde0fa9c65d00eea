"""The ResNet-18 trunk."""

from torch import nn

from lipmodels.nets.config import ModelConfig
from lipmodels.nets.layers import ACTIVATIONS, Block, conv_norm
from lipmodels.nets.trunk import trunk

_WIDTHS_AND_STRIDES = ((64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1))


def resnet_18(config: ModelConfig) -> nn.Sequential:
    channels, blocks = config.stem_channels, []
    for width, stride in _WIDTHS_AND_STRIDES:
        branch = nn.Sequential(
            conv_norm(channels, width, 3, stride, activation=config.activation),
            conv_norm(width, width, 3),
        )
        keeps_shape = stride == 1 and channels == width
        shortcut = nn.Identity() if keeps_shape else conv_norm(channels, width, 1, stride)
        blocks.append(Block(branch, shortcut, ACTIVATIONS[config.activation](width)))
        channels = width
    return trunk(config, blocks, channels, ending=None)
