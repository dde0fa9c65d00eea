"""Correcting labels and speakers, without rewriting any shard."""

from pathlib import Path

from lipdata.curate.selection import Selection
from lipdata.errors import LipdataError
from lipdata.sources.names import tidy
from lipdata.store import index
from lipdata.store.writer import Writer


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
    with Writer(Path(dataset)) as writer, writer.transaction() as draft:
        ids = selection.rows(draft.table.filter(index.IS_STORED))["id"].to_pylist()
        if label is not None:
            draft.edits.labels |= dict.fromkeys(ids, tidy(label))
        if speaker is not None:
            draft.edits.speakers |= dict.fromkeys(ids, tidy(speaker) or None)
    return len(ids)
