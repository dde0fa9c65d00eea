"""`edits.json`: removals and corrections. It stands apart so that a rebuilt index keeps them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pyarrow as pa

from lipdata.errors import DatasetError
from lipdata.files import write_json
from lipdata.store import index
from lipdata.store.description import FORMAT_VERSION

EDITS_FILE = "edits.json"


@dataclass
class Edits:
    removed: dict[str, str] = field(default_factory=dict)
    """The footprint of each removed clip, by its id."""
    labels: dict[str, str] = field(default_factory=dict)
    speakers: dict[str, str | None] = field(default_factory=dict)
    """Corrections, by clip id."""
    requests: list[str] = field(default_factory=list)
    """A digest of each `remove` command, so that a repeat is not taken for a misspelling."""

    @classmethod
    def read(cls, dataset: Path) -> "Edits":
        path = dataset / EDITS_FILE
        if not path.exists():
            return cls()
        try:
            content = json.loads(path.read_bytes())
            by_id = (dict(content[name]) for name in ("removed", "labels", "speakers"))
            removed, labels, speakers = by_id
            return cls(removed, labels, speakers, list(content["requests"]))
        except (ValueError, KeyError, TypeError) as error:
            raise DatasetError(
                f"{path} is damaged. Restore it from a copy: "
                "it is the only record of what was removed."
            ) from error

    def save(self, dataset: Path) -> None:
        write_json(dataset / EDITS_FILE, {"lipdata_edits": FORMAT_VERSION, **asdict(self)})

    def remove(self, footprints: dict[str, str], request: str) -> None:
        self.removed |= footprints
        self.requests = list(dict.fromkeys([*self.requests, request]))
        for clip_id in footprints:
            self.labels.pop(clip_id, None)
            self.speakers.pop(clip_id, None)

    def adopt(self, other: "Edits") -> None:
        """Take over another dataset's edits; this one's own win."""
        self.removed = other.removed | self.removed
        self.labels = other.labels | self.labels
        self.speakers = other.speakers | self.speakers

    def applied_to(self, table: pa.Table) -> pa.Table:
        removed = index.is_in("id", self.removed)
        if self.removed and len(table.select(["id"]).filter(removed)):  # filtering copies it all
            table = table.filter(~removed)
        return index.updated(index.updated(table, "label", self.labels), "speaker", self.speakers)
