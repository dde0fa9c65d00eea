"""A take as a row of numbers, in which takes of one word lie near each other.

The sound tells words apart far better than the lips do.
"""

import cv2
import numpy as np

from lipdata.arrays import Floats
from lipdata.roi.audio_features import Heard
from lipdata.sittings.lip_activity import Watched
from lipdata.sittings.takes import find_takes
from lipdata.video.ranges import overlap, widened

_SOUND_STEPS, _LIP_STEPS = 12, 8
_RANGE_DB, _WORD_DB = 50, 25
"""Below the take's peak: what is heard at all, and where the word begins and ends."""
_LOUDNESS_WEIGHT = 0.3
"""The spectrum's shape says more of a word than its level does."""
_SLACK = 2


def sound_features(heard: Heard, take: range) -> Floats:
    """The word's ends are found anew, so that it does not matter what timed the take."""
    part = heard.part(widened(take, _SLACK))
    loud = np.flatnonzero(part.level >= part.level.max() - _WORD_DB)
    timbre = part.timbre[loud[0] : loud[-1] + 1]
    timbre = np.maximum(timbre - timbre.max(), -_RANGE_DB)
    shape = timbre - (1 - _LOUDNESS_WEIGHT) * timbre.mean(axis=1, keepdims=True)
    return _stretched(shape, _SOUND_STEPS)


def movements(watched: Watched, takes: list[range]) -> list[range]:
    """Each take as the lips alone would time it, so that those timed by sound compare with them."""
    moving = find_takes(watched, None)[0]
    return [
        max((one for one in moving if overlap(one, take)), key=len, default=take) for take in takes
    ]


def lip_features(watched: Watched, take: range) -> Floats:
    lips = np.array([watched.lips[frame].ravel() for frame in take if frame in watched.lips], "f")
    lips /= lips.mean() + 1
    return _stretched(lips - lips.mean(axis=0), _LIP_STEPS)


def _stretched(values: Floats, steps: int) -> Floats:
    method = cv2.INTER_AREA if len(values) > steps else cv2.INTER_LINEAR
    return cv2.resize(values, (values.shape[1], steps), interpolation=method).ravel()
