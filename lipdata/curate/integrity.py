"""Checking every byte of a dataset, and rebuilding what can be rebuilt."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lipdata.errors import DatasetError
from lipdata.files import sha256
from lipdata.progress import progress_bar
from lipdata.store import index
from lipdata.store.dataset import read_snapshot
from lipdata.store.description import (
    SHARD_NAME,
    SHARDS_FOLDER,
    Description,
    StoredFile,
    read_description,
)
from lipdata.store.edits import Edits
from lipdata.store.receipts import Receipt, row_of
from lipdata.store.rewriting import rewritten, scrub, sound_samples
from lipdata.store.samples import Record
from lipdata.store.writer import Draft, Writer

_IN_SHARDS = [name for name in index.SCHEMA.names if name not in index.SOURCE_STATE]


@dataclass(frozen=True)
class Problem:
    kind: str
    """`index`, `missing_shard`, `damaged_shard`, `index_disagrees` or `unerased`."""
    file: str
    detail: str
    sources: list[str]
    """The clips affected."""


def verify(dataset: str | Path) -> list[Problem]:
    """Check every checksum, and the index against the shards. It writes nothing."""
    folder = Path(dataset)
    description = read_description(folder)
    problems = []
    try:
        description, stored_index = read_snapshot(folder)
        table: pa.Table | None = stored_index.read()
    except DatasetError:
        name = description.index.name if description.index else ""
        problems.append(
            Problem("index", name, "It is missing, or does not match its checksum.", [])
        )
        table = _salvaged_index(folder, description)
    edits = Edits.read(folder)
    listed = {} if table is None else dict(_by_shard(table))
    with progress_bar(len(description.shards), "Verifying", "shard") as bar:
        for shard in description.shards:
            rows = None if table is None else listed.pop(shard.name, index.table_of([]))
            problems += _check_shard(folder, shard, rows, edits)
            bar.update()
    for name, rows in listed.items():
        detail = "The index lists clips in it, but it is not one of the dataset's shards."
        problems.append(Problem("index_disagrees", name, detail, rows["source"].to_pylist()))
    return problems


def _salvaged_index(folder: Path, description: Description) -> pa.Table | None:
    """An index that fails its checksum may still parse, and name the clips concerned."""
    with suppress(OSError, ValueError, pa.ArrowException):
        if description.index:
            table = pq.read_table(folder / description.index.name).cast(index.SCHEMA)
            table.validate(full=True)
            return table
    return None


def _by_shard(table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    clips = table.filter(index.IS_STORED).sort_by("shard")
    start = 0
    for count in pc.value_counts(clips["shard"]).to_pylist():
        yield count["values"], clips.slice(start, count["counts"])
        start += count["counts"]


def _is_intact(path: Path, shard: StoredFile) -> bool:
    return path.is_file() and path.stat().st_size == shard.bytes and sha256(path) == shard.sha256


def _rows_in(path: Path) -> list[Record]:
    return [
        row_of(sample.record, location) | {"shard": path.name}
        for sample, location in sound_samples(path)
    ]


def _check_shard(
    folder: Path, shard: StoredFile, listed: pa.Table | None, edits: Edits
) -> Iterator[Problem]:
    path = folder / SHARDS_FOLDER / shard.name
    rows = _rows_in(path)
    held = edits.applied_to(index.table_of(rows))
    found = {row["id"]: row for row in held.select(_IN_SHARDS).to_pylist()}
    expected = (
        found
        if listed is None
        else {row["id"]: row for row in edits.applied_to(listed).select(_IN_SHARDS).to_pylist()}
    )
    affected = sorted(
        str(row["source"])
        for key, row in (found | expected).items()
        if found.get(key) != expected.get(key)
    )
    if not path.is_file():
        yield Problem(
            "missing_shard", shard.name, f"It is missing. It held {shard.count} clips.", affected
        )
    elif not _is_intact(path, shard):
        size = path.stat().st_size
        how = (
            "Its checksum differs"
            if size == shard.bytes
            else f"It has {size} bytes, not {shard.bytes}"
        )
        yield Problem(
            "damaged_shard",
            shard.name,
            f"{how}; {len(rows)} of its {shard.count} clips are sound.",
            affected,
        )
    elif affected:
        yield Problem(
            "index_disagrees", shard.name, "The index differs from what it holds.", affected
        )
    elif len(held) < len(rows):
        yield Problem(
            "unerased", shard.name, "It still holds removed clips: `remove` was interrupted.", []
        )


def repair(dataset: str | Path) -> None:
    """Rebuild the index from every sound clip in the shards. `prepare` then redoes the rest."""
    folder = Path(dataset)
    with Writer(folder) as writer:
        with writer.transaction(rebuilding=True) as draft:
            _rebuild(draft)
        scrub(writer)


def _rebuild(draft: Draft) -> None:
    states = {
        row.pop("id"): row for row in draft.table.select(["id", *index.SOURCE_STATE]).to_pylist()
    }
    listed = {shard.name: shard for shard in draft.description.shards}
    strays = {
        path.name
        for path in (draft.folder / SHARDS_FOLDER).glob("*")
        if SHARD_NAME.fullmatch(path.name)
    }
    names = [*listed, *sorted(strays - listed.keys())]  # a shard that was renamed is still data
    draft.description.shards = []
    draft.table = draft.table.filter(~index.IS_STORED)
    receipts = []
    with progress_bar(len(names), "Repairing", "shard") as bar:
        for name in names:
            path = draft.folder / SHARDS_FOLDER / name
            if name in listed and _is_intact(path, listed[name]):
                rows = [row | states.get(row["id"], {}) for row in _rows_in(path)]
                receipts.append(Receipt(listed[name], rows))
            else:
                side = draft.description.crop.side
                sound = (
                    sample for sample, _ in sound_samples(path) if sample.record["shape"][1] == side
                )
                receipts.append(
                    rewritten(draft, name, ((s, states.get(s.record["id"], {})) for s in sound))
                )
            bar.update()
    draft.add(*receipts)
    draft.description.add_labels(draft.table.filter(index.IS_STORED)["label"].unique().to_pylist())
