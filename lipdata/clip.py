"""A clip of mouth crops, and what is known about it."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipdata.arrays import Floats, Mask, Pixels

Audio = NDArray[np.int16]
AUDIO_RATE = 16_000
AUDIO_SAMPLES_PER_FRAME = 640
OFFSET_COLUMN = "sound_offset"
"""A manifest's column for the seconds by which a take's sound is later than its lips."""


class Camera(NamedTuple):
    """The source's format. Width and height are of the upright frame."""

    width: int
    height: int
    fps: float
    codec: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Crop:
    """What one stretch of video becomes. Every array has one entry for each of T frames."""

    frames: Pixels
    """uint8 (T, H, W)."""
    landmarks: Floats
    """float32 (T, 68, 2): x and y in pixels of the upright source frame, before smoothing.
    NaN where no face was tracked at all (precropped clips, LRW's fixed box)."""
    times: Floats
    """float64 (T,): each source frame's time in seconds, as a player shows it."""
    filled: Mask
    """(T,): frames whose landmarks are interpolated."""
    first_frame: int
    """Where the window starts in the source, in frames at 25 fps."""
    length: int
    """The true length. A short clip repeats its last frame after `frames[:length]`."""
    word: tuple[int, int] | None
    """The word is `frames[word[0]:word[1]]`, where known."""
    centred_by: str
    """What placed the window: `given` times, `sound`, `lips`, or the take's `middle`."""
    flags: tuple[str, ...]
    """Quality warnings; empty for a clean clip."""
    quality: dict[str, float]
    """The numbers behind the flags."""
    camera: Camera
    word_duration: float | None = None
    """Seconds, exactly as the corpus states them (LRW's `Duration`)."""
    picture_start: float = 0
    """Seconds from the file's start to its first picture, which `times` and `first_frame` include.
    Clips of release 0.1 count from the first picture, and have 0."""

    def crop_fields(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(Crop)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Clip(Crop):
    """A crop in a dataset, with its label and origin."""

    id: str
    label: str
    class_number: int
    speaker: str | None
    source: str
    """Path relative to the folder that was prepared, with `/`."""
    split: str | None
    start: float | None
    """With `end`, the seconds of the source that a manifest or corpus named."""
    end: float | None
    extra: dict[str, str] = field(default_factory=dict)
    """A manifest's further columns."""
    audio: Audio | None = None
    """int16 (T * 640,), mono at 16 kHz. Frame `n` begins at sample `640 * n`.
    None if the sound was not stored, or the source has none."""


@dataclass(frozen=True)
class Rejection:
    """An input that gave no clip."""

    source: str
    reason: str
    """A short code, such as `no_face`."""
    detail: str
    """What happened and what to do."""
    label: str | None = None
    speaker: str | None = None
    start: float | None = None
    end: float | None = None

    def __str__(self) -> str:
        span = "" if self.start is None else f" at {self.start:g} s"
        return f"{self.source}{span} [{self.reason}] {self.detail}"
