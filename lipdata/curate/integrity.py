"""Checking every byte of a dataset."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lipdata.disk.files import sha256
from lipdata.errors import DatasetError
from lipdata.progress import progress_bar
from lipdata.store import checksummed_json, index
from lipdata.store.dataset import read_snapshot
from lipdata.store.edits import EDITS_FILE, Edits
from lipdata.store.metadata import (
    METADATA_FILE,
    SHARDS_FOLDER,
    DatasetMetadata,
    StoredFile,
    read_metadata,
)
from lipdata.store.orphan_shards import orphan_shards
from lipdata.store.receipts import row_of, saved_receipts
from lipdata.store.samples import DamagedSampleError, Record, Sample
from lipdata.store.shards import LOCATION_COLUMNS, intact_samples, location_of
from lipdata.store.split_files import SplitFile, stored_names

_DAMAGED = "It is missing, or does not match its checksum."
_IN_SHARDS = [name for name in index.SCHEMA.names if name not in index.SOURCE_STATE]


@dataclass(frozen=True)
class Problem:
    kind: str
    """`damaged_file`, `index`, `missing_shard`, `damaged_shard`, `stray_shard`,
    `index_disagrees`, `damaged_split`, `unerased` or `unfinished`."""
    file: str
    detail: str
    sources: list[str]
    """The clips affected."""


def verify(dataset: str | Path) -> list[Problem]:
    """Check every checksum, and the index against the shards. It writes nothing."""
    folder = Path(dataset)
    problems = [Problem("damaged_file", path.name, _DAMAGED, []) for path in damaged_files(folder)]
    described_in = checksummed_json.intact_copy(folder / METADATA_FILE).parent
    metadata = read_metadata(described_in)
    if metadata.unfinished:
        detail = "The `convert` or `merge` that was making it did not finish. Run that again."
        problems.append(Problem("unfinished", METADATA_FILE, detail, []))
    try:
        if described_in == folder:
            metadata, stored_index = read_snapshot(folder)
        else:
            stored_index = index.Index(folder, metadata)
        table: pa.Table | None = stored_index.read()
    except DatasetError:
        name = metadata.index.name if metadata.index else ""
        problems.append(Problem("index", name, _DAMAGED, []))
        table = _salvaged_index(folder, metadata)
    problems += damaged_splits(folder)
    edits = Edits.read(checksummed_json.intact_copy(folder / EDITS_FILE).parent)
    listed = {} if table is None else dict(_by_shard(table))
    with progress_bar(len(metadata.shards), "Verifying", "shard") as bar:
        for shard in metadata.shards:
            rows = None if table is None else listed.pop(shard.name, index.table_of([]))
            problems += _check_shard(folder, shard, rows, edits, metadata.compressed)
            bar.update()
    for name, rows in listed.items():
        detail = "The index lists clips in it, but it is not one of the dataset's shards."
        problems.append(Problem("index_disagrees", name, detail, rows["source"].to_pylist()))
    return problems if table is None else [*problems, *_strays(folder, metadata, table, edits)]


def damaged_files(folder: Path) -> list[Path]:
    return list(filter(checksummed_json.is_damaged, (folder / METADATA_FILE, folder / EDITS_FILE)))


def damaged_splits(folder: Path) -> Iterator[Problem]:
    for name in stored_names(folder):
        try:
            file = SplitFile(folder, name)
            _ = file.provenance, file.table
        except DatasetError as error:
            yield Problem("damaged_split", f"{name}.parquet", str(error), [])


def _strays(
    folder: Path, metadata: DatasetMetadata, table: pa.Table, edits: Edits
) -> Iterator[Problem]:
    strays = dict(orphan_shards(folder, metadata, table, edits))
    if not strays:
        return
    # Those of a commit that is under way, or was killed, or came after the check began.
    arriving = [receipt.shard for _, receipt in saved_receipts(folder)]
    latest = read_metadata(checksummed_json.intact_copy(folder / METADATA_FILE).parent)
    for shard in filter(None, [*arriving, *latest.shards]):
        strays.pop(shard.name, None)
    for name, sources in strays.items():
        yield Problem("stray_shard", name, "It holds clips that the index does not list.", sources)


def _salvaged_index(folder: Path, metadata: DatasetMetadata) -> pa.Table | None:
    """An index that fails its checksum may still parse, and name the clips concerned."""
    with suppress(OSError, ValueError, pa.ArrowException):
        if metadata.index:
            table = pq.read_table(folder / metadata.index.name).cast(index.SCHEMA)
            table.validate(full=True)
            return table
    return None


def _by_shard(table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    clips = table.filter(index.IS_STORED).sort_by("shard")
    start = 0
    for count in pc.value_counts(clips["shard"]).to_pylist():
        yield count["values"], clips.slice(start, count["counts"])
        start += count["counts"]


def is_intact(path: Path, shard: StoredFile) -> bool:
    return path.is_file() and path.stat().st_size == shard.bytes and sha256(path) == shard.sha256


def rows_in(path: Path) -> list[Record]:
    return [
        row_of(sample.record, location) | {"shard": path.name}
        for sample, location in intact_samples(path)
    ]


def _rows_at(path: Path, listed: pa.Table, compressed: bool) -> list[Record]:
    """Read where the index says, which is quicker than a scan; none if it is ever wrong."""
    shard, rows = np.asarray(np.memmap(path, np.uint8, "r")), []
    try:
        for numbers in index.tuples(listed, LOCATION_COLUMNS):
            location = location_of(numbers)
            parts = {part: shard[at : at + size] for part, (at, size) in location.items()}
            sample = Sample.from_parts(parts, compressed)
            rows.append(row_of(sample.record, location) | {"shard": path.name})
    except (DamagedSampleError, TypeError):
        return []
    return rows


def _differing(*tables: pa.Table) -> list[str]:
    """The sources of the clips that the two tables do not list alike."""
    first, second = (table.select(_IN_SHARDS).sort_by("id") for table in tables)
    if first.equals(second):
        return []
    ours, theirs = ({row["id"]: row for row in table.to_pylist()} for table in (first, second))
    return sorted(
        str(row["source"])
        for key, row in (ours | theirs).items()
        if ours.get(key) != theirs.get(key)
    )


def _check_shard(
    folder: Path, shard: StoredFile, listed: pa.Table | None, edits: Edits, compressed: bool
) -> Iterator[Problem]:
    path = folder / SHARDS_FOLDER / shard.name
    intact = is_intact(path, shard)
    is_whole = intact and listed is not None and len(listed["id"].unique()) == shard.count
    rows = (is_whole and _rows_at(path, listed, compressed)) or rows_in(path)
    held = edits.applied_to(index.table_of(rows))
    affected = [] if listed is None else _differing(held, edits.applied_to(listed))
    if not path.is_file():
        yield Problem(
            "missing_shard", shard.name, f"It is missing. It held {shard.count} clips.", affected
        )
    elif not intact:
        size = path.stat().st_size
        how = (
            "Its checksum differs"
            if size == shard.bytes
            else f"It has {size} bytes, not {shard.bytes}"
        )
        yield Problem(
            "damaged_shard",
            shard.name,
            f"{how}; {len(rows)} of its {shard.count} clips are intact.",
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
