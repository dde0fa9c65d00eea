"""Making a trained network cheaper to run, with the same logits."""

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval, parametrize


def fold_norms(model: nn.Module) -> None:
    """Fold batch norms and weight norms into their convolutions. `model` can no longer train."""
    for layer in list(model.modules()):
        if parametrize.is_parametrized(layer):
            parametrize.remove_parametrizations(layer, "weight")
        if isinstance(layer, nn.Sequential):
            match list(layer):
                case [nn.Conv2d() as convolution, nn.BatchNorm2d() as norm, *_]:
                    layer[0], layer[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
