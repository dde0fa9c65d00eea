"""Whether crops suit a model, and what they hold. It needs no torch."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from lipdata.arrays import Pixels
from lipdata.errors import DatasetError
from lipdata.settings import EXTERNAL, CropSettings
from lipdata.store.dataset import Dataset

if TYPE_CHECKING:
    from torch import Tensor

logger = logging.getLogger(__name__)

_Frames = TypeVar("_Frames", Pixels, "Tensor")


def require_fitting_crop(
    data: Dataset, crop: CropSettings, model: str | Path, strict: bool = True
) -> None:
    """Raise unless `data` is cropped as `model` expects, which is `crop`.

    The margin may differ because it is cut off, except in precropped clips, which were resized to
    include it. Only the size must agree if `strict` is false or another tool made either's crops.
    """
    expected = crop if crop.precropped else replace(crop, margin=data.crop.margin)
    if not (changed := data.crop.differences(expected)):
        return
    is_external = EXTERNAL in (data.crop.landmarker, crop.landmarker)
    if data.crop.size != crop.size or (strict and not is_external):
        raise DatasetError(
            f"{data.path} is not cropped as {model} expects: its {changed}. "
            "Prepare it with the run's settings."
        )
    logger.warning(
        "%s learnt from other crops (%s) than those of %s (%s), which may cost accuracy.",
        *(model, crop, data.path, data.crop),
    )


def without_margin(frames: _Frames, size: int) -> _Frames:
    """The central `size` pixels of each crop, whatever its margin."""
    margin = (frames.shape[-1] - size) // 2
    return frames[..., margin : margin + size, margin : margin + size]


def with_margin(frames: Pixels, crop: CropSettings) -> Pixels:
    """Crops with any margin, as a model with these settings takes them. It reads no margin."""
    if frames.shape[-1] == crop.side:
        return frames
    return np.pad(without_margin(frames, crop.size), [(0, 0), *[(crop.margin, crop.margin)] * 2])


def word_frames(word: Sequence[int] | None, quality: Mapping[str, float | None] | None) -> int:
    """How long a clip's speech lasts, with the part outside its window. It is 0 if unknown."""
    return word[1] - word[0] + int((quality or {}).get("speech_outside") or 0) if word else 0
