"""How well a sound goes with the lips, at each offset between the two.

Three correlations are averaged. The chin drops as the sound grows louder; the lips move fastest
where the timbre changes; and they move at all while there is sound. The first two tell one
syllable from the next, and the third a word from the pause beside it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipdata.arrays import Floats, Pixels, moving_mean
from lipdata.faces.track import CHEEKS, FACE, LIPS
from lipdata.roi.audio_features import Heard

MAX_OFFSET = 37
"""Frames (1.5 s) by which the sound may be early or late."""
IN_STEP = 3
"""An offset up to this is within the error of the estimate, and of ordinary cameras."""
AGREES, AGREES_CLEARLY = 0.33, 0.4
"""The least scores: for a voice in step, and for an offset, of which one may fit by chance."""
SIGNALS = 3
_OFFSETS = np.arange(-MAX_OFFSET, MAX_OFFSET + 1)
_WEIGHTS = np.array([4, 3, 1]) / 8
_CHIN, _NOSE = np.s_[:, 26:32, 11:21], np.s_[:, 12:21, 11:21]
"""Parts of the thumbnails."""
_OPEN_BANDS = slice(3, None)
"""Above about 500 Hz. Closed lips still let a hum through below."""
_TIMBRE_DB, _SOUNDING_DB = 45, 35
"""How far below the loudest moment each signal stops listening."""
_DOUBT = np.interp(
    _OFFSETS, (-MAX_OFFSET, -6, -1, 1, 6, MAX_OFFSET), (0.25, 0.07, 0, 0, 0.05, 0.15)
)
"""What is taken off the score at each offset. Most sound is in step, and more is late than early,
whereas a helper who prompts the word speaks before the lips move."""


class Sync(NamedTuple):
    """The sound track and the offset that fit the lips best."""

    track: int = 0
    """Its place among those that were compared."""
    offset: int = 0
    """Frames by which the sound is later than the lips."""
    score: float = 0
    """A correlation: about 0.55 for the speaker's voice, and 0.3 for another's."""
    lead: float = 0
    """How far the score is ahead of that at any distinct offset."""

    @property
    def in_step(self) -> bool:
        return abs(self.offset) <= IN_STEP

    @property
    def shift(self) -> int:
        """The offset, if it is worth undoing."""
        return 0 if self.in_step else self.offset

    @property
    def merit(self) -> float:
        return self.score - float(_DOUBT[MAX_OFFSET + self.offset])


def scores(lips: Floats, heard: Heard) -> Floats:
    """For each offset from `-MAX_OFFSET` on.

    `lips` is from `lip_signals`. `heard` covers those frames, and `MAX_OFFSET` more on each side.
    """
    sounds = sliding_window_view(_sound_signals(heard), len(lips), axis=0)
    return np.vecdot(_unit(sounds), _unit(lips.T)) @ _WEIGHTS


def best_sync(tracks: Iterable[Floats], reach: int = MAX_OFFSET) -> Sync:
    """From each track's `scores`, among the offsets up to `reach`."""
    found = []
    for track, scored in enumerate(tracks):
        best = np.where(np.abs(_OFFSETS) <= reach, scored - _DOUBT, -np.inf).argmax()
        rival = scored[np.abs(_OFFSETS - _OFFSETS[best]) > IN_STEP].max()
        score = float(scored[best])
        found.append(Sync(track, int(_OFFSETS[best]), score, score - float(rival)))
    return max(found, key=lambda sync: sync.merit)


def lip_signals(thumbnails: Pixels) -> Floats:
    """(T, 3), from the thumbnails of frames in a row."""
    if len(thumbnails) < 2:
        return np.zeros((len(thumbnails), SIGNALS))
    faces = thumbnails.astype(np.float32)
    faces /= faces[FACE].mean(axis=(1, 2), keepdims=True) + 1
    change, slope = np.gradient(faces, axis=0), np.gradient(faces, axis=1)
    chin, nose = (_sinking(change[part], slope[part]) for part in (_CHIN, _NOSE))
    lips, cheeks = (np.sqrt(np.square(change[part]).mean(axis=(1, 2))) for part in (LIPS, CHEEKS))
    motion = np.maximum(lips - cheeks, 0)
    return np.stack([chin - nose, np.sqrt(motion), np.sqrt(moving_mean(motion, 5))], axis=1)


def _sinking(change: Floats, slope: Floats) -> Floats:
    """Downward optical flow, by least squares. It is steadier than the landmarks' motion."""
    return -(change * slope).sum(axis=(1, 2)) / (np.square(slope).sum(axis=(1, 2)) + 1e-3)


def _sound_signals(heard: Heard) -> Floats:
    timbre = np.maximum(heard.timbre - heard.timbre.max(), -_TIMBRE_DB)
    openness = np.power(10, timbre[:, _OPEN_BANDS] / 10).sum(axis=1) ** 0.25
    flux = np.linalg.norm(np.gradient(timbre, axis=0), axis=1)
    sounding = np.maximum(heard.level - heard.level.max(), -_SOUNDING_DB)
    return np.stack([np.gradient(openness), flux, moving_mean(sounding, 5)], axis=1)


def _unit(signals: Floats) -> Floats:
    centred = signals - signals.mean(axis=-1, keepdims=True)
    return centred / (np.sqrt(np.vecdot(centred, centred))[..., None] + 1e-3)
