"""Changing a dataset. Every change is a transaction that ends by replacing `dataset.json`.

with Writer(folder) as writer, writer.transaction() as transaction:
    transaction.metadata.add_labels(["sun"])
"""

import copy
import errno
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import pyarrow as pa

from lipdata.disk.files import PARTIAL_SUFFIX, holds_files, publish
from lipdata.errors import DatasetError
from lipdata.store import checksummed_json, index, lease
from lipdata.store.edits import EDITS_FILE, Edits
from lipdata.store.lease import Lease
from lipdata.store.metadata import (
    INDEX_NAME,
    METADATA_FILE,
    SHARD_NAME,
    SHARDS_FOLDER,
    WORK_FOLDER,
    DatasetMetadata,
    StoredFile,
    is_dataset,
    read_metadata,
)
from lipdata.store.orphan_shards import orphan_shards, replaced_mark
from lipdata.store.receipts import Receipt, saved_receipts
from lipdata.store.samples import Record
from lipdata.store.summary import tally

_COMMIT_PATIENCE = 3600
_COMMIT_SECONDS = 30


class Transaction:
    """The next state of a dataset. Change `metadata`, `table` and `edits` freely."""

    def __init__(
        self, folder: Path, metadata: DatasetMetadata, table: pa.Table, is_shared: bool
    ) -> None:
        self.folder = folder
        self.is_shared = is_shared
        """Other tasks of the same job are at work on the dataset."""
        self.metadata = metadata
        self.table = table
        self.edits = Edits.read(folder)

    def add(self, *receipts: Receipt) -> None:
        """Take in finished work.

        A clip that is there already, from a retry, is passed over unless its row `replaces` it.
        """
        listed = {shard.name for shard in self.metadata.shards}
        rows: list[Record] = []
        for receipt in receipts:
            if (
                receipt.shard
                and receipt.shard.name not in listed
                and self._take_shard(receipt.shard)
            ):
                listed.add(receipt.shard.name)
            if receipt.shard is None or receipt.shard.name in listed:
                rows += receipt.rows
        self.drop_rejections({tuple(row[name] for name in index.SLOT) for row in rows})
        if redone := [row["id"] for row in rows if row.get("replaces")]:
            self.table = self.table.filter(~index.is_in("id", redone))
        offered = index.is_in("id", (row["id"] for row in rows if row.get("shard")))
        present = set(self.table.select(["id"]).filter(offered)[0].to_pylist()) if rows else set()
        new = {
            row["id"] if row.get("shard") else tuple(row[name] for name in index.SLOT): row
            for row in rows
        }
        if fresh := [row for key, row in new.items() if key not in present]:
            self.table = pa.concat_tables([self.table, index.table_of(fresh)])
        touched = [row for receipt in receipts for row in receipt.touched]
        for column in index.SOURCE_STATE:
            self.table = index.updated(
                self.table, column, {row["id"]: row[column] for row in touched}
            )

    def drop_rejections(self, slots: set[tuple[object, ...]]) -> None:
        rejected = self.table.filter(~index.IS_STORED)
        kept = [slot not in slots for slot in index.tuples(rejected, index.SLOT)]
        if not all(kept):
            self.table = pa.concat_tables(
                [self.table.filter(index.IS_STORED), rejected.filter(kept)]
            )

    def drop_shard(self, name: str) -> None:
        self.metadata.shards = [shard for shard in self.metadata.shards if shard.name != name]
        self.table = self.table.filter(~index.is_in("shard", [name]))

    def untidy_shards(self) -> list[StoredFile]:
        """Those that hold samples which the index no longer lists."""
        counts = Counter(tally(self.table["shard"]))
        return [shard for shard in self.metadata.shards if counts[shard.name] != shard.count]

    def _take_shard(self, shard: StoredFile) -> bool:
        waiting, final = (self.folder / part / shard.name for part in (WORK_FOLDER, SHARDS_FOLDER))
        final.parent.mkdir(exist_ok=True)
        if waiting.exists():
            publish(waiting, final)
        if final.exists():  # a killed commit may have moved it already
            self.metadata.shards.append(shard)
        return final.exists()


