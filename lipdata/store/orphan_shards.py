"""Shards that lie in a dataset's folder and are not listed, such as one restored from a backup."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from lipdata.store import index
from lipdata.store.edits import Edits
from lipdata.store.metadata import SHARD_NAME, SHARDS_FOLDER, WORK_FOLDER, DatasetMetadata
from lipdata.store.shards import intact_samples


def replaced_mark(folder: Path, shard: str) -> Path:
    """Says that a shard was rewritten on purpose, until it has been deleted."""
    return folder / WORK_FOLDER / f"{shard}.replaced"


def unlisted_shards(folder: Path, metadata: DatasetMetadata) -> list[str]:
    found = {path.name for path in (folder / SHARDS_FOLDER).glob("*")}
    return sorted(filter(SHARD_NAME.fullmatch, found - {s.name for s in metadata.shards}))


def orphan_shards(
    folder: Path, metadata: DatasetMetadata, table: pa.Table, edits: Edits
) -> Iterator[tuple[str, list[str]]]:
    """Each unlisted shard with clips that are neither listed nor removed, and their sources."""
    for name in unlisted_shards(folder, metadata):
        if replaced_mark(folder, name).exists():
            continue
        records = (sample.record for sample, _ in intact_samples(folder / SHARDS_FOLDER / name))
        sources = {record["id"]: record["source"] for record in records}
        listed = table.select(["id", "shard"]).filter(index.IS_STORED & index.is_in("id", sources))
        if unknown := sources.keys() - {*listed["id"].to_pylist(), *edits.removed}:
            yield name, sorted(sources[clip_id] for clip_id in unknown)
