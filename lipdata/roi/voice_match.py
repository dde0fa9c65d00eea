"""The voice that goes with one movement of the lips, on whichever track and at whatever offset."""

import numpy as np

from lipdata.arrays import Floats, moving_mean
from lipdata.faces.track import Track
from lipdata.roi import speech
from lipdata.roi.audio_features import Heard, listen
from lipdata.roi.synchrony import (
    AGREES,
    AGREES_CLEARLY,
    IN_STEP,
    MAX_OFFSET,
    Sync,
    best_sync,
    lip_signals,
    scores,
)
from lipdata.video import Video
from lipdata.video.ranges import middle, overlap, shifted, widened

_AROUND = 12
"""Frames on each side of the movement that are compared too, for their stillness."""
_SOUNDING_DB, _SOUNDING_SHARE = 22, 0.85
"""A voice accompanies the lips if it is this near its peak for this share of their movement."""
_TELLING_FRAMES, _TELLING_SCORE = 45, 0.45
"""What it takes to call such a voice out of step. In running speech some offset always fits."""
_SYLLABLE = 8
_SAME_WORD = 6
"""Frames between the middles that the lips and a doubtful voice give."""
_LOUDER_DB, _EDGE = 5, 2
_SILENCING_GAIN = 0.07
"""Silencing what lies beside the lips' movement raises any sound's score by about this much."""


def find_voice(video: Video, face: Track, lips: range) -> tuple[range, Sync] | None:
    """The word's frames, and how the sound fits them; None if no sound does.

    A score under `AGREES` means that a voice comes and goes with the movement, and no more.
    """
    seen = np.array(face.seen_in(widened(lips, _AROUND)))
    frames = range(seen[0], seen[-1] + 1)
    signals = lip_signals(face.thumbnails(frames))[np.searchsorted(seen, frames)]
    around = widened(frames, MAX_OFFSET)
    tracks = [heard for track in video.sound_tracks for heard in listen(video, around, track)]
    rows = shifted(lips, -around.start)
    sync, sound = _best_fit(signals, tracks, rows)
    heard = sound.part(shifted(frames, sync.shift - around.start))
    sounds = [s for s in speech.heard(heard.level, frames.start) if overlap(s.frames, lips)]
    # A voice over music or noise has no clear ends of its own.
    voice = speech.strongest(sounds) if sounds else lips
    word = speech.spoken_part(voice, lips)
    is_clear = sync.score >= (AGREES if sounds and sync.in_step else AGREES_CLEARLY)
    if not (is_clear or (sync.in_step and word == voice and _accompanies(sound, rows))):
        return None
    may_be_whisper = is_clear and sync.in_step and 2 * len(overlap(voice, lips)) >= len(lips)
    if not ((sounds and may_be_whisper) or speech.is_voiced(heard, shifted(voice, -frames.start))):
        return None
    is_sure = is_clear and sync.in_step and sound is tracks[sync.track]
    return (word if is_sure else _between(word, lips)), sync


def _best_fit(signals: Floats, tracks: list[Heard], lips: range) -> tuple[Sync, Heard]:
    """`lips` are rows of the tracks."""
    scored = [scores(signals, heard) for heard in tracks]
    best, in_step = best_sync(scored), best_sync(scored, IN_STEP)
    if not best.in_step and not _is_believable(best, in_step, tracks, lips, len(signals)):
        best = in_step
    alone = [_without_louder_neighbours(heard, lips) for heard in tracks]
    unaided = best_sync((scores(signals, heard) - _SILENCING_GAIN for heard in alone), IN_STEP)
    chosen, sounds = (unaided, alone) if unaided.merit > best.merit else (best, tracks)
    return chosen, sounds[chosen.track]


def _is_believable(
    offset: Sync, in_step: Sync, tracks: list[Heard], lips: range, compared: int
) -> bool:
    heard = tracks[in_step.track]
    if 0 < offset.shift <= _SYLLABLE and in_step.score >= AGREES_CLEARLY:
        # One syllable can pass for the next. A late voice would go on after the lips had stopped.
        after = heard.level[lips.stop :][: offset.shift]
        if after.max() < heard.level[lips.start : lips.stop].max() - _SOUNDING_DB:
            return False
    is_telling = compared >= _TELLING_FRAMES and offset.score >= _TELLING_SCORE
    return is_telling or not _accompanies(heard, lips)


def _accompanies(heard: Heard, lips: range) -> bool:
    near_sound = moving_mean(1.0 * (heard.level > heard.level.max() - _SOUNDING_DB), 5) > 0
    return bool(near_sound[lips.start : lips.stop].mean() >= _SOUNDING_SHARE)


def _between(voice: range, lips: range) -> range:
    """A voice that is out of step, or beside another, may be cut short or be the other's."""
    if abs(middle(voice) - middle(lips)) > _SAME_WORD:
        return lips
    return range((voice.start + lips.start) // 2, (voice.stop + lips.stop + 1) // 2)


def _without_louder_neighbours(heard: Heard, rows: range) -> Heard:
    """Quieten the side of these rows on which someone louder speaks, as a helper does."""
    level, voicing, timbre = (values.copy() for values in heard)
    own = level[rows.start + len(rows) // 4 : rows.stop - len(rows) // 4].max()
    for side in (slice(rows.start - _EDGE), slice(rows.stop + _EDGE, None)):
        if level[side].max() > own + _LOUDER_DB:
            level[side], voicing[side], timbre[side] = level.min(), 0, timbre.min(axis=0)
    return Heard(level, voicing, timbre)
