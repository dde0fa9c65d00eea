"""One sound track's samples. Only the stretches asked for are decoded."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import cast

import av
import numpy as np
from av.audio.stream import AudioStream

from lipdata.arrays import Floats
from lipdata.settings import FPS
from lipdata.video.av_releases import float_resampler
from lipdata.video.packets import Packets

RATE = 8000
SAMPLES_PER_FRAME = RATE // FPS
_QUICK_FILTER = {"filter_size": "8", "phase_shift": "5"}
"""Enough to measure speech by, and far quicker to set up and to run than the default."""
_RELATED, _AUDIBLE_SHARE = 0.5, 1e-3
"""The correlation of channels that carry one sound, and the least power of one that counts."""
_LEAD_SECONDS = 0.1
"""Codecs overlap their packets, so decoding starts a little early."""
_HOLE_SECONDS = 0.009
"""Timestamps are coarse, so they are followed only where the samples stray further from them."""


class Sound:
    def __init__(self, packets: Packets, origin: float) -> None:
        """`origin` is the container's second at which frame 0 begins."""
        self._packets = packets
        self._origin = origin
        self._decoder = cast(AudioStream, packets.stream).codec_context
        self._tick = float(packets.stream.time_base or 0)

    def samples(self, frames: range, rate: int = RATE) -> Floats:
        """(sources, samples), placed by timestamp; silence where there are none.

        Channels that carry one sound are one source. Others, such as a microphone on the left and
        prompts on the right, are a source each.
        """
        begins = self._origin + frames.start / FPS
        length = len(frames) * rate // FPS
        runs = self._runs(begins, begins + len(frames) / FPS)
        count = max((run[0].layout.nb_channels for _, run in runs), default=1)
        channels = np.zeros((length, count), np.float32)
        for time, run in runs:
            position = round((time - begins) * rate)
            # A change of format in mid-run leaves silence.
            with suppress(av.FFmpegError, ValueError):
                for chunk in _resampled(run, rate):
                    inside = chunk[max(0, -position) : max(0, length - position)]
                    channels[max(0, position) :][: len(inside)] = inside
                    position += len(chunk)
        return _sources(channels)

    def _runs(self, begins: float, ends: float) -> list[tuple[float, list[av.AudioFrame]]]:
        """The decoded sound between holes, each run with its time."""
        times = self._packets.times
        self._decoder.flush_buffers()
        first = max(0, bisect_right(times, begins - _LEAD_SECONDS) - 1)
        runs: list[tuple[float, list[av.AudioFrame]]] = []
        due = -math.inf
        for number in range(first, bisect_right(times, ends)):
            try:
                decoded = self._decoder.decode(self._packets.get(number))
            except av.FFmpegError:  # A damaged packet leaves a hole.
                continue
            if not decoded:
                continue
            # A decoder drops its codec's lead-in, and its timestamp says where the rest begins.
            stamp = decoded[0].pts
            time = times[number] if stamp is None else stamp * self._tick
            if abs(time - due) > _HOLE_SECONDS:
                due = time
                runs.append((due, []))
            for frame in decoded:
                due += frame.samples / frame.sample_rate
            runs[-1][1].extend(decoded)
        return runs


def _resampled(run: list[av.AudioFrame], rate: int) -> Iterator[Floats]:
    """Arrays of (samples, channels), about a second at a time."""
    options = _QUICK_FILTER if rate == RATE else None
    resampler = float_resampler(rate, options)
    for frame in chain(_seconds(run), [None]):
        for part in resampler.resample(frame):
            yield part.to_ndarray().reshape(part.samples, -1)


def _seconds(run: list[av.AudioFrame]) -> Iterator[av.AudioFrame | None]:
    """The frames joined, since a call of the resampler costs more than one frame's samples do."""
    queue = av.AudioFifo()
    for frame in run:
        frame.pts = None  # The queue refuses timestamps that were rounded.
        queue.write(frame)
        if queue.samples >= frame.sample_rate or frame is run[-1]:
            yield queue.read()


def _sources(channels: Floats) -> Floats:
    products = channels.T @ channels
    if not np.isfinite(products).all():
        return _sources(np.nan_to_num(channels).clip(-1, 1))
    power = products.diagonal()
    loudest = power.argmax()
    is_unrelated = np.square(products[loudest]) < _RELATED**2 * power * power[loudest]
    if (is_unrelated & (power > _AUDIBLE_SHARE * power[loudest])).any():
        return channels.T
    # A balanced microphone in a stereo socket gives opposite phases, which would cancel.
    signs = np.where(products[loudest] < 0, -1, 1)
    return (channels @ (signs / len(signs)).astype(np.float32))[None]
