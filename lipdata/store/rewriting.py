"""Replacing a shard by one that holds only some of its samples."""

from collections.abc import Iterable

from lipdata.progress import progress_bar
from lipdata.store import index
from lipdata.store.metadata import SHARDS_FOLDER, StoredFile
from lipdata.store.orphan_shards import replaced_mark
from lipdata.store.receipts import Receipt, ShardBuilder
from lipdata.store.samples import Record, Sample
from lipdata.store.shards import intact_samples
from lipdata.store.writer import Transaction, Writer

_BYTES_PER_COMMIT = 2**31


def source_states(transaction: Transaction, shard: str) -> dict[str, Record]:
    """For each clip that the index lists in `shard`, the columns that only the index holds."""
    rows = transaction.table.select(["shard", "id", *index.SOURCE_STATE]).filter(
        index.is_in("shard", [shard])
    )
    return {row.pop("id"): row for row in rows.drop_columns("shard").to_pylist()}


def rewritten(
    transaction: Transaction, name: str, samples: Iterable[tuple[Sample, Record]]
) -> Receipt:
    """A new shard to take the place of `name` in the order of shards."""
    with ShardBuilder(transaction.folder, transaction.metadata, name.rpartition("-")[0]) as builder:
        for sample, state in samples:
            builder.add(sample, state)
        return builder.finish()


def scrub(writer: Writer) -> list[str]:
    """Erase from the shards every sample that the index does not list.

    Returns the ids of listed clips that proved damaged, and so were dropped too.
    """
    lost: list[str] = []
    with writer.transaction(sweep=True) as transaction:
        untidy = transaction.untidy_shards()
    with progress_bar(len(untidy), "Erasing", "shard") as bar:
        while untidy:
            with writer.transaction() as transaction:
                budget = _BYTES_PER_COMMIT
                while untidy and budget > 0:
                    shard = untidy.pop()
                    if shard in transaction.metadata.shards:
                        lost += _scrub_shard(transaction, shard)
                    budget -= shard.bytes
                    bar.update()
    return lost


def _scrub_shard(transaction: Transaction, shard: StoredFile) -> list[str]:
    wanted = source_states(transaction, shard.name)
    found = intact_samples(transaction.folder / SHARDS_FOLDER / shard.name)
    kept = (
        (sample, wanted.pop(sample.record["id"]))
        for sample, _ in found
        if sample.record["id"] in wanted
    )
    receipt = rewritten(transaction, shard.name, kept)
    replaced_mark(transaction.folder, shard.name).touch()
    transaction.drop_shard(shard.name)
    transaction.add(receipt)
    return list(wanted)
