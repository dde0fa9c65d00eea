"""`convert` and `merge`: the clips of one dataset or several, copied into fresh, full shards."""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from lipdata.errors import DatasetError, LipdataError, SharedSpeakersError
from lipdata.prepare.options import Storage
from lipdata.progress import progress_bar
from lipdata.sources.names import respelt
from lipdata.store import index
from lipdata.store.dataset import Dataset
from lipdata.store.description import Description, is_dataset, read_description
from lipdata.store.edits import Edits
from lipdata.store.receipts import Receipt, ShardBuilder
from lipdata.store.samples import Record, Sample, footprint
from lipdata.store.writer import Draft, Writer

_COMMIT_SECONDS = 30
_READ_AHEAD = 256


@dataclass(frozen=True)
class _Input:
    data: Dataset
    edits: Edits
    prefix: str
    first_folder: int
    """Its source folders are numbered from here in the copy."""

    def adapted(self, record: Record, labels: dict[str, str]) -> Record:
        """The fields that differ in the copy."""
        return {
            "folder": self.first_folder + record["folder"],
            "label": labels.get(record["label"], record["label"]),
            "speaker": record["speaker"] and self.prefix + record["speaker"],
        }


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
    labels = _reconciled_labels(inputs)
    new = _describe(inputs, labels, storage or Storage(), shard_clips)
    output = Path(output)
    if is_dataset(output) and read_description(output).copy_of != new.copy_of:
        raise DatasetError(f"{output} is already another dataset. Name a new folder.")
    with Writer(output, new) as writer:
        with writer.transaction(sweep=True) as draft:
            for source in inputs:
                draft.edits.adopt(Edits(source.edits.removed))
        if draft.description.unfinished:
            _copy_clips(writer, draft, inputs, labels, shard_clips)
            with writer.transaction(sweep=True) as draft:
                draft.add(Receipt(rows=list(_rejections(draft, inputs, labels))))
                draft.description.unfinished = False
    return Dataset(output)


def _open_inputs(datasets: Sequence[str | Path], prefixes: Sequence[str]) -> list[_Input]:
    if prefixes and len(datasets) - len(prefixes) not in (0, 1):
        raise LipdataError(
            "Give --speaker-prefix once for each dataset, or for each after the first."
        )
    inputs: list[_Input] = []
    for path, prefix in zip(
        datasets, [""] * (len(datasets) - len(prefixes)) + [*prefixes], strict=True
    ):
        data = Dataset(path)
        if data.description.unfinished:
            raise DatasetError(f"{data.path} is incomplete. Finish the command that was making it.")
        if inputs and (changed := data.crop.differences(inputs[0].data.crop)):
            raise DatasetError(
                f"{data.path} is cropped differently from {inputs[0].data.path}: its {changed}. Prepare them with the same settings."
            )
        folders = sum(len(earlier.data.description.folders) for earlier in inputs)
        inputs.append(_Input(data, Edits.read(data.path), prefix, folders))
    return inputs


def _check_speakers(inputs: list[_Input]) -> None:
    known: set[str] = set()
    for source in inputs:
        names = {source.prefix + name for name in source.data.column("speaker") if name}
        if known & names:
            raise SharedSpeakersError(str(source.data.path), sorted(known & names))
        known |= names


def _reconciled_labels(inputs: list[_Input]) -> dict[str, str]:
    """`HELLO` in a later dataset is an earlier one's `hello`. One dataset's own labels stay apart."""
    merged: dict[str, str] = {}
    for source in inputs:
        for label, kept in respelt(source.data.labels, merged.values()).items():
            merged.setdefault(label, kept)
    return merged


