"""Upright grey pictures at 25 fps, from a video file or a folder of numbered images.

with open_video(path) as video:
    for picture in video.pictures(range(video.length)):
        ...
"""

from pathlib import Path

from lipdata.errors import ClipError, Reason
from lipdata.settings import FPS
from lipdata.video.base import Video
from lipdata.video.container import VideoFile
from lipdata.video.images import ImageFolder
from lipdata.video.picture import Patch, Picture, Region
from lipdata.video.stack import CropStack

__all__ = ["Patch", "Picture", "Region", "Video", "open_video"]


def open_video(path: Path, image_fps: float = FPS, first_image: int | None = None) -> Video:
    """Open `path`, or raise `ClipError`. The other arguments are `ImageFolder`'s."""
    if path.is_dir():
        return ImageFolder(path, image_fps, first_image)
    if not path.is_file():
        raise ClipError(Reason.MISSING, "There is no such file. Check the path.")
    if path.stat().st_size == 0:
        raise ClipError(Reason.EMPTY, "The file is empty. Copy or record it again.")
    return CropStack(path) if path.suffix == ".npz" else VideoFile(path)
