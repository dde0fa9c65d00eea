"""From a row of the index to its clip, even after a later commit has moved it."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow.compute as pc

from lipdata.arrays import Pixels
from lipdata.clip import Audio
from lipdata.disk.urls import Url
from lipdata.errors import DatasetError
from lipdata.store.columns import IndexColumns, Numbers
from lipdata.store.extents import read_extents
from lipdata.store.index import lines
from lipdata.store.index_file import read_snapshot
from lipdata.store.metadata import DatasetMetadata, shard_folder, shard_place
from lipdata.store.remedies import repair_remedy
from lipdata.store.samples import DamagedSampleError, Sample, unpack
from lipdata.store.shards import LOCATION_COLUMNS, location_of
from lipdata.store.split_files import DECLARED, SplitChoice

_Decoded = TypeVar("_Decoded")


class ClipReader:
    """It holds no file or connection open. `copies` is a local folder to look in first."""

    def __init__(self, dataset: Path, metadata: DatasetMetadata, columns: IndexColumns) -> None:
        self.copies: str | None = None
        self._dataset, self._metadata, self._columns = dataset, metadata, columns
        folder = shard_folder(dataset, metadata)
        self._folder: str | Url = folder if isinstance(folder, Url) else str(folder)
        self._successor: tuple[ClipReader, Numbers] | None = None

    def frames(self, row: int) -> Pixels:
        return self._read(row, ClipReader._frames)

    def audio(self, row: int) -> Audio | None:
        return self._read(row, ClipReader._audio)

    def sample(self, row: int, packed: bool = False) -> Sample:
        return self._read(row, partial(ClipReader._sample, packed=packed))

    def _frames(self, shard: str | Url, row: int) -> Pixels:
        side = self._metadata.crop.side
        shape = self._columns.numbers("frames").item(row), side, side
        checksum = self._columns.numbers("crc32").item(row)
        (stored,) = read_extents(shard, [self._columns.extent("frames", row)])
        return unpack("frames", stored, shape, checksum, self._metadata.compressed)

    def _audio(self, shard: str | Url, row: int) -> Audio | None:
        if not self._columns.numbers("audio_bytes").item(row):
            return None
        checksum = self._columns.numbers("audio_crc32").item(row)
        (stored,) = read_extents(shard, [self._columns.extent("audio", row)])
        return unpack("audio", stored, (), checksum, compressed=False)

    def _sample(self, shard: str | Url, row: int, packed: bool) -> Sample:
        extents = location_of([self._columns.numbers(name).item(row) for name in LOCATION_COLUMNS])
        parts = dict(zip(extents, read_extents(shard, list(extents.values())), strict=True))
        sample = Sample.from_parts(parts, self._metadata.compressed, packed)
        if sample.record["id"] != self._columns.ids[row].as_py():
            raise DamagedSampleError("another clip is in its place")
        return sample

    def _read(
        self, row: int, decode: Callable[["ClipReader", str | Url, int], _Decoded]
    ) -> _Decoded:
        name = self._columns.text("shard", row) or ""
        if self.copies:
            with suppress(OSError, DamagedSampleError):  # The original may still serve.
                return decode(self, os.path.join(self.copies, name), row)
        folder, place = self._folder, shard_place(name)
        shard = folder / place if isinstance(folder, Url) else os.path.join(folder, place)
        try:
            return decode(self, shard, row)
        except PermissionError:
            raise
        except (OSError, DamagedSampleError) as error:
            is_missing = isinstance(error, FileNotFoundError)
            if is_missing and (found := self._after_rewriting(row)):
                return found[0]._read(found[1], decode)
            source = self._columns.index.read(["source"])[0][row].as_py()
            cause = "the shard is missing" if is_missing else error
            raise DatasetError(
                f"{source} cannot be read from {shard}: {cause}. {repair_remedy(self._dataset)}"
            ) from error

    def _after_rewriting(self, row: int) -> "tuple[ClipReader, int] | None":
        """Where a later commit has put the same pixels. None if there has been no such commit."""
        if self._successor is None:
            metadata, index = read_snapshot(self._dataset)
            columns = IndexColumns(index, SplitChoice(self._dataset, DECLARED))
            later = ClipReader(self._dataset, metadata, columns)
            if (metadata.commit, later._folder) == (self._metadata.commit, self._folder):
                return None
            stored = np.flatnonzero(columns.is_stored)
            ours, theirs = (
                lines(one.read(["id", "crc32"])) for one in (self._columns.index, index)
            )
            positions = pc.index_in(ours, theirs.take(stored)).fill_null(-1).to_numpy()
            self._successor = later, np.append(stored, -1)[positions]
        later, rows = self._successor
        if rows[row] < 0:
            raise DatasetError(
                f"{self._dataset} has had clips erased or cut anew since it was opened. "
                "Open it again."
            )
        return later, rows.item(row)
