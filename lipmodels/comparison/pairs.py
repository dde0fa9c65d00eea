"""The paired test between two rows that were scored on the same clips."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from lipdata.arrays import Floats
from lipmodels.comparison.entries import Entry


@dataclass(frozen=True)
class Pair:
    first: int
    second: int
    """Rows, numbered from 1 as in the table."""
    clips: int
    difference: float
    """The first's accuracy on those clips less the second's."""
    first_better: int
    second_better: int
    """The clips that more of one row's runs read rightly than of the other's."""
    p_value: float
    """Of the exact, two-sided sign test on those clips. For single runs it is McNemar's test."""

    def __str__(self) -> str:
        return (
            f"Paired test, row {self.first} against row {self.second}: "
            f"{100 * self.difference:+.2f} points; better on {self.first_better} clips and worse "
            f"on {self.second_better}; p = {self.p_value:.2g}."
        )


def paired_tests(groups: Sequence[list[Entry]]) -> list[Pair]:
    """For every two rows that share their clips, fold by fold."""
    pairs = []
    for (first, ours), (second, theirs) in combinations(enumerate(map(_marks, groups), 1), 2):
        if ours and ours.keys() == theirs.keys():
            gaps = np.concatenate([ours[clips] - theirs[clips] for clips in ours])
            wins, losses = int((gaps > 0).sum()), int((gaps < 0).sum())
            chance = sign_test(wins, losses)
            pairs.append(Pair(first, second, len(gaps), float(gaps.mean()), wins, losses, chance))
    return pairs


def _marks(entries: list[Entry]) -> dict[str, Floats]:
    """For each set of clips, the share of the runs that read each clip rightly."""
    by_clips = defaultdict(list)
    for entry in entries:
        if not (entry.evaluation and entry.evaluation.marks):
            return {}
        marks = [mark == "1" for mark in entry.evaluation.marks]
        by_clips[entry.evaluation.fingerprint].append(marks)
    return {clips: np.mean(marks, axis=0) for clips, marks in by_clips.items()}


def sign_test(wins: int, losses: int) -> float:
    """The chance that a fair coin divides so many tosses at least this unevenly."""
    tosses = wins + losses
    scale = math.lgamma(tosses + 1) - tosses * math.log(2)
    tail = math.fsum(
        math.exp(scale - math.lgamma(heads + 1) - math.lgamma(tosses - heads + 1))
        for heads in range(min(wins, losses) + 1)
    )
    return min(1.0, 2 * tail)
