"""Rebuilding a damaged dataset from what is intact in it."""

from collections import defaultdict
from pathlib import Path

from lipdata.curate.finishing import finish
from lipdata.curate.integrity import is_intact, rows_in, split_problems
from lipdata.errors import DatasetError
from lipdata.progress import progress_bar
from lipdata.store import format1, index, leftovers, spares, status
from lipdata.store.metadata import SHARD_NAME, read_metadata
from lipdata.store.receipts import Receipt, ShardBuilder
from lipdata.store.samples import Record
from lipdata.store.shards import intact_samples
from lipdata.store.spans import overlap_shares, span_of
from lipdata.store.tombstones import Tombstones, content_digest
from lipdata.store.transaction import Transaction
from lipdata.store.writer import Writer


def repair(dataset: str | Path, abandon: bool = False) -> None:
    """Take in every intact clip, and delete what is left over. `prepare` then redoes the rest.

    Shards give the pixels, and the index the names, since a backup's shard may have older ones.
    `abandon` gives up any `prepare` that has not finished.
    """
    folder = Path(dataset)
    spares.restore(folder)
    if read_metadata(folder).unfinished:
        raise DatasetError(f"{folder} is incomplete. Run the command that was making it again.")
    with Writer(folder) as writer:
        with writer.transaction(rebuilding=True, sweep=True) as transaction:
            _Rebuild(transaction).run()
            if abandon:
                transaction.metadata.pending.clear()
        if not (problems := list(split_problems(folder))):
            finish(writer)
    metadata = read_metadata(folder)
    for problem in [
        *problems,
        *status.unfinished_work(folder, metadata),
        *status.left_over(folder, metadata),
    ]:
        raise DatasetError(f"The clips are repaired, but one problem remains. {problem}")


class _Rebuild:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        columns = ("id", "crc32", *index.CONTENT_COLUMNS, *index.CORRECTABLE, *index.INDEX_ONLY)
        rows = transaction.read(columns).to_pylist()
        self._known = {row["id"]: row for row in rows if index.is_take(row)}
        self._found: set[str] = set()
        self._with_audio: set[str] = set()
        """The clips whose sound lies in an intact shard. An older shard may hold them without."""
        self._spans: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        for row in self._known.values():
            self._spans[row["content"]].append(span_of(row["start"], row["end"]))
        self._tombstones = Tombstones(transaction.edits.removed)
        self._class_numbers = transaction.metadata.class_numbers()
        self._withdrawn = transaction.withdrawn

    def run(self) -> None:
        transaction, metadata = self._transaction, self._transaction.metadata
        listed = {transaction.shard_path(shard.name): shard for shard in metadata.shards}
        others = leftovers.unlisted_shards(transaction.folder, metadata)
        paths = [*listed, *(path for path in others if SHARD_NAME.fullmatch(path.name))]
        intact = {path.name for path, shard in listed.items() if is_intact(path, shard)}
        held = transaction.where("shard", intact, ["id", "audio_bytes"])
        self._with_audio.update(held.filter(index.HAS_AUDIO)["id"].to_pylist())
        receipts = []
        with progress_bar(len(paths), "Repairing", "shard") as bar:
            for path in paths:
                if path in listed and path.name in intact:
                    rows = [self._row(record, is_listed=True) for record in rows_in(path)]
                    receipts.append(Receipt(listed[path], list(filter(None, rows))))
                else:
                    receipts.append(self._salvage(path, is_listed=path in listed))
                bar.update()
        metadata.shards = []
        transaction.add(*receipts)
        transaction.mark_lost(self._known.keys() - self._found)
        self._restore_declared()
        transaction.apply_edits()
        transaction.follow_roster()
        metadata.add_labels(sorted(transaction.distinct("label")))

    def _salvage(self, path: Path, is_listed: bool) -> Receipt:
        """Copy the wanted clips of a damaged or unlisted shard into a new one."""
        transaction, metadata = self._transaction, self._transaction.metadata
        with ShardBuilder(transaction.folder, metadata, path.name.rpartition("-")[0]) as builder:
            for sample, _ in intact_samples(path):
                record = sample.record | {"crc32": sample.record["crc32"]["frames"]}
                if record["shape"][1] == metadata.crop.side and (
                    row := self._row(record, is_listed)
                ):
                    builder.add(
                        sample,
                        {
                            name: row[name]
                            for name in row.keys() - record.keys()
                            | {*index.CORRECTABLE} & row.keys()
                        },
                    )
            return builder.finish()

    def _row(self, record: Record, is_listed: bool) -> Record | None:
        """The index row for a clip that was found, or None if it is not wanted."""
        known = self._known.get(record["id"])
        if record["id"] in self._with_audio and not record.get("audio_bytes"):
            return None
        if record["id"] in self._found or not (
            record["crc32"] == known["crc32"] if known else self._is_missed(record, is_listed)
        ):
            return None
        self._found.add(record["id"])
        if known is None:
            self._spans[record["content"]] += (
                [] if is_listed else [span_of(record["start"], record["end"])]
            )
            return record | {"replaces": True}
        known = known | {"extra": dict(known["extra"] or ())}
        is_stale = any(record.get(name, known[name]) != known[name] for name in index.CORRECTABLE)
        is_stale |= record["class_number"] != self._class_numbers.get(known["label"])
        return record | known | {"replaces": True, "stale": is_stale}

    def _is_missed(self, record: Record, is_listed: bool) -> bool:
        """Whether a clip that the index does not know was lost, rather than erased or cut anew."""
        content, start, end = (record[name] for name in index.CONTENT_COLUMNS)
        if record["id"] in self._tombstones.by_id or record["folder"] >= len(
            self._transaction.metadata.folders
        ):
            return False
        if is_listed and not self._known:
            return True
        others = self._spans[content]
        return not (
            (overlap_shares(span_of(start, end), others)[0] > 0.5).any()
            or self._tombstones.covering(content_digest(content), start, end)
            or self._withdrawn.includes(record["speaker"] or "")
        )

    def _restore_declared(self) -> None:
        """Records of format 1 do not say which side the source gave."""
        transaction = self._transaction
        rows = transaction.where("id", self._found - self._known.keys(), ["id", "declared"])
        sides = format1.declared(
            transaction.folder, lambda name: rows["id" if name == "id" else "declared"]
        )
        changes = zip(*(column.to_pylist() for column in (*rows.columns, sides)), strict=True)
        transaction.update({key: {"declared": side} for key, was, side in changes if side != was})
