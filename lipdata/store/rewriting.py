"""Replacing a shard by one that holds only some of its samples."""

from collections.abc import Iterable

from lipdata.progress import progress_bar
from lipdata.store import index
from lipdata.store.description import SHARDS_FOLDER, StoredFile
from lipdata.store.receipts import Receipt, ShardBuilder
from lipdata.store.samples import Record, Sample
from lipdata.store.shards import sound_samples
from lipdata.store.strays import replaced_mark
from lipdata.store.writer import Draft, Writer

_BYTES_PER_COMMIT = 2**31


def source_states(draft: Draft, shard: str) -> dict[str, Record]:
    """For each clip that the index lists in `shard`, the columns that only the index holds."""
    rows = draft.table.select(["shard", "id", *index.SOURCE_STATE]).filter(
        index.is_in("shard", [shard])
    )
    return {row.pop("id"): row for row in rows.drop_columns("shard").to_pylist()}


def rewritten(draft: Draft, name: str, samples: Iterable[tuple[Sample, Record]]) -> Receipt:
    """A new shard to take the place of `name` in the order of shards."""
    with ShardBuilder(draft.folder, draft.description, name.rpartition("-")[0]) as builder:
        for sample, state in samples:
            builder.add(sample, state)
        return builder.finish()


def scrub(writer: Writer) -> list[str]:
    """Erase from the shards every sample that the index does not list.

    Returns the ids of listed clips that proved damaged, and so were dropped too.
    """
    lost: list[str] = []
    with writer.transaction(sweep=True) as draft:
        untidy = draft.untidy_shards()
    with progress_bar(len(untidy), "Erasing", "shard") as bar:
        while untidy:
            with writer.transaction() as draft:
                budget = _BYTES_PER_COMMIT
                while untidy and budget > 0:
                    shard = untidy.pop()
                    if shard in draft.description.shards:
                        lost += _scrub_shard(draft, shard)
                    budget -= shard.bytes
                    bar.update()
    return lost


def _scrub_shard(draft: Draft, shard: StoredFile) -> list[str]:
    wanted = source_states(draft, shard.name)
    found = sound_samples(draft.folder / SHARDS_FOLDER / shard.name)
    kept = (
        (sample, wanted.pop(sample.record["id"]))
        for sample, _ in found
        if sample.record["id"] in wanted
    )
    receipt = rewritten(draft, shard.name, kept)
    replaced_mark(draft.folder, shard.name).touch()
    draft.drop_shard(shard.name)
    draft.add(receipt)
    return list(wanted)
