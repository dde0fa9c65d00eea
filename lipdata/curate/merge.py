"""How the words, people and source folders of several datasets correspond in one."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from lipdata.errors import DatasetError, LipdataError, SharedSpeakersError
from lipdata.speakers.roster import Person, Roster
from lipdata.speakers.withdrawals import Withdrawal, Withdrawn
from lipdata.store import index
from lipdata.store.dataset import Dataset
from lipdata.store.edits import Edits
from lipdata.store.metadata import DatasetMetadata, SourceFolder
from lipdata.store.samples import Record


@dataclass(frozen=True, eq=False)
class Input:
    """A dataset, and what each of its labels, speakers and folders becomes."""

    data: Dataset
    prefix: str
    labels: dict[str, str]
    speakers: dict[str, str]
    folders: list[int]

    def adapted(self, row: Record) -> Record:
        return row | {
            "folder": self.folders[row["folder"]],
            "label": self.labels.get(row["label"], row["label"]),
            "speaker": self.speakers.get(row["speaker"], row["speaker"]),
        }

    @cached_property
    def edits(self) -> Edits:
        """Corrections go along, or the next `prepare` would follow the source and undo them."""
        own = Edits.read(self.data.path)
        return replace(
            own,
            labels={clip: self.labels.get(label, label) for clip, label in own.labels.items()},
            speakers={
                clip: name and self.speakers.get(name, name) for clip, name in own.speakers.items()
            },
            reviews=own.reviews
            if not self.prefix
            else {key: replace(one, history=[]) for key, one in own.reviews.items()},
            withdrawals=_withdrawals(own, self.prefix),
        )


class Joined(NamedTuple):
    inputs: list[Input]
    metadata: DatasetMetadata
    """The merged dataset's, as yet without clips."""
    withdrawn: set[str]
    """The codes of people who have withdrawn from another of the datasets."""


def join(datasets: Sequence[Dataset], prefixes: Sequence[str], same_speakers: bool) -> Joined:
    unprefixed = len(datasets) - len(prefixes)
    if prefixes and unprefixed not in (0, 1):
        raise LipdataError("Give --speaker-prefix once for each dataset, or each after the first.")
    prefixes = [""] * unprefixed + [*prefixes]
    _check_alike(datasets)
    first = datasets[0].metadata
    whole = DatasetMetadata(first.crop, first.format, first.compressed)
    whole.audio = any(data.metadata.audio for data in datasets)
    whole.twin_of = None if datasets[1:] else first.twin_of
    words = {word.label: word for data in datasets for word in data.metadata.vocabulary}
    whole.vocabulary = list(words.values())
    roster, inputs, withdrawn = Roster(whole.people), list[Input](), set[str]()
    left = {
        data.path: _withdrawals(Edits.read(data.path), prefix)
        for data, prefix in zip(datasets, prefixes, strict=True)
    }
    for data, prefix in zip(datasets, prefixes, strict=True):
        labels = _labels(data, whole) if datasets[1:] else {label: label for label in data.labels}
        whole.add_labels(labels.values())
        whole.spellings |= {name: labels[label] for name, label in data.metadata.spellings.items()}
        people = [_with_prefix(person, prefix) for person in data.roster]
        elsewhere = Withdrawn(
            [
                one
                for path in left
                if path != data.path
                for one in left[path]
                if not one.admitted_as
            ],
            Roster([]),
        )
        gone = {found.code for found in people if any(map(elsewhere.includes, found.spellings))}
        known = {found.code for found in people if any(map(roster.find, found.spellings))}
        if not same_speakers and (shared := gone | known):
            raise SharedSpeakersError(str(data.path), sorted(shared))
        for person in people:
            _enrol(roster, person, is_known=person.code in known)
        withdrawn |= gone
        speakers = {name: prefix + found.code for found in data.roster for name in found.spellings}
        inputs.append(Input(data, prefix, labels, speakers, _folders(data, prefix, inputs, whole)))
    for source in inputs:  # A later dataset's alias may have joined two of an earlier one's people.
        source.speakers.update({name: roster.code(code) for name, code in source.speakers.items()})
    return Joined(inputs, whole, set(map(roster.code, withdrawn)))


def _check_alike(datasets: Sequence[Dataset]) -> None:
    for data in datasets:
        for problem in data.problems:
            if problem.kind == "unfinished":
                raise DatasetError(f"{data.path} is incomplete. {problem.detail}")
        if changed := data.crop.differences(datasets[0].crop):
            raise DatasetError(
                f"{data.path} is cropped differently from {datasets[0].path}: its {changed}. "
                "Prepare them with the same settings."
            )


def _labels(data: Dataset, whole: DatasetMetadata) -> dict[str, str]:
    """Each label as the vocabulary, or else an earlier dataset, spells it."""
    from lipdata.sources.names import respelt  # These load slowly, and `convert` needs neither.
    from lipdata.vocabulary.spellings import reconcile

    known = {label: whole.spellings.get(label, label) for label in data.labels}
    if whole.vocabulary:
        meant, whole.vocabulary = reconcile(known.values(), whole.vocabulary)
    else:
        meant = respelt(known.values(), whole.labels or known.values())
    return {label: meant[name] for label, name in known.items()}


def _withdrawals(edits: Edits, prefix: str) -> list[Withdrawal]:
    return [
        Withdrawal(one.digests, prefix + one.prefix, one.admitted_as and prefix + one.admitted_as)
        for one in edits.withdrawals
    ]


def _with_prefix(person: Person, prefix: str) -> Person:
    return replace(
        person,
        code=prefix + person.code,
        aliases=[prefix + name for name in person.aliases],
        differs_from=[prefix + code for code in person.differs_from],
    )


def _enrol(roster: Roster, person: Person, is_known: bool) -> None:
    """Everyone whom the person's names mean is one person."""
    if not is_known:
        roster.add(person)
        return
    known, *others = {
        own.code: own for own in filter(None, map(roster.find, person.spellings))
    }.values()
    for other in others:
        roster.join(known, other)
    for name in person.spellings:
        roster.add_alias(known, name)
    known.attributes = person.attributes | known.attributes
    known.is_confirmed |= person.is_confirmed


def _folders(data: Dataset, prefix: str, earlier: list[Input], whole: DatasetMetadata) -> list[int]:
    """A folder most of whose takes an earlier dataset also holds stays one folder."""
    columns = ("folder", "content")
    held = {
        content: other.folders[folder]
        for other in earlier
        for folder, content in index.tuples(other.data.table(*columns), columns)
    }
    rows = list(index.tuples(data.table(*columns), columns)) if earlier else []
    sizes = Counter(folder for folder, _ in rows)
    held_sizes = Counter(held.values())
    shared = Counter((folder, held[content]) for folder, content in rows if content in held)
    same = {
        folder: other
        for (folder, other), count in shared.items()
        if 2 * count > min(sizes[folder], held_sizes[other])
    }
    numbers = []
    for number, folder in enumerate(data.metadata.folders):
        numbers.append(same.get(number, len(whole.folders)))
        if number not in same:
            whole.folders.append(_prefixed(folder, prefix))
        whole.folders[numbers[-1]].audio |= folder.audio
    return numbers


def _prefixed(folder: SourceFolder, prefix: str) -> SourceFolder:
    """The folder remembers the prefix, so that `prepare` names its speakers as the copy does."""
    folder = deepcopy(folder)
    for options in folder.readings.values() if prefix else ():
        options["speaker_prefix"] = prefix + options.get("speaker_prefix", "")
    return folder
