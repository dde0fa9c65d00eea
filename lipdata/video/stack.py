"""An `.npz` file of mouth crops at 25 fps, as the field's TCN trainer stores them."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lipdata.clip import Camera
from lipdata.errors import ClipError, Reason
from lipdata.settings import FPS
from lipdata.video.base import Video
from lipdata.video.picture import Picture

_MAX_BYTES = 2**27
_WANTED = "It should hold `data`, a uint8 array of (frames, height, width)."


class CropStack(Video):
    shows_mouth_only = True

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.length, height, width = stack_shape(path)
        self.stretches = [range(self.length)]
        self.camera = Camera(width, height, FPS, "npz")
        with _explained(), np.load(path, allow_pickle=False) as archive:
            self._frames = archive["data"]

    def _picture_at(self, time: float) -> Picture:
        return Picture(self._frames[round(time * FPS)], time, self.camera.width, self.camera.height)


def stack_shape(path: Path) -> tuple[int, ...]:
    """Frames, height and width, from the header alone."""
    with _explained(), zipfile.ZipFile(path) as archive, archive.open("data.npy") as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
    if dtype != np.uint8 or len(shape) != 3 or not 0 < math.prod(shape) <= _MAX_BYTES:
        raise ClipError(Reason.UNREADABLE, f"It holds {dtype} of shape {shape}. {_WANTED}")
    return shape


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError) as error:
        raise ClipError(Reason.UNREADABLE, f"It cannot be read ({error}). {_WANTED}") from error
