"""The next state of a dataset, and the operations that lead to it. `writer` commits it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.errors import Reason
from lipdata.speakers.roster import Person, Roster
from lipdata.speakers.withdrawals import Withdrawal, Withdrawn
from lipdata.store import index, upgrade
from lipdata.store.edits import Edits
from lipdata.store.index_file import Index
from lipdata.store.metadata import FORMAT_VERSION, DatasetMetadata, shard_path, waiting_path
from lipdata.store.receipts import Receipt
from lipdata.store.reviews import Review
from lipdata.store.samples import Record
from lipdata.store.tombstones import Tombstone, content_digest, path_digest

_LOST = "Its shard was damaged or missing. Run `lipdata prepare` on its source to crop it again."


class Transaction:
    """Nothing here writes to the disk, so a dry run uses one too and never commits it.

    The whole index is loaded only when a row changes. Until then, columns are read as needed.
    """

    def __init__(
        self,
        folder: Path,
        metadata: DatasetMetadata,
        stored: Index,
        is_shared: bool = False,
        edits: Edits | None = None,
    ) -> None:
        self.folder = folder
        self.metadata = metadata
        self.is_shared = is_shared
        """Other tasks of the same job are at work on the dataset."""
        self.edits = edits or Edits.read(folder)
        self.roster = Roster(metadata.people)
        self.changed_rows: pa.Table | None = None
        """The whole index, once any row has changed."""
        self._stored = stored

    def read(self, columns: Sequence[str] = index.SCHEMA.names) -> pa.Table:
        rows = self.changed_rows
        return self._stored.read(columns) if rows is None else rows.select(list(columns))

    def batches(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """The same rows as `read`, a part at a time."""
        return (
            self._stored.batches(columns)
            if self.changed_rows is None
            else iter([self.read(columns)])
        )

    def unload(self) -> None:
        """Free the rows' memory, once they are committed."""
        self.changed_rows = None

    def where(self, column: str, values: Iterable[object], columns: Sequence[str]) -> pa.Table:
        """`columns` of the rows that have one of `values` in `column`."""
        if not (values := list(values)):
            return index.table_of([]).select(list(columns))
        wanted, needed = index.is_in(column, values), list(dict.fromkeys([*columns, column]))
        parts = (part.filter(wanted) for part in self.batches(needed))
        return pa.concat_tables(parts).select(list(columns))

    def distinct(self, column: str) -> set[Any]:
        parts = (part[0].unique().drop_null() for part in self.batches([column]))
        return {value for part in parts for value in part.to_pylist()}

    @property
    def withdrawn(self) -> Withdrawn:
        return Withdrawn(self.edits.withdrawals, self.roster)

    def catch_up(self, receipts: Iterable[Receipt]) -> None:
        """Take in what killed or running jobs have saved, and upgrade an older format."""
        self.add(*receipts)
        if self.metadata.version < FORMAT_VERSION:
            self.changed_rows, self.metadata.version = self.read(), FORMAT_VERSION
            upgrade.build_roster(self)
        self.apply_edits()

    def add(self, *receipts: Receipt) -> None:
        """A clip that is there already is passed over, unless its new row `replaces` it."""
        listed = {shard.name for shard in self.metadata.shards}
        rows: list[Record] = []
        for receipt in receipts:
            if (shard := receipt.shard) and shard.name not in listed:
                places = waiting_path(self.folder, shard.name), self.shard_path(shard.name)
                if not any(map(Path.exists, places)):
                    continue
                self.metadata.shards.append(shard)
                listed.add(shard.name)
            rows += receipt.rows
        if rows:
            self.add_rows(index.table_of(rows), [row["id"] for row in rows if row.get("replaces")])
        self.update({key: new for receipt in receipts for key, new in receipt.updates.items()})

    def add_rows(self, rows: pa.Table, replacing: Collection[str] = ()) -> None:
        """A new row takes the place of any rejection of the same input or id."""
        if not len(rows):
            return
        rows = index.first_of_each_id(rows.sort_by([("shard", "ascending")]))
        table = self.read()
        is_rejection = table["shard"].is_null()
        has_id = pc.is_in(table["id"], rows["id"])
        is_redone = pc.or_(has_id, index.matching(table, rows.select(index.SLOT), is_rejection))
        is_replaced = pc.is_in(table["id"], pa.array(replacing, pa.string()))
        is_dropped = pc.or_(pc.and_(is_rejection, is_redone), is_replaced)
        kept_ids = table["id"].filter(pc.and_not(has_id, is_dropped))
        if pc.any(is_dropped).as_py():  # Filtering copies every row.
            table = table.filter(pc.invert(is_dropped))
        self.changed_rows = pa.concat_tables(
            [table, rows.filter(pc.invert(pc.is_in(rows["id"], kept_ids)))]
        )

    def replace_rows(self, rows: pa.Table) -> None:
        """Start the index anew."""
        self.changed_rows = rows

    def update(self, changes: Mapping[str, Record]) -> None:
        """Give takes, by id, other values. Those whose shards then say otherwise become stale."""
        by_column: defaultdict[str, dict[str, object]] = defaultdict(dict)
        for clip_id, values in changes.items():
            for column, value in values.items():
                by_column[column][clip_id] = value
            if values.keys() & index.CORRECTABLE:
                by_column["stale"][clip_id] = True
        for column, by_id in by_column.items():
            self.changed_rows = index.updated(self.read(), column, by_id)

    def drop(self, ids: Iterable[str]) -> None:
        """Forget takes, without keeping them out."""
        if ids := self.where("id", ids, ["id"])[0].to_pylist():
            self.changed_rows = self.read().filter(~index.is_in("id", ids))

    def mark_lost(self, ids: Iterable[str]) -> None:
        """The takes keep their ids, names and sides, for `prepare` to crop again."""
        self.update({key: {"shard": None, "reason": Reason.LOST, "detail": _LOST} for key in ids})

    def erase(self, ids: Collection[str], withdrawn: bool) -> None:
        """Forget takes, and bar them under any name. If a copy stays, only the id is barred."""
        columns = ("id", "folder", "source", "size", "shard", *index.CONTENT_COLUMNS)
        rows = self.where("id", ids, columns).to_pylist()
        alike = self.where("content", {row["content"] for row in rows} - {None}, columns)
        staying = alike.filter(index.IS_STORED & ~index.is_in("id", ids))
        kept = set(index.tuples(staying, index.CONTENT_COLUMNS))
        tombstones = {}
        for row in rows:
            content, start, end = (row[name] for name in index.CONTENT_COLUMNS)
            is_telling = content and row["size"] != 0 and (content, start, end) not in kept
            tombstones[row["id"]] = Tombstone(
                content_digest(content) if is_telling else None,
                start,
                end,
                withdrawn,
                row["size"],
                path_digest(self.metadata.folders[row["folder"]].key, row["source"]),
            )
        self.edits.remove(tombstones)
        if tombstones:  # Readers are warned of erased clips in the shards even during a review.
            self.metadata.decided_at = None
        self.drop(ids)

    def withdraw(self, person: Person) -> None:
        """Keep their names out from now on. The caller erases their takes."""
        for earlier in self.edits.withdrawals:
            if earlier.admitted_as in person.spellings:
                earlier.admitted_as = None
        self.edits.adopt(Edits(withdrawals=[Withdrawal.of(person.spellings)]))
        for review in self.edits.reviews.values():
            if any(before["speaker"] in person.spellings for before in review.history):
                review.history.clear()
        self.roster.drop([person])

    def admit(self, name: str) -> None:
        """End a withdrawal. Takes that were erased stay erased."""
        person = self.withdrawn.readmitted(name) or self.roster.enrol(name)
        person.is_confirmed = True
        for withdrawal in self.edits.withdrawals:
            if withdrawal.is_named(name):
                withdrawal.admitted_as = person.code

    def correct(self, column: str, ids: Iterable[str], value: str | None) -> None:
        """Set the `label` or `speaker` of takes, whatever their sources say from now on."""
        self.corrections(column).update(dict.fromkeys(ids, value))
        self.apply_edits()

    def judge(self, ids: Iterable[str], verdict: str | None) -> None:
        if reviews := [self.edits.reviews.setdefault(key, Review()) for key in ids]:
            for review in reviews:
                review.verdict = verdict
            self.apply_edits()

    def follow_source(self, column: str, clip_id: str) -> None:
        """End a correction. The next `prepare` gives the take its source's value again."""
        del self.corrections(column)[clip_id]

    def follow_roster(self) -> None:
        """Give each take its person's code, after people were renamed or joined on the roster."""
        self._replace("speaker", self.roster.enrol_all(self.distinct("speaker")))

    def rename_words(self, renames: Mapping[str, str]) -> None:
        """A class keeps its number, unless its new name has one already."""
        labels, spellings = self.metadata.labels, self.metadata.spellings
        for label, new in renames.items():
            if new not in labels:
                labels[labels.index(label)] = new
        spellings.update({name: renames.get(meant, meant) for name, meant in spellings.items()})
        self._replace("label", renames)

    def renumber(self, labels: list[str]) -> None:
        """Put the classes in this order. Shards hold class numbers, so some become stale."""
        before, self.metadata.labels = self.metadata.class_numbers(), labels
        moved = [label for number, label in enumerate(labels) if before.get(label) != number]
        ids = self.where("label", moved, ["id", "shard"]).filter(index.IS_STORED)["id"]
        self.update({key: {"stale": True} for key in ids.to_pylist()})

    def drop_shard(self, name: str) -> None:
        self.metadata.shards = [shard for shard in self.metadata.shards if shard.name != name]

    def shard_path(self, name: str) -> Path:
        return shard_path(self.folder, self.metadata, name)

    def apply_edits(self) -> None:
        """Make the rows agree with the edits, which a killed command may have saved alone."""
        self.drop(self.edits.removed)
        self.metadata.add_labels(self.edits.labels.values())
        verdicts = {key: review.verdict for key, review in self.edits.reviews.items()}
        edited: dict[str, Record] = {
            "label": self.edits.labels,
            "speaker": self.edits.speakers,
            "review": verdicts,
        }
        for column, wanted in edited.items():
            rows = index.tuples(self.where("id", wanted, ["id", column]), ("id", column))
            wrong = {key: wanted[key] for key, value in rows if value != wanted[key]}
            if column == "speaker":
                self.roster.enrol_all(filter(None, set(wrong.values())))
            self.update({key: {column: value} for key, value in wrong.items()})

    def corrections(self, column: str) -> Record:
        """By id, the values of `label` or `speaker` that overrule the sources."""
        return self.edits.labels if column == "label" else self.edits.speakers

    def _replace(self, column: str, names: Mapping[str, str]) -> None:
        names = {old: new for old, new in names.items() if old != new}
        rows = index.tuples(self.where(column, names, ["id", column]), ("id", column))
        self.update({key: {column: names[old]} for key, old in rows})
        corrections = self.corrections(column)
        corrections.update({key: names[old] for key, old in corrections.items() if old in names})
