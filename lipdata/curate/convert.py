"""`convert` and `merge`: the clips of one dataset or several, copied into fresh, full shards."""

import hashlib
import json
import logging
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from lipdata import splits
from lipdata.curate.finishing import finish
from lipdata.curate.merge import Input, Joined, join
from lipdata.errors import DatasetError
from lipdata.prepare.options import Storage
from lipdata.progress import progress_bar
from lipdata.speakers.roster import Roster
from lipdata.store import index
from lipdata.store.dataset import Dataset
from lipdata.store.metadata import DatasetMetadata, is_dataset, read_metadata
from lipdata.store.receipts import NO_SPLIT, ShardBuilder, clips_per_shard
from lipdata.store.samples import Record
from lipdata.store.tombstones import Tombstones, content_digest
from lipdata.store.transaction import Transaction
from lipdata.store.writer import Writer

logger = logging.getLogger(__name__)


class _Pending(NamedTuple):
    """A clip that the copy still lacks."""

    split: str
    order: int
    source: Input
    position: int
    row: Record
    """Its names and its source's state, as the copy's index will have them."""


def convert(
    dataset: str | Path,
    output: str | Path,
    storage: Storage | None = None,
    *,
    shard_clips: int | None = None,
    split_name: str | None = None,
) -> Dataset:
    """Copy without loss into shuffled, full, shards, each of one side."""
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
    opened = [Dataset(path, split_name) for path in datasets]
    joined = join([data.with_set_aside() for data in opened], speaker_prefixes, same_speakers)
    inputs, output = joined.inputs, Path(output)
    new = _describe(joined, storage or Storage(), shard_clips)
    if is_dataset(output) and read_metadata(output).copy_of != new.copy_of:
        raise DatasetError(f"{output} is already another dataset. Name a new folder.")
    with Writer(output, new) as writer:
        with writer.transaction(sweep=True) as transaction:
            for source in inputs:
                transaction.edits.adopt(source.edits)
        if transaction.metadata.unfinished:
            pending = _pending(writer.commit(), joined)
            _copy(writer, transaction.metadata, pending, shard_clips)
            writer.commit()
            splits.carry_over(opened, output)
            with writer.transaction(sweep=True) as transaction:
                transaction.add_rows(_rejections(joined))
                transaction.apply_edits()
                transaction.metadata.unfinished = False
        finish(writer)
    return Dataset(output)


def _describe(joined: Joined, storage: Storage, shard_clips: int | None) -> DatasetMetadata:
    new = storage.applied_to(replace(joined.metadata, unfinished=True))
    Roster(new.people).drop([person for person in new.people if person.code in joined.withdrawn])
    if storage.audio and not new.audio:
        raise DatasetError(
            f"{joined.inputs[0].data.path} has no sound to keep. "
            "Add it with `lipdata prepare SOURCE DATASET --audio`."
        )
    if storage.audio is False:
        new.audio, new.folders = False, [replace(found, audio=False) for found in new.folders]
    request = [
        new.format,
        new.compressed,
        [int(source.data.has_audio.sum()) for source in joined.inputs if new.audio],
        shard_clips,
        *((s.data.digest(), s.data.split_name, s.prefix) for s in joined.inputs),
    ]
    new.copy_of = hashlib.sha256(json.dumps(request).encode()).hexdigest()[:16]
    return new


def _pending(transaction: Transaction, joined: Joined) -> list[_Pending]:
    """Shuffled within sides. A take that several inputs hold is copied once."""
    copied, ids = set(transaction.read(["id"])[0].to_pylist()), set[str]()
    columns = ("id", "split", *index.CONTENT_COLUMNS, *index.CORRECTABLE, *index.INDEX_ONLY)
    pending, earlier, left_out = [], set[tuple[object, ...]](), 0
    for source in joined.inputs:
        is_left_out, own = _exclusion(joined, source), set[tuple[object, ...]]()
        for position, stored in enumerate(source.data.table(*columns).to_pylist()):
            row = source.adapted(stored)
            take = tuple(row[name] for name in index.CONTENT_COLUMNS)
            marks = {(*take, row["source"]), (*take, row["label"], row["speaker"])}
            if is_left_out(row):
                left_out += 1
            elif not (row["id"] in ids or row["id"] in copied or marks & earlier):
                # Words of one sitting are neighbours in the index, but must not be in a shard.
                order = row["order"] if row["start"] is None else index.shuffle_key(row["id"])
                pending.append(_Pending(row["split"] or NO_SPLIT, order, source, position, row))
            ids.add(row["id"])
            own |= marks if source is not joined.inputs[-1] else set()
        earlier |= own
    if left_out:
        logger.warning("%d clips are left out, since another dataset has removed them.", left_out)
    return sorted(pending, key=lambda clip: (clip.split, clip.order))


def _exclusion(joined: Joined, source: Input) -> Callable[[Record], bool]:
    """Says whether another input has erased a row of `source`, or its speaker has withdrawn."""
    removed = {key: found for other in joined.inputs for key, found in other.edits.removed.items()}
    # What a dataset kept beside its own erased takes is another person's.
    withdrawn = Tombstones(
        {
            key: found
            for key, found in removed.items()
            if found.withdrawn and key not in source.edits.removed
        }
    )
    return lambda row: bool(
        row["id"] in removed
        or row["speaker"] in joined.withdrawn
        or (
            withdrawn.by_id
            and withdrawn.covering(content_digest(row["content"] or ""), row["start"], row["end"])
        )
    )


def _rejections(joined: Joined) -> pa.Table:
    rows = []
    for source in joined.inputs:
        is_left_out = _exclusion(joined, source)
        adapted = map(source.adapted, source.data.rejected_rows())
        rows += [row for row in adapted if not is_left_out(row)]
    return index.table_of(rows)


def _copy(
    writer: Writer, metadata: DatasetMetadata, clips: list[_Pending], shard_clips: int | None
) -> None:
    number = len(metadata.shards)
    with progress_bar(len(clips), "Copying", "clip") as bar:
        for split, group in groupby(clips, key=lambda clip: clip.split):
            waiting = deque(group)
            most = (shard_clips, math.inf) if shard_clips else (clips_per_shard(len(waiting)), None)
            while waiting:
                stem = f"{split}-0000-{number:07d}"
                with ShardBuilder(writer.folder, metadata, stem, *most) as shard:
                    while waiting and not shard.is_full:
                        clip = waiting.popleft()
                        shard.add_copy(clip.source.data.sample(clip.position), clip.row)
                        bar.update()
                    shard.finish().save(writer.folder)
                number += 1
                writer.commit_if_due()
