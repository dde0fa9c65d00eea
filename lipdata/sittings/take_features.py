"""A take as an array of (steps, features), in which takes of one word lie near each other.

The sound tells words apart far better than the lips do.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipdata.arrays import Floats
from lipdata.sittings.lip_activity import Watched
from lipdata.sittings.takes import find_takes
from lipdata.video.ranges import overlap

SOUND_RATE = 16_000
"""High enough for the hiss of consonants, which finding the takes can do without."""
SOUND_SLACK = 2
"""Frames of sound to give on each side of a take."""
_SOUND_STEPS, _LIP_STEPS = 24, 8
_TAPER, _HOP, _FFT = np.hanning(400), 160, 1024
_BANDS, _CEPSTRA = 24, 12
_BAND_EDGES = np.searchsorted(
    np.fft.rfftfreq(_FFT, 1 / SOUND_RATE), np.geomspace(125 + 700, 7600 + 700, _BANDS + 1) - 700
)
"""Even steps of the mel scale."""
_RANGE_DB, _WORD_DB = 60, 25
"""Below the take's peak: what is heard at all, and where the word begins and ends."""
_COSINES = np.cos(np.pi / _BANDS * np.outer(np.arange(_BANDS) + 0.5, np.arange(_CEPSTRA)))
_CEPSTRAL_WEIGHTS = np.r_[0.35, np.sqrt(np.arange(2, _CEPSTRA + 1))]
"""The spectrum's shape says more of a word than its level or its tilt does."""
_CHANGE_WEIGHT = 2


def sound_features(samples: Floats) -> Floats:
    """Mel cepstra and their changes.

    The word's ends are found anew, so that it does not matter what timed the take.
    """
    windows = sliding_window_view(samples, len(_TAPER))[::_HOP] * _TAPER
    power = np.square(np.abs(np.fft.rfft(windows, _FFT)))
    bands = np.add.reduceat(power, _BAND_EDGES, axis=1)[:, :-1] + 1e-9
    level = 10 * np.log10(bands.sum(axis=1))
    loud = np.flatnonzero(level >= level.max() - _WORD_DB)
    spectra = 10 * np.log10(bands[loud[0] : loud[-1] + 1])
    spectra = np.maximum(spectra - spectra.max(), -_RANGE_DB)
    cepstra = _stretched(spectra @ _COSINES * _CEPSTRAL_WEIGHTS, _SOUND_STEPS)
    return np.hstack([cepstra, _CHANGE_WEIGHT * np.gradient(cepstra, axis=0)], dtype=np.float32)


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
    return cv2.resize(values, (values.shape[1], steps), interpolation=method)
