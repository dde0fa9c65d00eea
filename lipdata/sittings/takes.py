"""Finding the takes in a sitting: where the voice sounds while the lips move, or by lips alone.

`roi.speech` seeks one word against a take's loudest moment. Here a door may be louder than every
word, and one word may move the lips far more than the next, so each is judged by its neighbours.
"""

import logging
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipdata.arrays import Floats, Mask, runs
from lipdata.roi.audio_features import Heard
from lipdata.roi.flags import MOVING_LIPS
from lipdata.roi.speech import VOICED
from lipdata.sittings.lip_activity import Watched

logger = logging.getLogger(__name__)

_NEAR, _FAR, _FAR_WEIGHT = 15, 45, 0.45
"""A frame's motion is judged as a share of the peak motion within these many frames."""
_LONGEST_TAKE = 75
_BETWEEN_SYLLABLES, _LONGEST_PAUSE = 4, 14
_PAUSE_SHARE = 0.42
"""Of the usual gap between takes."""
_DRAWN_OUT = 1.4

_STIRRING = (0.15, 0.3, 0.45)
"""The share that counts as motion. Where the lips never rest, the next one is tried."""
_SLIGHT = 0.3
"""Lips that do less than this part of a typical take's work are breathing or being licked."""
_FAINT_FRAMES = 16
_LIPS_LEAD = 0.05
"""The part of a take by which the lips run ahead of the voice: they part to breathe in."""

_LEAST_CONTRAST_DB = 14
"""The speech must be this much louder than the room."""
_IN_STEP, _TELLING_STILLNESS = 1.3, 25
_VOWEL_DB, _CONSONANT_DB, _SOFTEST_DB, _DIGITAL_SILENCE_DB = 16, 28, 12, 70
"""How far each lies below the level of the speech."""
_SHORTEST_VOWEL = 2
_FAINTEST = 0.005
"""The least lip motion that counts as speech when a voice goes with it."""
_MURMURING, _SPEAKING = 0.1, 0.25
"""The least mean share of motion in a syllable, and in a word."""


def find_takes(watched: Watched, heard: Heard | None) -> tuple[list[range], str]:
    """The frames of each take, and what found them: `sound` or `lips`."""
    at_rest = min(np.percentile(watched.motion[watched.face >= 0], 10), MOVING_LIPS)
    motion = np.maximum(watched.motion - at_rest, 0)
    peaks = _peaks_nearby(motion, watched.face)
    share = motion / np.maximum(peaks, MOVING_LIPS)
    by_lips = _by_lips(share, peaks, watched.cut)
    sounds = _sounds(heard, by_lips, share) if heard and by_lips else []
    by_sound = _takes(_own(sounds, motion, share, watched.cut), watched.cut)
    if 3 * len(by_sound) <= len(by_lips):  # The microphone caught the room, not the voice.
        return by_lips, "lips"
    voiced = set().union(*by_sound)
    if mute := sum(voiced.isdisjoint(take) for take in by_lips):
        logger.info("Movements of the lips with no voice, which are not takes: %d.", mute)
    return by_sound, "sound"


def _peaks_nearby(motion: Floats, face: Floats) -> Floats:
    """One face's peak motion around each frame. A peak counts for less the further off it is."""
    weights = np.interp(np.abs(np.arange(-_FAR, _FAR + 1)), (_NEAR, _FAR), (1, _FAR_WEIGHT))
    parts = np.split(motion, np.flatnonzero(np.diff(face)) + 1)
    windows = (sliding_window_view(np.pad(part, _FAR), len(weights)) for part in parts)
    return np.concatenate([(window * weights).max(axis=1) for window in windows])


def _by_lips(share: Floats, peaks: Floats, cut: Mask) -> list[range]:
    still = (share <= _STIRRING[0]) | (peaks <= MOVING_LIPS) | cut
    for stirring in _STIRRING[1:]:
        for group in _takes(runs(~still), cut):
            if len(group) > _LONGEST_TAKE:
                _at(still, group)[_at(share, group) <= stirring] = True
    groups = _takes(runs(~still), cut)
    work = share * np.sqrt(peaks)  # This lies between the motion itself and its share.
    efforts = [_at(work, group).sum() for group in groups]
    least = _SLIGHT * _typical(efforts)
    takes = [group for group, effort in zip(groups, efforts, strict=True) if effort >= least]
    return _centred(takes, share, cut)


