"""A worker's view of stored clips, so that another crop size or their sound needs no tracking."""

from functools import cached_property, lru_cache
from pathlib import Path

from lipdata.clip import Clip
from lipdata.sources import Recording
from lipdata.store.samples import Sample


class StoredClips:
    def __init__(self, dataset: Path) -> None:
        from lipdata.store.dataset import Dataset  # Other workers never load pyarrow.
        from lipdata.store.split_files import DECLARED

        self._data = Dataset(dataset, DECLARED, warn=False).with_set_aside()

    def of_span(self, content: str, recording: Recording) -> Clip | None:
        """The clip of this very span and content, if there is one."""
        position = self._by_span.get((content, recording.start, recording.end))
        return None if position is None else self._data[position]

    def sample(self, clip_id: str) -> Sample:
        return self._data.sample(self._by_id[clip_id])

    @cached_property
    def _by_span(self) -> dict[tuple[object, ...], int]:
        from lipdata.store.index import CONTENT_COLUMNS, tuples

        rows = tuples(self._data.table(*CONTENT_COLUMNS), CONTENT_COLUMNS)
        return {row: position for position, row in enumerate(rows)}

    @cached_property
    def _by_id(self) -> dict[str, int]:
        return {clip_id: position for position, clip_id in enumerate(self._data.column("id"))}


@lru_cache(maxsize=2)
def stored_clips(dataset: Path, _run: str) -> StoredClips:
    """A worker opens a dataset once in each run of `prepare`."""
    return StoredClips(dataset)
