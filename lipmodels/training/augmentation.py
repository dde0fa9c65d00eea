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
from lipmodels.loading import Batch, frame_counts
from lipmodels.nets.compact import VIEW_SHARE, VIEW_SIDE
from lipmodels.nets.model import real_frames
from lipmodels.recipes import Recipe
from lipmodels.training.appearance import blurred, vary_gamma, vary_lighting, vary_texture
from lipmodels.training.draws import factors, signed, smooth_field, uniform
from lipmodels.training.randaugment import RandAugment
from lipmodels.training.retiming import Retiming, Splice, mask_time, vary_length
from lipmodels.training.sound_teacher import sound_features

_BLURRED_SHARE = 0.5
_SHARPNESS_SIGMA = 0.85


class Inputs(NamedTuple):
    clips: Tensor
    """Normalised, (B, 1, T, H, W)."""
    lengths: Tensor | None
    boundaries: Tensor | None = None
    own_share: Tensor | None = None
    """Under mixup, how much of each clip is itself; the rest is the clip before it."""
    sound: Tensor | None = None
    """The `sound_features` of each frame."""


class Augmentation:
    def __init__(
        self,
        recipe: Recipe,
        crop: CropSettings,
        normalisation: Normalisation,
        close_view: bool = False,
    ) -> None:
        """With `close_view` it makes the compact model's small frames, which is far less work."""
        self._recipe = recipe
        self._crop = crop
        self._normalisation = normalisation
        self._close_view = close_view

    def __call__(self, batch: Batch) -> Inputs:
        recipe = self._recipe
        batch = vary_length(batch) if recipe.variable_length else batch
        pictures, lengths, boundaries = self.pictures(batch.frames), batch.lengths, batch.boundaries
        sound = None if batch.audio is None else sound_features(batch.audio, lengths)
        if recipe.speed or recipe.time_shift:
            retimed = Retiming(pictures, lengths, recipe.speed, recipe.time_shift)
            pictures, lengths = retimed(pictures), retimed.lengths
            boundaries, sound = (
                None if own is None else retimed(own) for own in (boundaries, sound)
            )
        if recipe.splice:
            splice = Splice(pictures, lengths, recipe.splice, batch)
            pictures, sound = (
                splice.pictures(pictures),
                None if sound is None else splice.sound(sound),
            )
        if recipe.time_mask:
            pictures = mask_time(pictures, frame_counts(pictures, lengths), recipe.time_mask)
        inputs = Inputs(self._normalisation(pictures, lengths), lengths, boundaries, sound=sound)
        return mix(inputs, recipe.mixup) if recipe.mixup else inputs

    def pictures(self, frames: Tensor) -> Tensor:
        """uint8 (B, T, side, side) to float grey levels, without the margin."""
        recipe, placement = self._recipe, self._placement(frames)
        pictures = frames
        if recipe.randaugment:
            drawn = RandAugment(frames, recipe.randaugment, recipe.randaugment_magnitude)
            pictures = drawn.toned(frames)
            smooth = blurred(pictures, torch.full_like(drawn.sharpness, _SHARPNESS_SIGMA))
            pictures = smooth.lerp_(pictures, drawn.sharpness[:, None, None, None]).clamp_(0, 255)
            placement = placement @ drawn.placement()
        if recipe.blur:
            blurs = uniform(frames) < _BLURRED_SHARE
            pictures = blurred(pictures.float(), recipe.blur * uniform(frames) * blurs)
        pictures = self._resampled(pictures, placement)
        for change, strength in (
            (vary_gamma, recipe.gamma),
            (vary_lighting, recipe.lighting),
            (vary_texture, recipe.texture),
        ):
            pictures = change(pictures, strength) if strength else pictures
        return pictures

    def _placement(self, frames: Tensor) -> Tensor:
        """Matrices (B, 3, 3) that map the output onto the stored frame. The crop spans -1 to 1."""
        recipe = self._recipe
        angle = signed(frames) * math.radians(recipe.rotation)
        across, down = (
            torch.where(uniform(frames) < chance, -1.0, 1.0)
            for chance in (recipe.mirror, recipe.upside_down)
        )
        moves = torch.randint(
            -recipe.shift, recipe.shift + 1, (2, len(frames)), device=angle.device
        )
        if recipe.scale or recipe.aspect:
            scale, aspect = factors(frames, recipe.scale), factors(frames, recipe.aspect)
            across, down = across * scale * aspect, down * scale / aspect
        if self._close_view:
            across, down = across * VIEW_SHARE, down * VIEW_SHARE
        x, y = moves * (2 / self._crop.size)
        cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
        entries = across * cos, -down * sin, x, across * sin, down * cos, y, zero, zero, zero + 1
        return torch.stack(entries, dim=1).unflatten(1, (3, 3))

    def _resampled(self, pictures: Tensor, placement: Tensor) -> Tensor:
        """Apply all geometric changes in one warp. Past the stored margin, the edge repeats."""
        crop = self._crop
        size = VIEW_SIDE if self._close_view else crop.size
        grid = functional.affine_grid(
            placement[:, :2] * (crop.size / crop.side),
            [len(pictures), 1, size, size],
            align_corners=False,
        )
        if warp := self._recipe.warp:
            grid = grid + smooth_field(pictures, 2, size).movedim(1, 3) * (2 * warp / crop.side)
        pictures = _halved(pictures) if self._close_view else pictures.float()
        return functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)


def _halved(pictures: Tensor) -> Tensor:
    """The mean of each 2x2 block, several times faster than `avg_pool2d` on a CPU."""
    rows = pictures[:, :, ::2].float().add_(pictures[:, :, 1::2])
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def mix(inputs: Inputs, alpha: float) -> Inputs:
    """Mix each clip with the one before it in the batch. A clip keeps the larger share of
    itself."""
    lengths = inputs.lengths
    concentration = torch.full(inputs.clips.shape[:1], alpha, device=inputs.clips.device)
    drawn = torch.distributions.Beta(concentration, concentration, validate_args=False).sample()
    share = torch.maximum(drawn, 1 - drawn)

    def mixed(values: Tensor) -> Tensor:
        return values.roll(1, 0).lerp_(values, share.view(-1, *[1] * (values.ndim - 1)))

    clips, boundaries, sound = inputs.clips, inputs.boundaries, inputs.sound
    if lengths is not None:
        clips = clips * real_frames(lengths, clips.shape[2])[:, None, :, None, None]
        lengths = torch.maximum(lengths, lengths.roll(1))
    if sound is not None:  # a clip keeps its own sound if the other has none
        sound = torch.where((both := mixed(sound)).isnan(), sound, both)
    return Inputs(
        mixed(clips), lengths, None if boundaries is None else mixed(boundaries), share, sound
    )
