"""`edits.json`: what users decided, which overrules the sources and outlives a lost index."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from lipdata.speakers.withdrawals import Withdrawal
from lipdata.store import checksummed_json
from lipdata.store.reviews import Review
from lipdata.store.tombstones import Tombstone

EDITS_FILE = "edits.json"


def request_digest(*arguments: object) -> str:
    return hashlib.sha256(json.dumps(arguments).encode()).hexdigest()[:12]


@dataclass
class Edits:
    removed: dict[str, Tombstone] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    speakers: dict[str, str | None] = field(default_factory=dict)
    """Removals and corrections, by clip id."""
    requests: list[str] = field(default_factory=list)
    """A digest of each command that removes a name, so that a repeat is not taken for a typo."""
    withdrawals: list[Withdrawal] = field(default_factory=list)
    reviews: dict[str, Review] = field(default_factory=dict)
    """By clip id."""
    format1_speakers: list[str] = field(default_factory=list)
    """The ids in `speakers` from format 1, which kept no alias when a whole speaker was renamed."""
    version: int = checksummed_json.FORMAT_VERSION
    """The format version of the file that it was read from."""

    @classmethod
    def read(cls, dataset: Path) -> "Edits":
        if not checksummed_json.was_written(dataset / EDITS_FILE):
            return cls()
        edits = checksummed_json.read_as(dataset / EDITS_FILE, cls)
        if edits.version == 1:
            edits.format1_speakers = list(edits.speakers)
        return edits

    def save(self, dataset: Path) -> None:
        # Indenting would take Python's slow encoder, and a reviewer waits for this.
        checksummed_json.write(dataset / EDITS_FILE, self, indent=None)

    def remove(self, tombstones: dict[str, Tombstone]) -> None:
        # A take of the same video that was removed earlier, as badly cut, is that person's too.
        withdrawn = {found.content for found in tombstones.values() if found.withdrawn} - {None}
        for clip_id, tombstone in self.removed.items():
            if tombstone.content in withdrawn:
                self.removed[clip_id] = tombstone._replace(withdrawn=True)
        self.adopt(Edits(tombstones))

    def adopt(self, other: "Edits") -> None:
        """Take over another dataset's edits. Where both correct a clip, this one's win."""
        self.removed = other.removed | self.removed
        self.labels = other.labels | self.labels
        self.speakers = other.speakers | self.speakers
        self.reviews = other.reviews | self.reviews
        own = [(found.prefix, found.digests) for found in self.withdrawals]
        self.withdrawals += [
            one for one in other.withdrawals if (one.prefix, one.digests) not in own
        ]
        self.format1_speakers = sorted({*self.format1_speakers, *other.format1_speakers})
        for clip_id in self.removed:
            self.labels.pop(clip_id, None)
            self.speakers.pop(clip_id, None)
            self.reviews.pop(clip_id, None)
