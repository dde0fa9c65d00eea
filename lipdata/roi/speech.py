"""When in a take the speech is: from its sound, or from the motion of the lips."""

from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats, moving_mean, runs
from lipdata.faces.track import CHEEKS, FACE, LIPS, Track
from lipdata.roi.audio_features import SILENCE_DB, Heard
from lipdata.roi.flags import MOVING_LIPS

_SOUND_PAUSE, _LIP_PAUSE = 8, 12
"""Frames of quiet that still belong to one utterance. Lips hold still through a long vowel."""

_AUDIBLE_DB = -35
_LEAST_CONTRAST_DB = 12
"""Between the loudest and the quiet frames. Hiss and hum have less."""
_VOWEL_DB, _CONSONANT_DB = 25, 38
"""How far below the loudest frame each still counts."""
_SHORTEST_VOWEL = 3
"""Frames. A click or a tap on the phone is shorter."""
VOICED = 0.55
"""The least `Heard.voicing` of a vowel."""
_UNSEEN_VOICE, _SOFT_EDGE = 8, 2
"""Frames by which a voice can outlast its lips' motion at either end, and usually does."""

_STIR, _MOVEMENT = 0.05, 0.2
"""Parts of the peak motion: what counts at all, and what a burst must reach."""
_SPOKEN_MOTION = (0.15, 0.95)
"""The share of an utterance's motion that is over when the voice starts and when it stops.
People part their lips to breathe in well before they speak."""


class Utterance(NamedTuple):
    frames: range
    strength: float
    """Compares utterances that were found in the same way."""


def heard(level: Floats, first_frame: int) -> list[Utterance]:
    """The utterances in `Heard.level`; none in silence or steady noise."""
    if level.max() < _AUDIBLE_DB:
        return []
    # Digital silence, as an editor pads with, says nothing of the room's noise.
    floor = np.percentile(level[level > max(level.max() - 80, SILENCE_DB + 15)], 10)
    peak = np.minimum(level[1:], level[:-1]).max(initial=floor)  # a click is not the peak
    if peak - floor < _LEAST_CONTRAST_DB:
        return []
    vowel = max(peak - _VOWEL_DB, floor + _LEAST_CONTRAST_DB * 0.75)
    consonant = max(peak - _CONSONANT_DB, floor + _LEAST_CONTRAST_DB / 2)
    sounds = [
        run
        for run in runs(level > consonant)
        if len(run) >= _SHORTEST_VOWEL and level[run.start : run.stop].max() > vowel
    ]
    return _utterances(sounds, np.maximum(level - consonant, 0), _SOUND_PAUSE, first_frame)


def strongest(utterances: list[Utterance]) -> range:
    return max(utterances, key=lambda utterance: utterance.strength).frames


def is_voiced(sound: Heard, rows: range) -> bool:
    """Whether these rows hold a vowel, which a breath, a rustle or a knock does not."""
    level, voicing, _ = sound.part(rows)
    vowels = (voicing > VOICED) & (level > level.max() - _VOWEL_DB)
    return bool(vowels.sum() >= _SHORTEST_VOWEL)


def spoken_part(voice: range, lips: range) -> range:
    """`voice`, without an end that goes on too long with the lips at rest to be their own."""
    start = lips.start - _SOFT_EDGE if voice.start < lips.start - _UNSEEN_VOICE else voice.start
    stop = lips.stop + _SOFT_EDGE if voice.stop > lips.stop + _UNSEEN_VOICE else voice.stop
    return range(start, stop)


def lip_motion(track: Track, frames: range) -> Floats:
    """How much the lips change around each frame, as a part of the face's brightness.

    The change in the cheeks is taken off: it is the sensor's noise and the head's motion.
    """
    motion = np.zeros(len(frames))
    seen = np.array(track.seen_in(frames))
    if len(seen) < 3:
        return motion
    thumbnails = track.thumbnails(frames).astype(np.float32)
    thumbnails /= thumbnails[FACE].mean(axis=(1, 2), keepdims=True) + 1  # exposure may hunt
    change = np.square(thumbnails[2:] - thumbnails[:-2])
    lips, cheeks = (np.sqrt(change[part].mean(axis=(1, 2))) for part in (LIPS, CHEEKS))
    motion[seen[1:-1] - frames.start] = lips - cheeks
    return np.maximum(moving_mean(motion, 5), 0)


def seen(motion: Floats, first_frame: int) -> list[Utterance]:
    """The utterances in `lip_motion`; none if the lips are still."""
    peak = motion.max()
    if peak < MOVING_LIPS:
        return []
    excess = np.maximum(motion - _STIR * peak, 0)
    bursts = [
        run for run in runs(excess > 0) if motion[run.start : run.stop].max() > _MOVEMENT * peak
    ]
    utterances = []
    for frames, strength in _utterances(bursts, excess, _LIP_PAUSE, 0):
        done = np.cumsum(excess[frames.start : frames.stop]) / strength
        start, last = (first_frame + frames.start + np.searchsorted(done, _SPOKEN_MOTION)).tolist()
        utterances.append(Utterance(range(start, last + 1), strength))
    return utterances


def _utterances(
    bursts: list[range], weights: Floats, pause: int, first_frame: int
) -> list[Utterance]:
    joined: list[range] = []
    for burst in bursts:
        if joined and burst.start - joined[-1].stop <= pause:
            joined[-1] = range(joined[-1].start, burst.stop)
        else:
            joined.append(burst)
    return [
        Utterance(
            range(first_frame + run.start, first_frame + run.stop),
            float(weights[run.start : run.stop].sum()),
        )
        for run in joined
    ]
