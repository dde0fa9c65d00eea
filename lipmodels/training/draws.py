"""Random numbers for augmentation: one for each clip of a batch, on the batch's device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_FIELD_CELLS = 4


def uniform(clips: Tensor) -> Tensor:
    """From 0 to 1."""
    return torch.rand(len(clips), device=clips.device)


def signed(clips: Tensor) -> Tensor:
    """From -1 to 1."""
    return 2 * uniform(clips) - 1


def factors(clips: Tensor, most: float) -> Tensor:
    """From 1 / (1 + most) to 1 + most, as often below 1 as above."""
    return (signed(clips) * math.log1p(most)).exp()


def up_to(most: Tensor) -> Tensor:
    """Whole numbers from 0 to `most`, each as likely."""
    return (uniform(most) * (most + 1)).long().clamp(max=most)


def smooth_field(clips: Tensor, channels: int, side: int) -> Tensor:
    """(B, channels, side, side): noise of about unit variance that changes slowly over a frame."""
    cells = torch.randn(len(clips), channels, _FIELD_CELLS, _FIELD_CELLS, device=clips.device)
    return functional.interpolate(cells, side, mode="bicubic", align_corners=True)
