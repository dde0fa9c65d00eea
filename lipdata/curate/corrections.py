"""Correcting labels and speakers, without rewriting any shard."""

from pathlib import Path

from lipdata import splits
from lipdata.curate.selection import Selection
from lipdata.errors import LipdataError
from lipdata.sources.names import respelt, tidy
from lipdata.store import index
from lipdata.store.metadata import DatasetMetadata
from lipdata.store.writer import Writer
from lipdata.vocabulary import resolve


def relabel(
    dataset: str | Path,
    selection: Selection,
    *,
    label: str | None = None,
    speaker: str | None = None,
) -> int:
    """Give the selected clips a label, a speaker (empty for unknown) or both. Returns how many."""
    if label is None and speaker is None:
        raise LipdataError("Say what to change with --to-label or --to-speaker.")
    if label is not None and not tidy(label):
        raise LipdataError("A label cannot be empty. To take clips out, use `lipdata remove`.")
    with Writer(Path(dataset)) as writer, writer.transaction() as transaction:
        rows = selection.rows(transaction.table)
        ids = rows["id"].to_pylist()
        if label is not None:
            transaction.edits.labels |= dict.fromkeys(
                ids, _spelling(tidy(label), transaction.metadata)
            )
        if speaker is not None:
            transaction.edits.speakers |= dict.fromkeys(ids, tidy(speaker) or None)
    if speaker:
        splits.warn_of_joined_speakers(Path(dataset))
    return len(rows.filter(index.IS_STORED))


def _spelling(label: str, metadata: DatasetMetadata) -> str:
    if metadata.vocabulary:
        return resolve([label], metadata.vocabulary)[label]
    return respelt([label], metadata.labels)[label]
