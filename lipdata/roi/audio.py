"""The sound that goes with a crop: the speaker's voice, placed under the frames."""

import math
from collections.abc import Mapping

import numpy as np

from lipdata.arrays import Floats, moving_mean
from lipdata.clip import AUDIO_RATE, AUDIO_SAMPLES_PER_FRAME, OFFSET_COLUMN, Audio, Crop
from lipdata.errors import ClipError, Reason
from lipdata.roi.audio_features import listen
from lipdata.roi.synchrony import IN_STEP, MAX_OFFSET, Sync, best_sync, scores
from lipdata.settings import FPS
from lipdata.video import Video
from lipdata.video.ranges import shifted, widened

_FULL_SCALE = 2**15
_FAINTEST_DB = 30
"""A channel that is this much quieter than the loudest is unused, or hears only crosstalk."""
_LONGEST_OFFSET = 60
_LOWER_LIP, _NOSE_TIP = 57, 33


def audio_of(video: Video, crop: Crop, offset: float) -> Audio | None:
    """int16, with silence under the frames that pad a short clip. None if there is no sound.

    `offset` is the seconds by which the sound is later than the lips.
    """
    if not video.sound_tracks:
        return None
    whole, rest = divmod(round(offset * AUDIO_RATE), AUDIO_SAMPLES_PER_FRAME)
    frames = shifted(video.frames_of(crop), whole)
    around = range(frames.start, frames.stop + 1)
    tracks = [video.samples(around, track, AUDIO_RATE) for track in video.sound_tracks]
    track, source = _speakers_channel(video, crop, frames) if sum(map(len, tracks)) > 1 else (0, 0)
    # Channels that differ elsewhere may carry one sound within the window.
    voice = tracks[track][source % len(tracks[track])]
    voice = voice[rest:][: crop.length * AUDIO_SAMPLES_PER_FRAME]
    audio = np.zeros(len(crop.frames) * AUDIO_SAMPLES_PER_FRAME, np.int16)
    audio[: len(voice)] = np.rint(voice * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1)
    return audio if audio.any() else None


def sound_offset(crop: Crop, extra: Mapping[str, str], earlier: float | None) -> float:
    """The seconds to undo: those that a manifest states, or else those that were measured.

    `earlier` was measured on the take before its window was moved.
    """
    if cell := extra.get(OFFSET_COLUMN):
        return _stated_offset(cell)
    measured = crop.quality.get("sound_offset", earlier or 0)
    return Sync(offset=round(measured * FPS)).shift / FPS


def _stated_offset(cell: str) -> float:
    try:
        seconds = float(cell)
    except ValueError:
        seconds = math.nan
    if not abs(seconds) <= _LONGEST_OFFSET:
        raise ClipError(
            Reason.BAD_ROW,
            f"Its {OFFSET_COLUMN} is {cell!r}. Give the seconds by which the sound is late, "
            f"from -{_LONGEST_OFFSET} to {_LONGEST_OFFSET}.",
        )
    return seconds


def _speakers_channel(video: Video, crop: Crop, frames: range) -> tuple[int, int]:
    """The track, and the source on it, that goes best with the crop's lips."""
    heard = {
        (track, source): sound
        for track in video.sound_tracks
        for source, sound in enumerate(listen(video, widened(frames, MAX_OFFSET), track))
    }
    peaks = {key: sound.level[MAX_OFFSET:-MAX_OFFSET].max() for key, sound in heard.items()}
    audible = [key for key, peak in peaks.items() if peak > max(peaks.values()) - _FAINTEST_DB]
    if crop.length < 2:
        return audible[0]
    lips = _lip_signals(crop)
    return audible[best_sync((scores(lips, heard[key]) for key in audible), IN_STEP).track]


def _lip_signals(crop: Crop) -> Floats:
    """What `synchrony.lip_signals` takes from the whole face, from what a dataset stores."""
    points = crop.landmarks[: crop.length]
    opening = np.nan_to_num(np.linalg.norm(points[:, _LOWER_LIP] - points[:, _NOSE_TIP], axis=1))
    motion = np.gradient(crop.frames[: crop.length].astype(np.float32), axis=0).std(axis=(1, 2))
    return np.stack(
        [np.gradient(opening), np.sqrt(motion), np.sqrt(moving_mean(motion, 5))], axis=1
    )
