"""`verify`: checking every byte of a dataset, and that nothing is incomplete or left over."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lipdata.curate.finishing import pages_of_erased_clips
from lipdata.disk.files import sha256
from lipdata.disk.locations import located, on_disk
from lipdata.errors import DatasetError, quoted
from lipdata.progress import progress_bar
from lipdata.store import checksummed_json, index, leftovers, spares, status
from lipdata.store.edits import EDITS_FILE, Edits
from lipdata.store.index_file import Index, read_snapshot
from lipdata.store.metadata import METADATA_FILE, MIXED_FOLDER, StoredFile, read_metadata
from lipdata.store.receipts import row_of
from lipdata.store.rewriting import outdated_shards
from lipdata.store.samples import DamagedSampleError, Record, Sample
from lipdata.store.shards import LOCATION_COLUMNS, intact_samples, location_of
from lipdata.store.split_files import stored_splits
from lipdata.store.status import Problem
from lipdata.store.summary import tally
from lipdata.store.transaction import Transaction

logger = logging.getLogger(__name__)

_DAMAGED = "It is missing, or does not match its checksum."
_NOT_COMPARED = (*index.INDEX_ONLY, "stale", "declared", "reason", "detail")
_IN_SHARDS = [name for name in index.SCHEMA.names if name not in _NOT_COMPARED]


def verify(dataset: str | Path) -> list[Problem]:
    """Check every checksum, and the index against the shards. It writes nothing."""
    folder = located(dataset)
    problems = [
        Problem("damaged_file", path.name, _DAMAGED) for path in spares.damaged_files(folder)
    ]
    described_in = checksummed_json.intact_copy(folder / METADATA_FILE).parent
    metadata = read_metadata(described_in)
    try:
        if described_in == folder:
            metadata, stored = read_snapshot(folder, index.SCHEMA.names)
        else:
            stored = Index(folder, metadata)
        table: pa.Table | None = stored.read()
    except DatasetError:
        name = metadata.index.name if metadata.index else ""
        problems.append(Problem("index", name, _DAMAGED))
        table = _salvaged_index(folder / name)
    edits = Edits.read(checksummed_json.intact_copy(folder / EDITS_FILE).parent)
    state = Transaction(folder, metadata, Index(folder, replace(metadata, index=None)), edits=edits)
    state.replace_rows(index.table_of([]) if table is None else table)
    is_doubtful = any(problem.kind == "index" for problem in problems)
    problems += [*split_problems(folder), *_check_shards(state, table is not None, is_doubtful)]
    if not problems:  # After damage, these would only repeat it.
        problems += _outdated(state)
    problems += [*status.unfinished_work(folder, metadata), *_left_over(state)]
    return problems


def split_problems(folder: Path) -> Iterator[Problem]:
    for file in stored_splits(folder):
        try:
            _ = file.provenance, file.table
        except DatasetError as error:
            yield Problem("damaged_split", f"{file.name}.parquet", str(error))
    yield from status.missing_split(folder)


def is_intact(path: Path, shard: StoredFile) -> bool:
    return path.is_file() and path.stat().st_size == shard.bytes and sha256(path) == shard.sha256


def rows_in(path: Path) -> list[Record]:
    found = intact_samples(path)
    return [row_of(sample.record, location) | {"shard": path.name} for sample, location in found]


def _outdated(state: Transaction) -> Iterator[Problem]:
    folder, metadata = state.folder, state.metadata
    state.apply_edits()
    corrected, moved = outdated_shards(state)
    names = sorted(corrected | (set() if metadata.shard_folder == MIXED_FOLDER else moved))
    if metadata.version == 1 and names:  # Its shards never held corrections.
        logger.warning(
            "Readers other than lipdata do not see this dataset's corrections or split. "
            "`lipdata verify %s --repair` writes them into the shards.",
            quoted(folder),
        )
        counts = tally(state.read(["shard"])[0])
        names = [shard.name for shard in metadata.shards if counts.get(shard.name) != shard.count]
    for name in names:
        yield Problem("stale_shard", name, "It holds erased clips, or outdated names or sides.")
    for spare in spares.outdated(folder, metadata):
        if spare.exists():
            yield Problem("leftover", f"spare/{spare.name}", "It is a copy of an earlier state.")


def _left_over(state: Transaction) -> Iterator[Problem]:
    orphans = {path.name: sources for path, sources in leftovers.orphan_shards(state)}
    for problem in status.left_over(state.folder, state.metadata):
        if sources := orphans.get(problem.file):
            yield Problem(
                "stray_shard", problem.file, "It holds clips that the index does not list.", sources
            )
        else:
            yield problem
    for page in pages_of_erased_clips(state.folder, state.edits):
        yield Problem("leftover", page.name, "It shows clips that have been erased.")


def _salvaged_index(path: Path) -> pa.Table | None:
    """An index that fails its checksum may still parse, and name the clips concerned."""
    with suppress(OSError, ValueError, KeyError, pa.ArrowException):
        table = pq.read_table(pa.BufferReader(path.read_bytes())).cast(index.SCHEMA)
        table.validate(full=True)
        return table
    return None


def _check_shards(state: Transaction, has_index: bool, is_doubtful: bool) -> Iterator[Problem]:
    listed = dict(_by_shard(state.read()))
    with progress_bar(len(state.metadata.shards), "Verifying", "shard") as bar:
        for shard in state.metadata.shards:
            rows = listed.pop(shard.name, index.table_of([])) if has_index else None
            with on_disk(state.shard_path(shard.name)) as path:
                yield from _check_shard(path, shard, rows, state.metadata.compressed, is_doubtful)
            bar.update()
    for name, rows in listed.items():
        detail = "The index lists clips in it, but it is not one of the dataset's shards."
        yield Problem("index_disagrees", name, detail, rows["source"].to_pylist())


def _by_shard(table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    clips = table.filter(index.IS_STORED).sort_by("shard")
    start = 0
    for count in pc.value_counts(clips["shard"]).to_pylist():
        yield count["values"], clips.slice(start, count["counts"])
        start += count["counts"]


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


def _differing(held: pa.Table, listed: pa.Table, is_doubtful: bool) -> list[str]:
    """The sources of the listed clips that the shard lacks, or holds otherwise.

    A clip that an intact index does not list is being erased. A doubtful index may have lost it.
    """
    if held.select(_IN_SHARDS).sort_by("id").equals(listed.select(_IN_SHARDS).sort_by("id")):
        return []
    records = {row["id"]: row for row in held.to_pylist()}
    sources = []
    for row in listed.to_pylist():
        names = [name for name in _IN_SHARDS if not (row["stale"] and name in index.CORRECTABLE)]
        record = records.pop(row["id"], None)
        if record is None or any(record[name] != row[name] for name in names):
            sources.append(str(row["source"]))
    return sorted(sources + [record["source"] for record in records.values() if is_doubtful])


def _check_shard(
    path: Path, shard: StoredFile, listed: pa.Table | None, compressed: bool, is_doubtful: bool
) -> Iterator[Problem]:
    intact = is_intact(path, shard)
    is_whole = intact and listed is not None and len(listed["id"].unique()) == shard.count
    rows = (is_whole and _rows_at(path, listed, compressed)) or rows_in(path)
    affected = [] if listed is None else _differing(index.table_of(rows), listed, is_doubtful)
    if not path.is_file():
        detail = f"It is missing. It held {shard.count} clips."
        yield Problem("missing_shard", shard.name, detail, affected)
    elif not intact:
        size = path.stat().st_size
        how = (
            "Its checksum differs"
            if size == shard.bytes
            else f"It has {size} bytes, not {shard.bytes}"
        )
        detail = f"{how}; {len(rows)} of its {shard.count} clips are intact."
        yield Problem("damaged_shard", shard.name, detail, affected)
    elif affected:
        yield Problem(
            "index_disagrees", shard.name, "The index differs from what it holds.", affected
        )
