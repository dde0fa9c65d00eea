"""How the words, speakers and source folders of several datasets correspond in one."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

from lipdata.errors import DatasetError, LipdataError, SharedSpeakersError
from lipdata.sources.names import folded, respelt
from lipdata.store import index
from lipdata.store.dataset import Dataset
from lipdata.store.edits import Edits
from lipdata.store.metadata import DatasetMetadata, SourceFolder
from lipdata.store.samples import Record
from lipdata.vocabulary.spellings import reconcile


@dataclass(frozen=True, eq=False)
class Input:
    """A dataset, and what each of its labels, speakers and folders becomes."""

    data: Dataset
    prefix: str
    labels: dict[str, str]
    speakers: dict[str, str]
    folders: list[int]

    def adapted(self, record: Record) -> Record:
        return record | {
            "folder": self.folders[record["folder"]],
            "label": self.labels.get(record["label"], record["label"]),
            "speaker": self._speaker(record["speaker"]),
        }

    def edits(self) -> Edits:
        """Corrections go along, or the next `prepare` would follow the source and undo them."""
        own = Edits.read(self.data.path)
        return Edits(
            own.removed,
            {clip: self.labels.get(label, label) for clip, label in own.labels.items()},
            {clip: self._speaker(speaker) for clip, speaker in own.speakers.items()},
        )

    def _speaker(self, name: str | None) -> str | None:
        return name and self.speakers.get(self.prefix + name, self.prefix + name)


class Joined(NamedTuple):
    inputs: list[Input]
    metadata: DatasetMetadata
    """Of the whole, as yet without clips."""


def join(datasets: Sequence[Dataset], prefixes: Sequence[str], same_speakers: bool) -> Joined:
    unprefixed = len(datasets) - len(prefixes)
    if prefixes and unprefixed not in (0, 1):
        raise LipdataError("Give --speaker-prefix once for each dataset, or each after the first.")
    _check_alike(datasets)
    first = datasets[0].metadata
    whole = DatasetMetadata(first.crop, first.format, first.compressed)
    words = {word.label: word for data in datasets for word in data.metadata.vocabulary}
    whole.vocabulary = list(words.values())
    inputs: list[Input] = []
    for data, prefix in zip(datasets, [""] * unprefixed + [*prefixes], strict=True):
        labels = _labels(data, whole) if datasets[1:] else {label: label for label in data.labels}
        whole.add_labels(labels.values())
        known = [name for earlier in inputs for name in earlier.speakers.values()]
        names = sorted({prefix + name for name in data.column("speaker") if name})
        speakers = respelt(names, known if inputs else names, folded)
        if not same_speakers and (shared := set(known) & set(speakers.values())):
            raise SharedSpeakersError(str(data.path), sorted(shared))
        inputs.append(Input(data, prefix, labels, speakers, _folders(data, prefix, inputs, whole)))
    return Joined(inputs, whole)


def _check_alike(datasets: Sequence[Dataset]) -> None:
    for data in datasets:
        if data.metadata.unfinished:
            raise DatasetError(f"{data.path} is incomplete. Finish the command that was making it.")
        if changed := data.crop.differences(datasets[0].crop):
            raise DatasetError(
                f"{data.path} is cropped differently from {datasets[0].path}: its {changed}. "
                "Prepare them with the same settings."
            )


def _labels(data: Dataset, whole: DatasetMetadata) -> dict[str, str]:
    """Each label as the vocabulary, or else an earlier dataset, spells it."""
    if not whole.vocabulary:
        return respelt(data.labels, whole.labels or data.labels)
    labels, whole.vocabulary = reconcile(data.labels, whole.vocabulary)
    return labels


def _folders(data: Dataset, prefix: str, earlier: list[Input], whole: DatasetMetadata) -> list[int]:
    """A folder that an earlier dataset also took its clips from stays one folder."""
    columns = ("folder", "source", "content")
    held = {
        (source, content): other.folders[folder]
        for other in earlier
        for folder, source, content in index.tuples(other.data.table(*columns), columns)
    }
    rows = index.tuples(data.table(*columns), columns) if earlier else ()
    same = {
        folder: held[source, content]
        for folder, source, content in rows
        if (source, content) in held
    }
    numbers = []
    for number, folder in enumerate(data.metadata.folders):
        numbers.append(same.get(number, len(whole.folders)))
        if number not in same:
            whole.folders.append(_prefixed(folder, prefix))
    return numbers


def _prefixed(folder: SourceFolder, prefix: str) -> SourceFolder:
    """So that `prepare` goes on naming its speakers as the copy does."""
    folder = deepcopy(folder)
    for options in folder.readings.values() if prefix else ():
        options["speaker_prefix"] = prefix + options.get("speaker_prefix", "")
    return folder
