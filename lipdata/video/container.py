"""A video file, decoded by PyAV from the last key frame before what is asked for."""

import heapq
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import av
from av.video.stream import VideoStream

from lipdata.arrays import Floats
from lipdata.clip import Camera
from lipdata.errors import ClipError, Reason
from lipdata.video.base import Video, check_size, frame_count, shows_later
from lipdata.video.frames import PictureMaker, rgb_pixels
from lipdata.video.packets import Demuxer, open_container
from lipdata.video.picture import Picture
from lipdata.video.sound import Sound


@dataclass
class _Decoded:
    frame: av.VideoFrame
    time: float
    damaged: bool
    picture: Picture | None = None


class VideoFile(Video):
    _current: _Decoded
    _upcoming: _Decoded | None

    def __init__(self, path: Path) -> None:
        super().__init__()
        with ExitStack() as cleanup:
            try:
                container = cleanup.enter_context(open_container(path))
            except av.FFmpegError as error:
                raise ClipError(
                    Reason.UNREADABLE,
                    f"It cannot be opened as a video ({error.strerror}). Copy or export it again.",
                ) from error
            self._demuxer = Demuxer(path, container)
            cleanup.callback(self._demuxer.close)
            # AVI has no display times, and FFmpeg infers them only for the older codecs.
            codec = self._demuxer.video.stream.codec_context.name
            self._stamps_in_decode_order = container.format.name == "avi" and codec in (
                "h264",
                "hevc",
            )
            self._read_first_frame()
            self._cleanup = cleanup.pop_all()

    def _read_first_frame(self) -> None:
        self._packets = self._demuxer.video
        self._stream = stream = cast(VideoStream, self._packets.stream)
        check_size(stream.width, stream.height)
        stream.thread_count = 1  # workers already fill the cores
        self._start_at(0)
        self._origin = self._current.time
        self._asked = self._origin
        self._make_picture = PictureMaker(self._current.frame, stream.sample_aspect_ratio)
        times = self._packets.times
        rate = (len(times) - 1) / (max(times) - min(times) or 1)
        # The last packet often has no duration of its own.
        end = self._packets.end + (1 / rate if rate and self._packets.end == max(times) else 0)
        self.length = frame_count(end - self._origin)
        self.truncated = self._demuxer.truncated
        width, height = self._make_picture.width, self._make_picture.height
        self.camera = Camera(width, height, round(rate, 2), stream.codec_context.name)
        audio = self._demuxer.audio
        self._sound = Sound(audio, self._origin, self.length) if audio else None

    def loudness(self, frames: range) -> Floats | None:
        return self._sound.loudness(frames) if self._sound else None

    def samples(self, frames: range) -> Floats | None:
        return self._sound.samples(frames.start, frames.stop) if self._sound else None

    def _picture_at(self, time: float) -> Picture:
        time += self._origin
        keys = self._packets.keys
        passed = bisect_right(keys, time, key=self._packets.times.__getitem__)
        entry = keys[passed - 1] if passed else 0
        if time < self._asked or entry > self._next_packet:
            self._start_at(entry)
        self._asked = time
        while self._upcoming and shows_later(time, self._current.time, self._upcoming.time):
            self._current, self._upcoming = self._upcoming, next(self._frames, None)
        shown = self._current
        if shown.picture is None:
            shown.picture = self._make_picture(
                shown.frame, shown.time - self._origin, shown.damaged
            )
        if self._keeps_colour and shown.picture.rgb is None:
            shown.picture = replace(shown.picture, rgb=rgb_pixels(shown.frame))
        if self._upcoming is None and self._failed:
            return replace(shown.picture, damaged=True)
        return shown.picture

    def _start_at(self, packet: int) -> None:
        self._stream.codec_context.flush_buffers()
        self._next_packet = packet
        self._failed = False
        self._frames = self._decode()
        first = next(self._frames, None)
        if first is None:
            raise ClipError(
                Reason.UNREADABLE, "None of its frames can be decoded. Copy or export it again."
            )
        self._current = first
        self._upcoming = next(self._frames, None)

    def _decode(self) -> Iterator[_Decoded]:
        """Frames in the order shown. A packet that fails marks the next frame as damaged."""
        tick = float(self._stream.time_base or 0)
        waiting: list[float] = []
        while (number := self._next_packet) <= len(self._packets):
            self._next_packet += 1
            packet = None  # drains the decoder
            if number < len(self._packets):
                packet = self._packets.get(number)
                heapq.heappush(waiting, self._packets.times[number])
            try:
                frames = self._stream.codec_context.decode(packet)
            except av.FFmpegError:
                self._failed = True
                continue
            for frame in frames:
                earliest = heapq.heappop(waiting) if waiting else self._packets.end
                by_order = frame.pts is None or self._stamps_in_decode_order
                time = earliest if by_order else (frame.pts or 0) * tick
                damaged, self._failed = self._failed or frame.is_corrupt, False
                yield _Decoded(frame, time, damaged)

    def close(self) -> None:
        super().close()
        # The generator refers back to this object, and would keep the decoder's frames alive.
        self._frames = iter(())
        self._cleanup.close()
