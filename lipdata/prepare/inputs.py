"""The files behind a listing: their sizes and dates, and their checksums where those are needed."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np

from lipdata.disk.checksums import FileState, checksum, size_and_times
from lipdata.sources import Recording


class Inputs:
    """An input is known by its position in `recordings`."""

    def __init__(self, recordings: list[Recording]) -> None:
        self.recordings = recordings
        state_of = lru_cache(maxsize=1)(size_and_times)  # A sitting's rows follow one another.
        states = (state_of(found.path) for found in recordings)
        columns = np.fromiter(states, np.dtype((np.int64, 3)), len(recordings)).T
        self.sizes, self.modified, self.changed = columns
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
