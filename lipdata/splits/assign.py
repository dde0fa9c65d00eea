"""Giving parts to the clips that have none. Making a split is doing so for all of them."""

import logging
from dataclasses import replace

import numpy as np

from lipdata.arrays import Mask
from lipdata.dedup.duplicates import find_duplicates
from lipdata.speakers.names import natural_order
from lipdata.splits.assignment import Assignment, expected_parts
from lipdata.splits.balancing import deal
from lipdata.splits.clips import NONE, Clips
from lipdata.splits.grouping import (
    connected,
    inseparable,
    majority_parts,
    part_range,
    people,
    sharing,
    straddling,
)
from lipdata.store.columns import Numbers

logger = logging.getLogger(__name__)


def gather_people(clips: Clips, split: Assignment) -> int:
    """Unassign the clips that are not where most of their speaker's are. Returns how many.

    A `Placer` then puts them with the others.
    """
    if split.provenance.by != "speaker":
        return 0
    is_astray = majority_parts(people(clips, split.groups), split.parts) != split.parts
    split.parts = np.where(is_astray, NONE, split.parts)
    return int(np.count_nonzero(is_astray))


class Placer:
    """Changes `split` in place.

    With `only_new` it seeks copies only of unassigned clips, which is quicker but no use to `mend`.
    """

    def __init__(self, clips: Clips, split: Assignment, only_new: bool = False) -> None:
        self._clips, self._split = clips, split
        by = split.provenance.by
        duplicates = find_duplicates(clips, of=split.parts == NONE if only_new else None)
        if duplicates.obstacle:
            logger.warning("Some altered copies may go unnoticed: %s.", duplicates.obstacle)
        self._duplicates = duplicates.pairs
        self._units = inseparable(clips, by, self._duplicates)
        ignored = np.full(len(clips), NONE)
        self._speakers = people(clips, split.groups) if by == "speaker" else ignored

    def mend(self) -> int:
        """Move each group that lies in several parts to the first. Returns how many clips moved.

        Clips thus move towards `train`, because a model may have seen that speaker already.
        """
        parts = self._split.parts
        assigned = parts != NONE
        pairs = self._duplicates[assigned[self._duplicates].all(axis=1)]
        groups = self._groups(inseparable(self._clips, self._split.provenance.by, pairs), assigned)
        rows = straddling(groups, parts)
        self._split.parts = parts.copy()
        self._split.parts[rows] = part_range(groups, parts, parts)[0][rows]
        return int(np.count_nonzero(self._split.parts != parts))

    def place(self, may_deal: bool = True) -> int:
        """Returns how many clips got a part. One that would leak wherever it went gets none.

        Unless it `may_deal`, only clips that belong with an assigned one get a part.
        """
        split = self._split
        waiting = split.parts == NONE
        if split.provenance.is_given:
            waiting &= ~split.listed
        low, high = self._ties(waiting)
        waiting &= low == high
        if split.provenance.by == "speaker":
            waiting &= (self._speakers != NONE) | (high != NONE)
        groups = self._groups(self._units, waiting)
        group_low, group_high = part_range(groups, low, high)
        torn = group_low != group_high
        parts = np.where(waiting & ~torn, group_high, split.parts)
        free = may_deal & waiting & np.where(torn, high == NONE, group_high == NONE)
        before, split.parts = split.parts, self._dealt(np.where(free, groups, NONE), parts)
        return int(np.count_nonzero(split.parts != before))

    def _ties(self, waiting: Mask) -> tuple[Numbers, Numbers]:
        """For each waiting clip, the lowest and highest part of the clips that it belongs with."""
        parts = self._split.parts
        low, high = part_range(self._speakers, parts, parts)
        low, high = np.where(waiting, low, parts), np.where(waiting, high, parts)
        return part_range(self._units, low, high)

    def _groups(self, units: Numbers, among: Mask) -> Numbers:
        links = (sharing(np.where(among, codes, NONE)) for codes in (units, self._speakers))
        return np.where(among, connected(len(units), *links), NONE)

    def _dealt(self, groups: Numbers, parts: Numbers) -> Numbers:
        provenance = self._split.provenance
        if provenance.is_given:
            return parts
        if provenance.scheme == "leave_one_out":
            return self._with_new_folds(groups, parts)
        expected = np.array([*expected_parts(provenance), NONE])
        shares = provenance.ratios or [1] * provenance.folds
        positions = np.where(parts == NONE, NONE, np.searchsorted(expected[:-1], parts))
        labels, seed = self._clips.label.codes, provenance.seed
        traits = self._clips.attribute(provenance.balance) if provenance.balance else None
        return expected[deal(groups, labels, positions, shares, seed, not provenance.folds, traits)]

    def _with_new_folds(self, groups: Numbers, parts: Numbers) -> Numbers:
        """Each group gets a new fold, in the order of the speakers' names."""
        free, names = groups != NONE, self._clips.speaker
        roots, which = np.unique(groups[free], return_inverse=True)
        spoken = [[*names.names, ""][code] for code in names.codes[roots]]
        order = sorted(range(len(roots)), key=lambda group: natural_order(spoken[group]))
        provenance, parts = self._split.provenance, parts.copy()
        parts[free] = provenance.folds + np.argsort(order)[which]
        self._split.provenance = replace(provenance, folds=provenance.folds + len(roots))
        return parts
