"""A picture track's frames in the order shown, each with its time, from any moment on.

A packet that the container calls a key is only a candidate for a place to start. With intra
refresh the decoder gives nothing until the whole picture has been renewed. In an open group of
pictures it drops the frames that lean on the group before. Some files call every packet a key.
"""

import heapq
import math
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import cast

import av
from av.video.frame import PictureType
from av.video.stream import VideoStream

from lipdata.video.base import LONGEST_HOLD
from lipdata.video.packets import Packets

_WAITS_FOR_RECOVERY = ("h264", "hevc")
"""These decoders hold back what they cannot yet decode. The older ones paint it on grey."""


@dataclass
class Decoded:
    frame: av.VideoFrame
    time: float
    """In the container's seconds."""
    damaged: bool


class Decoder:
    def __init__(self, packets: Packets) -> None:
        self._packets = packets
        self._stream = cast(VideoStream, packets.stream)
        self._codec = self._stream.codec_context
        self._codec.thread_count = 1  # The workers already fill the cores.
        # AVI has no display times, and FFmpeg infers them only for the older codecs.
        is_avi = self._stream.container.format.name == "avi"
        self._timed_by_order = is_avi and self._codec.name in ("h264", "hevc")
        self._next_packet = 0
        self.wanted_from = -math.inf
        """Frames shown before this time are left out if no other frame depends on them."""
        self._can_leave_out = self._codec.name == "h264" and not is_avi
        self.failed = False
        """A packet failed since the last frame."""

    def can_skip_to(self, time: float) -> bool:
        """Whether a key packet lies between what has been decoded and `time`."""
        passed = self._keys_until(time)
        return passed > 0 and self._packets.keys[passed - 1] > self._next_packet

    def last_key(self, time: float) -> float:
        """When the last key packet until `time` is shown."""
        passed = self._keys_until(time)
        return self._packets.times[self._packets.keys[passed - 1] if passed else 0]

    def from_start(self) -> Iterator[Decoded]:
        return _without_strays(self._decode(0))

    def from_before(self, time: float) -> Iterator[Decoded]:
        """The frames that `from_start` gives, beginning no later than `time` if any does."""
        keys, position, stride = self._packets.keys, self._keys_until(time) - 1, 1
        while position >= 0 and keys[position] > 0:
            frames = self._decode(keys[position])
            first = next(frames, None)
            if first and self._exact_from(first, keys[position]) <= time + 1e-6:
                return _without_strays(chain([first], frames))
            position, stride = position - stride, 2 * stride
        return self.from_start()

    def _keys_until(self, time: float) -> int:
        return bisect_right(self._packets.keys, time + 1e-6, key=self._packets.times.__getitem__)

    def _exact_from(self, first: Decoded, key: int) -> float:
        """When the frames after a seek stop depending on the packets that were skipped."""
        if first.damaged:
            return math.inf
        if first.frame.pict_type == PictureType.I:
            return first.time
        recovery = first.time - self._packets.times[key]
        if recovery > 0 and self._codec.name in _WAITS_FOR_RECOVERY:
            # After some keys, FFmpeg's first refresh leaves errors that only the second clears.
            return first.time + 2 * recovery
        return math.inf

    def _decode(self, start: int) -> Iterator[Decoded]:
        """A packet that fails marks the next frame as damaged."""
        dropped = self._dropped_after(start) if self._timed_by_order else 0
        self._codec.flush_buffers()
        self._next_packet, self.failed = start, False
        tick = float(self._stream.time_base or 0)
        waiting: list[float] = []
        count = len(self._packets)
        while (number := self._next_packet) <= count:
            self._next_packet += 1
            packet = None  # drains the decoder
            if number < count:
                packet = self._packets.get(number)
                if self._can_leave_out:
                    unwanted = packet.pts is not None and packet.pts * tick < self.wanted_from
                    self._codec.skip_frame = "NONREF" if unwanted else "DEFAULT"
                if number >= start + dropped:
                    heapq.heappush(waiting, self._packets.times[number])
            try:
                frames = self._codec.decode(packet)
            except av.FFmpegError:
                self.failed = True
                continue
            for frame in frames:
                if frame.pts is None or self._timed_by_order:
                    time = heapq.heappop(waiting) if waiting else self._packets.end
                else:
                    time = frame.pts * tick
                    while waiting and waiting[0] <= time:
                        heapq.heappop(waiting)
                damaged, self.failed = self.failed or frame.is_corrupt, False
                yield Decoded(frame, time, damaged)

    def _dropped_after(self, start: int) -> int:
        """How many frames the decoder drops when it starts at this packet.

        They come first or directly after the key frame, so two frames that come out end the count.
        """
        count = 2
        while True:
            numbers = range(start, min(start + count, len(self._packets)))
            self._codec.flush_buffers()
            decoded = 0
            for packet in chain(map(self._packets.get, numbers), [None]):
                with suppress(av.FFmpegError):
                    decoded += len(self._codec.decode(packet))
            if decoded >= 2 or len(numbers) < count:
                return len(numbers) - decoded
            count *= 2


def _without_strays(frames: Iterator[Decoded]) -> Iterator[Decoded]:
    """Leave out a frame that is stamped far ahead of the next, which would hide all that follow."""
    last_time = math.inf
    for decoded in frames:
        if decoded.time > last_time + LONGEST_HOLD and (following := next(frames, None)):
            if following.time > decoded.time - LONGEST_HOLD:
                yield decoded
            decoded = following
        last_time = decoded.time
        yield decoded
