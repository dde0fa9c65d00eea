"""Augmentation of light, skin and lens, on grey levels (B, T, H, W)."""

import torch
from torch import Tensor
from torch.nn import functional

from lipmodels.training.draws import factors, smooth_field, uniform

_LEVELS = 256


def vary_gamma(pictures: Tensor, most: float) -> Tensor:
    gamma = factors(pictures, most)[:, None, None, None]
    return (pictures + 1).div_(_LEVELS).log_().mul_(gamma).exp_().mul_(_LEVELS).sub_(1)


def vary_lighting(pictures: Tensor, strength: float) -> Tensor:
    """Uneven light: soft patches of the face become brighter or darker."""
    return pictures * (smooth_field(pictures, 1, pictures.shape[-1]) * strength).exp()


def vary_texture(pictures: Tensor, strength: float) -> Tensor:
    """A random 3x3 filter, which keeps the lips' shape and changes how their edges look."""
    clips = len(pictures)
    kernels = torch.randn(clips, 9, device=pictures.device) * strength * uniform(pictures)[:, None]
    kernels -= kernels.mean(dim=1, keepdim=True)
    padded = functional.pad(pictures.transpose(0, 1), (1, 1, 1, 1), mode="replicate")
    changes = functional.conv2d(padded, kernels.view(clips, 1, 3, 3), groups=clips)
    return pictures + changes.transpose(0, 1)


def blurred(pictures: Tensor, sigma: Tensor) -> Tensor:
    """A Gaussian blur as two matrix products, so that each clip can have its own width."""
    pixels = torch.arange(pictures.shape[-1], device=pictures.device)
    distances = (pixels[:, None] - pixels) / sigma.clamp(min=0.01)[:, None, None, None]
    # Cut off, since a CPU multiplies the tail's tiny numbers very slowly.
    weights = torch.where(distances.abs() < 4, -distances.square() / 2, -torch.inf).softmax(dim=-1)
    return weights @ pictures @ weights.mT
