"""Finding the takes in a sitting: where the voice sounds while the lips move, or by lips alone.

`roi.speech` seeks one word against a take's loudest moment. Here a door may be louder than every
word, and one word moves the lips thrice as much as the next, so each is judged by its neighbours.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipdata.arrays import Floats, Mask, runs
from lipdata.flags import MOVING_LIPS
from lipdata.sittings.listening import Heard
from lipdata.sittings.watching import Watched

_NEIGHBOURHOOD = 40
"""Frames on each side whose peak motion a frame's motion is a share of."""
_LONGEST_TAKE = 75
_PAUSE_SHARE, _PAUSE_LIMITS = 0.42, (4, 14)
"""A pause inside a take: its share of the usual gap between takes, and its bounds in frames."""

_STIRRING = (0.15, 0.3, 0.45)
"""The share that counts as motion. Restless lips, which never part the takes, get the next."""
_SLIGHT = 0.3
"""Lips that do less than this part of a typical take's work are breathing or being licked."""
_BREATHING_IN = 0.1
"""The part of a take's motion that is over when the voice starts."""

_LEAST_CONTRAST_DB = 9
"""Between the speech and the room."""
_VOWEL_DB, _CONSONANT_DB, _DIGITAL_SILENCE_DB = 16, 28, 70
"""How far below typical speech each lies."""
_VOICED, _SHORTEST_VOWEL = 0.55, 2
_SPEAKING = 0.25
"""The mean share of motion while one's own voice sounds."""


def find_takes(watched: Watched, heard: Heard | None) -> tuple[list[range], str]:
    """The frames of each take, and what found them: `sound` or `lips`."""
    motion = np.maximum(watched.motion - np.percentile(watched.motion[watched.face >= 0], 10), 0)
    peaks = _peaks_nearby(motion, watched.face)
    share = np.where(peaks > MOVING_LIPS, motion / np.maximum(peaks, MOVING_LIPS), 0)
    by_lips = _by_lips(share, peaks, watched.cut)
    sounds = _sounds(heard, by_lips) if heard and by_lips else []
    spoken = [sound for sound in sounds if _at(share, sound).max() > _STIRRING[0]]
    by_sound = [
        take
        for take in _joined(spoken, watched.cut)
        if _at(share, take).mean() > _SPEAKING and _at(motion, take).max() > MOVING_LIPS
    ]
    # A microphone that caught the room but not the voice must not hide the takes.
    return (by_sound, "sound") if 2 * len(by_sound) > len(by_lips) else (by_lips, "lips")


def _peaks_nearby(motion: Floats, face: Floats) -> Floats:
    peaks = []
    for part in np.split(motion, np.flatnonzero(np.diff(face)) + 1):
        windows = sliding_window_view(np.pad(part, _NEIGHBOURHOOD), 2 * _NEIGHBOURHOOD + 1)
        peaks.append(windows.max(axis=1))
    return np.concatenate(peaks)


def _by_lips(share: Floats, peaks: Floats, cut: Mask) -> list[range]:
    for stirring in _STIRRING:
        groups = _joined(runs((share > stirring) & ~cut), cut)
        if _typical([len(group) for group in groups]) <= _LONGEST_TAKE:
            break
    work = share * np.sqrt(peaks)  # between motion itself and its share
    done = [np.cumsum(_at(work, group)) for group in groups]
    least = _SLIGHT * _typical([so_far[-1] for so_far in done])
    return [
        group[np.searchsorted(so_far, _BREATHING_IN * so_far[-1]).item() :]
        for group, so_far in zip(groups, done, strict=True)
        if so_far[-1] >= least
    ]


def _sounds(heard: Heard, by_lips: list[range]) -> list[range]:
    """Stretches of sound that hold a vowel as loud as this speaker's."""
    level = heard.level
    speech = np.percentile([_at(level, take).max() for take in by_lips], 75)
    room = np.percentile(np.maximum(level, speech - _DIGITAL_SILENCE_DB), 15)
    if speech - room < _LEAST_CONTRAST_DB:
        return []
    loud = level > max(speech - _VOWEL_DB, room + _LEAST_CONTRAST_DB * 0.75)
    vowel = loud & (heard.voicing > _VOICED)
    if 2 * sum(_at(vowel, take).sum() >= _SHORTEST_VOWEL for take in by_lips) < len(by_lips):
        vowel = loud  # a whisper
    audible = level > max(speech - _CONSONANT_DB, room + _LEAST_CONTRAST_DB / 2)
    return [run for run in runs(audible) if _at(vowel, run).sum() >= _SHORTEST_VOWEL]


def _typical(values: Sequence[float]) -> float:
    """The median by weight, which many slight values do not pull down."""
    ordered = np.sort([0, *values])
    return ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]


def _joined(bursts: list[range], cut: Mask) -> list[range]:
    """Join bursts across pauses that are short for this speaker's pace, but not across a cut."""
    gaps = [range(one.stop, other.start) for one, other in pairwise(bursts)]
    usual = _typical([min(len(gap), _LONGEST_TAKE) for gap in gaps])
    pause = np.clip(_PAUSE_SHARE * usual, *_PAUSE_LIMITS)
    joined = bursts[:1]
    for gap, burst in zip(gaps, bursts[1:], strict=True):
        if len(gap) <= pause and not _at(cut, gap).any():
            joined[-1] = range(joined[-1].start, burst.stop)
        else:
            joined.append(burst)
    return joined


def _at(values: Floats, frames: range) -> Floats:
    return values[frames.start : frames.stop]
