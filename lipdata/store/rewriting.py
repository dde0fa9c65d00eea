"""Replacing the shards that no longer say what the index and the current split say.

Stock readers see only shards, so every command that changes a dataset ends here.
"""

import logging
from collections import Counter, deque
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.disk.files import rename
from lipdata.errors import quoted
from lipdata.progress import progress_bar
from lipdata.store import index
from lipdata.store.leftovers import replaced_mark
from lipdata.store.metadata import MIXED_FOLDER, SHARDS_FOLDER, StoredFile, shard_folder
from lipdata.store.receipts import FEWEST_SHARDS, NO_SPLIT, Receipt, ShardBuilder, clips_per_shard
from lipdata.store.shards import intact_samples
from lipdata.store.split_files import SplitChoice
from lipdata.store.summary import tally
from lipdata.store.transaction import Transaction
from lipdata.store.writer import Writer

logger = logging.getLogger(__name__)

MOST_BYTES_FOR_A_SPLIT = 8 * 2**30
"""Rewriting this much takes about a minute. A new split should not take longer."""
_BYTES_PER_COMMIT = 2**31


def outdated_shards(transaction: Transaction) -> tuple[set[str], set[str]]:
    """The shards with erased, replaced or corrected clips, and those with clips of another side."""
    counts: Counter[str] = Counter()
    corrected: set[str] = set()
    for part in transaction.batches(["shard", "stale"]):
        counts.update(tally(part["shard"]))
        corrected |= tally(part["shard"].filter(part["stale"])).keys()
    corrected |= {
        shard.name for shard in transaction.metadata.shards if counts[shard.name] != shard.count
    }
    in_shards = transaction.read(["split"])[0]
    moved = pc.not_equal(in_shards.fill_null(""), _current_sides(transaction).fill_null(""))
    if not pc.any(moved).as_py():
        return corrected, set()
    return corrected, set(tally(transaction.read(["shard"])[0].filter(moved)))


def rewrite_shards(writer: Writer, for_new_split: bool = False) -> None:
    """If a new split would move too much, the shards are hidden from stock readers instead."""
    with writer.transaction(sweep=True) as transaction:
        metadata = transaction.metadata
        names, moved = outdated_shards(transaction)
        may_skip = for_new_split or metadata.shard_folder == MIXED_FOLDER
        moved_bytes = sum(shard.bytes for shard in metadata.shards if shard.name in moved)
        is_mixed = may_skip and moved_bytes > MOST_BYTES_FOR_A_SPLIT
        if is_mixed:
            _move_shards(transaction, MIXED_FOLDER)
        else:
            names |= moved
        waiting = [shard for shard in metadata.shards if shard.name in names]
    _replace_all(writer, waiting, keep_sides=is_mixed)
    if not is_mixed:
        with writer.transaction() as transaction:
            _move_shards(transaction, SHARDS_FOLDER)
            if transaction.metadata.decided_at and not any(outdated_shards(transaction)):
                transaction.metadata.decided_at = None
            lone = [] if transaction.metadata.pending else _lone_shards(transaction)
        _replace_all(writer, lone, keep_sides=False)


def _current_sides(transaction: Transaction) -> pa.ChunkedArray:
    choice = SplitChoice(transaction.folder, None)
    return choice.sides(lambda name: transaction.read([name])[0])


def _move_shards(transaction: Transaction, name: str) -> None:
    folder, metadata = transaction.folder, transaction.metadata
    present = shard_folder(folder, metadata)
    if present.name != name and present.exists():
        if (folder / name).exists():
            (folder / name).rmdir()
        rename(present, folder / name)
    if name == MIXED_FOLDER != metadata.shard_folder:
        logger.warning(
            "%s is too large to sort into sides for each split, so its shards now lie in %s/. "
            "lipdata reads them there. For other readers, run `lipdata convert %s COPY`.",
            *(folder, MIXED_FOLDER, quoted(folder)),
        )
    metadata.shard_folder = name


def _lone_shards(transaction: Transaction) -> list[StoredFile]:
    """The shards that hold a whole side, which leaves a loader's second worker with nothing."""
    shards = transaction.metadata.shards
    sides = Counter(shard.name.partition("-")[0] for shard in shards)
    return [
        shard
        for shard in shards
        if sides[shard.name.partition("-")[0]] == 1 and shard.count >= FEWEST_SHARDS
    ]


def _replace_all(writer: Writer, shards: list[StoredFile], keep_sides: bool) -> None:
    waiting = deque(shards)
    with progress_bar(len(waiting), "Rewriting", "shard", transient=True) as bar:
        while waiting:
            batch = [waiting.popleft()]
            while waiting and sum(shard.bytes for shard in batch) < _BYTES_PER_COMMIT:
                batch.append(waiting.popleft())
            with writer.transaction() as transaction:
                # Another task may have replaced one. A missing one is left for `verify` to report.
                listed = set(transaction.metadata.shards)
                names = [
                    s.name for s in batch if s in listed and transaction.shard_path(s.name).exists()
                ]
                _replace(transaction, names, keep_sides, writer.give_way)
            bar.update(len(batch))


def _replace(
    transaction: Transaction, names: list[str], keep_sides: bool, give_way: Callable[[], None]
) -> None:
    rows = transaction.read(
        ["id", "shard", "split", "frames_offset", *index.CORRECTABLE, *index.INDEX_ONLY]
    )
    if not keep_sides:
        rows = rows.set_column(2, "split", _current_sides(transaction))
    wanted = {
        (row.pop("shard"), row.pop("frames_offset")): row
        for row in rows.filter(index.is_in("shard", names)).to_pylist()
    }
    sizes = Counter(row["split"] for row in wanted.values())
    with _SideShards(transaction, sizes) as new:
        for name in names:
            for sample, location in intact_samples(transaction.shard_path(name)):
                give_way()
                place = name, location["frames"].offset
                if place in wanted and wanted[place]["id"] == sample.record["id"]:
                    row = wanted.pop(place)
                    new.builder(row["split"]).add_copy(sample, row | {"replaces": True})
        receipts = new.finish()
    for name in names:
        replaced_mark(transaction.folder, name).touch()
        transaction.drop_shard(name)
    transaction.add(*receipts)
    transaction.mark_lost(row["id"] for row in wanted.values())
    if wanted:
        logger.warning("%d clips in those shards were damaged. `prepare` redoes them.", len(wanted))


class _SideShards(ExitStack):
    """An open shard for each side. `sizes` is the number of clips that each side will get."""

    def __init__(self, transaction: Transaction, sizes: Counter[str | None]) -> None:
        super().__init__()
        self._transaction, self._sizes = transaction, sizes
        self._open: dict[str | None, ShardBuilder] = {}
        self._receipts: list[Receipt] = []
        self._numbers = count()

    def builder(self, side: str | None) -> ShardBuilder:
        if side in self._open and self._open[side].is_full:
            self._receipts.append(self._open.pop(side).finish())
        if side not in self._open:
            metadata = self._transaction.metadata
            stem = f"{side or NO_SPLIT}-{metadata.commit:04d}-{next(self._numbers):07d}"
            most = clips_per_shard(self._sizes[side])
            self._open[side] = self.enter_context(
                ShardBuilder(self._transaction.folder, metadata, stem, most)
            )
        return self._open[side]

    def finish(self) -> list[Receipt]:
        return self._receipts + [builder.finish() for builder in self._open.values()]
