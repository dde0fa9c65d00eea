"""What keeps a dataset from being complete, as far as that shows without reading a shard."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lipdata.errors import quoted
from lipdata.store import leftovers, split_files
from lipdata.store.metadata import METADATA_FILE, WORK_FOLDER, DatasetMetadata, PendingRun

_TASKS_NAMED = 20
_SECONDS_TO_SETTLE = 300


@dataclass(frozen=True)
class Problem:
    kind: str
    """One of those that `docs/datasets.md` lists."""
    file: str
    detail: str
    sources: list[str] = field(default_factory=list)
    """The clips affected."""

    def __str__(self) -> str:
        return f"{self.file}: {self.detail}"


def is_under_review(metadata: DatasetMetadata) -> bool:
    """A review rewrites the shards when it pauses, so until then outdated ones are no problem."""
    return time.time() - (metadata.decided_at or 0) < _SECONDS_TO_SETTLE


def unfinished_work(folder: Path, metadata: DatasetMetadata) -> Iterator[Problem]:
    if metadata.unfinished:
        detail = "The `convert` or `merge` that was making it did not finish. Run that again."
        yield Problem("unfinished", METADATA_FILE, detail)
    for run in metadata.pending.values():
        yield Problem("unfinished", METADATA_FILE, _describe(run, folder, metadata))


def missing_split(folder: Path) -> Iterator[Problem]:
    if name := split_files.missing_current(folder):
        yield Problem("missing_split", f"{name}.parquet", split_files.missing_remedy(folder, name))


def left_over(folder: Path, metadata: DatasetMetadata) -> Iterator[Problem]:
    repair = f"`lipdata verify {quoted(folder)} --repair`"
    ours = leftovers.unlisted_files(folder, metadata)
    for path in dict.fromkeys([*leftovers.unlisted_shards(folder, metadata), *ours]):
        remedy = f"Run {repair}" if path in ours else "Move it away"
        detail = (
            f"The dataset does not list it, and it may hold erased or outdated clips. {remedy}."
        )
        yield Problem("leftover", path.name, detail)
    if leftovers.work_files(folder):
        detail = f"A command is still writing, or was interrupted. Let it finish, or run {repair}."
        yield Problem("leftover", WORK_FOLDER, detail)


def _describe(run: PendingRun, folder: Path, metadata: DatasetMetadata) -> str:
    command = f"`prepare` of {metadata.folders[run.folder].path}"
    numbers = ", ".join(map(str, run.waiting[:_TASKS_NAMED])) + " ..." * bool(
        run.waiting[_TASKS_NAMED:]
    )
    if run.tasks > 1:
        command += f", in {len(run.waiting)} of its {run.tasks} tasks ({numbers}),"
    return (
        f"The {command} has not finished. Run it again, or give it up with "
        f"`lipdata verify {quoted(folder)} --abandon`."
    )
