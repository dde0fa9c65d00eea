"""From a decoder's frame to a `Picture`: orientation, pixel shape, fields and grey levels."""

from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from lipdata.arrays import Floats, Pixels
from lipdata.video.base import check_size
from lipdata.video.picture import Levels, Orientation, Picture

_HDR = _PQ, _HLG = 16, 18
"""The numbers that ITU-T H.273 gives the two transfer curves of HDR video."""


class PictureMaker:
    """Converts a stream's frames. The first one fixes the size, which a browser may change."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: Fraction | None, transfer: int) -> None:
        self.transfer = transfer
        self._orientation = _orientation(first)
        size = max(1, round(first.width * (pixel_aspect or 1))), first.height
        self.width, self.height = size[::-1] if self._orientation.transposed else size
        check_size(self.width, self.height)

    def __call__(self, frame: av.VideoFrame, time: float, damaged: bool) -> Picture:
        luma, levels = _luma(frame, self.transfer)
        luma = _top_field(luma, frame)
        return Picture(luma, time, self.width, self.height, self._orientation, levels, damaged)


def rgb_pixels(frame: av.VideoFrame, transfer: int) -> Pixels:
    if transfer in _HDR:
        levels = _levels(16, True, transfer)
        return _top_field(levels(frame.to_ndarray(format="rgb48le")), frame)
    return _top_field(frame.to_ndarray(format="rgb24").copy(), frame)


def _top_field(pixels: Pixels, frame: av.VideoFrame) -> Pixels:
    """The second field is half a frame later, and would comb moving lips. Works in place."""
    if frame.interlaced_frame:
        pixels[1:-1:2] = (pixels[:-2:2].astype(np.uint32) + pixels[2::2] + 1) // 2
    return pixels


def _orientation(frame: av.VideoFrame) -> Orientation:
    """Read the display matrix itself: `frame.rotation` cannot tell a mirror from a half turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    x_to_x, x_to_y, _, y_to_x, y_to_y = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transposed = abs(x_to_y) > abs(x_to_x)
    down, across = (x_to_y, y_to_x) if transposed else (y_to_y, x_to_x)
    return Orientation(transposed, -1 if down < 0 else 1, -1 if across < 0 else 1)


def _luma(frame: av.VideoFrame, transfer: int) -> tuple[Pixels, Levels | None]:
    """The brightness plane, and what maps it to 0-255."""
    name = frame.format.name
    bits = _plane_bits(name)
    if bits is None:
        return frame.to_ndarray(format="gray").copy(), None
    stored = np.frombuffer(memoryview(frame.planes[0]), np.uint8 if bits == 8 else np.uint16)
    full_range = frame.color_range == ColorRange.JPEG or name.startswith("yuvj")
    luma = stored.reshape(frame.height, -1)[:, : frame.width]
    if frame.interlaced_frame or "420" not in name:
        luma = luma.copy()
    return luma, _levels(bits, full_range, transfer)


@cache
def _plane_bits(pixel_format: str) -> int | None:
    """The depth of the brightness plane, if the format has one that can be read as it is."""
    layout = av.VideoFormat(pixel_format)
    has_plane = pixel_format.startswith("yuv") and layout.is_planar and not layout.is_big_endian
    return layout.components[0].bits if has_plane else None


@cache
def _levels(bits: int, full_range: bool, transfer: int) -> Levels:
    black, white = (0, 2**bits - 1) if full_range else (16 << (bits - 8), 235 << (bits - 8))
    if bits == 8 and transfer not in _HDR:
        gain = 255 / (white - black)  # arithmetic is vectorised, and a table is not
        return lambda pixels: cv2.addWeighted(pixels, gain, pixels, 0, -black * gain)
    signal = np.clip((np.arange(2**8 if bits == 8 else 2**16) - black) / (white - black), 0, 1)
    if transfer == _PQ:
        signal = _tone_map(_pq_nits(signal))
    elif transfer == _HLG:
        signal = _tone_map(_hlg_nits(signal))
    return np.rint(signal * 255).astype(np.uint8).take


def _pq_nits(signal: Floats) -> Floats:
    """The perceptual quantiser's display light (ITU-R BT.2100)."""
    root = signal ** (1 / 78.84375)
    ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
    return 10_000 * ratio ** (1 / 0.1593017578125)


def _hlg_nits(signal: Floats) -> Floats:
    """Hybrid log-gamma's light on a 1000-nit display (ITU-R BT.2100)."""
    highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return 1000 * np.where(signal <= 0.5, signal**2 / 3, highlights) ** 1.2


def _tone_map(nits: Floats) -> Floats:
    """Show HDR's 203-nit reference white near white, and roll off what is brighter."""
    knee = 0.8
    signal = (nits / 203) ** (1 / 2.4)
    return np.where(
        signal < knee, signal, knee + (1 - knee) * np.tanh((signal - knee) / (1 - knee))
    )
