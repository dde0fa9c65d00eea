"""Telling whether a recording, a file or a folder of frames, is still the same."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from lipdata.disk.filenames import content_files
from lipdata.disk.files import sha256


class FileState(NamedTuple):
    """The size and date that show a file to be unchanged. Both are zero if it cannot be read."""

    size: int
    modified: int


def file_state(path: str | Path) -> FileState:
    return FileState(*size_and_times(path)[:2])


def size_and_times(path: str | Path) -> tuple[int, int, int]:
    """A `FileState`, and the inode's change time, which no program can set back."""
    try:
        status = os.stat(path)
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size, status.st_mtime_ns, status.st_ctime_ns
        frames = [frame.stat() for frame in content_files(Path(path))]
    except OSError:
        return 0, 0, 0
    modified = max(each.st_mtime_ns for each in [status, *frames])
    changed = max(each.st_ctime_ns for each in [status, *frames])
    return sum(frame.st_size for frame in frames), modified, changed


def read_checksum(path: Path) -> str:
    if not (path.is_file() or path.is_dir()):  # Reading a named pipe would never end.
        raise FileNotFoundError(path)
    return sha256(*content_files(path))


def checksum(path: Path) -> str | None:
    """The checksum, or None if the file cannot be read. A worker later reports that error."""
    try:
        return read_checksum(path)
    except OSError:
        return None
