"""The Parquet index: a row for each input, stored or rejected."""

import hashlib
import io
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lipdata.arrays import Pixels
from lipdata.clip import Rejection
from lipdata.disk.files import replacing
from lipdata.errors import DatasetError
from lipdata.roi.flags import CHECKS
from lipdata.settings import CropSettings
from lipdata.store.metadata import DatasetMetadata, StoredFile
from lipdata.store.samples import Record
from lipdata.store.shards import LOCATION_COLUMNS

_CAMERA = pa.struct(
    {"width": pa.int32(), "height": pa.int32(), "fps": pa.float64(), "codec": pa.string()}
)
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "folder": pa.int32(),
        "source": pa.string(),
        "start": pa.float64(),
        "end": pa.float64(),
        "label": pa.string(),
        "speaker": pa.string(),
        "split": pa.string(),
        "extra": pa.map_(pa.string(), pa.string()),
        "manifest": pa.string(),
        "content": pa.string(),
        "size": pa.int64(),
        "modified": pa.int64(),
        "order": pa.uint32(),
        "reason": pa.string(),
        "detail": pa.string(),
        "shard": pa.string(),
        **dict.fromkeys(LOCATION_COLUMNS, pa.int64()),
        "crc32": pa.uint32(),
        "frames": pa.int32(),
        "first_frame": pa.int32(),
        "length": pa.int32(),
        "word": pa.list_(pa.int32()),
        "word_duration": pa.float64(),
        "centred_by": pa.string(),
        "flags": pa.list_(pa.string()),
        "quality": pa.struct({check.measure: pa.float32() for check in CHECKS}),
        "camera": _CAMERA,
        "motion": pa.binary(),
    }
)
SLOT = ("folder", "source", "start", "end")
"""The columns that say which input a row is about. A retake shares them with the take before."""
CONTENT_COLUMNS = ("content", "start", "end")
"""The columns that say which video a clip shows. Copies share them, whatever they are called."""
SOURCE_STATE = ("manifest", "size", "modified")
"""The columns that shards do not hold, since they differ between copies of one folder."""
REJECTION = tuple(field.name for field in fields(Rejection))
FINGERPRINTED = ("shard", "crc32", "length", "label", "speaker", "split")
_SORT_KEYS = ("split", "order", "source", "start", "end", "folder", "id")
_REPEATING = ("label", "speaker", "split", "shard")
IS_STORED = pc.field("shard").is_valid()


def shuffle_key(text: str) -> int:
    """A fixed shuffle: it mixes classes, and is the same on every machine and in every run."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest())


def table_of(rows: Iterable[Record]) -> pa.Table:
    return pa.Table.from_pylist([row | _derived(row) for row in rows], SCHEMA)


def _derived(row: Record) -> Record:
    motion = row.get("motion")
    return {"order": shuffle_key(row["source"]), "motion": motion and bytes.fromhex(motion)}


def tuples(table: pa.Table, columns: Sequence[str]) -> Iterable[tuple[Any, ...]]:
    for batch in table.select(list(columns)).to_batches(2**16):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def rejections(table: pa.Table) -> list[Rejection]:
    rows = table.select(REJECTION).filter(pc.field("reason").is_valid()).sort_by("source")
    return [Rejection(**row) for row in rows.to_pylist()]


def is_in(column: str, values: Iterable[object]) -> pc.Expression:
    return pc.field(column).isin(pa.array(list(values), SCHEMA.field(column).type))


def matching(table: pa.Table, other: pa.Table) -> pa.ChunkedArray:
    """Which rows of `table` equal some row of `other`, in `other`'s columns. Nulls are equal."""
    return pc.is_in(lines(table.select(other.column_names)), lines(other))


def lines(table: pa.Table) -> pa.ChunkedArray:
    """Each row as one text."""
    texts = [column.cast(pa.large_string()).fill_null("") for column in table.columns]
    return pc.binary_join_element_wise(*texts, pa.scalar("\0", pa.large_string()))


def columns_of(records: Sequence[object], names: Iterable[str]) -> pa.Table:
    """The attributes of `records` that are also columns of the index, with the index's types."""
    return pa.table(
        {
            name: pa.array([getattr(r, name) for r in records], SCHEMA.field(name).type)
            for name in names
        }
    )


