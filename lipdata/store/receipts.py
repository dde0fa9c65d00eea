"""Work that is finished but not committed: a shard in the work folder, and its receipt.

Any process that can reach the dataset may write these, without a lock. A committer later folds
them into the index, so a killed job loses only the shard that it had open.
"""

import json
import math
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import msgspec

from lipdata.disk.files import PARTIAL_SUFFIX, publish, sha256, write_json
from lipdata.store.metadata import WORK_FOLDER, DatasetMetadata, StoredFile
from lipdata.store.samples import Record, Sample
from lipdata.store.shards import SUFFIXES, Location, ShardWriter, location_columns, shard_format

_RECEIPT_SUFFIX = ".receipt"
NO_SPLIT = "clips"
"""Begins the names of shards whose clips have no split."""
SHARD_BYTES = 256 * 2**20
FEWEST_SHARDS, _ENOUGH_SHARDS = 2, 8
"""These count for each side, since each worker of a streaming loader needs its own shard."""
_CLIPS_WORTH_A_SHARD = 16
_SECONDS_AT_RISK = 45


def clips_per_shard(clips: int) -> int:
    """The most that one shard should hold, of a side with so many clips."""
    shards = min(_ENOUGH_SHARDS, max(FEWEST_SHARDS, clips // _CLIPS_WORTH_A_SHARD))
    return math.ceil(clips / shards)


@dataclass
class Receipt:
    shard: StoredFile | None = None
    rows: list[Record] = field(default_factory=list)
    """Index rows: the shard's clips, and inputs that were rejected."""
    updates: dict[str, Record] = field(default_factory=dict)
    """By id, new values for clips that stay in their shards."""

    def save(self, dataset: Path) -> None:
        content = vars(self) | {"shard": msgspec.to_builtins(self.shard)}
        write_json(
            dataset / WORK_FOLDER / f"{uuid.uuid4().hex}{_RECEIPT_SUFFIX}", content, indent=None
        )


def saved_receipts(dataset: Path) -> Iterator[tuple[Path, Receipt]]:
    for path in sorted((dataset / WORK_FOLDER).glob(f"*{_RECEIPT_SUFFIX}")):
        receipt = Receipt()  # A garbled one is dropped, and its inputs are simply done again.
        with suppress(ValueError, msgspec.ValidationError):
            receipt = msgspec.convert(json.loads(path.read_bytes()), Receipt)
        yield path, receipt


def row_of(record: Record, location: Location) -> Record:
    """A stored clip's index row, apart from the name of its shard."""
    checksums = {"crc32": record["crc32"]["frames"], "audio_crc32": record["crc32"].get("audio")}
    return record | location_columns(location) | checksums | {"frames": record["shape"][0]}


class ShardBuilder:
    """One shard and its receipt. Leaving the block without `finish` leaves nothing behind."""

    def __init__(
        self,
        dataset: Path,
        metadata: DatasetMetadata,
        stem: str,
        most_clips: float = math.inf,
        most_bytes: float | None = None,
    ) -> None:
        self._most_clips, self._most_bytes = most_clips, most_bytes or SHARD_BYTES
        self._class_numbers = metadata.class_numbers()
        self.receipt = Receipt()
        self._stem = stem
        self._suffix, self._compressed = SUFFIXES[metadata.format], metadata.compressed
        self._margin, self._keeps_audio = metadata.crop.margin, metadata.audio
        self._scratch = dataset / WORK_FOLDER / f"{uuid.uuid4().hex}{PARTIAL_SUFFIX}"
        self._writer: ShardWriter | None = None
        self._clips: list[Record] = []
        self._bytes = 0
        self._started = time.monotonic()

    @property
    def is_full(self) -> bool:
        reached = len(self._clips) >= self._most_clips or self._bytes >= self._most_bytes
        return reached or time.monotonic() - self._started > _SECONDS_AT_RISK

    def add(self, sample: Sample, source_state: Record) -> None:
        """`source_state` holds the columns that only the index keeps, such as the file's date."""
        self._writer = self._writer or shard_format(self._suffix).create(self._scratch)
        sample = sample.fingerprinted(self._margin)
        if not self._keeps_audio:  # Not even a shard from a backup brings sound back.
            sample = sample.with_arrays(audio=None)
        parts = sample.parts(self._compressed)
        location = self._writer.add(sample.record["id"], sample.record["class_number"], parts)
        self._bytes += sum(part.nbytes for part in parts.values())
        self._clips.append(row_of(sample.record, location) | source_state)

    def add_copy(self, sample: Sample, row: Record) -> None:
        """Add a stored clip, with the word, speaker, side and source that its index `row` has."""
        named = {
            name: row[name]
            for name in ("folder", "source", "label", "speaker", "declared", "split")
        }
        named |= {
            "extra": dict(row["extra"] or ()),
            "class_number": self._class_numbers[row["label"]],
        }
        self.add(sample.with_fields(**named), row | named)

    def finish(self) -> Receipt:
        if self._writer is not None:
            writer, self._writer = self._writer, None
            writer.close()
            digest = sha256(self._scratch)
            name = f"{self._stem}-{digest[:8]}{self._suffix}"
            self.receipt.shard = StoredFile(
                name, len(self._clips), self._scratch.stat().st_size, digest
            )
            self.receipt.rows += [row | {"shard": name} for row in self._clips]
            publish(self._scratch, self._scratch.with_name(name))
        return self.receipt

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer is not None:
            with suppress(Exception):  # The earlier error is the one to report.
                self._writer.close()
        self._scratch.unlink(missing_ok=True)
