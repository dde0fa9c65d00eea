"""Whether the strongest sound of a take is the speaker's voice, in step: the quick way to tell.

Only the window is tracked. The frames beside it are looked at through the face's nearest box, and
only until the answer is clear, because decoding them is what a large video costs.
"""

import math

import numpy as np

from lipdata.faces.track import Sighting, Track, thumbnail
from lipdata.roi import speech
from lipdata.roi.audio_features import Heard
from lipdata.roi.speech import Utterance
from lipdata.roi.synchrony import AGREES, IN_STEP, MAX_OFFSET, Sync, best_sync, lip_signals, scores
from lipdata.video import Video
from lipdata.video.ranges import middle, overlap, shifted, widened

_AROUND = 10
"""Frames on each side of the voice in which the lips are expected to come to rest."""
_FURTHEST = 25
"""Frames from the window."""
_THUMBNAIL_REACH, _BOX_PIXELS = 0.8, 100
"""The patch that a thumbnail is made from: its reach in box sides, and a large box's size in it."""
_UNCHECKED = 8
"""This much of the voice's end may go unseen. More could be another's word."""
_PLAIN, _CONTESTED = (0.42, 0.05), (0.5, 0.15)
"""The least score and lead; more where another sound could be the voice."""
_CONCENTRIC = 3
"""Frames between the middles of the voice and of the lips' whole movement. So near, they agree."""


class VoiceCheck:
    """Make it before the window is tracked: it keeps the frames that are decoded on the way."""

    def __init__(
        self,
        video: Video,
        take: range,
        heard: Heard,
        sounds: list[Utterance],
        window: range,
        has_rivals: bool,
    ) -> None:
        """`heard` and `sounds` are the take's, and `window` lies on the strongest of them.

        `has_rivals` says that there are other tracks or channels.
        """
        voice = speech.strongest(sounds)
        rivals = [sound for sound in sounds if overlap(sound.frames, widened(voice, MAX_OFFSET))]
        self._is_contested = len(rivals) > 1 or has_rivals
        self._video, self._take, self._heard = video, take, heard
        self._voice, self._window = voice, window
        around = overlap(widened(voice, _AROUND), widened(window, _FURTHEST))
        self._first = max(take.start, min(around.start, window.start))
        self._stop = min(take.stop, max(around.stop, window.stop))
        passed = range(max(self._first, video.decoding_starts(window.start)), window.start)
        self._passed = {frame: video.glance(frame) for frame in passed}

    def confirm(self, speaker: Track) -> Sync | None:
        """None unless the lips clearly go with the voice."""
        face = Track(dict(speaker.sightings))
        free = min(self._passed, default=self._window.start)
        silent = min(self._stop, max(self._window.stop, self._voice.stop + _AROUND // 2))
        stages = (free, self._window.stop), (free, silent), (self._first, self._stop)
        for frames in (range(*ends) for ends in dict.fromkeys(stages)):
            if frames.stop < min(self._stop, self._voice.stop - _UNCHECKED):
                continue
            self._look(face, frames)
            sound = self._heard.part(shifted(widened(frames, MAX_OFFSET), -self._take.start))
            sync = best_sync([scores(lip_signals(face.thumbnails(frames)), sound)])
            if abs(sync.offset) < IN_STEP and self._is_clear(sync, face, frames):
                return sync
        return None

    def _is_clear(self, sync: Sync, face: Track, frames: range) -> bool:
        voice = overlap(self._voice, frames)
        moving = [
            lips.frames for lips in speech.seen(speech.lip_motion(face, frames), frames.start)
        ]
        # Another's word just before or after the speaker's joins it as one utterance.
        own = [lips for lips in moving if speech.spoken_part(voice, lips) == voice]
        score, lead = _CONTESTED if self._is_contested else _PLAIN
        if own and sync.score >= score and sync.lead >= lead:
            return True
        is_whole = frames == range(self._first, self._stop) and not self._is_contested
        apart = min((abs(middle(lips) - middle(voice)) for lips in own), default=math.inf)
        return is_whole and sync.score >= AGREES and apart <= _CONCENTRIC

    def _look(self, face: Track, frames: range) -> None:
        known = np.array(face.seen_in(frames))
        missing = np.setdiff1d(frames, known, assume_unique=True)
        neighbours = known[np.abs(missing[:, None] - known).argmin(axis=1)]
        for frame, neighbour in zip(missing.tolist(), neighbours.tolist(), strict=True):
            shape, box = face.sightings[neighbour].shape, face.sightings[neighbour].box
            picture = self._passed.pop(frame, None) or self._video.glance(frame)
            region = box.surroundings(picture, _THUMBNAIL_REACH)
            if box.side >= 2 * _BOX_PIXELS:
                region = region._replace(shrink=box.side / _BOX_PIXELS)
            face.sightings[frame] = Sighting(shape, box, thumbnail(picture.cut(region), box))
