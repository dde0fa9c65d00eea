"""The work that a worker gets, and the note in which it says how far it has come."""

import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lipdata.disk.files import delete
from lipdata.errors import ClipError
from lipdata.sources import Conventions, Recording
from lipdata.store.metadata import WORK_FOLDER, DatasetMetadata
from lipdata.store.receipts import NO_SPLIT
from lipdata.store.reviews import Review


@dataclass(slots=True)
class Item:
    """One clip to make."""

    recording: Recording
    id: str | None = None
    """Of a take that the dataset knows. A new one's follows from its content, path and span."""
    order: int | None = None
    """A known take's place in the index, which it keeps under another name."""
    review: Review | None = None
    """A reviewer may have put the word somewhere else than the source does."""
    replaces: bool = False
    """The take has a clip, which this one replaces."""
    audio_only: bool = False
    """That clip is kept as it is, and gains its sound."""


@dataclass(slots=True)
class VideoJob:
    """The clips of one video, in order of time."""

    items: list[Item]
    size: int
    modified: int
    content: str | None = None
    """The checksum, if the comparison needed it."""
    deaths: int = 0
    """Workers that died on it."""
    verdict: ClipError | None = None
    """Set to reject it without opening it."""


@dataclass(frozen=True)
class WorkerConfig:
    """What all chunks of one run share."""

    dataset: Path
    metadata: DatasetMetadata
    root: Path
    folder: int
    folder_key: int
    manifest: str | None
    conventions: Conventions
    landmarks_from: Path | None = None
    audio: bool = False
    run: str = field(default_factory=lambda: uuid.uuid4().hex)


class Progress(NamedTuple):
    saved: int
    """Jobs whose receipts are on disk."""
    current: int
    """The job in hand."""
    clips: int
    """Clips done, saved or not."""


@dataclass
class Chunk:
    """Jobs of one split, which become one shard or a few."""

    config: WorkerConfig
    jobs: list[VideoJob]
    position: int
    """Of its first clip in the plan."""
    clips_per_shard: int
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __len__(self) -> int:
        return sum(len(job.items) for job in self.jobs)

    def tail(self, first_job: int) -> "Chunk":
        skipped = sum(len(job.items) for job in self.jobs[:first_job])
        return Chunk(
            self.config, self.jobs[first_job:], self.position + skipped, self.clips_per_shard
        )

    def shard_stem(self, clip: int) -> str:
        """Shards sort by split, then by run, then in the order of the plan."""
        split = self.jobs[0].items[0].recording.split or NO_SPLIT
        return f"{split}-{self.config.metadata.commit:04d}-{self.position + clip:07d}"

    def report(self, progress: Progress) -> None:
        """A file, since that reaches the coordinator from any executor, and survives a crash."""
        self._note.touch()
        with self._note.open("r+b") as file:  # one write over the last, so it is never empty
            file.write(b"%09d %09d %09d" % progress)

    def progress(self) -> Progress | None:
        """None until a worker has begun its first job."""
        with suppress(OSError, ValueError, TypeError):
            return Progress(*map(int, self._note.read_bytes().split()))
        return None

    def clear_progress(self) -> None:
        delete(self._note, missing_ok=True)

    @property
    def _note(self) -> Path:
        return self.config.dataset / WORK_FOLDER / f"{self.token}.progress"
