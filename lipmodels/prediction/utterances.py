"""Where the separate utterances of a video are. `segment` finds a sitting's takes the same way."""

from functools import cached_property

import numpy as np

from lipdata.clip import Crop
from lipdata.faces.tracker import Tracker
from lipdata.roi import speech
from lipdata.roi.audio_features import listen
from lipdata.settings import CropSettings
from lipdata.video import Video
from lipdata.video.picture import resize
from lipmodels.calibration.mouth_motion import motion_by_frame

_ROOM_FOR_ANOTHER = 12
"""A video with fewer frames than this beyond the window has no room for a second utterance."""
_SMALL_SIDE = 44


class UtteranceFinder:
    def __init__(self, crop: CropSettings, window: int) -> None:
        self._crop, self._window = crop, window

    @cached_property
    def _tracker(self) -> Tracker:
        return Tracker(self._crop.landmarker)

    def find(self, video: Video, main: Crop | None) -> list[range]:
        """The frames of each, or none if there are fewer than two.

        `main` is the window that `prepare` would store, unless it would reject the video.
        """
        frames = range(video.first_frame, video.length)
        if len(frames) < self._window + _ROOM_FOR_ANOTHER or _is_only_sound(video, frames, main):
            return []
        takes = self._takes(video, frames)
        return takes if len(takes) > 1 else []

    def _takes(self, video: Video, frames: range) -> list[range]:
        # These are imported late because most videos are too short to need them.
        from lipdata.roi.synchrony import SIGNALS
        from lipdata.sittings.lip_activity import Watched, watch
        from lipdata.sittings.sound_track import speakers_voice
        from lipdata.sittings.takes import find_takes

        if self._crop.precropped or video.shows_mouth_only:
            small = [resize(one.luma, _SMALL_SIDE, _SMALL_SIDE) for one in video.pictures(frames)]
            motion = np.pad(motion_by_frame(np.stack(small)), (frames.start, 0))
            one_face, no_cut = np.zeros(video.length), np.zeros(video.length, bool)
            watched = Watched(motion, one_face, no_cut, np.zeros((video.length, SIGNALS)))
            return find_takes(watched, None)[0]
        watched = watch(video, frames, self._tracker)
        if (watched.face < 0).all():
            return []
        voice = speakers_voice(video, watched)
        return find_takes(watched, voice.heard if voice else None)[0]


def _is_only_sound(video: Video, frames: range, main: Crop | None) -> bool:
    """Whether the word's voice is all that is heard. Listening costs far less than tracking."""
    if main is None or main.centred_by != "sound":
        return False
    sources = (source for track in video.sound_tracks for source in listen(video, frames, track))
    return max(len(speech.heard(source.level, frames.start)) for source in sources) == 1
