"""Finding the file that a table names."""

import os
import unicodedata
from functools import cache
from pathlib import Path

from lipdata.disk.filenames import is_litter, is_video, printable


def relative_source(path: Path, root: Path) -> str:
    same_drive = path.absolute().drive == root.absolute().drive
    return printable(Path(os.path.relpath(path, root) if same_drive else path).as_posix())


class Finder:
    """It remembers each folder's listing, so make a new one for each table."""

    def __init__(self) -> None:
        self._names = cache(_names_in)
        self._videos = cache(self._videos_in)

    def on_disk(self, path: Path) -> Path:
        """The path as the disk spells it: a Mac stores `é` as two characters, and others as one."""
        if str(path).isascii() or os.path.lexists(path) or path.parent == path:
            return path
        parent = self.on_disk(path.parent)
        return parent / self._names(parent).get(_composed(path.name), path.name)

    def video_beside(self, path: Path) -> Path | None:
        """The one video of the same name: `a.mp4` for `a.TextGrid` or for `a.mp4.csv`."""
        parent = self.on_disk(path.parent)
        found = self._videos(parent).get(_composed(path.stem), [])
        return parent / found[0] if len(found) == 1 else None

    def _videos_in(self, folder: Path) -> dict[str, list[str]]:
        videos: dict[str, list[str]] = {}
        for composed, name in self._names(folder).items():
            if is_video(name) and not is_litter(name):
                for key in (composed, composed.rpartition(".")[0]):
                    videos.setdefault(key, []).append(name)
        return videos


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _names_in(folder: Path) -> dict[str, str]:
    try:
        return {_composed(name): name for name in os.listdir(folder)}
    except OSError:  # The row that names it is reported as missing.
        return {}
