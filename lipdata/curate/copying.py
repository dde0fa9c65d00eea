"""`convert` and `merge`: the clips of one dataset or several, copied into fresh, full shards."""

import hashlib
import json
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from lipdata.errors import DatasetError, LipdataError, SharedSpeakersError
from lipdata.prepare.options import Storage
from lipdata.progress import progress_bar
from lipdata.sources.names import respelt
from lipdata.store import index
from lipdata.store.dataset import Dataset
from lipdata.store.description import Description, SourceFolder, is_dataset, read_description
from lipdata.store.edits import Edits
from lipdata.store.receipts import NO_SPLIT, Receipt, ShardBuilder
from lipdata.store.samples import Record, Sample
from lipdata.store.writer import Draft, Writer


@dataclass(frozen=True, eq=False)
class _Input:
    data: Dataset
    removed: dict[str, str]
    prefix: str
    labels: dict[str, str]
    """What each of its labels is called in the copy."""
    first_folder: int
    """Its source folders are numbered from here in the copy."""

    def adapted(self, record: Record) -> Record:
        return record | {
            "folder": self.first_folder + record["folder"],
            "label": self.labels.get(record["label"], record["label"]),
            "speaker": record["speaker"] and self.prefix + record["speaker"],
        }

    def folders(self) -> Iterator[SourceFolder]:
        """With the prefix, so that `prepare` goes on naming their speakers as the copy does."""
        for folder in self.data.description.folders:
            prefix = self.prefix + folder.options.get("speaker_prefix", "")
            yield (
                replace(folder, options=folder.options | {"speaker_prefix": prefix})
                if prefix
                else folder
            )


class _Pending(NamedTuple):
    """A clip that the copy still lacks."""

    split: str
    order: int
    source: _Input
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
) -> Dataset:
    """Copy without loss into shuffled, full, per-split shards, with corrections written in."""
    return merge([dataset], output, storage, shard_clips=shard_clips)


def merge(
    datasets: Sequence[str | Path],
    output: str | Path,
    storage: Storage | None = None,
    *,
    speaker_prefixes: Sequence[str] = (),
    same_speakers: bool = False,
    shard_clips: int | None = None,
) -> Dataset:
    """Join datasets that have the same crop settings. The first keeps its class numbers.

    `speaker_prefixes` has one for each dataset, or for each after the first.
    """
    inputs = _open_inputs(datasets, speaker_prefixes)
    if not same_speakers:
        _check_speakers(inputs)
    output, new = Path(output), _describe(inputs, storage or Storage(), shard_clips)
    if is_dataset(output) and read_description(output).copy_of != new.copy_of:
        raise DatasetError(f"{output} is already another dataset. Name a new folder.")
    with Writer(output, new) as writer:
        with writer.transaction(sweep=True) as draft:
            for source in inputs:
                draft.edits.adopt(Edits(source.removed))
        if draft.description.unfinished:
            _copy(writer, draft.description, _pending(draft, inputs), shard_clips)
            with writer.transaction(sweep=True) as draft:
                rows = [s.adapted(row) for s in inputs for row in s.data.rejected_rows()]
                draft.add(Receipt(rows=rows))
                draft.description.unfinished = False
    return Dataset(output)


def _open_inputs(datasets: Sequence[str | Path], prefixes: Sequence[str]) -> list[_Input]:
    unprefixed = len(datasets) - len(prefixes)
    if prefixes and unprefixed not in (0, 1):
        raise LipdataError("Give --speaker-prefix once for each dataset, or each after the first.")
    inputs: list[_Input] = []
    for data, prefix in zip(map(Dataset, datasets), [""] * unprefixed + [*prefixes], strict=True):
        if data.description.unfinished:
            raise DatasetError(f"{data.path} is incomplete. Finish the command that was making it.")
        if inputs and (changed := data.crop.differences(inputs[0].data.crop)):
            raise DatasetError(
                f"{data.path} is cropped differently from {inputs[0].data.path}: its {changed}. "
                "Prepare them with the same settings."
            )
        labels = respelt(
            data.labels, (label for earlier in inputs for label in earlier.labels.values())
        )
        folders = sum(len(earlier.data.description.folders) for earlier in inputs)
        inputs.append(_Input(data, Edits.read(data.path).removed, prefix, labels, folders))
    return inputs


def _check_speakers(inputs: list[_Input]) -> None:
    known: set[str] = set()
    for source in inputs:
        names = {source.prefix + name for name in source.data.column("speaker") if name}
        if known & names:
            raise SharedSpeakersError(str(source.data.path), sorted(known & names))
        known |= names


def _describe(inputs: list[_Input], storage: Storage, shard_clips: int | None) -> Description:
    first = inputs[0].data.description
    new = storage.applied_to(
        Description(first.crop, first.format, first.compressed, unfinished=True)
    )
    for source in inputs:
        new.add_labels(source.labels.values())
        new.folders += source.folders()
    request = [
        new.format,
        new.compressed,
        shard_clips,
        *((s.data.fingerprint, s.prefix) for s in inputs),
    ]
    new.copy_of = hashlib.sha256(json.dumps(request).encode()).hexdigest()[:16]
    return new


def _pending(draft: Draft, inputs: list[_Input]) -> list[_Pending]:
    """Shuffled within splits. What any input has erased is left out of all."""
    settled = {*draft.table["id"].to_pylist(), *draft.edits.removed}
    columns = ("id", "split", "source", "start", *index.SOURCE_STATE)
    pending = []
    for source in inputs:
        # Its own removals do not count: it may have removed one copy and kept the other.
        withdrawn = set(draft.edits.removed.values()) - set(source.removed.values())
        rows = zip(
            source.data.footprints(),
            index.tuples(source.data.table(*columns), columns),
            strict=True,
        )
        for position, (mark, (clip_id, split, path, start, *values)) in enumerate(rows):
            if clip_id not in settled and mark not in withdrawn:
                settled.add(clip_id)
                # Words of one sitting are neighbours in the index, but must not be in a shard.
                order = index.shuffle_key(path if start is None else clip_id)
                state = dict(zip(index.SOURCE_STATE, values, strict=True))
                pending.append(_Pending(split or NO_SPLIT, order, source, position, state))
    return sorted(pending, key=lambda clip: (clip.split, clip.order))


def _copy(
    writer: Writer, description: Description, clips: list[_Pending], shard_clips: int | None
) -> None:
    number, class_numbers = len(description.shards), description.class_numbers()
    with progress_bar(len(clips), "Copying", "clip") as bar:
        for split, group in groupby(clips, key=lambda clip: clip.split):
            waiting = deque(group)
            while waiting:
                stem = f"{split}-0000-{number:07d}"
                with ShardBuilder(writer.folder, description, stem, shard_clips) as shard:
                    while waiting and not shard.is_full:
                        clip = waiting.popleft()
                        shard.add(clip.sample(class_numbers), clip.state)
                        bar.update()
                    shard.finish().save(writer.folder)
                number += 1
                writer.commit_if_due()
