"""`convert` and `merge`: the clips of one dataset or several, copied into fresh, full shards."""

import hashlib
import json
import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from lipdata import splits
from lipdata.curate.merge import Input, Joined, join
from lipdata.errors import DatasetError
from lipdata.prepare.options import Storage
from lipdata.progress import progress_bar
from lipdata.store import index
from lipdata.store.dataset import Dataset
from lipdata.store.metadata import DatasetMetadata, is_dataset, read_metadata
from lipdata.store.receipts import NO_SPLIT, Receipt, ShardBuilder
from lipdata.store.samples import Record, Sample
from lipdata.store.tombstones import Tombstones
from lipdata.store.writer import Transaction, Writer

logger = logging.getLogger(__name__)


class _Pending(NamedTuple):
    """A clip that the copy still lacks."""

    split: str
    order: int
    source: Input
    position: int
    state: Record

    def sample(self, class_numbers: dict[str, int]) -> Sample:
        sample = self.source.data.sample(self.position)
        record = self.source.adapted(sample.record)
        return replace(sample, record=record | {"class_number": class_numbers[record["label"]]})


def convert(
    dataset: str | Path,
    output: str | Path,
    storage: Storage | None = None,
    *,
    shard_clips: int | None = None,
    split_name: str | None = None,
) -> Dataset:
    """Copy without loss into shuffled, full, per-split shards, with corrections written in."""
    return merge([dataset], output, storage, shard_clips=shard_clips, split_name=split_name)


def merge(
    datasets: Sequence[str | Path],
    output: str | Path,
    storage: Storage | None = None,
    *,
    speaker_prefixes: Sequence[str] = (),
    same_speakers: bool = False,
    shard_clips: int | None = None,
    split_name: str | None = None,
) -> Dataset:
    """Join datasets that have the same crop settings. The first keeps its class numbers.

    `speaker_prefixes` has one for each dataset, or for each after the first.
    """
    joined = join([Dataset(path, split_name) for path in datasets], speaker_prefixes, same_speakers)
    inputs, output = joined.inputs, Path(output)
    new = _describe(joined, storage or Storage(), shard_clips)
    if is_dataset(output) and read_metadata(output).copy_of != new.copy_of:
        raise DatasetError(f"{output} is already another dataset. Name a new folder.")
    with Writer(output, new) as writer:
        with writer.transaction(sweep=True) as transaction:
            for source in inputs:
                transaction.edits.adopt(source.edits())
        if transaction.metadata.unfinished:
            _copy(writer, transaction.metadata, _pending(transaction, inputs), shard_clips)
            writer.commit()
            splits.carry_over([source.data for source in inputs], output)
            with writer.transaction(sweep=True) as transaction:
                rows = [s.adapted(row) for s in inputs for row in s.data.rejected_rows()]
                transaction.add(Receipt(rows=rows))
                transaction.metadata.unfinished = False
        splits.follow(writer)
    splits.warn_of_joined_speakers(output)
    return Dataset(output)


def _describe(joined: Joined, storage: Storage, shard_clips: int | None) -> DatasetMetadata:
    new = storage.applied_to(replace(joined.metadata, unfinished=True))
    request = [
        new.format,
        new.compressed,
        shard_clips,
        *((s.data.digest(), s.data.split_name, s.prefix) for s in joined.inputs),
    ]
    new.copy_of = hashlib.sha256(json.dumps(request).encode()).hexdigest()[:16]
    return new


def _pending(transaction: Transaction, inputs: list[Input]) -> list[_Pending]:
    """Shuffled within splits. Ids that any input erased, and withdrawn people, are left out."""
    settled = set(transaction.table["id"].to_pylist())
    columns = ("id", "split", "content", *index.SLOT, *index.SOURCE_STATE)
    withdrawn = {key: trace for key, trace in transaction.edits.removed.items() if trace.withdrawn}
    pending, seen, left_out = [], set(), 0
    for source in inputs:
        own = source.edits().removed  # what it kept beside those is another person's
        erased = Tombstones({key: trace for key, trace in withdrawn.items() if key not in own})
        for position, row in enumerate(index.tuples(source.data.table(*columns), columns)):
            clip_id, split, content, folder, path, start, end, *values = row
            origin = content, source.folders[folder], path, start, end
            if clip_id in transaction.edits.removed or erased.covers(content, start, end):
                left_out += 1
            elif origin not in seen and clip_id not in settled:
                # Words of one sitting are neighbours in the index, but must not be in a shard.
                order = index.shuffle_key(path if start is None else clip_id)
                state = dict(zip(index.SOURCE_STATE, values, strict=True))
                pending.append(_Pending(split or NO_SPLIT, order, source, position, state))
            seen.add(origin)
            settled.add(clip_id)
    if left_out:
        logger.warning("%d clips are left out, since another dataset has removed them.", left_out)
    return sorted(pending, key=lambda clip: (clip.split, clip.order))


def _copy(
    writer: Writer, metadata: DatasetMetadata, clips: list[_Pending], shard_clips: int | None
) -> None:
    number, class_numbers = len(metadata.shards), metadata.class_numbers()
    with progress_bar(len(clips), "Copying", "clip") as bar:
        for split, group in groupby(clips, key=lambda clip: clip.split):
            waiting = deque(group)
            while waiting:
                stem = f"{split}-0000-{number:07d}"
                with ShardBuilder(writer.folder, metadata, stem, shard_clips) as shard:
                    while waiting and not shard.is_full:
                        clip = waiting.popleft()
                        shard.add(clip.sample(class_numbers), clip.state)
                        bar.update()
                    shard.finish().save(writer.folder)
                number += 1
                writer.commit_if_due()
