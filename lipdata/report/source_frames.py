"""A clip's landmarks and crop on one frame of its source, where that is still at hand."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from lipdata.arrays import Floats
from lipdata.clip import Clip
from lipdata.errors import LipdataError
from lipdata.faces.geometry import NEUTRAL_SIDE, Box
from lipdata.report.sprites import picture_uri
from lipdata.roi.alignment import place_on_mouth
from lipdata.settings import CropSettings
from lipdata.store.dataset import Dataset
from lipdata.store.source_files import SOURCE_COLUMNS, find_source
from lipdata.video import Picture, Region, open_video

_SIDE = 280
_FACES_ACROSS = 1.8
_SECONDS = 5
"""Large videos are slow to hash and decode, so they get fewer frames."""
_CORNERS = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2


@dataclass(frozen=True)
class SourceFrame:
    """Points are x and y in the picture, whose top left corner is 0, 0."""

    uri: str
    width: int
    height: int
    time: float
    landmarks: list[list[float]]
    crop: list[list[float]]


def existing_folders(folders: Sequence[str | Path]) -> list[Path]:
    for folder in folders:
        if not Path(folder).is_dir():
            raise LipdataError(f"{folder} is not a folder. Name the one that was prepared.")
    return list(map(Path, folders))


def source_frames(
    data: Dataset, positions: Sequence[int], most: int, folders: Sequence[Path]
) -> dict[int, SourceFrame]:
    """Frames for the first `most` clips whose source is unchanged, in `folders` or in place."""
    return dict(islice(_found(data, positions, folders), most))


def _found(
    data: Dataset, positions: Sequence[int], folders: Sequence[Path]
) -> Iterator[tuple[int, SourceFrame]]:
    rows = data.take(positions).table(*SOURCE_COLUMNS)
    deadline = time.monotonic() + _SECONDS

    for position, row in zip(positions, rows.to_pylist(), strict=True):
        if time.monotonic() > deadline:
            return
        with suppress(OSError, LipdataError):  # The page says how many frames it could show.
            clip = data[position]
            if np.isfinite(clip.landmarks).all() and (
                path := find_source(data.metadata, row, folders)
            ):
                yield position, _draw(path, clip, data.crop)


def _draw(path: Path, clip: Clip, crop: CropSettings) -> SourceFrame:
    shapes = clip.landmarks[: clip.length] @ np.array([1, 1j])
    middle = clip.length // 2
    placement = place_on_mouth(shapes)[middle]
    with open_video(path, clip.camera.fps) as video:
        [picture] = video.pictures([video.frames_of(clip)[middle]])
    patch = picture.cut(_view(placement.face_box(), picture))
    corners = placement.centre + placement.turn * _CORNERS * NEUTRAL_SIDE * crop.side / crop.size

    def in_patch(points: Floats) -> list[list[float]]:
        moved = patch.region.to_patch(points) + (0.5 + 0.5j)
        return np.stack([moved.real, moved.imag], axis=1).round(1).tolist()

    height, width = patch.pixels.shape
    return SourceFrame(
        picture_uri(patch.pixels),
        width,
        height,
        picture.time,
        in_patch(shapes[middle]),
        in_patch(corners),
    )


def _view(face: Box, picture: Picture) -> Region:
    """A square around the face, moved to lie inside the frame."""
    side = min(round(face.side * _FACES_ACROSS), picture.width, picture.height)
    left = int(np.clip(face.centre.real - side / 2, 0, picture.width - side))
    top = int(np.clip(face.centre.imag - side / 2, 0, picture.height - side))
    return Region(left, top, side, side, max(1, side / _SIDE))
