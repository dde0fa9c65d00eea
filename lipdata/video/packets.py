"""A container's packets, listed once and then fetched by number.

Headers lie about length and FFmpeg's seeking is inexact in MPG, TS and a browser's WebM. Reading
packets without decoding them costs almost nothing, and is exact in every container.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from lipdata.errors import ClipError, Reason
from lipdata.video.av_releases import LENIENT_TAGS

# Playlist formats (concat, HLS, DASH) are absent on purpose: they open other files and URLs.
_SAFE_FORMATS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,asf,flv,ogg,mxf,dv",
    "protocol_whitelist": "file",
}
_SELF_DESCRIBING = (".mp4", ".m4v", ".mov")
_WITHOUT_TRIAL_DECODING = {"format_whitelist": "mov", "codec_whitelist": "none"}
"""FFmpeg decodes a first frame to learn about a stream, though these files' headers tell enough."""
_KEPT_BYTES = 6 * 2**20
_PACKET_OVERHEAD = 1024
_SHORTFALL_SECONDS = 0.2
_CLOCK_RESET_SECONDS = 2
_REORDERING_SECONDS = 0.15
_MAX_SOUND_TRACKS = 8


def open_container(path: Path) -> InputContainer:
    if path.suffix.lower() in _SELF_DESCRIBING:
        with suppress(av.FFmpegError):  # It may be another format under this name.
            return _open(path, _WITHOUT_TRIAL_DECODING)
    return _open(path, {})


def _open(path: Path, options: dict[str, str]) -> InputContainer:
    # An absolute path, or "take:1.mp4" would name a protocol.
    return av.open(str(path.absolute()), container_options=_SAFE_FORMATS | options, **LENIENT_TAGS)


def _demux(container: InputContainer, streams: list[Stream]) -> Iterator[av.Packet[Any]]:
    # A cut file may end in an error, which `Demuxer.truncated` accounts for. PyAV raises
    # IndexError after the last packet when a stream appeared in mid-file.
    with suppress(av.FFmpegError, IndexError):
        yield from (packet for packet in container.demux(streams) if packet.size)


class Packets:
    """One stream's packets. The latest are kept, so a small file is read only once."""

    def __init__(self, path: Path, stream: Stream) -> None:
        self.stream = stream
        self.times = array("d")
        """When each packet is shown, in the container's seconds."""
        self.keys: list[int] = []
        """Numbers of the packets that the container calls keys."""
        self.end = float("-inf")
        self._path = path
        self._tick = float(stream.time_base or 0)
        self._kept: dict[int, av.Packet[Any]] = {}
        self._kept_bytes = 0
        self._reopened: InputContainer | None = None
        self._unread: Iterator[tuple[int, av.Packet[Any]]] = iter(())
        self._last_read = -1

    def __len__(self) -> int:
        return len(self.times)

    def add(self, packet: av.Packet[Any]) -> None:
        stamp = packet.dts if packet.pts is None else packet.pts
        time = max(self.end, 0) if stamp is None else stamp * self._tick
        number = len(self.times)
        if number and time < self.times[-1] - _CLOCK_RESET_SECONDS and packet.is_keyframe:
            raise ClipError(
                Reason.UNREADABLE,
                "Its clock restarts in mid-file, as when files are joined byte by byte. "
                "Use the separate files, or export it again.",
            )
        if packet.is_keyframe:
            self.keys.append(number)
        if not packet.is_discard:  # trimmed away by an edit list
            self.end = max(self.end, time + (packet.duration or 0) * self._tick)
        self._keep(number, packet)
        self.times.append(time)

    def get(self, number: int) -> av.Packet[Any]:
        if number in self._kept:
            return self._kept[number]
        if self._reopened is None or number <= self._last_read:
            self.close()
            self._reopened = open_container(self._path)
            streams = [self._reopened.streams[self.stream.index]]
            self._unread = enumerate(_demux(self._reopened, streams))
        while number not in self._kept:
            following = next(self._unread, None)
            if following is None:
                raise ClipError(Reason.UNREADABLE, "It changed while it was read. Run again.")
            self._last_read = following[0]
            self._keep(*following)
        return self._kept[number]

    def _keep(self, number: int, packet: av.Packet[Any]) -> None:
        while self._kept and self._kept_bytes > _KEPT_BYTES:
            self._kept_bytes -= self._kept.pop(next(iter(self._kept))).size + _PACKET_OVERHEAD
        self._kept[number] = packet
        self._kept_bytes += packet.size + _PACKET_OVERHEAD

    def close(self) -> None:
        self._kept.clear()
        self._kept_bytes = 0
        self._unread = iter(())
        if self._reopened is not None:
            self._reopened.close()


class Demuxer:
    """The packets of a file's picture and sound."""

    def __init__(self, path: Path, container: InputContainer) -> None:
        moving = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        if not moving or moving[0].codec_context is None:
            raise ClipError(Reason.UNREADABLE, "It has no video track that can be decoded.")
        audible = [stream for stream in container.streams.audio if stream.codec_context]
        self.video = Packets(path, moving[0])
        self.audio = [Packets(path, stream) for stream in audible[:_MAX_SOUND_TRACKS]]
        by_index = {found.stream.index: found for found in (self.video, *self.audio)}
        for packet in _demux(container, [found.stream for found in by_index.values()]):
            by_index[packet.stream_index].add(packet)
        self.start = self._start(container)
        """The container's second at which a player shows 0:00."""
        self.truncated = self._falls_short(container, max(found.end for found in by_index.values()))

    def _start(self, container: InputContainer) -> float:
        first = min(self.video.times, default=0)
        start = first if container.start_time is None else container.start_time / av.time_base
        # AVI has no display times, and FFmpeg's guess is a frame late where frames are reordered.
        is_guess = container.format.name == "avi" and first - start < _REORDERING_SECONDS
        return first if is_guess else start

    def _falls_short(self, container: InputContainer, last_end: float) -> bool:
        stream = self.video.stream
        ticks = stream.frames if container.format.name == "avi" else stream.duration
        if ticks and stream.time_base:
            declared = float(((stream.start_time or 0) + ticks) * stream.time_base)
            return self.video.end < declared - _SHORTFALL_SECONDS
        # Matroska declares only when its longest stream ends.
        return last_end < (container.duration or 0) / av.time_base - _SHORTFALL_SECONDS

    def close(self) -> None:
        for packets in (self.video, *self.audio):
            packets.close()
