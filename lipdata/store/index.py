"""The index as a table: a row for each take, stored or rejected."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lipdata.clip import Rejection
from lipdata.roi.flags import CHECKS
from lipdata.settings import EXTERNAL, CropSettings
from lipdata.store.reviews import SET_ASIDE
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
        "declared": pa.string(),
        "split": pa.string(),
        "extra": pa.map_(pa.string(), pa.string()),
        "manifest": pa.string(),
        "content": pa.string(),
        "size": pa.int64(),
        "modified": pa.int64(),
        "order": pa.uint32(),
        "review": pa.string(),
        "stale": pa.bool_(),
        "retry": pa.bool_(),
        "audible": pa.bool_(),
        "reason": pa.string(),
        "detail": pa.string(),
        "shard": pa.string(),
        **dict.fromkeys(LOCATION_COLUMNS, pa.int64()),
        "crc32": pa.uint32(),
        "audio_crc32": pa.uint32(),
        "frames": pa.int32(),
        "first_frame": pa.int32(),
        "picture_start": pa.float64(),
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
CORRECTABLE = ("folder", "source", "label", "speaker", "declared", "extra")
"""The columns that may change after a clip is stored. Its row is `stale` until its shard agrees."""
INDEX_ONLY = ("manifest", "size", "modified", "order", "retry", "review", "audible")
"""The columns that shards do not hold, since they differ between copies of one folder."""
REJECTION = tuple(field.name for field in fields(Rejection))
FINGERPRINTED = ("shard", "review", "crc32", "length", "label", "speaker", "declared")

IS_STORED = pc.field("shard").is_valid()
IS_IN_USE = IS_STORED & ~pc.field("review").isin([SET_ASIDE])
IS_TAKE = pc.field("crc32").is_valid()
HAS_AUDIO = pc.field("audio_bytes").is_valid()


def awaits_audio(table: pa.Table) -> pa.ChunkedArray:
    """For each clip, whether its source may have sound that the clip lacks."""
    return pc.and_(table["audible"], table["audio_bytes"].is_null()).fill_null(True)


def is_take(row: Record) -> bool:
    """Whether it is a clip, or was one before its shard was lost. Other rows are rejections."""
    return row["crc32"] is not None


def shuffle_key(text: str) -> int:
    """A fixed shuffle: it mixes classes, and is the same on every machine and in every run."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest())


def table_of(rows: Iterable[Record]) -> pa.Table:
    return pa.Table.from_pylist(list(map(_completed, rows)), SCHEMA)


def _completed(row: Record) -> Record:
    """A row from a shard's record or a rejection. A record of format 1 lacks some columns."""
    defaults = {"declared": row.get("split"), "stale": False, "retry": False, "picture_start": 0}
    order = row["order"] if "order" in row else shuffle_key(row["source"])
    motion = row.get("motion")
    return defaults | row | {"order": order, "motion": motion and bytes.fromhex(motion)}


def tuples(table: pa.Table, columns: Sequence[str]) -> Iterable[tuple[Any, ...]]:
    for batch in table.select(list(columns)).to_batches(2**16):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def rejections(table: pa.Table) -> list[Rejection]:
    rows = table.select(REJECTION).filter(pc.field("reason").is_valid()).sort_by("source")
    return [Rejection(**row) for row in rows.to_pylist()]


def is_in(column: str, values: Iterable[object]) -> pc.Expression:
    return pc.field(column).isin(pa.array(list(values), SCHEMA.field(column).type))


def matching(
    table: pa.Table, other: pa.Table, among: pa.ChunkedArray | None = None
) -> pa.ChunkedArray:
    """Which rows of `table` equal some row of `other`, in `other`'s columns. Nulls are equal."""
    rows = table.select(other.column_names)
    if among is None:
        return pc.is_in(lines(rows), lines(other))
    found = among.to_numpy().copy()
    found[found] = matching(rows.filter(among), other).to_numpy()
    return pa.chunked_array([found])


def first_of_each_id(table: pa.Table) -> pa.Table:
    return table.filter(pc.index_in(table["id"], table["id"]).to_numpy() == np.arange(len(table)))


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
    """A digest of the pixels, labels, speakers and sides, whatever their format, order or paths."""
    clips = table.select(FINGERPRINTED).filter(IS_IN_USE)
    texts = lines(clips.drop_columns(["shard", "review"])).sort()
    if crop.landmarker == EXTERNAL:  # Exporting to npz and importing it keeps the fingerprint.
        crop = replace(crop, landmarker=CropSettings.landmarker)
    digest = hashlib.sha256(json.dumps(asdict(crop), sort_keys=True).encode())
    for start in range(0, len(texts), 2**16):
        digest.update("".join(f"{line}\n" for line in texts[start:][: 2**16].to_pylist()).encode())
    return digest.hexdigest()[:16]
