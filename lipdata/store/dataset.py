"""Reading a dataset.

data = lipdata.open("dataset")
for clip in data.split("train"):
    clip.frames, clip.label
"""

import copy
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import Any, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lipdata.arrays import Pixels
from lipdata.clip import Clip, Rejection
from lipdata.errors import DatasetError
from lipdata.store.columns import IndexColumns, Numbers
from lipdata.store.index import (
    CONTENT_COLUMNS,
    FINGERPRINTED,
    IS_STORED,
    REJECTION,
    Index,
    fingerprint,
    rejections,
    tuples,
)
from lipdata.store.metadata import SHARDS_FOLDER, DatasetMetadata, read_metadata
from lipdata.store.samples import PARTS, DamagedSampleError, Record, Sample, footprint, unpack
from lipdata.store.shards import Extent
from lipdata.store.split_files import DECLARED, SplitChoice, openable_names

logger = logging.getLogger(__name__)


def read_snapshot(folder: Path, lean: bool = False) -> tuple[DatasetMetadata, Index]:
    """A description and its index, though a writer may commit between the two reads."""
    metadata = read_metadata(folder)
    while True:
        try:
            return metadata, Index(folder, metadata, lean)
        except DatasetError:
            newer = read_metadata(folder)
            if newer.index == metadata.index:
                raise
            metadata = newer


