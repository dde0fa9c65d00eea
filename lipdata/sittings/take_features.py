"""A take as a row of numbers, in which takes of one word lie near each other."""

import cv2
import numpy as np

from lipdata.arrays import Floats
from lipdata.roi.audio_features import Heard
from lipdata.sittings.lip_activity import Watched

_STEPS = 8
_RANGE_DB = 40


def looks(takes: list[range], watched: Watched, heard: Heard | None) -> Floats:
    """The sound tells words apart far better than the lips, so it is used where there is any."""
    if heard:
        return np.stack([_by_sound(heard.timbre[take.start : take.stop]) for take in takes])
    return np.stack([_by_lips(watched, take) for take in takes])


def _by_sound(timbre: Floats) -> Floats:
    return _stretched(np.maximum(timbre - timbre.max(), -_RANGE_DB))


def _by_lips(watched: Watched, take: range) -> Floats:
    lips = np.array([watched.lips[frame].ravel() for frame in take if frame in watched.lips], "f")
    lips /= lips.mean() + 1
    return _stretched(lips - lips.mean(axis=0))


def _stretched(values: Floats) -> Floats:
    return cv2.resize(values, (values.shape[1], _STEPS), interpolation=cv2.INTER_AREA).ravel()
