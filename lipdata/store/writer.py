"""Changing a dataset. Every change is a transaction that ends by replacing `dataset.json`.

with Writer(folder) as writer, writer.transaction() as transaction:
    transaction.correct("label", [clip.id], "sun")
"""

import copy
import errno
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import msgspec

from lipdata.disk.files import delete, holds_files, publish
from lipdata.disk.locations import local
from lipdata.errors import DatasetError, quoted
from lipdata.store import checksummed_json, index, leftovers, spares, split_files
from lipdata.store.index_file import Index, write_index
from lipdata.store.lease import Lease
from lipdata.store.metadata import (
    METADATA_FILE,
    SHARD_FOLDERS,
    WORK_FOLDER,
    DatasetMetadata,
    is_dataset,
    read_metadata,
    waiting_path,
)
from lipdata.store.receipts import saved_receipts
from lipdata.store.reviews import SET_ASIDE
from lipdata.store.transaction import Transaction

_COMMIT_PATIENCE = 3600
_COMMIT_SECONDS = 30


class Writer:
    """The right to change a dataset. Writers that name the same `job` work side by side.

    `new` is the metadata to start from if the folder is not a dataset yet.
    """

    def __init__(
        self, folder: Path, new: DatasetMetadata | None = None, job: str | None = None
    ) -> None:
        self.folder = local(folder)
        self._new = new
        self._work = folder / WORK_FOLDER
        self._lease = Lease(self._work, "write", job)
        self._next_commit = time.monotonic() + _COMMIT_SECONDS
        self._checked: tuple[object, Index] | None = None

    def __enter__(self) -> Self:
        if self._new is not None:
            check_can_create(self.folder)
        if self._new is None or is_dataset(self.folder):
            read_metadata(self.folder)
        try:
            self._work.mkdir(parents=True, exist_ok=True)
            self._lease.__enter__()
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise
            raise DatasetError(
                f"{self.folder} cannot be written ({error.strerror}). Mend that, or use a folder "
                "of your own; `lipdata convert` copies a dataset."
            ) from error
        return self

    def __exit__(self, *_: object) -> None:
        self._lease.__exit__()

    @contextmanager
    def transaction(self, rebuilding: bool = False, sweep: bool = False) -> Iterator[Transaction]:
        """Yield the current state with all finished work folded in, then commit any change.

        `rebuilding` accepts a damaged index, for a caller that replaces it. `sweep` clears what
        killed jobs left, for a caller that has no work of its own under way.
        """
        with Lease(self._work, "commit", patience=_COMMIT_PATIENCE) as committing:
            if self._new is not None and not is_dataset(self.folder):
                empty = index.fingerprint(index.table_of([]), self._new.crop)
                replace(self._new, fingerprint=empty, clips_fingerprint=empty).save(self.folder)
            before = read_metadata(self.folder)
            stored = self._index(before, rebuilding)
            transaction = Transaction(
                self.folder, copy.deepcopy(before), stored, bool(self._lease.others())
            )
            edits_before = msgspec.to_builtins(transaction.edits)
            receipts = dict(saved_receipts(self.folder))
            transaction.catch_up(receipts.values())
            if not rebuilding:
                _check_for_orphans(transaction)
            yield transaction
            self._lease.check()
            committing.check()
            if msgspec.to_builtins(transaction.edits) != edits_before:
                transaction.edits.save(self.folder)
            self._commit(transaction, before)
            spares.refresh(self.folder, transaction.metadata)
            for path in receipts:
                delete(path)
            unwanted = leftovers.unlisted_files(self.folder, transaction.metadata)
            if sweep and not transaction.is_shared:
                unwanted += leftovers.work_files(self.folder)
            for path in unwanted:
                with suppress(FileNotFoundError):
                    delete(path)
                    leftovers.replaced_mark(self.folder, path.name).unlink()
            for name in SHARD_FOLDERS:
                with suppress(OSError):  # It is not there, or not empty.
                    (self.folder / name / SET_ASIDE).rmdir()

    def commit(self) -> Transaction:
        """Fold in finished work, and nothing else."""
        with self.transaction() as transaction:
            return transaction

    def commit_if_due(self) -> None:
        """Let readers see progress, while spending at most a tenth of the time on the index."""
        if (started := time.monotonic()) >= self._next_commit:
            self.commit()
            self._next_commit = started + max(_COMMIT_SECONDS, 10 * (time.monotonic() - started))

    def give_way(self) -> None:
        """Called between clips while shards are rewritten. A subclass may raise to stop that."""

    def _index(self, metadata: DatasetMetadata, rebuilding: bool) -> Index:
        """The index, whose checksum is checked only when it has changed."""
        if self._checked is None or self._checked[0] != metadata.index:
            try:
                self._checked = metadata.index, Index(self.folder, metadata)
            except DatasetError:
                if not rebuilding:
                    raise
                return Index(self.folder, replace(metadata, index=None))
        return self._checked[1]

    def _commit(self, transaction: Transaction, before: DatasetMetadata) -> None:
        metadata, rows = transaction.metadata, transaction.changed_rows
        metadata.shards.sort(key=lambda shard: shard.name)
        if rows is not None:
            for shard in set(metadata.shards) - set(before.shards):
                final = transaction.shard_path(shard.name)
                final.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):  # A killed commit has moved it already.
                    publish(waiting_path(self.folder, shard.name), final)
            metadata.clips_fingerprint = index.fingerprint(rows, metadata.crop)
            metadata.index = write_index(self.folder, rows, metadata.commit + 1)
        metadata.fingerprint = split_files.fingerprint(self.folder, metadata.clips_fingerprint)
        metadata.splits = split_files.stored_names(self.folder)
        if metadata != before:
            metadata.commit += 1
            metadata.save(self.folder)


def _check_for_orphans(transaction: Transaction) -> None:
    """A commit deletes unlisted shards, and must not delete the only copy of a clip."""
    for path, sources in leftovers.orphan_shards(transaction):
        raise DatasetError(
            f"{path} holds {len(sources)} clips that the dataset does not list. Run `lipdata "
            f"verify {quoted(transaction.folder)} --repair`, or move the file away."
        )


def check_can_create(folder: Path) -> None:
    if checksummed_json.was_written(local(folder) / METADATA_FILE):
        read_metadata(folder)
    # In this order, since another task of the same job may be creating the dataset right now.
    if holds_files(folder, besides=(WORK_FOLDER,)) and not is_dataset(folder):
        raise DatasetError(f"{folder} exists and is not a dataset. Name a new or empty folder.")
