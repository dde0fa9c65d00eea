"""What all trunks have in common."""

from collections.abc import Sequence

from torch import nn

from lipmodels.nets.attention import Cbam
from lipmodels.nets.config import ModelConfig
from lipmodels.nets.layers import Block, SpatialMean, conv_norm


def trunk(
    config: ModelConfig, blocks: Sequence[Block], channels: int, ending: tuple[int, str] | None
) -> nn.Sequential:
    """From a frame's stem output to a vector.

    `blocks` give `channels`; `ending` is the width and activation of a 1x1 convolution after them.
    """
    for number, block in enumerate(blocks):
        block.survival = 1 - config.stochastic_depth * number / (len(blocks) - 1)
        if config.identity_start:
            block.start_as_identity()
    layers = nn.Sequential(*blocks)
    if ending:
        width, activation = ending
        layers.append(conv_norm(channels, width, 1, activation=activation))
        channels = width
    if config.cbam:
        layers.append(Cbam(channels))
    return layers.append(SpatialMean())
