"""Finding the file that a clip was cut from."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from lipdata.disk.checksums import FileState, checksum, file_state
from lipdata.store.metadata import DatasetMetadata
from lipdata.store.samples import Record

SOURCE_COLUMNS = ("folder", "source", "content", "size", "modified")


def find_source(
    metadata: DatasetMetadata, row: Record, folders: Iterable[Path] = ()
) -> Path | None:
    """In `folders`, or where it was last seen. None if it is gone or has other content."""
    places = *folders, Path(metadata.folders[row["folder"]].path)
    return next(
        (place / row["source"] for place in places if holds(place / row["source"], row)), None
    )


def holds(path: Path, row: Record) -> bool:
    """Whether the file has the row's content. It is hashed only if its date has changed."""
    state = file_state(path)
    if not any(state) or row["size"] not in (None, state.size):
        return False
    return state == (row["size"], row["modified"]) or _checksum(path, state) == row["content"]


@lru_cache(maxsize=256)
def _checksum(path: Path, _state: FileState) -> str | None:
    return checksum(path)
