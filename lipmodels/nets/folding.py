"""Making a trained network quicker on one clip, with the same logits."""

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval, parametrize


class _ConvolutionAsProduct(nn.Module):
    """A Conv1d as a matrix product. torch's own repacks its weights at each call, which for one
    clip takes longer than the arithmetic."""

    def __init__(self, convolution: nn.Conv1d) -> None:
        super().__init__()
        self.convolution = convolution

    def forward(self, steps: Tensor) -> Tensor:
        layer = self.convolution
        [kernel], [dilation], padding = layer.kernel_size, layer.dilation, int(layer.padding[0])
        spans = functional.pad(steps, (padding, padding)).unfold(2, (kernel - 1) * dilation + 1, 1)
        taps = spans[..., ::dilation].transpose(1, 2).flatten(2)
        return functional.linear(taps, layer.weight.flatten(1), layer.bias).transpose(1, 2)


def fold_norms(model: nn.Module) -> None:
    """Fold batch norms and weight norms into their convolutions. `model` can no longer train."""
    for layer in list(model.modules()):
        if parametrize.is_parametrized(layer):
            parametrize.remove_parametrizations(layer, "weight")
    for layers in [layer for layer in model.modules() if isinstance(layer, nn.Sequential)]:
        match list(layers):
            case [
                nn.Conv1d() | nn.Conv2d() as first,
                nn.BatchNorm1d() | nn.BatchNorm2d() as norm,
                *_,
            ]:
                layers[0], layers[1] = fuse_conv_bn_eval(first, norm), nn.Identity()


def fold_for_inference(model: nn.Module) -> None:
    """Fold the norms, and compute the 1D convolutions as matrix products."""
    fold_norms(model)
    for layers in [layer for layer in model.modules() if isinstance(layer, nn.Sequential)]:
        for place, layer in enumerate(layers):
            if isinstance(layer, nn.Conv1d):
                layers[place] = _ConvolutionAsProduct(layer)