def _centred(takes: list[range], share: Floats, cut: Mask) -> list[range]:
    """Centre each take on its motion, with the faint motion beside it: words often end so."""
    borders = np.array([0, *np.flatnonzero(cut), *(_middle(gap) for gap in _gaps(takes)), len(cut)])
    centred = []
    for take in takes:
        start = max(take.start - _FAINT_FRAMES, borders[borders <= take.start].max())
        stop = min(take.stop + _FAINT_FRAMES, borders[borders >= take.stop].min())
        middle = np.average(np.arange(start, stop) + 0.5, weights=np.sqrt(share[start:stop]))
        middle += _LIPS_LEAD * len(take)
        reach = max(1, min(len(take) * (0.5 - _LIPS_LEAD), middle - start, stop - middle))
        centred.append(range(max(start, round(middle - reach)), min(stop, round(middle + reach))))
    return centred


def _sounds(heard: Heard, by_lips: list[range], share: Floats) -> list[range]:
    """Stretches of sound that hold a vowel as loud as this speaker's; none if it is not heard."""
    level = heard.level
    loudest = [_at(level, take).max() for take in by_lips]
    usual = np.percentile(loudest, 75)
    room = np.percentile(np.maximum(level, usual - _DIGITAL_SILENCE_DB), 15)
    speech = np.interp(np.arange(len(level)), list(map(_middle, by_lips)), loudest)
    speech = speech.clip(usual - _SOFTEST_DB, usual)
    loud = level > np.maximum(speech - _VOWEL_DB, room + _LEAST_CONTRAST_DB * 0.6)
    if usual - room < _LEAST_CONTRAST_DB or not _in_step(loud, by_lips, share):
        return []
    vowel = loud & (heard.voicing > VOICED)
    if 2 * sum(_at(vowel, take).sum() >= _SHORTEST_VOWEL for take in by_lips) < len(by_lips):
        vowel = loud  # The speaker whispers.
    audible = level > np.maximum(speech - _CONSONANT_DB, room + _LEAST_CONTRAST_DB / 3)
    return [run for run in runs(audible) if _at(vowel, run).sum() >= _SHORTEST_VOWEL]


def _in_step(loud: Mask, takes: list[range], share: Floats) -> bool:
    """Whether it is loud more often in the middle of lip motion than while the lips are still."""
    middles = [_at(loud, take[len(take) // 4 :][: len(take) // 2 + 1]) for take in takes]
    still = loud[share <= _STIRRING[0]]
    if len(still) < _TELLING_STILLNESS:  # Lips that hardly rest give nothing to compare.
        return True
    return np.concatenate(middles).mean() >= _IN_STEP * still.mean()


def _own(sounds: list[range], motion: Floats, share: Floats, cut: Mask) -> list[range]:
    """The sounds that these lips made. A syllable that hardly moves them counts beside another."""
    # Cuts are ignored inside a sound, since a jolt of the head can pass for one.
    unbroken = _joined(sounds, np.zeros_like(cut), _BETWEEN_SYLLABLES)
    syllables = [sound for sound in unbroken if _at(share, sound).mean() > _MURMURING]
    return [
        word
        for word in _joined(syllables, cut, 2 * _BETWEEN_SYLLABLES)
        if _at(share, word).mean() > _SPEAKING and _at(motion, word).max() > _FAINTEST
    ]


def _typical(values: Sequence[float]) -> float:
    """The median by weight, which many slight values do not pull down."""
    ordered = np.sort([0, *values])
    return ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]


def _takes(bursts: list[range], cut: Mask) -> list[range]:
    """Join across pauses that are short at this speaker's pace, then halves of a usual take."""
    usual_gap = _typical([min(len(gap), _LONGEST_TAKE) for gap in _gaps(bursts)])
    pause = np.clip(_PAUSE_SHARE * usual_gap, _BETWEEN_SYLLABLES, _LONGEST_PAUSE)
    takes = _joined(bursts, cut, pause)
    usual_length = np.median([len(take) for take in takes] or [0])
    return _joined(takes, cut, length=_DRAWN_OUT * usual_length)


def _joined(bursts: list[range], cut: Mask, pause: float = 0, length: float = 0) -> list[range]:
    """Join bursts that lie within `pause`, or together fit `length`; never across a cut."""
    joined = bursts[:1]
    for gap, burst in zip(_gaps(bursts), bursts[1:], strict=True):
        both = range(joined[-1].start, burst.stop)
        if (len(gap) <= pause or len(both) <= length) and not _at(cut, gap).any():
            joined[-1] = both
        else:
            joined.append(burst)
    return joined


def _gaps(bursts: list[range]) -> list[range]:
    return [range(one.stop, other.start) for one, other in pairwise(bursts)]


def _middle(frames: range) -> int:
    return (frames.start + frames.stop) // 2


def _at(values: Floats, frames: range) -> Floats:
    return values[frames.start : frames.stop]
