"""Writing the Parquet index, and reading as little of it as is needed."""

import hashlib
import io
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lipdata.arrays import Pixels
from lipdata.disk.files import replacing
from lipdata.disk.locations import is_remote
from lipdata.errors import DatasetError
from lipdata.store import format1
from lipdata.store.index import SCHEMA
from lipdata.store.metadata import DatasetMetadata, IndexFile, read_metadata
from lipdata.store.remedies import repair_remedy

HELD_COLUMNS = [name for name in SCHEMA.names if name != "motion"]
"""`motion` is most of the index, and only the search for copies needs it."""
_SORT_KEYS = ("declared", "order", "source", "start", "end", "folder", "id")
_REPEATING = ("label", "speaker", "split", "shard")
_ROWS_IN_A_GROUP = 2**17


def write_index(folder: Path, table: pa.Table, commit: int) -> IndexFile:
    """In an order that depends only on the rows, not on who wrote them or when."""
    order = pc.sort_indices(table, [(key, "ascending") for key in _SORT_KEYS])
    buffer = pa.BufferOutputStream()
    with pq.ParquetWriter(buffer, SCHEMA, compression="zstd") as writer:
        for start in range(0, len(order), _ROWS_IN_A_GROUP):
            writer.write_table(table.take(order[start:][:_ROWS_IN_A_GROUP]))
    data = buffer.getvalue()
    name = f"index-{commit:06d}.parquet"
    with replacing(folder / name) as scratch:
        scratch.write_bytes(data)
    return IndexFile(name, len(table), len(data), hashlib.sha256(data).hexdigest())


class Index:
    """An index file whose checksum is right.

    The `held` columns are kept in memory as they are stored, and can be read after a later commit
    has deleted the file. The others are read from the disk.
    """

    def __init__(self, folder: Path, metadata: DatasetMetadata, held: Collection[str] = ()) -> None:
        self._folder, self._held = folder, set(held)
        self._path = metadata.index and folder / metadata.index.name
        self._data: Pixels | None = None
        if self._path and metadata.index:
            remedy = repair_remedy(folder)
            try:
                with self._path.open("rb") as file:
                    if hashlib.file_digest(file, "sha256").hexdigest() != metadata.index.sha256:
                        raise DatasetError(f"{self._path} does not match its checksum. {remedy}")
                    self._data = _load(file, self._held) if held else None
            except FileNotFoundError as error:
                raise DatasetError(f"{self._path} is missing. {remedy}") from error

    def read(self, columns: Sequence[str] = SCHEMA.names, compact: bool = False) -> pa.Table:
        """`compact` holds each repeating text once, as a dictionary column."""
        if self._path is None:
            return SCHEMA.empty_table().select(list(columns))
        with self._open(columns, compact) as file:
            return self._decode(file, range(file.num_row_groups), columns, compact)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """At least one table, which may be empty."""
        yield SCHEMA.empty_table().select(list(columns))
        if self._path:
            with self._open(columns) as file:
                for group in range(file.num_row_groups):
                    yield self._decode(file, [group], columns)

    def _open(self, columns: Sequence[str], compact: bool = False) -> pq.ParquetFile:
        is_held = self._data is not None and self._held.issuperset(columns)
        source: pa.BufferReader | Path | None = self._path
        if is_held and self._data is not None:
            source = pa.BufferReader(self._data.data)
        elif self._path and is_remote(self._path):
            source = pa.BufferReader(self._path.read_bytes())
        return pq.ParquetFile(source, read_dictionary=_REPEATING if compact else None)

    def _decode(
        self,
        file: pq.ParquetFile,
        groups: Sequence[int],
        columns: Sequence[str],
        compact: bool = False,
    ) -> pa.Table:
        def read(name: str) -> pa.ChunkedArray:
            return self._decode(file, groups, [name])[0]

        table = file.read_row_groups(groups, list(columns), use_threads=False)
        count = sum(file.metadata.row_group(group).num_rows for group in groups)
        found = {name: table[name] for name in table.column_names}
        for name in set(columns) - found.keys():  # These are newer than the file.
            derive = format1.COLUMNS.get(name)
            found[name] = (
                derive(self._folder, read) if derive else pa.nulls(count, SCHEMA.field(name).type)
            )
        table = pa.table({name: found[name] for name in columns})
        return table if compact else table.cast(pa.schema(map(SCHEMA.field, columns)))


def read_snapshot(
    folder: Path, held: Collection[str] = HELD_COLUMNS
) -> tuple[DatasetMetadata, Index]:
    """The metadata and its index, though a writer may commit between the two reads."""
    metadata = read_metadata(folder)
    while True:
        try:
            return metadata, Index(folder, metadata, held)
        except DatasetError:
            newer = read_metadata(folder)
            if newer.index == metadata.index:
                raise
            metadata = newer


def _load(file: io.BufferedReader, held: set[str]) -> Pixels:
    """A Parquet file's bytes. Those of other columns stay untouched, and take no memory."""
    layout = pq.read_metadata(file)
    gaps = []
    for group in map(layout.row_group, range(layout.num_row_groups)):
        for column in map(group.column, range(group.num_columns)):
            if column.path_in_schema.partition(".")[0] not in held:
                start = column.dictionary_page_offset or column.data_page_offset
                gaps += [start, start + column.total_compressed_size]
    data = np.zeros(file.seek(0, os.SEEK_END), np.uint8)
    for start, stop in zip([0, *gaps[1::2]], [*gaps[::2], len(data)], strict=True):
        file.seek(start)
        file.readinto(data[start:stop].data)
    return data
