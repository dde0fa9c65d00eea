"""What a sitting sounds like, frame by frame: how loud, whether voiced, and its timbre."""

import base64
import io
import wave
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.settings import FPS
from lipdata.video import Video
from lipdata.video.sound import RATE

_PER_FRAME = RATE // FPS
_HEARD_AT_ONCE = 60 * FPS
_TAPER = np.hanning(_PER_FRAME)
_HERTZ = np.fft.rfftfreq(2 * _PER_FRAME, 1 / RATE)
_BAND_EDGES = np.searchsorted(_HERTZ, np.geomspace(125 + 700, 3800 + 700, 15) - 700)
"""Even steps of the mel scale. Mains hum and handling noise lie below."""
_PERIODS = slice(RATE // 500, RATE // 70)
"""In samples: the pitch of any voice."""
_TAPER_ECHO = np.correlate(_TAPER, _TAPER, "full")[_PER_FRAME - 1 :][_PERIODS] / (_TAPER @ _TAPER)
_SILENCE = 1e-9


class Heard(NamedTuple):
    level: Floats
    """Decibels."""
    voicing: Floats
    """Near 1 for a vowel, and far less for a breath, a cough or a click."""
    timbre: Floats
    """Decibels in each of 14 bands."""


def listen(video: Video) -> Heard | None:
    """None if the video has no sound track."""
    parts = []
    for start in range(0, video.length, _HEARD_AT_ONCE):
        samples = video.samples(range(start, min(start + _HEARD_AT_ONCE, video.length)))
        if samples is None:
            return None
        parts.append(_analyse(samples.reshape(-1, _PER_FRAME)))
    return Heard(*map(np.concatenate, zip(*parts, strict=True)))


def _analyse(frames: Floats) -> Heard:
    power = np.square(np.abs(np.fft.rfft(frames * _TAPER, 2 * _PER_FRAME)))
    power[:, : _BAND_EDGES[0]] = 0
    bands = np.add.reduceat(power, _BAND_EDGES, axis=1)[:, :-1] + _SILENCE
    echo = np.fft.irfft(power)
    voicing = (echo[:, _PERIODS] / _TAPER_ECHO).max(axis=1) / (echo[:, 0] + _SILENCE)
    return Heard(10 * np.log10(bands.sum(axis=1)), voicing, 10 * np.log10(bands, dtype=np.float32))


def sound_uri(video: Video, frames: range) -> str | None:
    """These frames' sound, at full volume, for a page."""
    samples = video.samples(frames)
    if samples is None:
        return None
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 1, RATE, 0, "NONE", ""))
        scaled = 128.5 + 126 * samples / max(np.abs(samples).max(), 1e-3)
        file.writeframes(scaled.astype(np.uint8).tobytes())
    return "data:audio/wav;base64," + base64.b64encode(buffer.getvalue()).decode("ascii")
