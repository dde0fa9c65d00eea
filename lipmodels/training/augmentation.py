"""From stored crops to varied training inputs.

Each choice is drawn once for a clip and holds for all its frames. The whole batch is changed at
once on its device, in tensors whose shapes do not depend on the draws.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lipdata.settings import CropSettings
from lipmodels.inputs import Normalisation
from lipmodels.loading import Batch, frame_counts, without_frames
from lipmodels.nets.model import real_frames
from lipmodels.recipes import Recipe
from lipmodels.training.randaugment import RandAugment

_MOST_DELETED_FRAMES = 4
_BLURRED_SHARE = 0.5
_SHARPNESS_SIGMA = 0.85


class Inputs(NamedTuple):
    clips: Tensor
    """Normalised, (B, 1, T, H, W)."""
    lengths: Tensor | None
    boundaries: Tensor | None = None
    own_share: Tensor | None = None
    """Under mixup, how much of each clip is itself; the rest is the clip before it."""


class Augmentation:
    def __init__(self, recipe: Recipe, crop: CropSettings, normalisation: Normalisation) -> None:
        self._recipe = recipe
        self._crop = crop
        self._normalisation = normalisation

    def __call__(self, batch: Batch) -> Inputs:
        recipe = self._recipe
        batch = vary_length(batch) if recipe.variable_length else batch
        frames, lengths = batch[:2]
        pictures = self.pictures(frames)
        if recipe.time_mask:
            pictures = mask_time(pictures, frame_counts(frames, lengths), recipe.time_mask)
        inputs = Inputs(self._normalisation(pictures, lengths), lengths, batch.boundaries)
        return mix(inputs, recipe.mixup) if recipe.mixup else inputs

    def pictures(self, frames: Tensor) -> Tensor:
        """uint8 (B, T, side, side) to float grey levels (B, T, size, size)."""
        recipe, placement = self._recipe, self._placement(frames)
        if recipe.randaugment:
            drawn = RandAugment(frames, recipe.randaugment, recipe.randaugment_magnitude)
            pictures = drawn.toned(frames)
            smooth = _blurred(pictures, torch.full_like(drawn.sharpness, _SHARPNESS_SIGMA))
            pictures = smooth.lerp_(pictures, drawn.sharpness[:, None, None, None]).clamp_(0, 255)
            placement = placement @ drawn.placement()
        else:
            pictures = frames.float()
        if recipe.blur:
            blurs = _uniform(frames) < _BLURRED_SHARE
            pictures = _blurred(pictures, recipe.blur * _uniform(frames) * blurs)
        return self._resampled(pictures, placement)

    def _placement(self, frames: Tensor) -> Tensor:
        """(B, 3, 3), from the output to the stored frame. The crop spans -1 to 1."""
        recipe = self._recipe
        angle = (2 * _uniform(frames) - 1) * math.radians(recipe.rotation)
        across, down = (
            torch.where(_uniform(frames) < chance, -1.0, 1.0)
            for chance in (recipe.mirror, recipe.upside_down)
        )
        moves = torch.randint(
            -recipe.shift, recipe.shift + 1, (2, len(frames)), device=angle.device
        )
        x, y = moves * (2 / self._crop.size)
        cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
        entries = across * cos, -down * sin, x, across * sin, down * cos, y, zero, zero, zero + 1
        return torch.stack(entries, dim=1).unflatten(1, (3, 3))

    def _resampled(self, pictures: Tensor, placement: Tensor) -> Tensor:
        """One warp for every move. Past the stored margin, the edge repeats."""
        size = self._crop.size
        grid = functional.affine_grid(
            placement[:, :2] * (size / self._crop.side),
            [len(pictures), 1, size, size],
            align_corners=False,
        )
        return functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)


def _uniform(clips: Tensor) -> Tensor:
    return torch.rand(len(clips), device=clips.device)


def _up_to(most: Tensor) -> Tensor:
    """Whole numbers from 0 to `most`, each as likely."""
    return (_uniform(most) * (most + 1)).long().clamp(max=most)


def _blurred(pictures: Tensor, sigma: Tensor) -> Tensor:
    """A Gaussian blur as two matrix products, so that each clip can have its own width."""
    pixels = torch.arange(pictures.shape[-1], device=pictures.device)
    distances = (pixels[:, None] - pixels) / sigma.clamp(min=0.01)[:, None, None, None]
    # Cut off, since a CPU multiplies the tail's tiny numbers very slowly.
    weights = torch.where(distances.abs() < 4, -distances.square() / 2, -torch.inf).softmax(dim=-1)
    return weights @ pictures @ weights.mT


def vary_length(batch: Batch) -> Batch:
    """Trim both ends at random, keeping the word, and then delete up to four frames."""
    lengths = frame_counts(batch.frames, batch.lengths)
    first = _up_to(batch.words[:, 0].clamp(min=0).clamp(max=lengths - 1))
    stop = lengths - _up_to((lengths - batch.words[:, 1].clamp(min=first + 1)).clamp(min=0))
    length = batch.frames.shape[1]
    remaining = real_frames(stop, length) & ~real_frames(first, length)
    count = _up_to(torch.full_like(lengths, _MOST_DELETED_FRAMES))
    lots = torch.rand(remaining.shape, device=remaining.device)
    return without_frames(batch, remaining, count, lots)


def mask_time(pictures: Tensor, lengths: Tensor, most: int) -> Tensor:
    """Replace a stretch of up to `most` frames, and half the clip, with the clip's mean frame."""
    length = pictures.shape[1]
    span = _up_to((lengths // 2).clamp(max=most))
    first = _up_to(lengths - span)
    masked = real_frames(first + span, length) & ~real_frames(first, length)
    weights = real_frames(lengths, length) / lengths[:, None]
    mean = (pictures * weights[:, :, None, None]).sum(dim=1, keepdim=True)
    return torch.where(masked[:, :, None, None], mean, pictures)


def mix(inputs: Inputs, alpha: float) -> Inputs:
    """Mixup of each clip with the one before it, which never has the larger share."""
    clips, lengths, boundaries, _ = inputs
    concentration = torch.full((len(clips),), alpha, device=clips.device)
    drawn = torch.distributions.Beta(concentration, concentration, validate_args=False).sample()
    share = torch.maximum(drawn, 1 - drawn)
    if lengths is not None:
        clips = clips * real_frames(lengths, clips.shape[2])[:, None, :, None, None]
        lengths = torch.maximum(lengths, lengths.roll(1))
    if boundaries is not None:
        boundaries = boundaries.roll(1, 0).lerp_(boundaries, share[:, None])
    mixed = clips.roll(1, 0).lerp_(clips, share[:, None, None, None, None])
    return Inputs(mixed, lengths, boundaries, share)
