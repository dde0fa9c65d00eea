"""Intervals and tests for accuracies, over clips or over speakers.

One person's clips succeed and fail together, so many clips of a few people say less about the
next person than their number suggests.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from lipmodels.results import Group

Interval = tuple[float, float]

_UPPER_TAIL = 0.975
_NORMAL_QUANTILE = float(special.ndtri(_UPPER_TAIL))


class Speaker(NamedTuple):
    """One person's part in an accuracy that is the mean of several runs."""

    accuracy: float
    weight: float


def wilson_interval(share: float, count: float, quantile: float = _NORMAL_QUANTILE) -> Interval:
    """The 95% interval of a proportion. Unlike the usual one, it holds near 0 and 1."""
    centre = share + quantile**2 / (2 * count)
    reach = quantile * math.sqrt(share * (1 - share) / count + (quantile / (2 * count)) ** 2)
    low, high = (edge / (1 + quantile**2 / count) for edge in (centre - reach, centre + reach))
    return min(share, max(0.0, low)), max(share, min(1.0, high))


def pooled_speakers(runs: Iterable[Sequence[Group]]) -> dict[str, Speaker]:
    """Each speaker once, over seeds and folds. Every run weighs the same, as in their mean."""
    parts = defaultdict(list)
    for groups in runs:
        clips = sum(group.clips for group in groups)
        for group in groups:
            parts[group.name].append(Speaker(group.accuracy, group.clips / clips))
    return {
        name: Speaker(_mean(own), sum(part.weight for part in own)) for name, own in parts.items()
    }


def speaker_interval(speakers: Mapping[str, Speaker], clips: int) -> Interval | None:
    """The 95% interval of the accuracy on people like these. None for fewer than two people.

    It is Wilson's interval with Student's quantile, for the number of independent clips that
    would vary as much as these speakers do. That number is never taken to exceed `clips`.
    """
    if len(speakers) < 2:
        return None
    people = list(speakers.values())
    share, variance = min(1.0, _mean(people)), _variance_of_mean(people)
    independent = min(clips, share * (1 - share) / variance) if variance > 1e-12 else clips
    return wilson_interval(share, independent, float(special.stdtrit(len(people) - 1, _UPPER_TAIL)))


def speaker_test(ours: Mapping[str, Speaker], theirs: Mapping[str, Speaker]) -> float:
    """The two-sided p-value of Student's paired test on two or more speakers' accuracies."""
    gaps = [Speaker(one.accuracy - theirs[name].accuracy, one.weight) for name, one in ours.items()]
    error = max(math.sqrt(_variance_of_mean(gaps)), 1e-9)
    return float(2 * special.stdtr(len(gaps) - 1, -abs(_mean(gaps)) / error))


def sign_test(wins: int, losses: int) -> float:
    """The chance that a fair coin divides so many tosses at least this unevenly."""
    return min(1.0, float(2 * special.bdtr(min(wins, losses), wins + losses, 0.5)))


def _mean(speakers: Sequence[Speaker]) -> float:
    accuracies, weights = np.array(speakers).T
    return float(np.average(accuracies, weights=weights))


def _variance_of_mean(speakers: Sequence[Speaker]) -> float:
    """By the jackknife, which also holds where one person has most of the clips."""
    accuracies, weights = np.array(speakers).T
    without_each = (accuracies @ weights - accuracies * weights) / (weights.sum() - weights)
    return float((len(speakers) - 1) * without_each.var())
