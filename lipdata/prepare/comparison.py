"""Comparing a source with the dataset, and applying the changes that need no cropping."""

from enum import IntEnum
from functools import cached_property
from pathlib import Path

import numpy as np

from lipdata.clip import OFFSET_COLUMN
from lipdata.errors import PASSING_REASONS, Reason
from lipdata.prepare.admission import Admission, is_dropped
from lipdata.prepare.changes import Change, Kind, describe_span
from lipdata.prepare.matching import Matching
from lipdata.prepare.naming import Naming
from lipdata.prepare.source import Source
from lipdata.prepare.superseding import superseded
from lipdata.sources import Recording
from lipdata.store import index
from lipdata.store.columns import Numbers
from lipdata.store.reviews import SET_ASIDE, Review
from lipdata.store.samples import Record
from lipdata.store.split_files import frozen_ids
from lipdata.store.transaction import Transaction
from lipdata.store.words import Word

_KINDS = {"label": Kind.WORD, "speaker": Kind.SPEAKER, "declared": Kind.SIDE}


class Status(IntEnum):
    """What becomes of an input."""

    KEPT = 0
    """Its clip is stored already."""
    NEW = 1
    RECUT = 2
    """Its take is known, and has to be cropped anew."""
    RETRIED = 3
    """It was rejected for a temporary cause."""
    REJECTED = 4
    """It was rejected before, and would be again."""
    REMOVED = 5
    WITHDRAWN = 6
    AWAITS_AUDIO = 7
    """Its clip is stored already, and is to gain its sound."""


TO_CROP = (Status.NEW, Status.RECUT, Status.RETRIED)
FOR_WORKERS = (*TO_CROP, Status.AWAITS_AUDIO)
CROPPED_BEFORE = (Status.KEPT, Status.AWAITS_AUDIO)


