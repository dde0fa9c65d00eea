"""Rebuilding a damaged dataset from what is intact in it."""

from pathlib import Path

from lipdata.curate.integrity import damaged_files, damaged_splits, is_intact, rows_in
from lipdata.errors import DatasetError
from lipdata.progress import progress_bar
from lipdata.store import checksummed_json, index
from lipdata.store.metadata import (
    SHARDS_FOLDER,
    read_metadata,
)
from lipdata.store.orphan_shards import unlisted_shards
from lipdata.store.receipts import Receipt
from lipdata.store.rewriting import rewritten, scrub
from lipdata.store.shards import intact_samples
from lipdata.store.writer import Transaction, Writer


def repair(dataset: str | Path) -> None:
    """Rebuild the index from every intact clip in the shards. `prepare` then redoes the rest."""
    folder = Path(dataset)
    for path in damaged_files(folder):
        checksummed_json.restore(path)
    if read_metadata(folder).unfinished:
        raise DatasetError(f"{folder} is incomplete. Run the command that was making it again.")
    with Writer(folder) as writer:
        with writer.transaction(rebuilding=True) as transaction:
            _rebuild(transaction)
        scrub(writer)
    for problem in damaged_splits(folder):
        raise DatasetError(f"The clips are repaired, but {problem.detail}")


def _rebuild(transaction: Transaction) -> None:
    states = {
        row.pop("id"): row
        for row in transaction.table.select(["id", *index.SOURCE_STATE]).to_pylist()
    }
    listed = {shard.name: shard for shard in transaction.metadata.shards}
    names = [*listed, *unlisted_shards(transaction.folder, transaction.metadata)]
    transaction.metadata.shards = []
    transaction.table = transaction.table.filter(~index.IS_STORED)
    receipts = []
    with progress_bar(len(names), "Repairing", "shard") as bar:
        for name in names:
            path = transaction.folder / SHARDS_FOLDER / name
            if name in listed and is_intact(path, listed[name]):
                rows = [row | states.get(row["id"], {}) for row in rows_in(path)]
                receipts.append(Receipt(listed[name], rows))
            else:
                side = transaction.metadata.crop.side
                intact = (
                    sample
                    for sample, _ in intact_samples(path)
                    if sample.record["shape"][1] == side
                )
                receipts.append(
                    rewritten(
                        transaction, name, ((s, states.get(s.record["id"], {})) for s in intact)
                    )
                )
            bar.update()
    transaction.add(*receipts)
    clips = transaction.edits.applied_to(transaction.table).filter(index.IS_STORED)
    transaction.metadata.add_labels(clips["label"].unique().to_pylist())