class Writer:
    """The right to change a dataset. Writers that name the same `job` work side by side.

    `new` is the description to start from if the folder is not a dataset yet.
    """

    def __init__(
        self, folder: Path, new: DatasetMetadata | None = None, job: str | None = None
    ) -> None:
        self.folder = folder
        self._new = new
        self._work = folder / WORK_FOLDER
        self._lease = Lease(self._work, "write", job)
        self._next_commit = time.monotonic() + _COMMIT_SECONDS
        self._known: tuple[StoredFile | None, pa.Table] | None = None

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
                self._new.fingerprint = index.fingerprint(index.table_of([]), self._new.crop)
                self._new.save(self.folder)
            before = read_metadata(self.folder)
            table = self._read_table(before, rebuilding)
            rows = index.table_of([]) if table is None else table
            transaction = Transaction(
                self.folder, copy.deepcopy(before), rows, bool(self._lease.others())
            )
            edits_before = copy.deepcopy(transaction.edits)
            receipts = dict(saved_receipts(self.folder))
            transaction.add(*receipts.values())
            self._apply_edits(transaction)  # a killed command may have saved them and no more
            if not rebuilding:
                self._check_for_strays(transaction)
            yield transaction
            self._lease.check()
            committing.check()
            if transaction.edits != edits_before:
                transaction.edits.save(self.folder)
            self._apply_edits(transaction)
            if (
                transaction.metadata != before
                or table is None
                or not transaction.table.equals(table)
            ):
                self._commit(transaction)
            for name in (METADATA_FILE, EDITS_FILE):
                checksummed_json.refresh_spare(self.folder / name)
            for path in receipts:
                path.unlink()
            self._delete_unlisted(transaction.metadata, sweep and not transaction.is_shared)

    def commit(self) -> Transaction:
        """Fold in finished work, and nothing else."""
        with self.transaction() as transaction:
            return transaction

    def commit_if_due(self) -> None:
        """Let readers see progress, while spending at most a tenth of the time on the index."""
        if (started := time.monotonic()) >= self._next_commit:
            self.commit()
            self._next_commit = started + max(_COMMIT_SECONDS, 10 * (time.monotonic() - started))

    def _read_table(self, metadata: DatasetMetadata, rebuilding: bool) -> pa.Table | None:
        if self._known is None or self._known[0] != metadata.index:
            try:
                self._known = metadata.index, index.Index(self.folder, metadata).read()
            except DatasetError:
                if not rebuilding:
                    raise
                return None
        return self._known[1]

    def _check_for_strays(self, transaction: Transaction) -> None:
        """A commit deletes unlisted shards, and must not delete the only copy of a clip."""
        for name, sources in orphan_shards(
            self.folder, transaction.metadata, transaction.table, transaction.edits
        ):
            raise DatasetError(
                f"{self.folder / SHARDS_FOLDER / name} holds {len(sources)} clips that the dataset "
                f"does not list. Take them in with `lipdata verify {self.folder} --repair`, "
                "or move the file away."
            )

    @staticmethod
    def _apply_edits(transaction: Transaction) -> None:
        transaction.metadata.add_labels(transaction.edits.labels.values())
        transaction.table = transaction.edits.applied_to(transaction.table)

    def _commit(self, transaction: Transaction) -> None:
        metadata = transaction.metadata
        metadata.commit += 1
        metadata.shards.sort(key=lambda shard: shard.name)
        metadata.fingerprint = index.fingerprint(transaction.table, metadata.crop)
        metadata.index = index.write_index(self.folder, transaction.table, metadata.commit)
        metadata.save(self.folder)
        self._known = metadata.index, transaction.table

    def _delete_unlisted(self, metadata: DatasetMetadata, leftovers: bool) -> None:
        listed = {stored.name for stored in [*metadata.shards, metadata.index] if stored}
        unwanted = [
            path
            for path in [*self.folder.iterdir(), *(self.folder / SHARDS_FOLDER).glob("*")]
            if path.name not in listed
            and (
                INDEX_NAME.fullmatch(path.name)
                or SHARD_NAME.fullmatch(path.name)
                or path.suffix == PARTIAL_SUFFIX
            )
        ]
        if leftovers:
            unwanted += [path for path in self._work.iterdir() if path.suffix != lease.SUFFIX]
        for path in unwanted:
            with suppress(FileNotFoundError):
                path.unlink()
                replaced_mark(self.folder, path.name).unlink()


def check_can_create(folder: Path) -> None:
    if checksummed_json.was_written(folder / METADATA_FILE):
        read_metadata(folder)
    # In this order, since another task of the same job may be creating the dataset right now.
    if holds_files(folder, besides=(WORK_FOLDER,)) and not is_dataset(folder):
        raise DatasetError(f"{folder} exists and is not a dataset. Name a new or empty folder.")
