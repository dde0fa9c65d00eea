"""What a split holds, for `lipdata split` to print."""

from dataclasses import dataclass

import numpy as np

from lipdata.errors import DatasetError
from lipdata.splits.assignment import Assignment
from lipdata.splits.clips import NONE, Clips, Coded
from lipdata.splits.grouping import members
from lipdata.store.dataset import Dataset
from lipdata.store.split_files import Provenance
from lipdata.validation import distribution_checks
from lipdata.validation.findings import Sides
from lipdata.validation.leak_checks import is_speaker_dependent


@dataclass(frozen=True)
class Part:
    name: str
    """A side, or a fold's name. A fold's clips are its test side, and all others train it."""
    clips: int
    words: int
    speakers: list[str]


@dataclass(frozen=True)
class Overview:
    name: str
    is_current: bool
    provenance: Provenance
    speaker_dependent: bool
    parts: list[Part]
    unassigned: int
    notes: list[str]


def describe_splits(data: Dataset) -> list[Overview]:
    """Each split once: a set of folds is described under its first fold, or the one in use."""
    names = {name.partition(".")[0]: name for name in reversed(data.split_names)}
    names |= {data.split_choice.stem: data.split_name} if data.split_name else {}
    return [describe_split(data.using(name)) for name in reversed(names.values())]


def describe_split(data: Dataset) -> Overview:
    if data.split_name is None:
        raise DatasetError(f"{data.path} has no split to show. Make one with `lipdata split`.")
    clips = Clips(data)
    split = Assignment.in_use(clips)
    file = data.split_choice.file
    names = file.names if file and split.provenance.folds else split.names
    parts = [
        Part(
            names[split.parts[rows[0]]],
            len(rows),
            len(clips.label.among(rows)),
            clips.speaker.among(rows),
        )
        for rows in members(split.parts, np.flatnonzero(split.parts != NONE))
    ]
    sides = Sides(clips, Coded(split.parts, split.names), "")
    flaws = [
        *distribution_checks.coverage(sides, split),
        *distribution_checks.classes_by_side(sides),
    ]
    return Overview(
        data.split_name,
        data.split_name == data.using(None).split_name,
        split.provenance,
        is_speaker_dependent(clips, split),
        parts,
        int(np.count_nonzero(split.parts == NONE)),
        [f"{flaw.message} {flaw.remedy}" for flaw in flaws],
    )
