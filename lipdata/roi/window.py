"""Choosing the frames to keep and the face to follow in them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from lipdata.errors import ClipError, Reason
from lipdata.faces.track import Track
from lipdata.roi import speech
from lipdata.roi.flags import MOVING_LIPS
from lipdata.roi.shot import Shot, Window, checked, with_speaker
from lipdata.roi.speech import Utterance
from lipdata.settings import FPS, MAX_FRAMES
from lipdata.video import Video

__all__ = ["Shot", "Timing", "WindowFinder"]

FindTracks = Callable[[Video, range, bool], list[Track]]
"""`Tracker.tracks`, or something that stands in for it."""

_NEARLY_FITS = 3
"""A take this many frames longer than the window is simply centred."""
_WATCHED_AT_ONCE = 30 * FPS
_RIVAL = 0.5
"""Another utterance with this part of the chosen one's strength may be the word instead."""
_NEARBY = 12
_SURELY_SPEAKING = 1.5 * MOVING_LIPS


@dataclass(frozen=True)
class Timing:
    """What the source says about where the word is, in seconds."""

    start: float | None = None
    end: float | None = None
    centred_word: float | None = None
    """The duration of a word that is in the middle of the video, as in LRW."""


class WindowFinder:
    def __init__(self, video: Video, length: int | None, find_tracks: FindTracks) -> None:
        self._video = video
        self._length = length
        self._find_tracks = find_tracks

    def find(self, timing: Timing) -> Shot:
        """Raises `ClipError` unless one face is in view throughout the window."""
        take = self._take(timing)
        word = self._given_word(timing, take)
        if self._length is None:
            if len(take) > MAX_FRAMES:
                raise ClipError(
                    Reason.TOO_LARGE,
                    f"A whole clip may last {MAX_FRAMES // FPS} s and this lasts "
                    f"{len(take) / FPS:.0f} s. List its takes in a manifest with start and end.",
                )
            return checked(self._watch(Window(take, "given" if word else "middle", word)))
        if word:
            return self._around_word(word, take)
        if len(take) <= self._length + _NEARLY_FITS:
            return checked(self._watch(Window(self._centred(take, take), "middle")))
        return checked(self._on_speech(take))

    def _take(self, timing: Timing) -> range:
        length = self._video.length
        start = round((timing.start or 0) * FPS)
        stop = length if timing.end is None else max(round(timing.end * FPS), start + 1)
        if start >= length or stop > length + FPS:
            raise ClipError(
                Reason.BAD_SPAN,
                f"Its span reaches {max(start, stop) / FPS:.2f} s but the video ends at "
                f"{length / FPS:.2f} s. Give start and end in seconds.",
            )
        return range(start, min(stop, length))

    def _given_word(self, timing: Timing, take: range) -> range | None:
        if timing.centred_word is not None:
            middle, reach = len(take) / 2, min(timing.centred_word * FPS, len(take)) / 2
            return range(int(middle - reach), max(int(middle + reach), int(middle) + 1))
        is_span = timing.start is not None and timing.end is not None
        return take if is_span and self._length and len(take) < self._length else None

    def _around_word(self, word: range, take: range) -> Shot:
        """Show the word among its neighbours, as LRW does, unless they are another shot."""
        whole = range(self._video.length)
        frames = self._centred(take, whole)
        try:
            return checked(self._watch(Window(frames, "given", word)))
        except ClipError:
            if len(take) >= len(frames):
                raise
            return checked(self._watch(Window(take, "given", word)))

    def _on_speech(self, take: range) -> Shot:
        power = self._video.loudness(take)
        sounds = [] if power is None else speech.heard(power, take.start)
        if not sounds:
            return self._on_lips(take) or self._watch(Window(self._centred(take, take), "middle"))
        shot = self._watch(self._on_strongest(sounds, take, "sound"))
        if not _is_moving(checked(shot)):  # a door, a cough or someone behind the camera
            return self._on_lips(take) or shot
        return shot

    def _on_lips(self, take: range) -> Shot | None:
        """Watch a long take in parts, so that memory does not grow with it."""
        if len(take) > _WATCHED_AT_ONCE:
            parts = (
                take[start:][:_WATCHED_AT_ONCE] for start in range(0, len(take), _WATCHED_AT_ONCE)
            )
            found = [found for part in parts for found in self._lip_utterances(part)[0]]
            if not found:
                return None
            window = self._on_strongest(found, take, "lips")
            closer = self._on_lips(_fit(window.frames, _WATCHED_AT_ONCE // 3, take))
            return closer and replace(
                closer, window=replace(closer.window, other_utterances=window.other_utterances)
            )
        utterances, tracks = self._lip_utterances(take)
        if not utterances:
            return None
        shot = with_speaker(self._on_strongest(utterances, take, "lips"), tracks)
        nearby = _fit(shot.window.frames, len(shot.window.frames) + 2 * _NEARBY, take)
        unseen = len(nearby) - len(shot.speaker.seen_in(nearby))
        return replace(shot, window=replace(shot.window, unseen_nearby=unseen))

    def _lip_utterances(self, frames: range) -> tuple[list[Utterance], list[Track]]:
        tracks = self._tracks(frames)
        motions = (speech.lip_motion(track, frames) for track in tracks)
        return [found for motion in motions for found in speech.seen(motion, frames.start)], tracks

    def _on_strongest(self, utterances: list[Utterance], take: range, centred_by: str) -> Window:
        best, *others = sorted(utterances, key=lambda found: found.strength, reverse=True)
        frames = self._centred(best.frames, take)
        rivals = sum(
            other.strength >= _RIVAL * best.strength and not _overlap(other.frames, frames)
            for other in others
        )
        return Window(frames, centred_by, _overlap(best.frames, take), rivals)

    def _centred(self, target: range, within: range) -> range:
        return _fit(target, self._length or len(target), within)

    def _watch(self, window: Window) -> Shot:
        return with_speaker(window, self._tracks(window.frames))

    def _tracks(self, frames: range) -> list[Track]:
        tracks = self._find_tracks(self._video, frames, False)
        if tracks and all(speech.lip_motion(t, frames).max() < _SURELY_SPEAKING for t in tracks):
            tracks.clear()  # frees their patches first
            return self._find_tracks(self._video, frames, True)  # the speaker may be far smaller
        return tracks


def _fit(target: range, length: int, within: range) -> range:
    """`length` frames centred on `target`, moved and then cut to lie `within`."""
    start = (target.start + target.stop - length) // 2
    start = max(within.start, min(start, within.stop - length))
    return range(start, min(start + length, within.stop))


def _overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def _is_moving(shot: Shot) -> bool:
    return bool(speech.lip_motion(shot.speaker, shot.window.frames).max() >= MOVING_LIPS)
