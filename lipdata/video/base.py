"""What every kind of video offers: frame `n` is the picture shown at `n / 25` seconds.

Seconds are a player's, and count from the start of the file. Where the first picture falls between
two frames, all frames move with it by up to 0.02 s, so that 25 fps video repeats and drops none.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from lipdata.arrays import Floats
from lipdata.clip import Camera, Crop
from lipdata.errors import ClipError, Reason
from lipdata.settings import FPS
from lipdata.video.picture import Picture
from lipdata.video.ranges import overlap, widened
from lipdata.video.sound import RATE, Sound

MAX_HOURS = 4
MAX_SIDE = 8192
LONGEST_HOLD = 10
"""Seconds for which a picture may stand. A longer wait for the next is a jump of the clock."""
RECENT_BYTES, RECENT_FRAMES = 84 * 2**20, 128
"""The pictures that are kept, since going back means decoding again: 42 frames at 1080p."""


class Video(ABC):
    length: int
    """Frames at 25 fps."""
    stretches: list[range]
    """The frames for which there are pictures. Any other frame gives a neighbouring picture."""
    camera: Camera
    picture_start = 0.0
    """Seconds from the start of the file, where its sound may begin, to its first picture."""
    truncated = False
    """The file ends before its header says that it does."""
    shows_mouth_only = False
    """The format itself says that the pictures are mouth crops."""

    def __init__(self) -> None:
        self._recent: dict[int, Picture] = {}
        self._keeps_colour = False
        self._sounds: list[Sound] = []

    def keep_colour(self) -> None:
        """From now on pictures hold colour too, for `Picture.cut_rgb`. It costs time and memory."""
        if not self._keeps_colour:
            self._keeps_colour = True
            self._recent.clear()

    def pictures(self, frames: Iterable[int]) -> Iterator[Picture]:
        """Any order works; rising order decodes nothing twice."""
        for frame in frames:
            if frame not in self._recent:
                picture = self._picture_at(self.time_of(frame)).for_keeping()
                while len(self._recent) >= _room_for(picture):
                    del self._recent[next(iter(self._recent))]
                self._recent[frame] = picture
            yield self._recent[frame]

    def glance(self, frame: int) -> Picture:
        """A coarse picture, which costs little beyond decoding it and displaces no recent one."""
        if frame in self._recent:
            return self._recent[frame]
        picture = self._picture_at(self.time_of(frame))
        if len(self._recent) < _room_for(picture) // 2:
            self._recent[frame] = picture.for_keeping()
        return picture.coarse()

    def preload(self, window: range, context: int) -> None:
        """If a window must be decoded again, do that once, with `context` frames on each side."""
        if all(frame in self._recent for frame in window):
            return
        frames = overlap(widened(window, context), range(self.length))
        if all(len(frames) <= _room_for(picture) for picture in self._recent.values()):
            for frame, picture in zip(frames, self.pictures(frames), strict=True):
                del self._recent[frame]
                self._recent[frame] = picture  # It is now the last to be dropped.

    @property
    def sound_tracks(self) -> range:
        return range(len(self._sounds))

    @property
    def first_frame(self) -> int:
        """The frame that the first picture stands for."""
        return round(self.picture_start * FPS)

    def time_of(self, frame: int) -> float:
        return self.picture_start + (frame - self.first_frame) / FPS

    def frame_at(self, seconds: float) -> int:
        """The frame that a time in a manifest or a corpus's list means."""
        return self._nearest_frame(seconds)

    def _nearest_frame(self, seconds: float) -> int:
        return self.first_frame + round((seconds - self.picture_start) * FPS)

    def frames_of(self, crop: Crop) -> range:
        """The frames that `crop` was cut from. Release 0.1 counted them from the first picture."""
        first = crop.first_frame + self.first_frame - round(crop.picture_start * FPS)
        return range(first, first + crop.length)

    def decoding_starts(self, frame: int) -> int:
        """The first frame that is decoded on the way to `frame`. Those between cost little more."""
        return frame

    def pictured(self, frames: range) -> list[range]:
        """The parts of `frames` for which there are pictures."""
        return [part for stretch in self.stretches if (part := overlap(stretch, frames))]

    def samples(self, frames: range, track: int = 0, rate: int = RATE) -> Floats:
        """float32 (sources, samples) from one of `sound_tracks`."""
        return self._sounds[track].samples(frames, rate)

    @abstractmethod
    def _picture_at(self, time: float) -> Picture: ...

    def _lay_out(self, times: Floats, end: float, longest_hold: float = LONGEST_HOLD) -> None:
        """Set `length` and `stretches` from the pictures' rising times, and the end of the last."""
        self.length = self.first_frame + _frame_count(end - self.picture_start)
        jumps = np.flatnonzero(np.diff(times) > longest_hold)
        starts = [self._nearest_frame(time) for time in times[[0, *jumps + 1]].tolist()]
        stops = [*(self._nearest_frame(time) + 1 for time in times[jumps].tolist()), self.length]
        self.stretches = list(map(range, starts, stops))

    def close(self) -> None:
        self._recent.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _room_for(picture: Picture) -> int:
    return min(RECENT_FRAMES, max(1, RECENT_BYTES // picture.bytes_held))


def shows_later(time: float, earlier: float, later: float) -> bool:
    """Whether, of two neighbouring source frames, the later one stands for `time`.

    The nearer one does, except that a long pause in variable-rate video holds the earlier one.
    """
    return later - time < min(time - earlier, 1 / FPS) - 1e-6 or later <= time


def _frame_count(seconds: float) -> int:
    if seconds > MAX_HOURS * 3600:
        raise ClipError(
            Reason.TOO_LARGE,
            f"It lasts {seconds / 3600:.1f} hours and the limit is {MAX_HOURS}. Cut it into parts.",
        )
    return max(1, round(seconds * FPS))


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise ClipError(
            Reason.TOO_LARGE,
            f"Its frames are {width}x{height} and the limit is {MAX_SIDE} a side. Scale it down.",
        )
