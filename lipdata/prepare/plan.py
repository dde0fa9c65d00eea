"""The cropping that a comparison leaves to do, in the index's order and cut into chunks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from lipdata.prepare.chunk import Chunk, Item, VideoJob, WorkerConfig
from lipdata.prepare.comparison import FOR_WORKERS, Comparison, Status
from lipdata.store import index
from lipdata.store.columns import Numbers
from lipdata.store.receipts import clips_per_shard

_CLIP_COST = 100_000
"""Making a clip costs about as much as decoding this many bytes of video."""
_MOST_COST = 1000 * _CLIP_COST
_LEAST_COST = 6 * _CLIP_COST


def share_of(comparison: Comparison, task: int, tasks: int) -> Numbers:
    """One array task's inputs. They depend on nothing but the path, so tasks need not confer."""
    recordings = comparison.source.listing.recordings
    if tasks == 1:
        return np.arange(len(recordings))
    keys = np.fromiter((index.shuffle_key(found.source) for found in recordings), np.int64)
    return np.flatnonzero(keys % tasks == task)


def tasks_with_work(comparison: Comparison, tasks: int) -> list[int]:
    due = comparison.having(Status.NEW, Status.RECUT, Status.AWAITS_AUDIO)
    return np.unique(comparison.orders[due] % tasks).tolist()


def make_jobs(comparison: Comparison, share: Numbers) -> list[VideoJob]:
    inputs = comparison.source.inputs
    positions = share[np.isin(comparison.statuses[share], FOR_WORKERS)]
    recordings = [inputs.recordings[n] for n in positions]
    sides = sorted({found.split for found in recordings}, key=lambda side: (side is None, side))
    ranks = np.fromiter((sides.index(found.split) for found in recordings), np.int64)
    starts = np.fromiter((found.start or 0 for found in recordings), float)
    order = np.lexsort((starts, inputs.sizes[positions], comparison.orders[positions], ranks))
    jobs = []
    for _, group in groupby(order, key=lambda n: (recordings[n].split, recordings[n].source)):
        same_video = [positions.item(n) for n in group]
        items = [_item(comparison, position) for position in same_video]
        jobs.append(
            VideoJob(items, *inputs.state(same_video[0]), inputs.known_content(same_video[0]))
        )
    return jobs


def _item(comparison: Comparison, position: int) -> Item:
    found, row = comparison.source.listing.recordings[position], comparison.rows.get(position)
    if row is None or not row["content"]:
        return Item(found, comparison.ids.get(position))
    named = replace(found, label=row["label"], speaker=row["speaker"], split=row["declared"])
    return Item(
        named,
        row["id"],
        row["order"],
        comparison.review(row["id"]),
        replaces=bool(row["shard"]),
        audio_only=comparison.statuses.item(position) == Status.AWAITS_AUDIO,
    )


def cut_into_chunks(jobs: list[VideoJob], config: WorkerConfig, workers: int) -> Iterator[Chunk]:
    """Chunks shrink towards the end, so that all workers finish together."""
    costs = [job.size + _CLIP_COST * len(job.items) for job in jobs]
    sizes = Counter(item.recording.split for job in jobs for item in job.items)
    remaining, first, position = sum(costs), 0, 0
    while first < len(jobs):
        fair = remaining / (1.5 * workers) if workers > 1 else remaining
        target = min(_MOST_COST, max(_LEAST_COST, fair))
        split = jobs[first].items[0].recording.split
        stop, cost = first, 0
        while stop < len(jobs) and cost < target and jobs[stop].items[0].recording.split == split:
            cost += costs[stop]
            stop += 1
        chunk = Chunk(config, jobs[first:stop], position, clips_per_shard(sizes[split]))
        yield chunk
        remaining, first, position = remaining - cost, stop, position + len(chunk)
