"""The faces in some frames of one video, and the one among them that speaks."""

from collections.abc import Callable

from lipdata.faces.track import Track
from lipdata.roi import speech
from lipdata.roi.flags import MOVING_LIPS
from lipdata.roi.shot import Shot, Window, with_speaker
from lipdata.video import Video

FindTracks = Callable[[Video, range, bool], list[Track]]
"""`Tracker.tracks`, or something that stands in for it."""

_SURELY_SPEAKING = 1.5 * MOVING_LIPS


class FaceFinder:
    def __init__(self, video: Video, find_tracks: FindTracks) -> None:
        self._video = video
        self._find_tracks = find_tracks
        self._of_take: list[Track] | None = None

    def track_whole(self, take: range) -> None:
        """Track the take once, and answer from that for any of its frames."""
        self._of_take = self.tracks(take)

    def shot(self, window: Window) -> Shot:
        return with_speaker(window, self.tracks(window.frames))

    def tracks(self, frames: range) -> list[Track]:
        """If none of the large faces speaks, far smaller ones are sought too."""
        if self._of_take is not None:
            return self._of_take
        tracks = self._find_tracks(self._video, frames, False)
        if tracks and all(speech.lip_motion(t, frames).max() < _SURELY_SPEAKING for t in tracks):
            tracks.clear()  # This frees their patches first.
            return self._find_tracks(self._video, frames, True)
        return tracks
