"""Another dataset's stored landmarks, so that a second crop size needs no tracking."""

from functools import lru_cache
from pathlib import Path

from lipdata.clip import Clip
from lipdata.sources import Recording
from lipdata.store.metadata import METADATA_FILE


class StoredLandmarks:
    def __init__(self, dataset: Path) -> None:
        from lipdata.store.dataset import Dataset  # Other workers never load pyarrow.
        from lipdata.store.index import CONTENT_COLUMNS, tuples
        from lipdata.store.split_files import DECLARED

        self._data = Dataset(dataset, DECLARED, warn=False).with_set_aside()
        rows = tuples(self._data.table(*CONTENT_COLUMNS), CONTENT_COLUMNS)
        self._positions = {row: position for position, row in enumerate(rows)}

    def get(self, content: str, recording: Recording) -> Clip | None:
        """The clip of this very span and content, if there is one."""
        position = self._positions.get((content, recording.start, recording.end))
        return None if position is None else self._data[position]


@lru_cache(maxsize=1)
def _cached(dataset: Path, _commit_time: int) -> StoredLandmarks:
    return StoredLandmarks(dataset)


def stored_landmarks(dataset: Path) -> StoredLandmarks:
    return _cached(dataset, (dataset / METADATA_FILE).stat().st_mtime_ns)
