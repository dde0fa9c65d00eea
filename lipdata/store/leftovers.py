"""Files that lie in a dataset's folder and are no part of it, as after `rsync` or a kill."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from lipdata.disk.files import PARTIAL_SUFFIX
from lipdata.store import index, lease
from lipdata.store.metadata import (
    INDEX_NAME,
    SHARD_FOLDERS,
    SHARD_NAME,
    WORK_FOLDER,
    DatasetMetadata,
    shard_folder,
    shard_place,
)
from lipdata.store.reviews import SET_ASIDE
from lipdata.store.shards import SUFFIXES, intact_samples
from lipdata.store.split_files import SPLITS_FOLDER
from lipdata.store.transaction import Transaction


def replaced_mark(folder: Path, shard: str) -> Path:
    """Says that a shard was rewritten on purpose, until it has been deleted."""
    return folder / WORK_FOLDER / f"{shard}.replaced"


def unlisted_shards(folder: Path, metadata: DatasetMetadata) -> list[Path]:
    """Whatever a stock reader would take for a shard, under any name."""
    own = shard_folder(folder, metadata)
    places = product(SHARD_FOLDERS, ("", SET_ASIDE))
    found = {path for name, inner in places for path in (folder / name / inner).glob("[!.]*")}
    unlisted = found - {own / shard_place(shard.name) for shard in metadata.shards}
    return sorted(path for path in unlisted if path.suffix in SUFFIXES.values())


def unlisted_files(folder: Path, metadata: DatasetMetadata) -> list[Path]:
    """The shards, indexes and half-written files of ours that a commit deletes."""
    current = metadata.index and metadata.index.name
    indexes = (path for path in folder.glob("index-*") if INDEX_NAME.fullmatch(path.name))
    places = "", SPLITS_FOLDER, *SHARD_FOLDERS
    return [
        *(path for path in unlisted_shards(folder, metadata) if SHARD_NAME.fullmatch(path.name)),
        *sorted(path for path in indexes if path.name != current),
        *sorted(path for name in places for path in (folder / name).glob(f".*{PARTIAL_SUFFIX}")),
    ]


def work_files(folder: Path) -> list[Path]:
    """Work that is not committed."""
    return sorted(path for path in (folder / WORK_FOLDER).glob("*") if path.suffix != lease.SUFFIX)


def orphan_shards(transaction: Transaction) -> Iterator[tuple[Path, list[str]]]:
    """Each unlisted shard with clips that are neither stored nor removed, and their sources."""
    for path in unlisted_shards(transaction.folder, transaction.metadata):
        if (
            SHARD_NAME.fullmatch(path.name)
            and not replaced_mark(transaction.folder, path.name).exists()
        ):
            records = (sample.record for sample, _ in intact_samples(path))
            sources = {record["id"]: record["source"] for record in records}
            stored = transaction.where("id", sources, ["id", "shard"]).filter(index.IS_STORED)
            if unknown := sources.keys() - {*stored["id"].to_pylist(), *transaction.edits.removed}:
                yield path, sorted(sources[clip_id] for clip_id in unknown)
