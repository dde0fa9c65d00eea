"""Which inputs are new, and how they are cut into chunks."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from lipdata.errors import PASSING_REASONS
from lipdata.filenames import content_files
from lipdata.prepare.chunk import Chunk, Item, Job, Orders
from lipdata.sources import Recording
from lipdata.store import index
from lipdata.store.edits import Edits

_CLIP_COST = 100_000
"""Making a clip costs about as much as decoding this many bytes of video."""
_MOST_COST = 1000 * _CLIP_COST
_LEAST_COST = 6 * _CLIP_COST


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    """In the index's order."""
    renamed: list[str] = field(default_factory=list)
    """Stored sources to which the listing now gives another label, speaker or split."""


def make_plan(recordings: list[Recording], known: pa.Table, edits: Edits) -> Plan:
    """`known` holds the index rows of this source folder."""
    columns = ("source", "start", "end", "size", "modified", "id", "content", "reason")
    rows = defaultdict(list)
    for row in index.tuples(known, (*columns, "label", "speaker", "split")):
        rows[row[:3]].append(row[3:])
    plan = Plan()
    ordered = sorted(recordings, key=_order)
    for _, group in groupby(ordered, key=lambda recording: (recording.split, recording.source)):
        items = [Item(recording) for recording in group]
        job = Job([], *file_state(items[0].recording.path))
        for item in items:
            recording, is_done = item.recording, False
            for size, modified, clip_id, content, reason, *names in rows.get(recording.slot, ()):
                unchanged = (size, modified) == (job.size, job.modified)
                same_names = names == [recording.label, recording.speaker, recording.split]
                if reason is not None:
                    is_done |= unchanged and same_names and reason not in PASSING_REASONS
                    continue
                item.stored = (item.stored or {}) | {content: clip_id}
                is_done |= (
                    unchanged or recording.problem is not None
                )  # a lost source deletes nothing
                corrected = clip_id in edits.labels or clip_id in edits.speakers
                if unchanged and not same_names and not corrected:
                    plan.renamed.append(recording.source)
            if not is_done:
                job.items.append(item)
        if job.items:
            plan.jobs.append(job)
    return plan


def _order(recording: Recording) -> tuple[object, ...]:
    split = recording.split is None, recording.split or ""
    span = recording.start is None, recording.start or 0, recording.end or 0
    return *split, index.shuffle_key(recording.source), recording.source, *span


def file_state(path: str) -> tuple[int, int]:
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


def cut_into_chunks(jobs: list[Job], orders: Orders, workers: int) -> Iterator[Chunk]:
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
        chunk = Chunk(orders, jobs[first:stop], position)
        yield chunk
        remaining, first, position = remaining - cost, stop, position + len(chunk)
