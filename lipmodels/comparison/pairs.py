"""The paired test between two rows that were scored on the same clips."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from lipdata.arrays import Floats
from lipmodels.comparison.entries import Entry, speakers_of
from lipmodels.intervals import sign_test, speaker_test

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pair:
    first: int
    second: int
    """The two rows, numbered from 1 as in the table."""
    clips: int
    difference: float
    """The first row's accuracy on those clips minus the second's."""
    first_better: int
    second_better: int
    """The number of clips on which a larger share of that row's runs were correct."""
    p_value: float
    """Two-sided. Over clips it is the exact sign test, which for single runs is McNemar's test.
    Over speakers it is Student's paired test, or the sign test if that gives the larger value."""
    speakers: int | None
    """How many speakers the test is over. None if it is over clips."""

    @property
    def unit(self) -> str:
        return f"{self.speakers} speakers" if self.speakers else "clips"

    def __str__(self) -> str:
        return (
            f"Paired test, row {self.first} against row {self.second}: "
            f"{100 * self.difference:+.2f} points; better on {self.first_better} clips and worse "
            f"on {self.second_better}; p = {self.p_value:.2g} over {self.unit}."
        )


def paired_tests(groups: Sequence[list[Entry]]) -> list[Pair]:
    """Test every two rows that were scored on the same clips, matching them fold by fold."""
    marks, speakers = list(map(_marks, groups)), list(map(speakers_of, groups))
    pairs = []
    for one, other in combinations(range(len(groups)), 2):
        if not marks[one] or marks[one].keys() != marks[other].keys():
            continue
        gaps = np.concatenate([marks[one][clips] - marks[other][clips] for clips in marks[one]])
        wins, losses = int((gaps > 0).sum()), int((gaps < 0).sum())
        chance, people = sign_test(wins, losses), None
        ours, theirs = speakers[one], speakers[other]
        if ours.keys() != theirs.keys():
            logger.warning(
                "Rows %d and %d have no paired test, because their speakers were renamed between "
                "the evaluations. Run `lipdata evaluate` on them again.",
                *(one + 1, other + 1),
            )
            continue
        if len(ours) > 1:
            # A few speakers may differ by the same amount through luck, which proves nothing.
            chance, people = max(chance, speaker_test(ours, theirs)), len(ours)
        difference = float(gaps.mean())
        pairs.append(Pair(one + 1, other + 1, len(gaps), difference, wins, losses, chance, people))
    return pairs


def _marks(entries: list[Entry]) -> dict[str, Floats]:
    """For each set of clips, the share of the runs that read each clip correctly."""
    by_clips = defaultdict(list)
    for entry in entries:
        if not (entry.evaluation and entry.evaluation.marks):
            return {}
        marks = [mark == "1" for mark in entry.evaluation.marks]
        by_clips[entry.evaluation.fingerprint].append(marks)
    return {clips: np.mean(marks, axis=0) for clips, marks in by_clips.items()}
