"""Whether the strongest sound of a take is the speaker's voice, in step: the quick way to tell.

Only the window is tracked. The frames beside it are looked at through the face's nearest box, and
only until the answer is clear, because decoding them is what a large video costs.
"""

from dataclasses import replace

import numpy as np

from lipdata.faces.track import Track, thumbnail
from lipdata.roi import speech
from lipdata.roi.audio_features import Heard
from lipdata.roi.speech import Utterance
from lipdata.roi.synchrony import IN_STEP, MAX_OFFSET, Sync, best_sync, lip_signals, scores
from lipdata.video import Picture, Video
from lipdata.video.picture import resize
from lipdata.video.ranges import overlap, shifted, widened

_AROUND = 10
"""Frames on each side of the voice in which the lips are expected to come to rest."""
_FURTHEST = 25
"""Frames from the window."""
_UNCHECKED = 12
"""This much of the voice's end may go unseen. More could be another's word."""
_KEPT_ROWS = 480
_PLAIN, _CONTESTED = (0.42, 0.05), (0.5, 0.15)
"""The least score and lead; more where another sound could be the voice."""


class VoiceCheck:
    """Make it before the window is tracked: it keeps the frames that are decoded on the way."""

    def __init__(
        self, video: Video, take: range, heard: Heard, sounds: list[Utterance], window: range
    ) -> None:
        """`heard` and `sounds` are the take's, and `window` lies on the strongest of them."""
        voice = speech.strongest(sounds)
        rivals = [sound for sound in sounds if overlap(sound.frames, widened(voice, MAX_OFFSET))]
        self._least = _CONTESTED if rivals[1:] or video.sound_tracks[1:] else _PLAIN
        self._video, self._take, self._heard = video, take, heard
        self._voice, self._window = voice, window
        around = overlap(widened(voice, _AROUND), widened(window, _FURTHEST))
        self._first = max(take.start, min(around.start, window.start))
        self._stop = min(take.stop, max(around.stop, window.stop))
        passed = range(max(self._first, video.decoding_starts(window.start)), window.start)
        self._passed = dict(zip(passed, map(_shrunk, video.pictures(passed)), strict=True))

    def confirm(self, speaker: Track) -> Sync | None:
        """None unless the lips clearly go with the voice."""
        score, lead = self._least
        face = Track(dict(speaker.sightings))
        free = min(self._passed, default=self._window.start)
        stages = (free, self._window.stop), (free, self._stop), (self._first, self._stop)
        for frames in (range(*ends) for ends in dict.fromkeys(stages)):
            if frames.stop < min(self._stop, self._voice.stop - _UNCHECKED):
                continue
            self._look(face, frames)
            sound = self._heard.part(shifted(widened(frames, MAX_OFFSET), -self._take.start))
            sync = best_sync([scores(lip_signals(face.thumbnails(frames)), sound)])
            is_clear = abs(sync.offset) < IN_STEP and sync.score >= score and sync.lead >= lead
            if is_clear and _moves_throughout(face, frames, overlap(self._voice, frames)):
                return sync
        return None

    def _look(self, face: Track, frames: range) -> None:
        tracked = np.array(face.seen_in(frames))
        for frame in frames:
            if frame not in face.sightings:
                nearest = face.sightings[tracked[np.abs(tracked - frame).argmin()]]
                picture = self._passed.pop(frame, None) or next(self._video.pictures([frame]))
                look = thumbnail(picture.cut(nearest.box.surroundings(picture)), nearest.box)
                face.sightings[frame] = replace(nearest, thumbnail=look)


def _moves_throughout(face: Track, frames: range, voice: range) -> bool:
    """Another's word just before or after the speaker's joins it as one utterance."""
    moving = speech.seen(speech.lip_motion(face, frames), frames.start)
    return any(speech.spoken_part(voice, lips.frames) == voice for lips in moving)


def _shrunk(picture: Picture) -> Picture:
    rows, columns = picture.luma.shape
    shrink = max(1, min(rows, columns) // _KEPT_ROWS)
    return replace(picture, luma=resize(picture.luma, columns // shrink, rows // shrink), rgb=None)
