"""How loud a recording is during each frame. Only the stretches asked for are decoded."""

from bisect import bisect_right
from contextlib import suppress
from typing import cast

import av
import numpy as np
from av.audio.stream import AudioStream

from lipdata.arrays import Floats
from lipdata.settings import FPS
from lipdata.video.packets import Packets

RATE = 8000
_SAMPLES_PER_FRAME = RATE // FPS
_SPEECH_BAND = slice(125 // FPS, 3800 // FPS)
"""Spectrum bins, one for each 25 Hz. Mains hum and handling noise lie below."""
_TAPER = np.hanning(_SAMPLES_PER_FRAME).astype(np.float32)
_FRAMES_AT_ONCE = 60 * FPS
_LEAD_SECONDS = 0.1
"""Codecs overlap their packets, so decoding starts a little early."""


class Sound:
    def __init__(self, packets: Packets, origin: float, length: int) -> None:
        self._packets = packets
        self._origin = origin
        self._power = np.full(length, np.nan)

    def loudness(self, frames: range) -> Floats:
        for start in frames[::_FRAMES_AT_ONCE]:
            part = slice(start, min(start + _FRAMES_AT_ONCE, frames.stop))
            if np.isnan(self._power[part]).any():
                samples = self.samples(start, part.stop).reshape(-1, _SAMPLES_PER_FRAME)
                spectrum = np.fft.rfft(samples * _TAPER)[:, _SPEECH_BAND]
                self._power[part] = np.square(np.abs(spectrum)).mean(axis=1)
        return self._power[frames.start : frames.stop]

    def samples(self, start: int, stop: int) -> Floats:
        """Mono samples for these frames, placed by timestamp; silence where there are none."""
        begins, ends = self._origin + start / FPS, self._origin + stop / FPS
        times = self._packets.times
        decoder = cast(AudioStream, self._packets.stream).codec_context
        decoder.flush_buffers()
        to_mono = av.AudioResampler("flt", "mono", RATE)
        samples = np.zeros((stop - start) * _SAMPLES_PER_FRAME, np.float32)
        first = max(0, bisect_right(times, begins - _LEAD_SECONDS) - 1)
        position: int | None = None
        for number in range(first, bisect_right(times, ends)):
            stamped = round((times[number] - begins) * RATE)
            if position is None or abs(stamped - position) > _SAMPLES_PER_FRAME:
                position = stamped  # timestamps are coarse, so follow them only across real holes
            # A damaged packet, or a change of format, leaves silence: lips then find the speech.
            with suppress(av.FFmpegError, ValueError):
                for decoded in decoder.decode(self._packets.get(number)):
                    for mono in to_mono.resample(decoded):
                        chunk = np.frombuffer(memoryview(mono.planes[0]), np.float32, mono.samples)
                        inside = chunk[max(0, -position) : max(0, len(samples) - position)]
                        samples[max(0, position) :][: len(inside)] = inside
                        position += len(chunk)
        return np.nan_to_num(samples, posinf=0, neginf=0)
