"""The dataset as the page sees it, which follows every change that anyone makes."""

import threading
from functools import cached_property
from pathlib import Path

import pyarrow.compute as pc

from lipdata.curate.decisions import ClipGoneError
from lipdata.disk.checksums import file_state
from lipdata.store.dataset import Dataset
from lipdata.store.edits import EDITS_FILE, Edits
from lipdata.store.metadata import read_metadata
from lipdata.store.reviews import Review
from lipdata.store.samples import Record

_COLUMNS = ("id", "source", "start", "label", "speaker", "split", "flags", "review", "crc32")


class Snapshot:
    """One commit, with the clips that are set aside."""

    def __init__(self, folder: Path) -> None:
        self.data = Dataset(folder, warn=False).with_set_aside()
        self.table = self.data.table(*_COLUMNS)

    @cached_property
    def reviews(self) -> dict[str, Review]:
        return Edits.read(self.data.path).reviews

    def find(self, clip_id: str) -> int | None:
        position: int = pc.index(self.table["id"], clip_id).as_py()
        return None if position < 0 else position

    def position(self, clip_id: str) -> int:
        if (position := self.find(clip_id)) is None:
            raise ClipGoneError(clip_id)
        return position

    def row(self, position: int) -> Record:
        return self.table.slice(position, 1).to_pylist()[0]


class Snapshots:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._latest: tuple[object, Snapshot] | None = None

    def latest(self) -> Snapshot:
        with self._lock:
            state = read_metadata(self._folder).commit, file_state(self._folder / EDITS_FILE)
            if self._latest is None or self._latest[0] != state:
                self._latest = state, Snapshot(self._folder)
            return self._latest[1]
