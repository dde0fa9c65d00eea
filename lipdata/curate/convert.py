"""`convert` and `merge`: the clips of one dataset or several, copied into fresh, full shards."""

import hashlib
import json
import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from lipdata import splits
from lipdata.curate.copied_takes import CopiedClip, copied_rejections, copied_takes
from lipdata.curate.finishing import finish
from lipdata.curate.integrity import is_intact
from lipdata.curate.merge import Joined, join
from lipdata.disk.locations import is_remote
from lipdata.errors import DatasetError
from lipdata.prepare.options import Storage
from lipdata.progress import progress_bar
from lipdata.speakers.roster import Roster
from lipdata.store import index
from lipdata.store.dataset import Dataset
from lipdata.store.metadata import DatasetMetadata, is_dataset, read_metadata, shard_path
from lipdata.store.receipts import NO_SPLIT, ShardBuilder, clips_per_shard
from lipdata.store.samples import Record, Sample
from lipdata.store.writer import Writer


def convert(
    dataset: str | Path,
    output: str | Path,
    storage: Storage | None = None,
    *,
    shard_clips: int | None = None,
    split_name: str | None = None,
) -> Dataset:
    """Copy without loss into full, shuffled shards, each of one side."""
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
            takes, copied = copied_takes(joined), writer.commit().distinct("id")
            pending = [clip for key, clip in takes.clips.items() if key not in copied]
            _copy(writer, transaction.metadata, pending, shard_clips)
            writer.commit()
            splits.carry_over(opened, output, takes.same_takes)
            with writer.transaction(sweep=True) as transaction:
                transaction.add_rows(copied_rejections(joined))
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


def _copy(
    writer: Writer, metadata: DatasetMetadata, clips: list[CopiedClip], shard_clips: int | None
) -> None:
    """Another thread hashes and syncs each shard while the next one is written."""
    number, saving = len(metadata.shards), None
    clips.sort(key=lambda clip: (_side(clip), _shuffle_key(clip.row)))
    with progress_bar(len(clips), "Copying", "clip") as bar, ThreadPoolExecutor(1) as saver:
        packed = {
            source: _may_stay_packed(source.data, metadata) for source in {c.source for c in clips}
        }
        for side, group in groupby(clips, key=_side):
            waiting = deque(group)
            most = (shard_clips, math.inf) if shard_clips else (clips_per_shard(len(waiting)), None)
            while waiting:
                stem = f"{side}-0000-{number:07d}"
                with ExitStack() as cleanup:
                    shard = ShardBuilder(writer.folder, metadata, stem, *most)
                    cleanup.enter_context(shard)
                    while waiting and not shard.is_full:
                        clip = waiting.popleft()
                        shard.add_copy(*_read(clip, packed[clip.source]))
                        bar.update()
                    if saving:
                        saving.result()
                    writer.commit_if_due()
                    saving = saver.submit(_save, shard, writer.folder)
                    cleanup.pop_all()
                number += 1
        if saving:
            saving.result()


def _side(clip: CopiedClip) -> str:
    return clip.row["split"] or NO_SPLIT


def _shuffle_key(row: Record) -> int:
    """Words of one sitting are neighbours in the index, but must not be in a shard."""
    return row["order"] if row["start"] is None else index.shuffle_key(row["id"])


def _may_stay_packed(data: Dataset, copy: DatasetMetadata) -> bool:
    """Checking whole shards is several times quicker than decompressing each clip to check it."""
    if is_remote(data.path) or not (copy.compressed and data.metadata.compressed):
        return False
    shards = data.metadata.shards
    return all(is_intact(shard_path(data.path, data.metadata, s.name), s) for s in shards)


def _read(clip: CopiedClip, packed: bool) -> tuple[Sample, Record]:
    sample, row = clip.source.data.sample(clip.position, packed), clip.row
    if (other := clip.audio_from) and "audio" not in sample.arrays:
        sample = sample.with_arrays(audio=other.source.data.audio(other.position))
        row = row | {"audible": True}
    return sample, row


def _save(shard: ShardBuilder, dataset: Path) -> None:
    with shard:
        shard.finish().save(dataset)
