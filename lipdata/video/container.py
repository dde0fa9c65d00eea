"""A video file, decoded by PyAV from the last place before what is asked for where that works."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.video.stream import VideoStream

from lipdata.clip import Camera
from lipdata.errors import ClipError, Reason
from lipdata.video.base import LONGEST_HOLD, Video, check_size, shows_later
from lipdata.video.decoder import Decoded, Decoder
from lipdata.video.frames import PictureMaker, rgb_pixels
from lipdata.video.packets import Demuxer, open_container
from lipdata.video.picture import Picture
from lipdata.video.sound import Sound

_SPARE = 4
"""Pictures before the one asked for that are decoded in any case. Each may be only a field."""


class VideoFile(Video):
    _current: Decoded
    _upcoming: Decoded | None

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._shown: tuple[Decoded, Picture] | None = None
        with ExitStack() as cleanup:
            try:
                container = cleanup.enter_context(open_container(path))
            except av.FFmpegError as error:
                raise ClipError(
                    Reason.UNREADABLE,
                    f"It cannot be opened as a video ({error.strerror}). Copy or export it again.",
                ) from error
            demuxer = Demuxer(path, container)
            cleanup.callback(demuxer.close)
            self._read_first_frame(demuxer)
            self._cleanup = cleanup.pop_all()

    def _read_first_frame(self, demuxer: Demuxer) -> None:
        packets = demuxer.video
        stream = cast(VideoStream, packets.stream)
        codec = stream.codec_context
        check_size(codec.width, codec.height)
        self._decoder = Decoder(packets)
        self._play(self._decoder.from_start())
        first = self._asked = self._current.time
        self._zero = min(demuxer.start, first)
        pixel_aspect = stream.sample_aspect_ratio or codec.sample_aspect_ratio
        self._make_picture = PictureMaker(self._current.frame, pixel_aspect, codec.color_trc)
        times = np.sort(packets.times)
        steps = np.diff(times)
        steps = steps[steps <= LONGEST_HOLD]
        rate = len(steps) / (steps.sum() or 1)
        # The last packet often has no duration of its own.
        has_duration = 0 != packets.end - times[-1] <= LONGEST_HOLD
        end = packets.end if has_duration else times[-1] + (1 / rate if rate else 0)
        shown = np.r_[first, times[(times > first) & (times < end)]]
        self._times = array("d", shown.tobytes())
        self.picture_start = first - self._zero
        self._lay_out(shown - self._zero, end - self._zero)
        self.truncated = demuxer.truncated
        width, height = self._make_picture.width, self._make_picture.height
        self.camera = Camera(width, height, round(float(rate), 2), codec.name)
        origin = self._zero + self.time_of(0)
        self._sounds = [Sound(track, origin) for track in demuxer.audio]

    def decoding_starts(self, frame: int) -> int:
        key = self._decoder.last_key(self._zero + self.time_of(frame))
        return self.frame_at(key - self._zero)

    def _picture_at(self, time: float) -> Picture:
        time = max(time, self.picture_start) + self._zero
        self._decoder.wanted_from = self._times[max(0, bisect_right(self._times, time) - _SPARE)]
        if time < self._asked - 1e-6 or self._decoder.can_skip_to(time):
            self._play(self._decoder.from_before(time))
        self._asked = time
        while self._upcoming and shows_later(time, self._current.time, self._upcoming.time):
            self._current, self._upcoming = self._upcoming, next(self._frames, None)
        picture = self._picture_of(self._current)
        if self._upcoming is None and self._decoder.failed:
            return replace(picture, damaged=True)
        return picture

    def _picture_of(self, decoded: Decoded) -> Picture:
        """A frame that is shown several times is converted once."""
        if self._shown and self._shown[0] is decoded:
            picture = self._shown[1]
        else:
            picture = self._make_picture(decoded.frame, decoded.time - self._zero, decoded.damaged)
        if self._keeps_colour and picture.rgb is None:
            picture = replace(picture, rgb=rgb_pixels(decoded.frame, self._make_picture.transfer))
        self._shown = decoded, picture
        return picture

    def _play(self, frames: Iterator[Decoded]) -> None:
        first = next(frames, None)
        if first is None:
            raise ClipError(
                Reason.UNREADABLE, "None of its frames can be decoded. Copy or export it again."
            )
        self._frames, self._current, self._upcoming = frames, first, next(frames, None)

    def close(self) -> None:
        super().close()
        self._frames = iter(())  # frees the decoder's frames
        self._cleanup.close()
