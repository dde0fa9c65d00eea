"""What a recording sounds like, frame by frame: how loud, whether voiced, and its timbre."""

from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.settings import FPS
from lipdata.video import Video
from lipdata.video.sound import RATE, SAMPLES_PER_FRAME

_HEARD_AT_ONCE = 10 * FPS
_TAPER = np.hanning(SAMPLES_PER_FRAME).astype(np.float32)
_HERTZ = np.fft.rfftfreq(2 * SAMPLES_PER_FRAME, 1 / RATE)
_BAND_EDGES = np.searchsorted(_HERTZ, np.geomspace(125 + 700, 3800 + 700, 15) - 700)
"""Even steps of the mel scale. Mains hum and handling noise lie below."""
_PERIODS = slice(RATE // 500, RATE // 70)
"""In samples: the pitch of any voice."""
_TAPER_ECHO = np.correlate(_TAPER, _TAPER, "full")[SAMPLES_PER_FRAME - 1 :][_PERIODS] / (
    _TAPER @ _TAPER
)
SILENCE_DB = -90
_SILENCE = 10 ** (SILENCE_DB / 10)


class Heard(NamedTuple):
    level: Floats
    """Decibels."""
    voicing: Floats
    """Near 1 for a vowel, and far less for a breath, a cough or a click."""
    timbre: Floats
    """Decibels in each of 14 bands."""

    def part(self, frames: range) -> "Heard":
        """These rows, with silence for those that lie outside."""
        rows = np.arange(frames.start, frames.stop)
        outside = (rows < 0) | (rows >= len(self.level))
        level, voicing, timbre = (values.take(rows, axis=0, mode="clip") for values in self)
        level[outside], voicing[outside], timbre[outside] = SILENCE_DB, 0, SILENCE_DB
        return Heard(level, voicing, timbre)


def listen(video: Video, frames: range, track: int) -> list[Heard]:
    """Each source on one of the video's `sound_tracks`. `frames` may reach beyond its pictures."""
    parts = []
    for start in range(0, len(frames), _HEARD_AT_ONCE):
        sources = video.samples(frames[start:][:_HEARD_AT_ONCE], track)
        parts.append([_analyse(source.reshape(-1, SAMPLES_PER_FRAME)) for source in sources])
    # Where the channels were one source, it stands for each of them.
    return [
        _joined([part[source % len(part)] for part in parts])
        for source in range(max(map(len, parts)))
    ]


def _joined(parts: list[Heard]) -> Heard:
    return Heard(*map(np.concatenate, zip(*parts, strict=True)))


def _analyse(frames: Floats) -> Heard:
    power = np.square(np.abs(np.fft.rfft(frames * _TAPER, 2 * SAMPLES_PER_FRAME)))
    power[:, : _BAND_EDGES[0]] = 0
    bands = np.add.reduceat(power, _BAND_EDGES, axis=1)[:, :-1] + _SILENCE
    echo = np.fft.irfft(power)
    voicing = (echo[:, _PERIODS] / _TAPER_ECHO).max(axis=1) / (echo[:, 0] + _SILENCE)
    return Heard(10 * np.log10(bands.sum(axis=1)), voicing, 10 * np.log10(bands, dtype=np.float32))
