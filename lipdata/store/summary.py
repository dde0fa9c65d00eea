"""What a dataset holds, from its index alone."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.store.dataset import Dataset
from lipdata.store.reviews import SET_ASIDE
from lipdata.store.split_files import DECLARED, missing_current
from lipdata.store.status import Problem


@dataclass(frozen=True)
class Summary:
    path: str
    format: str
    format_version: int
    compressed: bool
    unfinished: bool
    crop: dict[str, Any]
    fingerprint: str
    clips: int
    clips_with_audio: int
    shards: int
    bytes: int
    labels: dict[str, int]
    """Clips for each label, in order of class number."""
    speakers: dict[str, int]
    splits: dict[str, int]
    """Clips on each side of the split in use."""
    split_name: str | None
    split_names: list[str]
    flagged: int
    flags: dict[str, int]
    set_aside: int
    """Clips that a reviewer has set aside. They count nowhere else."""
    rejected: int
    reasons: dict[str, int]
    problems: list[Problem]
    """What is incomplete or left over."""


def open_to_inspect(folder: Path) -> Dataset:
    """Even if the current split is missing, which is then among the dataset's `problems`."""
    return Dataset(folder, DECLARED if missing_current(folder) else None, warn=False)


def summarise(data: Dataset) -> Summary:
    metadata = data.metadata
    table = data.table("label", "speaker", "split", "flags")
    labels = tally(table["label"])
    reasons = tally(pa.array([rejection.reason for rejection in data.rejected], pa.string()))
    return Summary(
        path=str(data.path),
        format=metadata.format,
        format_version=metadata.version,
        compressed=metadata.compressed,
        unfinished=metadata.unfinished or bool(metadata.pending),
        crop=asdict(data.crop),
        fingerprint=data.fingerprint,
        clips=len(data),
        clips_with_audio=int(data.has_audio.sum()),
        shards=len(metadata.shards),
        bytes=sum(shard.bytes for shard in metadata.shards),
        labels={label: labels.get(label, 0) for label in data.labels},
        speakers=tally(table["speaker"]),
        splits=tally(table["split"]),
        split_name=data.split_name,
        split_names=data.split_names,
        flagged=count_flagged(table),
        flags=tally(pc.list_flatten(table["flags"])),
        set_aside=data.with_set_aside()
        .table("review")
        .filter(pc.field("review") == SET_ASIDE)
        .num_rows,
        rejected=sum(reasons.values()),
        reasons=reasons,
        problems=data.problems,
    )


def tally(column: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    counts = pc.value_counts(column.drop_null()).to_pylist()
    return dict(sorted((count["values"], count["counts"]) for count in counts))


def count_flagged(table: pa.Table) -> int:
    return pc.sum(pc.greater(pc.list_value_length(table["flags"]), 0)).as_py() or 0


@dataclass(frozen=True)
class FlaggedClip:
    id: str
    source: str
    flags: list[str]

    def __str__(self) -> str:
        return f"{self.id}  {self.source}  {', '.join(self.flags)}"


def flagged_clips(data: Dataset) -> list[FlaggedClip]:
    table = data.table("id", "source", "flags")
    rows = table.filter(pc.list_value_length(pc.field("flags")) > 0).sort_by("source")
    return [FlaggedClip(**row) for row in rows.to_pylist()]
