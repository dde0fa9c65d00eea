"""`edits.json`: removals and corrections. It stands apart so that a rebuilt index keeps them."""

from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from lipdata.store import checksummed_json, index
from lipdata.store.tombstones import Tombstone

EDITS_FILE = "edits.json"


@dataclass
class Edits:
    removed: dict[str, Tombstone] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    speakers: dict[str, str | None] = field(default_factory=dict)
    """Removals and corrections, by clip id."""
    requests: list[str] = field(default_factory=list)
    """A digest of each `remove` command, so that a repeat is not taken for a misspelling."""

    @classmethod
    def read(cls, dataset: Path) -> "Edits":
        if not checksummed_json.was_written(dataset / EDITS_FILE):
            return cls()
        content = checksummed_json.read(dataset / EDITS_FILE)
        removed = {clip_id: Tombstone(*trace) for clip_id, trace in content.pop("removed").items()}
        return cls(removed, **content)

    def save(self, dataset: Path) -> None:
        checksummed_json.write(dataset / EDITS_FILE, vars(self))

    def remove(self, traces: dict[str, Tombstone], request: str) -> None:
        # A take that was removed earlier, as badly cut, is that person's too.
        withdrawn = {trace.material for trace in traces.values() if trace.withdrawn} - {None}
        for clip_id, trace in self.removed.items():
            if trace.material in withdrawn:
                self.removed[clip_id] = trace._replace(withdrawn=True)
        self.adopt(Edits(traces))
        self.requests = list(dict.fromkeys([*self.requests, request]))

    def hand_down(self, clip_id: str, heirs: list[str]) -> None:
        """To the clips that replace it. Its label says nothing of several."""
        if clip_id in self.speakers:
            self.speakers = dict.fromkeys(heirs, self.speakers.pop(clip_id)) | self.speakers
        if (label := self.labels.pop(clip_id, None)) and len(heirs) == 1:
            self.labels.setdefault(heirs[0], label)

    def adopt(self, other: "Edits") -> None:
        """Take over another dataset's edits; this one's own win."""
        self.removed = other.removed | self.removed
        self.labels = other.labels | self.labels
        self.speakers = other.speakers | self.speakers
        for clip_id in self.removed:
            self.labels.pop(clip_id, None)
            self.speakers.pop(clip_id, None)

    def applied_to(self, table: pa.Table) -> pa.Table:
        removed = index.is_in("id", self.removed)
        if self.removed and len(table.select(["id"]).filter(removed)):  # filtering copies it all
            table = table.filter(~removed)
        return index.updated(index.updated(table, "label", self.labels), "speaker", self.speakers)
