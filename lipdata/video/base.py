"""What every kind of video offers: frame `n` is the picture shown at `n / 25` seconds."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Self

from lipdata.arrays import Floats
from lipdata.clip import Camera, Crop
from lipdata.errors import ClipError, Reason
from lipdata.settings import FPS
from lipdata.video.picture import Picture

MAX_HOURS = 4
MAX_SIDE = 8192
RECENT_BYTES = 64 * 2**20
"""Pictures kept for overlapping windows: 32 frames at 1080p."""
RECENT_FRAMES = 80


class Video(ABC):
    length: int
    """Frames at 25 fps."""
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

    def keep_colour(self) -> None:
        """From now on pictures hold colour too, for `Picture.cut_rgb`. It costs time and memory."""
        if not self._keeps_colour:
            self._keeps_colour = True
            self._recent.clear()

    def pictures(self, frames: Iterable[int]) -> Iterator[Picture]:
        """Any order works; rising order decodes nothing twice."""
        for frame in frames:
            if frame not in self._recent:
                picture = self._picture_at(frame / FPS)
                room = min(RECENT_FRAMES, max(1, RECENT_BYTES // picture.bytes_held))
                while len(self._recent) >= room:
                    del self._recent[next(iter(self._recent))]
                self._recent[frame] = picture
            yield self._recent[frame]

    def frames_of(self, crop: Crop) -> range:
        """The frames that `crop` was cut from."""
        return range(crop.first_frame, crop.first_frame + crop.length)

    def loudness(self, frames: range) -> Floats | None:
        """Power in the speech band during each frame, or None if there is no sound."""
        return None

    def samples(self, frames: range) -> Floats | None:
        """Mono float32 sound at `sound.RATE` during these frames, or None if there is none."""
        return None

    @abstractmethod
    def _picture_at(self, time: float) -> Picture: ...

    def close(self) -> None:
        self._recent.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def shows_later(time: float, earlier: float, later: float) -> bool:
    """Whether, of two neighbouring source frames, the later one stands for `time`.

    The nearer one does, except that a long pause in variable-rate video holds the earlier one.
    """
    return later - time < min(time - earlier, 1 / FPS) - 1e-6 or later <= time


def frame_count(seconds: float) -> int:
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
