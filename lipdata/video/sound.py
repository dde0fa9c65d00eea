"""One sound track as mono samples. Only the stretches asked for are decoded."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

import av
import numpy as np
from av.audio.stream import AudioStream

from lipdata.arrays import Floats
from lipdata.settings import FPS
from lipdata.video.packets import Packets

RATE = 8000
SAMPLES_PER_FRAME = RATE // FPS
_QUICK_FILTER = {"filter_size": "8", "phase_shift": "5"}
"""Enough to measure speech by, and far quicker to set up and to run than the default."""
_LEAD_SECONDS = 0.1
"""Codecs overlap their packets, so decoding starts a little early."""


class Sound:
    def __init__(self, packets: Packets, origin: float) -> None:
        """`origin` is the container's second at which frame 0 begins."""
        self._packets = packets
        self._origin = origin

    def samples(self, frames: range) -> Floats:
        """Mono samples for these frames, placed by timestamp; silence where there are none."""
        length = len(frames) * SAMPLES_PER_FRAME
        channels = np.zeros((length, 0), np.float32)
        for position, chunk in self._chunks(frames):
            if not channels.size:
                channels = np.zeros((length, chunk.shape[1]), np.float32)
            inside = chunk[max(0, -position) : max(0, length - position)]
            channels[max(0, position) :][: len(inside)] = inside
        return _mixed(channels) if channels.size else np.zeros(length, np.float32)

    def _chunks(self, frames: range) -> Iterator[tuple[int, Floats]]:
        """Arrays of (samples, channels), each with its distance from the first frame."""
        begins, ends = self._origin + frames.start / FPS, self._origin + frames.stop / FPS
        times = self._packets.times
        decoder = cast(AudioStream, self._packets.stream).codec_context
        decoder.flush_buffers()
        resampler = av.AudioResampler("flt", rate=RATE, options=_QUICK_FILTER, threads=1)
        first = max(0, bisect_right(times, begins - _LEAD_SECONDS) - 1)
        position: int | None = None
        for number in range(first, bisect_right(times, ends)):
            stamped = round((times[number] - begins) * RATE)
            if position is None or abs(stamped - position) > SAMPLES_PER_FRAME:
                position = stamped  # timestamps are coarse, so follow them only across real holes
            # A damaged packet, or a change of format, leaves silence: lips then find the speech.
            with suppress(av.FFmpegError, ValueError):
                for decoded in decoder.decode(self._packets.get(number)):
                    for part in resampler.resample(decoded):
                        count = part.samples * part.layout.nb_channels
                        chunk = np.frombuffer(memoryview(part.planes[0]), np.float32, count)
                        yield position, chunk.reshape(part.samples, -1)
                        position += part.samples


def _mixed(channels: Floats) -> Floats:
    """The channels' mean. One in opposite phase to the loudest, as a balanced microphone gives in
    a stereo socket, is turned over first: it would cancel the voice."""
    if not np.isfinite(channels).all():
        channels = np.nan_to_num(channels, posinf=0, neginf=0)
    products = channels.T @ channels
    signs = np.where(products[products.diagonal().argmax()] < 0, -1, 1)
    return channels @ (signs / len(signs)).astype(np.float32)
