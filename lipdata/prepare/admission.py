"""Which inputs may become new takes: not those that were removed, nor a withdrawn person's."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from lipdata.prepare.source import Source
from lipdata.sources import Recording
from lipdata.speakers.names import names_in, speaker_key
from lipdata.speakers.roster import Person
from lipdata.store import index
from lipdata.store.columns import Numbers
from lipdata.store.samples import Origin, clip_id
from lipdata.store.tombstones import Tombstone, Tombstones, content_digest, path_digest
from lipdata.store.transaction import Transaction
from lipdata.store.upgrade import was_removed_by_name

_YES = ("yes", "y", "true", "1", "x", "是")


def is_dropped(extra: Mapping[str, str] | None) -> bool:
    """Whether a manifest's `dropped` column marks the take. Deleting its row keeps the clip."""
    cells = (extra or {}).items()
    return any(name.casefold() == "dropped" and cell.casefold() in _YES for name, cell in cells)


class Admission:
    def __init__(self, transaction: Transaction, source: Source, folder: int) -> None:
        self._transaction, self._source, self._inputs = transaction, source, source.inputs
        self._folder_key = transaction.metadata.folders[folder].key
        self._tombstones = Tombstones(transaction.edits.removed)

    def removed(self, positions: Numbers) -> list[int]:
        """The inputs that were erased. A new name with mostly withdrawn takes is withdrawn too."""
        if not self._tombstones.by_id:
            return []
        recordings, roster = self._inputs.recordings, self._transaction.roster
        found = {n: tombstone for n in positions.tolist() if (tombstone := self._tombstone(n))}
        theirs = Counter(
            recordings[n].speaker for n, tombstone in found.items() if tombstone.withdrawn
        )
        listed = Counter(recording.speaker for recording in recordings)
        withdrawn = self._transaction.withdrawn
        for name in filter(None, listed):
            if not (roster.find(name) or withdrawn.includes(name)) and (
                2 * theirs[name] >= listed[name] or was_removed_by_name(self._transaction, name)
            ):
                self._transaction.withdraw(Person(name))
        return list(found)

    def dropped(self, positions: Numbers) -> list[int]:
        recordings = self._inputs.recordings
        listed = positions.tolist() if self._source.listing.manifest else []
        return [n for n in listed if is_dropped(recordings[n].extra)]

    def withdrawn(self, positions: Numbers) -> list[int]:
        withdrawn, prefix = self._transaction.withdrawn, self._source.reading.speaker_prefix or ""
        folder, words = self._source.listing.root.name, set(self._transaction.metadata.labels)

        def is_cut_short(found: Recording, name: str) -> bool:
            """On its own, `Li_Na_05.mp4` may be read as a new speaker, Li."""
            if self._transaction.roster.find(name):
                return False
            longer = (prefix + piece for piece in names_in(found.source))
            return any(
                speaker_key(name) in speaker_key(piece) and withdrawn.includes(piece)
                for piece in longer
            )

        def is_theirs(found: Recording) -> bool:
            if found.speaker:
                return withdrawn.includes(found.speaker) or is_cut_short(found, found.speaker)
            detail = found.problem.detail if found.problem else None
            # Their name may be that of the source folder, or may have been read as a word.
            path, word = f"{folder}/{found.source}", found.label if found.label in words else None
            return withdrawn.are_named_in(path, word, detail, found.extra, prefix)

        recordings = self._inputs.recordings
        return [n for n in positions.tolist() if is_theirs(recordings[n])] if withdrawn else []

    def spare_ids(self, positions: Numbers, orders: Numbers) -> dict[int, str]:
        """Other ids for the inputs whose usual id belongs to a renamed or retimed take."""
        ids = {}
        rows = self._transaction.where("order", np.unique(orders), ["id", "size", "order"])
        taken, alike = set(rows["id"].to_pylist()), set(index.tuples(rows, ("size", "order")))
        suspects = np.isin(orders, rows["order"].cast(pa.int64()).to_numpy())
        for position, order in zip(
            positions[suspects].tolist(), orders[suspects].tolist(), strict=True
        ):
            sizes = self._inputs.state(position).size, None
            if any((size, order) in alike for size in sizes) and (
                content := self._inputs.content(position)
            ):
                own = self._id(position, content)
                while own in taken or own in self._tombstones.by_id:
                    own = ids[position] = self._id(position, own)
        return ids

    def _tombstone(self, position: int) -> Tombstone | None:
        tombstones, found = self._tombstones, self._inputs.recordings[position]
        size, span = self._inputs.state(position).size, (found.start, found.end)
        at_path = tombstones.covering(path_digest(self._folder_key, found.source), *span)
        if at_path and (
            not self._inputs.exists[position] or (at_path.content, at_path.size) == (None, size)
        ):
            return at_path
        if unread := tombstones.by_id.get(self._id(position, "")):
            return unread
        if tombstones.may_cover(size) and (content := self._inputs.content(position)):
            by_id = tombstones.by_id.get(self._id(position, content))
            return by_id or tombstones.covering(content_digest(content), *span)
        return None

    def _id(self, position: int, content: str) -> str:
        return clip_id(Origin(self._folder_key, content), *self._inputs.recordings[position].slot)
