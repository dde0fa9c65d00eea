"""The files behind a listing: their sizes and dates, and their checksums where those are needed."""

import os
import stat
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipdata.disk.filenames import content_files
from lipdata.disk.files import sha256
from lipdata.sources import Recording


class FileState(NamedTuple):
    """What tells cheaply that a file is unchanged. Both are zero if it cannot be read."""

    size: int
    modified: int


def file_state(path: str | Path) -> FileState:
    try:
        status = os.stat(path)
        if not stat.S_ISDIR(status.st_mode):
            return FileState(status.st_size, status.st_mtime_ns)
        frames = [frame.stat() for frame in content_files(Path(path))]
    except OSError:
        return FileState(0, 0)
    latest = max(each.st_mtime_ns for each in [status, *frames])
    return FileState(sum(frame.st_size for frame in frames), latest)


def read_checksum(path: Path) -> str:
    if not (path.is_file() or path.is_dir()):  # Reading a named pipe would never end.
        raise FileNotFoundError(path)
    return sha256(*content_files(path))


def checksum(path: Path) -> str | None:
    """None if it cannot be read. A worker then meets the same error, and explains it."""
    try:
        return read_checksum(path)
    except OSError:
        return None


class Inputs:
    """An input is known by its position in `recordings`."""

    def __init__(self, recordings: list[Recording]) -> None:
        self.recordings = recordings
        state_of = lru_cache(maxsize=1)(file_state)  # A sitting's rows follow one another.
        states = (state_of(found.path) for found in recordings)
        self.sizes, self.modified = np.fromiter(states, np.dtype((np.int64, 2)), len(recordings)).T
        self.exists = (self.sizes != 0) | (self.modified != 0)
        self._checksums: dict[str, str | None] = {}

    def __len__(self) -> int:
        return len(self.recordings)

    def state(self, position: int) -> FileState:
        return FileState(self.sizes.item(position), self.modified.item(position))

    def content(self, position: int) -> str | None:
        path = self.recordings[position].path
        if path not in self._checksums:
            self._checksums[path] = checksum(Path(path)) if self.exists[position] else None
        return self._checksums[path]

    def value(self, position: int, column: str) -> object:
        """What the index would hold of it in that column."""
        if column == "content":
            return self.content(position)
        is_state = column in FileState._fields
        return getattr(self.state(position) if is_state else self.recordings[position], column)

    def known_content(self, position: int) -> str | None:
        """The checksum, if it has been needed already."""
        return self._checksums.get(self.recordings[position].path) if self._checksums else None

    def with_sizes(self, sizes: Iterable[int | None]) -> list[int]:
        return np.flatnonzero(np.isin(self.sizes, list(filter(None, sizes)))).tolist()
