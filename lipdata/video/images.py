"""A folder of numbered images, read as a video."""

import os
from bisect import bisect_right
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median_low

import cv2
import numpy as np

from lipdata.arrays import Pixels
from lipdata.clip import Camera
from lipdata.disk.filenames import image_series
from lipdata.errors import ClipError, Reason
from lipdata.settings import FPS
from lipdata.video.base import LONGEST_HOLD, Video, check_size, shows_later
from lipdata.video.picture import Picture

_UNREADABLE_IN_A_ROW = 5


class ImageFolder(Video):
    """The numbers give the times, so a missing image leaves a pause and shifts nothing.

    `first_number` is the number of the image at time zero, for a corpus that counts frames
    from a fixed start and ships only those near its words. There an absent image is a gap between
    `stretches`. Without it time starts at the first image.
    """

    def __init__(self, folder: Path, fps: float, first_number: int | None = None) -> None:
        super().__init__()
        series = image_series(os.listdir(folder))
        if not series:
            raise ClipError(Reason.EMPTY, "The folder has no numbered images, such as 001.jpg.")
        if len(series) > 1 and len(series[1]) > 1:
            first, second = (next(iter(found.values())) for found in series[:2])
            raise ClipError(
                Reason.UNREADABLE,
                f"It mixes the series of {first} and {second}. Give each take its own folder.",
            )
        numbers = list(series[0])
        step = 1
        self._is_excerpt = first_number is not None
        if first_number is None:
            first_number = numbers[0]
            step = median_low([after - before for before, after in pairwise(numbers)] or [1])
        self._paths = [folder / name for name in series[0].values()]
        self._times = [(number - first_number) / step / fps for number in numbers]
        longest_hold = 1.5 / fps if self._is_excerpt else LONGEST_HOLD
        self._lay_out(np.array(self._times), self._times[-1] + 1 / fps, longest_hold)
        height, width = self._nearest_readable(0)[1].shape
        self.camera = Camera(width, height, fps, "images")

    def frame_at(self, seconds: float) -> int:
        """LRW-1000's published script rounds down, and results must be comparable with its own."""
        return int(seconds * FPS) if self._is_excerpt else super().frame_at(seconds)

    def _picture_at(self, time: float) -> Picture:
        position = max(0, bisect_right(self._times, time) - 1)
        if position + 1 < len(self._times):
            position += shows_later(time, self._times[position], self._times[position + 1])
        found, luma = self._nearest_readable(position)
        picture = Picture(luma, self._times[found], self.camera.width, self.camera.height)
        if self._keeps_colour:
            picture = replace(picture, rgb=_read(self._paths[found], cv2.IMREAD_COLOR_RGB))
        return picture if found == position else replace(picture, damaged=True)

    def _nearest_readable(self, position: int) -> tuple[int, Pixels]:
        around = range(position - _UNREADABLE_IN_A_ROW, position + _UNREADABLE_IN_A_ROW + 1)
        for candidate in sorted(around, key=lambda other: abs(other - position)):
            if 0 <= candidate < len(self._paths):
                luma = _read(self._paths[candidate], cv2.IMREAD_GRAYSCALE)
                if luma is not None:
                    check_size(luma.shape[1], luma.shape[0])
                    return candidate, luma
        name = self._paths[position].name
        raise ClipError(
            Reason.UNREADABLE, f"{name} and its neighbours are not images. Copy them again."
        )


def _read(path: Path, mode: int) -> Pixels | None:
    encoded = np.fromfile(path, np.uint8)  # cv2.imread fails on Chinese paths on Windows
    return cv2.imdecode(encoded, mode) if encoded.size else None
