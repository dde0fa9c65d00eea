"""Which inputs are new, and how they are cut into chunks."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lipdata.arrays import Mask
from lipdata.disk.filenames import content_files
from lipdata.errors import PASSING_REASONS
from lipdata.prepare.chunk import Chunk, Item, VideoJob, WorkerConfig
from lipdata.sources import Recording
from lipdata.store import index
from lipdata.store.edits import Edits

_SLOT, _STATE, _NAMES = index.SLOT[1:], ("size", "modified"), ("label", "speaker", "split")
_KNOWN = ("folder", "id", "content", "shard", "reason", *_SLOT, *_STATE, *_NAMES)
_CLIP_COST = 100_000
"""Making a clip costs about as much as decoding this many bytes of video."""
_MOST_COST = 1000 * _CLIP_COST
_LEAST_COST = 6 * _CLIP_COST


@dataclass
class WorkPlan:
    jobs: list[VideoJob]
    """In the index's order."""
    moved: list[str]
    """Stored sources to which the listing now gives another split."""


def make_plan(recordings: list[Recording], folder: int, table: pa.Table, edits: Edits) -> WorkPlan:
    """What the index `table` still lacks of source folder number `folder`."""
    known = table.select(_KNOWN).filter(index.is_in("folder", [folder]))
    states = _file_states(recordings)
    inputs = index.columns_of(recordings, (*_SLOT, *_NAMES))
    for position, name in enumerate(_STATE):
        inputs = inputs.append_column(name, pa.array(states[:, position]))

    def among(rows: pa.Table, *columns: str) -> Mask:
        if not len(rows):
            return np.zeros(len(inputs), bool)
        return index.matching(inputs, rows.select([*_SLOT, *columns])).to_numpy()

    def differs(rows: pa.Table, column: str, corrected: Iterable[str] = ()) -> Mask:
        """From what is stored. A correction overrules the source, and unknown changes nothing."""
        other = ~among(rows, column) & inputs[column].is_valid().to_numpy()
        if other.any():
            other &= among(rows) & ~among(rows.filter(index.is_in("id", corrected)))
        return other

    def is_renamed(rows: pa.Table) -> Mask:
        return differs(rows, "label", edits.labels) | differs(rows, "speaker", edits.speakers)

    clips = known.filter(index.IS_STORED)
    refused = known.filter(~index.IS_STORED & ~index.is_in("reason", PASSING_REASONS))
    renamed = is_renamed(clips)
    # A source that has gone deletes nothing, and is no complaint either.
    gone = among(clips) & ~states.any(axis=1)
    unchanged = among(clips, *_STATE) & ~renamed
    unmended = among(refused, *_STATE) & ~is_renamed(refused)
    to_do = ~(unchanged | gone | unmended)

    stored: defaultdict[tuple[object, ...], dict[str, str]] = defaultdict(dict)
    earlier = clips.filter(index.matching(clips, inputs.select(_SLOT).filter(to_do)))
    for *slot, content, clip_id in index.tuples(earlier, (*_SLOT, "content", "id")):
        stored[tuple(slot)][content] = clip_id
    jobs = []
    ordered = sorted(np.flatnonzero(to_do).tolist(), key=lambda n: _order(recordings[n]))
    for _, group in groupby(ordered, key=lambda n: (recordings[n].split, recordings[n].source)):
        numbers = list(group)
        items = [Item(recordings[n], stored.get(recordings[n].slot), renamed[n]) for n in numbers]
        jobs.append(VideoJob(items, *states[numbers[0]].tolist()))
    return WorkPlan(jobs, inputs["source"].filter(differs(clips, "split")).to_pylist())


def _file_states(recordings: list[Recording]) -> NDArray[np.int64]:
    state_of = lru_cache(maxsize=1)(_file_state)  # a sitting's rows follow one another
    return np.fromiter((state_of(found.path) for found in recordings), np.dtype((np.int64, 2)))


def _order(recording: Recording) -> tuple[object, ...]:
    split = recording.split is None, recording.split or ""
    span = recording.start is None, recording.start or 0, recording.end or 0
    return *split, index.shuffle_key(recording.source), recording.source, *span


def _file_state(path: str) -> tuple[int, int]:
    """Size and time of last change; zeros if it cannot be read, which the worker will explain."""
    try:
        status = os.stat(path)
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size, status.st_mtime_ns
        frames = [frame.stat() for frame in content_files(Path(path))]
    except OSError:
        return 0, 0
    return sum(frame.st_size for frame in frames), max(s.st_mtime_ns for s in [status, *frames])


def share_of(recordings: list[Recording], task: int, tasks: int) -> list[Recording]:
    """One array task's part. It depends on nothing but the path, so tasks need not confer."""
    if tasks == 1:
        return recordings
    return [found for found in recordings if index.shuffle_key(found.source) % tasks == task]


def cut_into_chunks(jobs: list[VideoJob], config: WorkerConfig, workers: int) -> Iterator[Chunk]:
    """Chunks shrink towards the end, so that all workers finish together."""
    costs = [job.size + _CLIP_COST * len(job.items) for job in jobs]
    remaining, first, position = sum(costs), 0, 0
    while first < len(jobs):
        fair = remaining / (1.5 * workers) if workers > 1 else remaining
        target = min(_MOST_COST, max(_LEAST_COST, fair))
        split = jobs[first].items[0].recording.split
        stop, cost = first, 0
        while stop < len(jobs) and cost < target and jobs[stop].items[0].recording.split == split:
            cost += costs[stop]
            stop += 1
        chunk = Chunk(config, jobs[first:stop], position)
        yield chunk
        remaining, first, position = remaining - cost, stop, position + len(chunk)
