"""A clip's landmarks and crop on one frame of its source, where that is still at hand."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from lipdata.arrays import Floats
from lipdata.clip import Clip
from lipdata.disk.filenames import content_files
from lipdata.disk.files import sha256
from lipdata.errors import LipdataError
from lipdata.faces.geometry import NEUTRAL_SIDE, Box
from lipdata.report.sprites import picture_uri
from lipdata.roi.alignment import place_on_mouth
from lipdata.settings import CropSettings
from lipdata.store.dataset import Dataset
from lipdata.store.samples import Record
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


def source_frames(
    data: Dataset, positions: Sequence[int], most: int, folders: Sequence[Path]
) -> dict[int, SourceFrame]:
    """For the first of `positions` whose source is unchanged, in `folders` or where it was."""
    return dict(islice(_found(data, positions, folders), most))


def _found(
    data: Dataset, positions: Sequence[int], folders: Sequence[Path]
) -> Iterator[tuple[int, SourceFrame]]:
    rows = data.take(positions).table("folder", "source", "content", "size", "modified")
    deadline = time.monotonic() + _SECONDS
    digest = cache(lambda path: sha256(*content_files(path)))

    def is_source(path: Path, row: Record) -> bool:
        if path.is_file() and row["size"] is not None:
            state = path.stat()
            if state.st_size != row["size"] or state.st_mtime_ns == row["modified"]:
                return state.st_size == row["size"]
        return (path.is_file() or path.is_dir()) and digest(path) == row["content"]

    for position, row in zip(positions, rows.to_pylist(), strict=True):
        if time.monotonic() > deadline:
            return
        hint = Path(data.metadata.folders[row["folder"]].path)
        paths: Iterable[Path] = (folder / row["source"] for folder in (*folders, hint))
        with suppress(OSError, LipdataError):  # the page says how many frames it could show
            clip = data[position]
            if np.isfinite(clip.landmarks).all() and (
                path := next((path for path in paths if is_source(path, row)), None)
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