class Dataset(Sequence[Clip]):
    """The clips as they were when it was opened. It holds no file open, so it can be pickled
    and shared between threads and processes."""

    def __init__(self, folder: str | Path, split_name: str | None = None) -> None:
        self.path = Path(folder).absolute()
        self.metadata, self._index = read_snapshot(self.path, lean=True)
        self.crop = self.metadata.crop
        self.labels = self.metadata.labels
        """By class number."""
        self.fingerprint = self.metadata.fingerprint
        self._class_numbers = self.metadata.class_numbers()
        self._columns = IndexColumns(self._index, SplitChoice(self.path, split_name))
        codes, shards = self._columns.texts("shard")
        if not {*shards[:-1]} <= {shard.name for shard in self.metadata.shards}:
            raise DatasetError(
                f"The index of {self.path} names shards that are not the dataset's. {self._repair}"
            )
        self._rows = np.flatnonzero(codes != len(shards) - 1)
        if self.metadata.unfinished:
            logger.warning("%s is incomplete. Run the command that was making it again.", self.path)

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, position: int) -> Clip: ...
    @overload
    def __getitem__(self, position: slice) -> "Dataset": ...
    def __getitem__(self, position: int | slice) -> "Clip | Dataset":
        if isinstance(position, slice):
            return self.take(np.arange(len(self))[position])
        return self.sample(position).clip()

    def __iter__(self) -> Iterator[Clip]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return f"<Dataset {self.path}: {len(self)} clips, {self.crop}>"

    def take(self, positions: Sequence[int] | Numbers) -> "Dataset":
        """The clips at these positions, in this order."""
        part = copy.copy(self)
        part._rows = self._rows[np.asarray(positions, np.intp)]
        return part

    def using(self, split_name: str | None) -> "Dataset":
        """The same clips under another of `split_names`. None is the dataset's current split."""
        other = copy.copy(self)
        other._columns = IndexColumns(self._index, SplitChoice(self.path, split_name))
        return other

    @property
    def split_choice(self) -> SplitChoice:
        return self._columns.choice

    @property
    def split_name(self) -> str | None:
        """The split in use; None if none was made and the source declared none."""
        name = self.split_choice.name
        return None if name == DECLARED and self._columns.texts("split")[1] == [None] else name

    @property
    def split_names(self) -> list[str]:
        declared = [DECLARED] if self.using(DECLARED).split_name else []
        return declared + openable_names(self.path)

    @property
    def splits(self) -> list[str]:
        """The sides that hold clips, of `train`, `val` and `test`."""
        codes, names = self._columns.texts("split")
        return sorted(filter(None, (names[code] for code in np.unique(codes[self._rows]))))

    def split(self, name: str) -> "Dataset":
        if name not in self.splits:
            known = f"its splits are {', '.join(self.splits)}" if self.splits else "it has none"
            raise DatasetError(f"{self.path} has no split called {name!r}; {known}.")
        codes, names = self._columns.texts("split")
        return self.take(np.flatnonzero(codes[self._rows] == names.index(name)))

    def table(self, *columns: str) -> pa.Table:
        """Columns of the index, with a row for each clip. No shard is read."""
        table = self._index.read(columns)
        if "split" in columns:
            table = table.set_column(columns.index("split"), "split", self._columns.sides)
        if "motion" in columns:
            table = table.set_column(columns.index("motion"), "motion", self._motion())
        return table.take(self._rows)

    def _motion(self) -> pa.ChunkedArray:
        """Read from the disk when asked for. A later index serves too, as clips do not change."""
        metadata, index = read_snapshot(self.path)
        ids, motion = index.read(["id", "motion"]).columns
        if metadata.index == self.metadata.index:
            return motion
        return motion.take(pc.index_in(self._columns.ids, ids))

    def column(self, name: str) -> list[Any]:
        return self.table(name)[0].to_pylist()

    def footprints(self) -> list[str]:
        """For each clip, a mark of its source's content and span; the same in any dataset."""
        return [
            footprint(*material)
            for material in tuples(self.table(*CONTENT_COLUMNS), CONTENT_COLUMNS)
        ]

    def digest(self) -> str:
        """The fingerprint of just these clips."""
        return fingerprint(self.table(*FINGERPRINTED), self.crop)

    @property
    def rejected(self) -> list[Rejection]:
        """The whole dataset's inputs that gave no clip."""
        return rejections(self._index.read(REJECTION))

    def rejected_rows(self) -> list[Record]:
        """The same, as whole rows of the index."""
        return self._index.read().filter(~IS_STORED).to_pylist()

    def frames(self, position: int) -> Pixels:
        """One clip's frames alone, in a single read. This is what training calls."""
        row = self._rows.item(position)
        shape = self._columns.numbers("frames").item(row), self.crop.side, self.crop.side
        checksum = self._columns.numbers("crc32").item(row)
        with self._reading(row) as file:
            stored = _read(file, self._columns.extent("frames", row))
            return unpack("frames", stored, shape, checksum, self.metadata.compressed)

    def sample(self, position: int) -> Sample:
        """A clip in its stored form, checked, with its label, speaker and side as they now are."""
        row = self._rows.item(position)
        with self._reading(row) as file:
            parts = {part: _read(file, self._columns.extent(part, row)) for part in PARTS}
            sample = Sample.from_parts(parts, self.metadata.compressed)
            if sample.record["id"] != self._columns.ids[row].as_py():
                raise DamagedSampleError("another clip is in its place")
        names = {name: self._columns.text(name, row) for name in ("label", "speaker", "split")}
        return sample.with_fields(**names, class_number=self._class_numbers[names["label"] or ""])

    @property
    def _repair(self) -> str:
        return f"Run `lipdata verify {self.path} --repair`."

    @contextmanager
    def _reading(self, row: int) -> Iterator[FileIO]:
        name = self._columns.text("shard", row) or ""
        path = os.path.join(self.path, SHARDS_FOLDER, name)
        try:
            with FileIO(path) as file:
                yield file
        except PermissionError:
            raise
        except (OSError, DamagedSampleError) as error:
            if name not in {shard.name for shard in read_metadata(self.path).shards}:
                raise DatasetError(
                    f"{self.path} has had clips erased since it was opened. Open it again."
                ) from error
            source = self._index.read(["source"])[0][row].as_py()
            cause = "the shard is missing" if isinstance(error, FileNotFoundError) else error
            raise DatasetError(
                f"{source} cannot be read from {path}: {cause}. {self._repair}"
            ) from error


def _read(file: FileIO, extent: Extent) -> Pixels:
    stored = np.empty(extent.bytes, np.uint8)
    file.seek(extent.offset)
    if file.readinto(stored.data) != extent.bytes:
        raise DamagedSampleError("the shard is cut short")
    return stored


def open(dataset: str | Path, split_name: str | None = None) -> Dataset:
    """Open a dataset folder for reading, under its current split or the one named."""
    return Dataset(dataset, split_name)
