"""The first layer, and the only one before the back end that sees several frames."""

from torch import Tensor, nn
from torch.nn import functional

from lipmodels.nets.config import ModelConfig
from lipmodels.nets.layers import conv_norm


class Stem(nn.Module):
    """The 3D convolution, computed as a 2D one whose channels are neighbouring frames.

    The sums and the weights are the same, but 2D kernels are far better tuned.
    """

    def __init__(self, config: ModelConfig, extra_inputs: int = 0) -> None:
        super().__init__()
        self.depth, side = config.stem_kernel
        activation = config.chosen_stem_activation
        inputs = self.depth + extra_inputs
        self.layers = conv_norm(inputs, config.stem_channels, side, 2, activation=activation)
        if config.stem_pool:
            # ReLU keeps the order of values, so it can come after the pool, where there are a
            # quarter as many.
            self.layers.insert(2 if activation == "relu" else 3, nn.MaxPool2d(3, 2, 1))

    def forward(self, clips: Tensor, real: Tensor | None = None) -> Tensor:
        """(B, T, H, W) to (B * T, channels, H', W'), laid out channels-last."""
        clips = clips if real is None else clips * real[:, :, None, None]
        padded = functional.pad(clips, (0, 0, 0, 0, self.depth // 2, self.depth // 2))
        neighbours = padded.unfold(1, self.depth, 1).contiguous()
        return self.layers(neighbours.permute(0, 1, 4, 2, 3).flatten(0, 1))
