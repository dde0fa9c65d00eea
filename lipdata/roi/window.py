"""Choosing the frames to keep and the face to follow in them."""

from dataclasses import dataclass

from lipdata.errors import ClipError, Reason
from lipdata.roi.face_finder import FaceFinder, FindTracks
from lipdata.roi.shot import Shot, Window, check_no_hidden_cut, checked
from lipdata.roi.word_search import WordSearch, measured
from lipdata.settings import FPS, MAX_FRAMES
from lipdata.video import Video
from lipdata.video.gaps import pictured_take, surroundings
from lipdata.video.ranges import centred, overlap

_NEARLY_FITS = 3
"""A take this many frames longer than the window is simply centred."""


@dataclass(frozen=True)
class Timing:
    """What the source says about where the word is, in seconds."""

    start: float | None = None
    end: float | None = None
    centred_word: float | None = None
    """The duration of a word that is in the middle of the video, as in LRW."""


class WindowFinder:
    def __init__(
        self, video: Video, length: int | None, find_tracks: FindTracks, allows_cuts: bool = False
    ) -> None:
        self._video = video
        self._length = length
        self._faces = FaceFinder(video, find_tracks)
        self._allows_cuts = allows_cuts

    def find(self, timing: Timing) -> Shot:
        """Raises `ClipError` unless one face is in view throughout the window."""
        asked = self._asked(timing)
        word = self._given_word(timing, asked)
        take, missing = pictured_take(self._video, asked, is_word=word is not None)
        shot = self._find(take, word and overlap(word, take))
        return measured(shot, missing_frames=missing) if missing else shot

    def _find(self, take: range, word: range | None) -> Shot:
        if self._length is None:
            if len(take) > MAX_FRAMES:
                raise ClipError(
                    Reason.TOO_LARGE,
                    f"A whole clip may last {MAX_FRAMES // FPS} s and this lasts "
                    f"{len(take) / FPS:.0f} s. List its takes in a manifest with start and end.",
                )
            return self._checked(
                self._faces.shot(Window(take, "given" if word else "middle", word))
            )
        if word:
            return self._around_word(word, take)
        if len(take) <= self._length + _NEARLY_FITS:
            self._video.glance(take.start)  # The checks may need it, and going back is slow.
            return self._checked(self._faces.shot(Window(self._centred(take, take), "middle")))
        return self._checked(WordSearch(self._video, self._length, self._faces).find(take))

    def _asked(self, timing: Timing) -> range:
        video = self._video
        start = video.first_frame if timing.start is None else max(0, video.frame_at(timing.start))
        stop = video.length if timing.end is None else max(video.frame_at(timing.end), start + 1)
        if start >= video.length or stop > video.length + FPS:
            raise ClipError(
                Reason.BAD_SPAN,
                f"Its span reaches {max(start, stop) / FPS:.2f} s but the video ends at "
                f"{video.length / FPS:.2f} s. Give start and end in seconds.",
            )
        return range(start, min(stop, video.length))

    def _given_word(self, timing: Timing, take: range) -> range | None:
        if timing.centred_word is not None:
            middle, reach = len(take) / 2, min(timing.centred_word * FPS, len(take)) / 2
            return take[int(middle - reach) : max(int(middle + reach), int(middle) + 1)]
        is_span = timing.start is not None and timing.end is not None
        return take if is_span and self._length and len(take) < self._length else None

    def _around_word(self, word: range, take: range) -> Shot:
        """Show the word among its neighbours, as LRW does, unless they are another shot."""
        whole = range(self._video.first_frame, self._video.length)
        frames = overlap(self._centred(take, whole), surroundings(self._video, take))
        try:
            return self._checked(self._faces.shot(Window(frames, "given", word)))
        except ClipError:
            if len(take) >= len(frames):
                raise
            return self._checked(self._faces.shot(Window(take, "given", word)))

    def _checked(self, shot: Shot) -> Shot:
        checked(shot)
        if not self._allows_cuts:
            check_no_hidden_cut(self._video, shot)
        return shot

    def _centred(self, target: range, within: range) -> range:
        return centred(target, self._length or len(target), within)