def _describe(
    inputs: list[_Input], labels: dict[str, str], storage: Storage, shard_clips: int | None
) -> Description:
    first = inputs[0].data.description
    new = Description(first.crop, storage.format or first.format, unfinished=True)
    new.compressed = first.compressed if storage.compress is None else storage.compress
    new.add_labels(labels.values())
    for source in inputs:
        for folder in source.data.description.folders:
            prefix = source.prefix + folder.options.get("speaker_prefix", "")
            new.folders.append(
                replace(
                    folder, options=folder.options | ({"speaker_prefix": prefix} if prefix else {})
                )
            )
    recipe = [
        new.format,
        new.compressed,
        shard_clips,
        *((s.data.fingerprint, s.prefix) for s in inputs),
    ]
    new.copy_of = hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:16]
    return new


def _clips_to_copy(draft: Draft, inputs: list[_Input]) -> list[tuple[str, int, int, Record]]:
    """Split, input, position and source state of each clip still missing, shuffled within splits."""
    taken = set(draft.table["id"].to_pylist())
    clips = []
    for number, source in enumerate(inputs):
        withdrawn = {
            mark for other in inputs if other is not source for mark in other.edits.removed.values()
        }
        withdrawn -= set(source.edits.removed.values())  # it removed one copy and kept the other
        columns = ("id", "split", "source", "content", "start", "end", *index.SOURCE_STATE)
        for position, row in enumerate(index.tuples(source.data.table(*columns), columns)):
            clip_id, split, path, content, start, end, *state = row
            if (
                clip_id in taken
                or clip_id in draft.edits.removed
                or (withdrawn and footprint(content, start, end) in withdrawn)
            ):
                continue
            taken.add(clip_id)
            # Words of one sitting are neighbours in the index, but must not be in a shard.
            order = index.shuffle_key(path if start is None else clip_id)
            clips.append(
                (
                    split or "clips",
                    order,
                    number,
                    position,
                    dict(zip(index.SOURCE_STATE, state, strict=True)),
                )
            )
    return [(split, *rest) for split, _, *rest in sorted(clips, key=lambda clip: clip[:4])]


def _samples(
    clips: list[tuple[str, int, int, Record]], inputs: list[_Input]
) -> Iterator[tuple[Sample, Record]]:
    for start in range(0, len(clips), _READ_AHEAD):
        batch = clips[start : start + _READ_AHEAD]
        readers = [
            source.data.take([clip[2] for clip in batch if clip[1] == number]).samples()
            for number, source in enumerate(inputs)
        ]
        for _, number, _, state in batch:
            yield next(readers[number]), state | {"input": number}


def _copy_clips(
    writer: Writer,
    draft: Draft,
    inputs: list[_Input],
    labels: dict[str, str],
    shard_clips: int | None,
) -> None:
    clips = _clips_to_copy(draft, inputs)
    numbers = draft.description.class_numbers()
    shards, committed = len(draft.description.shards), time.monotonic()
    with progress_bar(len(clips), "Copying", "clip") as bar:
        for split, group in groupby(clips, key=lambda clip: clip[0]):
            samples = _samples(list(group), inputs)
            following = next(samples, None)
            while following:
                with ShardBuilder(
                    writer.folder, draft.description, f"{split}-0000-{shards:07d}", shard_clips
                ) as shard:
                    while following and not shard.is_full:
                        sample, state = following
                        changed = inputs[state.pop("input")].adapted(sample.record, labels)
                        shard.add(
                            sample.with_fields(**changed, class_number=numbers[changed["label"]]),
                            state,
                        )
                        following = next(samples, None)
                        bar.update()
                    shard.finish().save(writer.folder)
                shards += 1
                if time.monotonic() - committed > _COMMIT_SECONDS:
                    writer.commit()
                    committed = time.monotonic()


def _rejections(draft: Draft, inputs: list[_Input], labels: dict[str, str]) -> Iterator[Record]:
    for source in inputs:
        table: pa.Table = index.Index(source.data.path, source.data.description).read()
        for row in table.filter(~index.IS_STORED).to_pylist():
            yield row | source.adapted(row, labels)