def updated(table: pa.Table, column: str, by_id: Mapping[str, object]) -> pa.Table:
    """`table` with new values in one column for the clips that `by_id` names."""
    if not by_id:
        return table
    positions = pc.index_in(table["id"], pa.array(list(by_id)))
    values = pa.array(list(by_id.values()), SCHEMA.field(column).type).take(positions)
    merged = pc.if_else(positions.is_valid(), values, table[column])
    return table.set_column(SCHEMA.get_field_index(column), column, merged)


def fingerprint(table: pa.Table, crop: CropSettings) -> str:
    """Of the pixels, labels, speakers and splits, whatever their format, order or file names."""
    clips = table.select(FINGERPRINTED).filter(IS_STORED)
    texts = lines(clips.drop_columns("shard")).sort()
    digest = hashlib.sha256(json.dumps(asdict(crop), sort_keys=True).encode())
    for start in range(0, len(texts), 2**16):
        digest.update("".join(f"{line}\n" for line in texts[start:][: 2**16].to_pylist()).encode())
    return digest.hexdigest()[:16]


def write_index(folder: Path, table: pa.Table, commit: int) -> StoredFile:
    """In an order that depends only on the rows, not on who wrote them or when."""
    order = pc.sort_indices(table, [(key, "ascending") for key in _SORT_KEYS])
    buffer = pa.BufferOutputStream()
    with pq.ParquetWriter(buffer, SCHEMA, compression="zstd") as writer:
        for start in range(0, len(order), 2**17):
            writer.write_table(table.take(order[start:][: 2**17]))
    data = buffer.getvalue()
    name = f"index-{commit:06d}.parquet"
    with replacing(folder / name) as scratch:
        scratch.write_bytes(data)
    return StoredFile(name, len(table), len(data), hashlib.sha256(data).hexdigest())


class Index:
    """An index file, held in memory as stored, so that later commits may delete the file.

    A `lean` one does not hold `motion`, which is most of the file, and reads it as null.
    """

    def __init__(self, folder: Path, metadata: DatasetMetadata, lean: bool = False) -> None:
        self._data: Pixels | None = None
        self._left_out = {"motion"} if lean else set()
        if stored := metadata.index:
            remedy = f"Run `lipdata verify {folder} --repair`."
            try:
                with (folder / stored.name).open("rb") as file:
                    if hashlib.file_digest(file, "sha256").hexdigest() == stored.sha256:
                        self._data = _load(file, self._left_out)
            except FileNotFoundError as error:
                raise DatasetError(f"{folder / stored.name} is missing. {remedy}") from error
            if self._data is None:
                raise DatasetError(f"{folder / stored.name} does not match its checksum. {remedy}")

    def read(self, columns: Sequence[str] = SCHEMA.names, compact: bool = False) -> pa.Table:
        """`compact` holds each repeating text once, as a dictionary column."""
        if self._data is None:
            return SCHEMA.empty_table().select(list(columns))
        file = pq.ParquetFile(
            pa.BufferReader(self._data.data), read_dictionary=_REPEATING if compact else None
        )
        held = [name for name in columns if name not in self._left_out]
        table = file.read(held, use_threads=False)
        for name in set(columns) - set(table.column_names):  # or newer than the file
            table = table.append_column(
                name, pa.nulls(file.metadata.num_rows, SCHEMA.field(name).type)
            )
        table = table.select(list(columns))
        return table if compact else table.cast(pa.schema(map(SCHEMA.field, columns)))


def _load(file: io.BufferedReader, left_out: set[str]) -> Pixels:
    """A Parquet file's bytes. Those of columns left out stay untouched, and take no memory."""
    layout = pq.read_metadata(file)
    gaps = []
    for group in map(layout.row_group, range(layout.num_row_groups)):
        for column in map(group.column, range(group.num_columns)):
            if column.path_in_schema in left_out:
                start = column.dictionary_page_offset or column.data_page_offset
                gaps += [start, start + column.total_compressed_size]
    data = np.zeros(file.seek(0, os.SEEK_END), np.uint8)
    for start, stop in zip([0, *gaps[1::2]], [*gaps[::2], len(data)], strict=True):
        file.seek(start)
        file.readinto(data[start:stop].data)
    return data
