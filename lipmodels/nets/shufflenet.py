"""The ShuffleNetV2 trunk."""

from collections.abc import Sequence

from torch import Tensor, nn

from lipmodels.nets.config import TRUNK_FEATURES, ModelConfig
from lipmodels.nets.layers import Block, Shuffle, conv_norm
from lipmodels.nets.trunk import trunk

_UNITS = (4, 8, 4)


class Unit(Block):
    """A stage's first unit halves the resolution; the others transform half of the channels."""

    def __init__(self, inputs: int, outputs: int, is_first: bool, activation: str) -> None:
        half, stride = outputs // 2, 2 if is_first else 1

        def separable(channels: int) -> list[nn.Module]:
            depthwise = conv_norm(channels, channels, 3, stride, groups=channels)
            return [depthwise, conv_norm(channels, half, 1, activation=activation)]

        entry = conv_norm(inputs if is_first else half, half, 1, activation=activation)
        super().__init__(nn.Sequential(entry, *separable(half)))
        self.side = nn.Sequential(*separable(inputs)) if is_first else None
        self.shuffle = Shuffle()

    def start_as_identity(self) -> None:
        """A unit has no residual branch to set to zero, so its convolutions start by copying."""
        if self.side is None:
            for layer in self.branch.modules():
                if isinstance(layer, nn.Conv2d):
                    nn.init.dirac_(layer.weight, layer.groups)

    def forward(self, maps: Tensor) -> Tensor:
        kept, branched = maps.chunk(2, dim=1) if self.side is None else (self.side(maps), maps)
        return self.shuffle(kept, self.branch(branched))


def shufflenet_v2(config: ModelConfig, widths: Sequence[int]) -> nn.Sequential:
    channels, units = config.stem_channels, []
    for width, count in zip(widths, _UNITS, strict=True):
        for number in range(count):
            units.append(Unit(channels, width, number == 0, config.activation))
            channels = width
    return trunk(config, units, channels, (TRUNK_FEATURES[config.trunk], config.activation))
