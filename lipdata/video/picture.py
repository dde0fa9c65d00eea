"""One frame, and the patches cut from it.

A picture stays as the decoder left it. Turning, stretching and grey-level mapping are applied
only to the patch that is asked for, so a 4K frame costs little more than its face does.
All coordinates are pixels of the upright frame as a player shows it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from lipdata.arrays import Floats, Pixels

_UNCOPIED_BYTES = 2**20
_COARSE_SIDE = 360

Levels = Callable[[Pixels], Pixels]
_Points = TypeVar("_Points", complex, Floats)


class Region(NamedTuple):
    """A rectangle of the upright frame, and how many of its pixels make one of the patch."""

    left: int
    top: int
    width: int
    height: int
    shrink: float = 1

    def to_patch(self, points: _Points) -> _Points:
        """Convert points, held as complex x + iy, from the frame to the patch."""
        return (points - complex(self.left - 0.5, self.top - 0.5)) / self.shrink - (0.5 + 0.5j)

    def to_frame(self, points: _Points) -> _Points:
        return (points + (0.5 + 0.5j)) * self.shrink + complex(self.left - 0.5, self.top - 0.5)


class Patch(NamedTuple):
    pixels: Pixels
    """Upright, with square pixels, 0 to 255, contiguous."""
    region: Region
    time: float
    damaged: bool


class Orientation(NamedTuple):
    """How to turn stored pixels upright: transpose, then step through each axis by 1 or -1."""

    transposed: bool = False
    row_step: int = 1
    column_step: int = 1

    def apply(self, stored: Pixels) -> Pixels:
        turned = stored.swapaxes(0, 1) if self.transposed else stored
        return turned[:: self.row_step, :: self.column_step]

    def undo(self, upright: Pixels) -> Pixels:
        unflipped = upright[:: self.row_step, :: self.column_step]
        return unflipped.swapaxes(0, 1) if self.transposed else unflipped


_UPRIGHT = Orientation()


@dataclass(frozen=True, eq=False)
class Picture:
    luma: Pixels
    """As stored: uint8, or uint16 for deeper video."""
    time: float
    """Seconds from the video's first frame."""
    width: int
    height: int
    orientation: Orientation = _UPRIGHT
    levels: Levels | None = None
    """Maps stored values to 0-255; None where they are that already."""
    damaged: bool = False
    """The decoder reported an error in it."""
    rgb: Pixels | None = None
    """uint8 (rows, columns, 3), lying as `luma` does. Only after `Video.keep_colour`."""

    @property
    def bytes_held(self) -> int:
        """A view of the decoder's frame keeps its colour planes alive too."""
        grey = self.luma.nbytes if self.luma.flags.owndata else self.luma.nbytes * 3 // 2
        return grey if self.rgb is None else grey + self.rgb.nbytes

    def for_keeping(self) -> "Picture":
        """A large plane is copied, which frees the colour: there memory is shorter than time."""
        if self.luma.flags.owndata or self.luma.nbytes <= _UNCOPIED_BYTES:
            return self
        return replace(self, luma=self.luma.copy())

    def coarse(self) -> "Picture":
        """The same frame in grey, from fewer stored pixels if it is large. It may alias."""
        rows, columns = self.luma.shape
        shrink = min(rows, columns) // _COARSE_SIDE
        if shrink < 2:
            return self
        size = columns // shrink, rows // shrink
        luma = cv2.resize(self.luma, size, interpolation=cv2.INTER_LINEAR)
        return replace(self, luma=luma, rgb=None)

    def upside_down(self) -> "Picture":
        transposed, rows, columns = self.orientation
        return replace(self, orientation=Orientation(transposed, -rows, -columns))

    def region(self, shrink: float = 1) -> Region:
        """The whole frame."""
        return Region(0, 0, self.width, self.height, shrink)

    def cut(self, region: Region) -> Patch:
        """The pixels of `region`, which lies inside the frame."""
        return Patch(self._upright(self.luma, region, self.levels), region, self.time, self.damaged)

    def cut_rgb(self, region: Region) -> Pixels:
        """The pixels that `cut` gives, as uint8 (H, W, 3). Without colour, grey three times."""
        if self.rgb is None:
            return cv2.cvtColor(self.cut(region).pixels, cv2.COLOR_GRAY2RGB)
        return self._upright(self.rgb, region, None)

    def _upright(self, stored: Pixels, region: Region, levels: Levels | None) -> Pixels:
        left, top, width, height, shrink = region
        if (
            shrink == 1
            and self.orientation == _UPRIGHT
            and stored.shape[:2] == (self.height, self.width)
        ):
            pixels = stored[top : top + height, left : left + width]
        else:
            pixels = self._resampled(stored, region)
        # dlib misses faces at random in arrays that are not contiguous.
        return np.ascontiguousarray(self.orientation.apply(levels(pixels) if levels else pixels))

    def _resampled(self, stored: Pixels, region: Region) -> Pixels:
        """The pixels of `region`, still lying as they are stored."""
        upright = self.orientation.apply(stored)
        rows = _stored_slice(region.top, region.height, upright.shape[0] / self.height)
        columns = _stored_slice(region.left, region.width, upright.shape[1] / self.width)
        size = [max(1, round(side / region.shrink)) for side in (region.width, region.height)]
        # Shrinking in the stored order walks memory forwards.
        pixels = self.orientation.undo(upright[rows, columns])
        return resize(pixels, *(size[::-1] if self.orientation.transposed else size))


def _stored_slice(start: int, length: int, density: float) -> slice:
    first = int(start * density)
    return slice(first, first + max(1, round(length * density)))


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resize without aliasing. Repeated halving is many times faster than OpenCV's area filter."""
    while pixels.shape[:2] != (height, width):
        step = max(width, pixels.shape[1] // 2), max(height, pixels.shape[0] // 2)
        pixels = cv2.resize(pixels, step, interpolation=cv2.INTER_LINEAR)
    return pixels
