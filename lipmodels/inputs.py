"""From stored uint8 crops to a network's input, on the training device."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from lipdata.settings import CropSettings
from lipdata.store.dataset import Dataset
from lipmodels.crops import without_margin
from lipmodels.nets.layers import split_motion
from lipmodels.nets.model import call, real_frames

_CLIPS_SAMPLED = 256
_LEAST_SPREAD = 1.0
"""The smallest deviation to divide by, in grey levels, so that a still clip stays still."""


@dataclass(frozen=True)
class Normalisation:
    """`dataset` uses the training clips' mean and deviation, in grey levels. `motion` takes each
    clip's own mean frame away and scales the rest to unit variance."""

    kind: str
    mean: float
    deviation: float

    @classmethod
    def of(cls, kind: str, data: Dataset) -> "Normalisation":
        positions = range(0, len(data), 1 + len(data) // _CLIPS_SAMPLED)
        pixels = np.concatenate([data.frames(position)[::4, ::2, ::2] for position in positions])
        return cls(
            kind, round(float(pixels.mean()), 3), round(max(float(pixels.std()), _LEAST_SPREAD), 3)
        )

    def __call__(self, frames: Tensor, lengths: Tensor | None) -> Tensor:
        """uint8 (B, T, H, W) to float (B, 1, T, H, W)."""
        clips = frames.float()
        if self.kind == "dataset":
            return clips.sub_(self.mean).div_(self.deviation)[:, None]
        real = None if lengths is None else real_frames(lengths, clips.shape[1])
        _, motion, variance = split_motion(clips, real)
        return motion.div_(variance.sqrt().clamp(min=_LEAST_SPREAD))[:, None]


def logits_for(
    model: nn.Module,
    normalisation: Normalisation,
    crop: CropSettings,
    frames: Tensor,
    lengths: Tensor | None = None,
    boundaries: Tensor | None = None,
) -> Tensor:
    """The logits for stored uint8 crops (B, T, H, W), in evaluation, prediction and export
    alike."""
    clips = normalisation(without_margin(frames, crop.size), lengths)
    return call(model, clips, lengths, boundaries)
