"""A take as an array of (steps, features), in which takes of one word lie near each other.

The sound tells words apart far better than the lips do.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipdata.arrays import Floats, Pixels
from lipdata.clip import AUDIO_SAMPLES_PER_FRAME, Audio, Crop
from lipdata.video.ranges import overlap, widened

SOUND_RATE = 16_000
"""High enough for the hiss of consonants, which finding the takes can do without."""
SOUND_SLACK = 2
"""Frames of sound to give on each side of a take."""
_SOUND_STEPS = 24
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
"""How much the change from one step to the next counts beside the steps themselves."""

LIP_STEPS = 29
_MOUTH_SHARE, _MOUTH_SIDE = 0.73, 15
"""The middle of a crop that is compared, and the pixels across to which it is shrunk."""
_LIP_COMPONENTS = 32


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


def spoken_frames(window: range, word: Sequence[int] | None) -> range:
    """The part of a crop's window that holds its word; all of it if that was never timed."""
    return (window[slice(*word)] if word else None) or window


def stored_sound_features(audio: Audio, word: Sequence[int] | None, length: int) -> Floats:
    """The `sound_features` of a stored clip's word."""
    window = range(length)
    heard = overlap(widened(spoken_frames(window, word), SOUND_SLACK), window)
    return sound_features(audio.reshape(-1, AUDIO_SAMPLES_PER_FRAME)[heard].ravel())


def mouth_pixels(crop: Crop, margin: int = 0) -> Floats:
    """The frames around the middle of the word, shrunk, less what does not move in them."""
    middle = sum(crop.word or (0, crop.length)) // 2
    steps = np.clip(middle - LIP_STEPS // 2 + np.arange(LIP_STEPS), 0, crop.length - 1)
    edge = margin + round((crop.frames.shape[1] - 2 * margin) * (1 - _MOUTH_SHARE) / 2)
    pixels = np.stack([_shrunk(mouth) for mouth in crop.frames[steps, edge:-edge, edge:-edge]])
    pixels = pixels / (pixels.mean(axis=1, keepdims=True) + 1)
    return pixels - pixels.mean(axis=0)


def lip_features(takes: Floats) -> Floats:
    """From the stacked `mouth_pixels` of all the takes that are to be compared.

    Their principal components are partly whitened, or the jaw would outweigh the lips and teeth.
    """
    frames = takes.reshape(-1, takes.shape[2])
    variances, axes = (part[..., -_LIP_COMPONENTS:] for part in np.linalg.eigh(frames.T @ frames))
    shapes = takes @ (axes / (np.abs(variances) + 1e-9) ** 0.25)
    changes = np.gradient(shapes, axis=1)
    both = _unit_power(np.dstack([_unit_power(shapes), _CHANGE_WEIGHT * _unit_power(changes)]))
    # The kind of a movement says more than its size, which varies from take to take.
    return (both / np.sqrt(np.square(both).sum(axis=2, keepdims=True) + 0.25)).astype(np.float32)


def _shrunk(mouth: Pixels) -> Floats:
    blurred = cv2.GaussianBlur(mouth.astype(np.float32), (0, 0), len(mouth) / _MOUTH_SIDE / 2)
    return cv2.resize(blurred, (_MOUTH_SIDE, _MOUTH_SIDE), interpolation=cv2.INTER_AREA).ravel()


def _unit_power(takes: Floats) -> Floats:
    return takes / np.sqrt(np.square(takes).sum(axis=2).mean() + 1e-12)


def _stretched(values: Floats, steps: int) -> Floats:
    method = cv2.INTER_AREA if len(values) > steps else cv2.INTER_LINEAR
    return cv2.resize(values, (values.shape[1], steps), interpolation=method)
