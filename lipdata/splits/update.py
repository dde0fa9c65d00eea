"""Keeping splits up to date as their dataset changes."""

import logging
from pathlib import Path

from lipdata.splits.assign import Placer
from lipdata.splits.assignment import Assignment
from lipdata.splits.clips import NONE, Clips
from lipdata.splits.grouping import people, straddling
from lipdata.store.dataset import Dataset
from lipdata.store.split_files import DECLARED, SplitFile, stored_names, write_split
from lipdata.store.writer import Writer
from lipdata.validation.findings import listing

logger = logging.getLogger(__name__)


def follow(writer: Writer) -> None:
    """Give new clips a side in each split that is not frozen. No clip changes sides."""
    folder = writer.folder
    if not _made(folder):
        return
    with writer.transaction():  # tasks of one job share the writer's lease, but not this
        clips = Clips(Dataset(folder, DECLARED))
        for file in _made(folder):
            split = Assignment.read(file, clips)
            if file.provenance.frozen or split.listed.all():
                continue
            placed = Placer(clips, split, only_new=True).place()
            write_split(folder, file.name, split.provenance, split.table(clips))
            left = (~split.listed & (split.parts == NONE)).sum()
            rest = f", and {left} could not: see `lipdata validate`" if left else ""
            logger.info("Split %s: %d clips got a side%s.", file.name, placed, rest)


def warn_of_joined_speakers(dataset: Path) -> None:
    """After speakers were renamed. Moving clips unasked would hide that old scores are void."""
    files = [file for file in _made(dataset) if file.provenance.by == "speaker"]
    if not files:
        return
    clips = Clips(Dataset(dataset, DECLARED))
    for file in files:
        split = Assignment.read(file, clips)
        if names := clips.speaker.among(straddling(people(clips, split.groups), split.parts)):
            logger.warning(
                "Split %s leaks: it has %s on several sides. %s",
                file.name,
                listing(names),
                split.remedy,
            )


def _made(dataset: Path) -> list[SplitFile]:
    return [SplitFile(dataset, name) for name in stored_names(dataset) if name != DECLARED]
