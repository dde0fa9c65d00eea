"""A few seconds of a source, as a video that every browser plays.

It is read as the cropper reads it. So any codec, a folder of images and a sitting of an hour all
work, and frame numbers mean the same here as in a clip.
"""

import base64
import io
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer

from lipdata.arrays import Floats
from lipdata.clip import Crop
from lipdata.settings import FPS
from lipdata.video import Video
from lipdata.video.ranges import centred

_LONGEST_SIDE = 640
_RATE = 24_000
_REACH, _SHORT_REACH = 2 * FPS, FPS
"""Frames shown on each side of the window. Large pictures get fewer, since they decode slowly."""
_LARGE_PICTURE = 1280 * 720
_MOST_FRAMES = 20 * FPS
_FAINTEST = 0.02
"""A quiet voice is made louder, but the hiss of a silent take is not."""
_QUICK_VP8 = {"deadline": "realtime", "cpu-used": "-8", "lag-in-frames": "0", "qmax": "20"}


@dataclass(frozen=True)
class Excerpt:
    """Each pair is a first frame and the frame after the last, numbered as in the source."""

    uri: str
    shown: tuple[int, int]
    whole: tuple[int, int]
    origin: float
    """The second at which frame 0 is shown."""
    loudness: list[float] | None
    """From 0 to 1, for each frame shown. None if the source has no sound."""
    width: int
    height: int
    """Of the source's frames."""


def excerpt(video: Video, window: range, around: int | None = None) -> Excerpt:
    """The window and its surroundings, or as many frames `around` another frame."""
    width, height = video.camera.width, video.camera.height
    reach = _SHORT_REACH if width * height > _LARGE_PICTURE else _REACH
    whole = range(video.first_frame, video.length)
    middle = window if around is None else range(around, around + 1)
    frames = centred(middle, min(len(window) + 2 * reach, _MOST_FRAMES), whole)
    samples = _sound(video, frames)
    buffer = io.BytesIO()
    with av.open(buffer, "w", "webm") as container:
        _encode(container, video, frames, samples)
    return Excerpt(
        "data:video/webm;base64," + base64.b64encode(buffer.getvalue()).decode("ascii"),
        (frames.start, frames.stop),
        (whole.start, whole.stop),
        video.time_of(0),
        None if samples is None else _loudness(samples),
        width,
        height,
    )


def placement(crop: Crop, window: range) -> dict[str, object]:
    """Where a crop lies in its source: the window's and the word's frames, and each mouth's box."""
    mouths = crop.landmarks[: crop.length, 48:]
    boxes = np.hstack([mouths.min(axis=1), mouths.max(axis=1)])
    return {
        "window": (window.start, window.stop),
        "word": crop.word and [window.start + frame for frame in crop.word],
        "mouths": boxes.round().tolist() if np.isfinite(boxes).all() else None,
    }


def _sound(video: Video, frames: range) -> Floats | None:
    """All tracks and channels together, since any of them may hold the voice."""
    if not video.sound_tracks:
        return None
    mixed = np.vstack([video.samples(frames, track, _RATE) for track in video.sound_tracks]).sum(0)
    return (0.8 * mixed / max(np.abs(mixed).max(), _FAINTEST)).astype(np.float32)


def _loudness(samples: Floats) -> list[float]:
    return np.abs(samples).reshape(-1, _RATE // FPS).max(axis=1).astype(float).round(2).tolist()


def _encode(container: OutputContainer, video: Video, frames: range, sound: Floats | None) -> None:
    sides = video.camera.width, video.camera.height
    shrink = max(1, max(sides) / _LONGEST_SIDE)
    pictures = container.add_stream("libvpx", FPS, _QUICK_VP8)
    assert isinstance(pictures, av.VideoStream)
    encoder = pictures.codec_context
    encoder.width, encoder.height = (max(1, round(side / shrink)) for side in sides)
    encoder.bit_rate, encoder.gop_size, encoder.thread_count = 2_000_000, FPS, 1
    if sound is not None:
        voice = container.add_stream("libopus", _RATE, {"compression_level": "0"}, layout="mono")
        block = av.AudioFrame.from_ndarray(sound[None], "flt", "mono")
        block.sample_rate, block.pts, block.time_base = _RATE, 0, Fraction(1, _RATE)
        container.mux([*voice.encode(block), *voice.encode()])
    video.keep_colour()
    for number, picture in enumerate(video.pictures(frames)):
        frame = av.VideoFrame.from_ndarray(picture.cut_rgb(picture.region(shrink)), "rgb24")
        frame.pts, frame.time_base = number, Fraction(1, FPS)
        container.mux(pictures.encode(frame))
    container.mux(pictures.encode())
