"""Rebuilding a damaged dataset from what is sound in it."""

from pathlib import Path

from lipdata.curate.integrity import damaged_files, damaged_splits, is_intact, rows_in
from lipdata.errors import DatasetError
from lipdata.progress import progress_bar
from lipdata.store import index, sealed
from lipdata.store.description import (
    SHARDS_FOLDER,
    read_description,
)
from lipdata.store.receipts import Receipt
from lipdata.store.rewriting import rewritten, scrub
from lipdata.store.shards import sound_samples
from lipdata.store.strays import unlisted_shards
from lipdata.store.writer import Draft, Writer


def repair(dataset: str | Path) -> None:
    """Rebuild the index from every sound clip in the shards. `prepare` then redoes the rest."""
    folder = Path(dataset)
    for path in damaged_files(folder):
        sealed.restore(path)
    if read_description(folder).unfinished:
        raise DatasetError(f"{folder} is incomplete. Run the command that was making it again.")
    with Writer(folder) as writer:
        with writer.transaction(rebuilding=True) as draft:
            _rebuild(draft)
        scrub(writer)
    for problem in damaged_splits(folder):
        raise DatasetError(f"The clips are repaired, but {problem.detail}")


def _rebuild(draft: Draft) -> None:
    states = {
        row.pop("id"): row for row in draft.table.select(["id", *index.SOURCE_STATE]).to_pylist()
    }
    listed = {shard.name: shard for shard in draft.description.shards}
    names = [*listed, *unlisted_shards(draft.folder, draft.description)]
    draft.description.shards = []
    draft.table = draft.table.filter(~index.IS_STORED)
    receipts = []
    with progress_bar(len(names), "Repairing", "shard") as bar:
        for name in names:
            path = draft.folder / SHARDS_FOLDER / name
            if name in listed and is_intact(path, listed[name]):
                rows = [row | states.get(row["id"], {}) for row in rows_in(path)]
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
    clips = draft.edits.applied_to(draft.table).filter(index.IS_STORED)
    draft.description.add_labels(clips["label"].unique().to_pylist())