class Comparison:
    """Making one renames words and people in the transaction. `apply` then changes the takes."""

    def __init__(
        self, transaction: Transaction, source: Source, folder: int, vocabulary: list[Word]
    ) -> None:
        self._transaction, self.source, self.folder = transaction, source, folder
        self._inputs, self._recordings = source.inputs, source.listing.recordings
        self._stores_audio = transaction.metadata.folders[folder].audio
        self._naming = Naming(transaction, source, folder)
        self._naming.adopt_spellings(vocabulary)
        self._matching = Matching(transaction, source, folder)
        self.rows = self._matching.pairs
        """By input, the row of each known take that is not simply unchanged."""
        self._naming.follow_renames(self.rows)
        self.changes = self._naming.changes
        """The changes to stored clips."""
        self.emptied_words = self._naming.emptied_words
        self.statuses = np.where(self._matching.is_stored, Status.KEPT, Status.NEW).astype(np.int8)
        self.statuses[list(self.rows)] = Status.KEPT
        self._updates: dict[str, Record] = {}
        self._dropped: list[str] = []
        self._erased: list[str] = []

        admission = Admission(transaction, source, folder)
        self.statuses[admission.removed(self.having(Status.NEW))] = Status.REMOVED
        self.statuses[admission.dropped(self.having(Status.NEW))] = Status.REMOVED
        self.statuses[admission.withdrawn(self.having(Status.NEW))] = Status.WITHDRAWN
        self._withdrawn = transaction.withdrawn
        for position, row in sorted(self.rows.items()):
            self.statuses[position] = self._compare(position, row)
        self._drop_unlisted()
        self.changes.sort(key=lambda change: change.kind == Kind.MOVED)  # Output may be cut short.
        new = self.having(Status.NEW)
        self.ids = admission.spare_ids(new, self.orders[new])
        """By input, the id to use in place of the usual one."""

    def having(self, *statuses: Status) -> Numbers:
        return np.flatnonzero(np.isin(self.statuses, statuses))

    @cached_property
    def orders(self) -> Numbers:
        """The shuffle key of each input that a worker gets."""
        orders, wanted = np.zeros(len(self._inputs), np.int64), self.having(*FOR_WORKERS)
        sources = (self._recordings[n].source for n in wanted)
        orders[wanted] = np.fromiter(map(index.shuffle_key, sources), np.int64, len(wanted))
        return orders

    @property
    def lost(self) -> list[Record]:
        """The takes that wait to be cropped again, and that the source no longer has."""
        rows = (row for row in self._matching.unlisted.values() if row["reason"] == Reason.LOST)
        return [row for row in rows if row["folder"] == self.folder and self.source.covers(row)]

    def review(self, clip_id: str) -> Review | None:
        return self._transaction.edits.reviews.get(clip_id)

    def apply(self) -> None:
        transaction = self._transaction
        transaction.erase(self._erased, withdrawn=True)
        transaction.drop(self._dropped)
        transaction.update(self._updates)
        for kind, verdict in ((Kind.SET_ASIDE, SET_ASIDE), (Kind.RESTORED, None)):
            transaction.judge(
                (found.clip or "" for found in self.changes if found.kind == kind), verdict
            )
        self._add_names()
        self._naming.join_emptied_speakers()

    def _add_names(self) -> None:
        """Add the words and speakers that takes get. A name that is left out leaves no trace."""
        metadata, roster = self._transaction.metadata, self._transaction.roster
        taken = [self._recordings[n] for n in self.having(*TO_CROP)]
        labels, codes = (
            {getattr(found, name) for found in taken}
            | {row.get(name) for row in self._updates.values()}
            for name in ("label", "speaker")
        )
        asked = (word.label for word in metadata.vocabulary if not word.optional)
        metadata.add_labels(
            [*asked, *self.source.listing.label_order, *sorted(filter(None, labels))]
        )
        roster.enrol_all(filter(None, codes))
        for name, code in self._naming.spellings.items():
            if roster.lists(code) and not self._withdrawn.includes(name):
                roster.enrol(name)

    def _compare(self, position: int, row: Record) -> Status:
        found = self._recordings[position]
        is_corrected = row["id"] in self._transaction.edits.speakers
        if found.speaker and not is_corrected and self._withdrawn.includes(found.speaker):
            self._erased.append(row["id"])
            self._note(Kind.WITHDRAWN, found, row)
            return Status.WITHDRAWN
        if is_dropped(found.extra) and not index.is_take(row):
            self._dropped.append(row["id"])
            return Status.REMOVED
        values = self._listed_values(position, row)
        if differing := {name: value for name, value in values.items() if value != row[name]}:
            self._updates[row["id"]] = differing
        if differing.keys() & {"folder", "source"}:
            self._note(Kind.MOVED, found, row, self._old_path(row), found.source)
        for column in filter(differing.__contains__, _KINDS):
            self._note(_KINDS[column], found, row, row[column], values[column])
        if "extra" in differing:
            was, now = is_dropped(dict(row["extra"] or ())), is_dropped(found.extra)
            self._note(
                Kind.COLUMNS if was == now else Kind.SET_ASIDE if now else Kind.RESTORED, found, row
            )
        status = self._status(position, row)
        if "extra" in differing and _offset(row["extra"]) != _offset(differing["extra"]):
            differing["audible"], row["awaits_audio"] = None, True
        row.update(differing)
        is_due = self._stores_audio and row["awaits_audio"] and self._inputs.exists[position]
        return Status.AWAITS_AUDIO if status == Status.KEPT and is_due else status

    def _listed_values(self, position: int, row: Record) -> Record:
        """What the source says of a take. What it leaves open, or `relabel` has set, stays."""
        found, listing, edits = (
            self._recordings[position],
            self.source.listing,
            self._transaction.edits,
        )
        values: Record = {
            "folder": self.folder,
            "source": found.source,
            "manifest": listing.manifest,
        }
        if self._inputs.exists[position]:
            values |= self._inputs.state(position)._asdict()
        for column, corrected in (("label", edits.labels), ("speaker", edits.speakers)):
            name = getattr(found, column)
            if name and row["id"] not in corrected:
                values[column] = name
            elif name and name != row[column] and found.source != row["source"]:
                self._note(Kind.OVERRULED, found, row, row[column], name)
        if self._declares_sides:
            values["declared"] = found.split
        if (listing.manifest or found.extra) and (found.extra or {}) != dict(row["extra"] or ()):
            values["extra"] = list((found.extra or {}).items())
        return values

    def _status(self, position: int, row: Record) -> Status:
        found = self._recordings[position]
        if found.problem:
            is_same = (row["reason"], row["detail"]) == (found.problem.reason, found.problem.detail)
            if index.is_take(row) or is_same:
                return Status.KEPT if row["shard"] else Status.REJECTED
            return Status.RETRIED
        old, new = (row["start"], row["end"]), (found.start, found.end)
        is_frozen = (
            index.is_take(row) and (old != new or row["retry"]) and row["id"] in self._frozen
        )
        if old != new:
            kind = Kind.FROZEN if is_frozen else Kind.RETIMED
            self._note(kind, found, row, describe_span(*old), describe_span(*new))
        if is_frozen:
            found.start, found.end = old
        if not row["shard"]:
            if row["reason"] == Reason.LOST or row["retry"]:
                return Status.RECUT
            is_open = row["reason"] in (*PASSING_REASONS, Reason.BAD_ROW) or not row["content"]
            return Status.RETRIED if is_open else Status.REJECTED
        is_due = old != new or (row["retry"] and self._inputs.exists[position])
        return Status.RECUT if is_due and not is_frozen else Status.KEPT

    def _drop_unlisted(self) -> None:
        """Drop the rejections that the source no longer lists, and second clips of one take."""
        unlisted = self._matching.unlisted
        rows = [row for row in unlisted.values() if row["folder"] == self.folder]
        self._dropped += [
            row["id"] for row in rows if not index.is_take(row) and self.source.covers(row)
        ]
        takes = [row for row in rows if index.is_take(row) and row["id"] not in self._frozen]
        for change in superseded(self._transaction, self.source, self._matching, takes):
            self._dropped.append(change.clip or "")
            self.changes.append(change)

    def _note(
        self,
        kind: Kind,
        found: Recording,
        row: Record,
        old: str | None = None,
        new: str | None = None,
    ) -> None:
        if index.is_take(row):
            self.changes.append(Change(kind, found.source, row["id"], old, new))

    def _old_path(self, row: Record) -> str:
        folder = self._transaction.metadata.folders[row["folder"]]
        return row["source"] if row["folder"] == self.folder else f"{folder.path}/{row['source']}"

    @cached_property
    def _declares_sides(self) -> bool:
        return any(found.split for found in self._recordings)

    @cached_property
    def _frozen(self) -> set[str]:
        original = self._transaction.metadata.twin_of
        return frozen_ids(self._transaction.folder) | (
            frozen_ids(Path(original)) if original else set()
        )


def _offset(extra: list[tuple[str, str]] | None) -> str | None:
    return dict(extra or ()).get(OFFSET_COLUMN)
