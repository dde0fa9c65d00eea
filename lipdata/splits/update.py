"""Keeping splits up to date as their dataset changes."""

import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lipdata.errors import listing
from lipdata.splits.assignment import Assignment
from lipdata.splits.clips import NONE, Clips
from lipdata.splits.declared import (
    follow_source,
    keeps_speakers_apart,
    replace_declared,
    speakers_before_corrections,
)
from lipdata.splits.grouping import people, straddling
from lipdata.store import split_files
from lipdata.store.dataset import Dataset
from lipdata.store.split_files import CORRECTED, DECLARED, SplitFile, stored_splits, write_split
from lipdata.store.transaction import Transaction

logger = logging.getLogger(__name__)


def update_splits(transaction: Transaction, original: Path | None = None) -> None:
    """Give new clips a side, and each person one, in every split that is not frozen.

    The transaction holds the lock, and must have no changes of its own.
    """
    folder = transaction.folder
    if original:
        _follow_original(folder, original)
    files = stored_splits(folder)
    may_leak = split_files.current_name(folder) == DECLARED and len(transaction.roster) > 0
    if not (files or (may_leak and transaction.distinct("declared"))):
        return
    clips = Clips(Dataset(folder, DECLARED, warn=False))
    is_twin = transaction.metadata.twin_of is not None
    for file in files if len(clips) else ():
        split = Assignment.read(file, clips)
        if split.provenance.scheme == CORRECTED and not split.provenance.frozen:
            _update_corrected(clips, split)
        elif not split.provenance.frozen:
            # A twin that dealt new speakers itself would drift apart from its original.
            followed = original is None or file.name in split_files.stored_names(original)
            _update(clips, split, may_deal=not (is_twin and followed))
        if split.provenance.by == "speaker":
            _warn_of_leak(clips, split, folder)
    if may_leak and len(clips):
        _check_declared(clips)


def _check_declared(clips: Clips) -> None:
    """A leak that a correction caused is repaired. One that the source has is only reported."""
    split = Assignment.in_use(clips)
    if not len(straddling(clips.person, split.parts)) or split.is_official(clips):
        return
    if keeps_speakers_apart(speakers_before_corrections(clips), split.parts):
        replace_declared(clips)
    else:
        _warn_of_leak(clips, split, clips.datasets[0].path)


def _update_corrected(clips: Clips, split: Assignment) -> None:
    before = split.table(clips)
    moved = follow_source(clips, split)
    if not (split.listed.all() and split.table(clips).equals(before)):
        write_split(clips.datasets[0].path, split.name, split.provenance, split.table(clips))
    _warn_of_moves(split, moved, "to follow the source or their speaker")


def _update(clips: Clips, split: Assignment, may_deal: bool) -> None:
    from lipdata.splits.assign import Placer, gather_people  # It loads OpenCV and the decoder.

    before = split.parts
    moved = 0 if split.is_fixed else gather_people(clips, split)
    known = people(clips, split.groups) != NONE if split.provenance.by == "speaker" else True
    is_waiting = (split.parts == NONE) & known & (not split.is_fixed)
    if split.listed.all() and not is_waiting.any():
        return
    Placer(clips, split, only_new=True).place(may_deal)
    if split.listed.all() and np.array_equal(before, split.parts):
        return
    write_split(clips.datasets[0].path, split.name, split.provenance, split.table(clips))
    _warn_of_moves(split, moved, "to be with their speaker")
    placed, left = (
        np.count_nonzero((before == NONE) & now)
        for now in (split.parts != NONE, split.parts == NONE)
    )
    if placed or left:
        why = "see `lipdata validate`" if may_deal else "prepare the original, and then this again"
        logger.info(
            "Split %s: %d clips got a side%s.",
            split.name,
            placed,
            f", and {left} did not: {why}" * bool(left),
        )


def _warn_of_moves(split: Assignment, moved: int, why: str) -> None:
    if moved:
        logger.warning(
            "Split %s: %d clips left their side %s. Earlier scores on it are void.",
            *(split.name, moved, why),
        )


def _warn_of_leak(clips: Clips, split: Assignment, folder: Path) -> None:
    if names := clips.speaker.among(straddling(people(clips, split.groups), split.parts)):
        remedy = split.remedy(folder)
        logger.warning(
            "Split %s leaks: it has %s on several sides. %s", split.name, listing(names), remedy
        )


def _follow_original(twin: Path, original: Path) -> None:
    """Each of the original's splits replaces the twin's, but takes that only the twin has stay."""
    own = {file.name: file for file in stored_splits(twin)}
    for file in stored_splits(original):
        table, before = file.table, own.get(file.name)
        if before and before.provenance.frozen and not _agree(before, file):
            logger.warning(
                "Split %s is frozen here, and differs from that of %s.", file.name, original
            )
        if before and before.provenance.frozen:
            continue
        if before and not file.provenance.frozen and _agree(before, file):
            only_here = before.table.filter(pc.invert(pc.is_in(before.table["id"], table["id"])))
            table = pa.concat_tables([table, only_here]).sort_by("id")
        if not (before and before.provenance == file.provenance and before.table.equals(table)):
            write_split(twin, file.name, file.provenance, table)
    current = split_files.current_name(original)
    if current != DECLARED and not (
        current.partition(".")[0] in own and split_files.has_current(twin)
    ):
        split_files.make_current(twin, current)


def _agree(one: SplitFile, other: SplitFile) -> bool:
    """Whether no take is on different sides in the two."""
    theirs = other.rows_for(one.table["id"])["part"]
    return not pc.any(pc.not_equal(one.table["part"], theirs)).as_py()
