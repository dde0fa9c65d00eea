"""How strongly each take points to each word, from its distances to other takes.

No word is recognised. A word is known by the takes that are supposed to be of it, and the same
takes show how well the words can be told apart. If they cannot, or if many takes have the wrong
word, the evidence shrinks to nothing.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats, Mask

_REMOTENESS = 0.35
"""How much is forgiven a take that is far from all others, and held against one near to all."""
_PRIOR_SPREAD, _PRIOR_TAKES = 0.08, 3
"""A few takes can agree by chance, so a spread is measured as if this many more takes had shown
this one. It is a part of the usual distance between words."""
_SPREADS, _LEAST_LEAD = 2.9, 0.1
"""A wrong word seldom leads by more than this many spreads, less the right word's usual lead."""
_OUTLYING, _OUTLIER_DROPS = 4.0, (0.3, 0.6)
"""A take is an outlier this many median deviations below the usual score, but within these parts
of the usual lead. That finds a word that is not in the list."""
_SUSPECT_LEAD, _MOST_SUSPECTS, _GROSS_SPREADS = 0.15, 0.3, 5.0
"""A few wrong takes make all words look alike. So takes with less than this part of the usual lead
are set apart, if they are at most this share and lie this many spreads below the others."""


class Compared(NamedTuple):
    """The sitting's takes against a group of examples."""

    distances: Floats
    """By take and example."""
    words: Floats
    """The number of each example's word."""


class _Scores:
    """How near each take is to each word. Takes that are not `trusted` define no word or scale."""

    def __init__(self, nearness: Floats, own: Floats, members: Floats, trusted: Mask) -> None:
        counts = np.isfinite(nearness) @ members
        self.by_word = np.nan_to_num(nearness) @ members / np.where(counts, counts, np.nan)
        is_own = own[:, None] == np.arange(members.shape[1])
        self.own = self.by_word[is_own]
        self.leads = np.where(is_own, np.nan, self.own[:, None] - self.by_word)
        self.least_leads = np.fmin.reduce(self.leads, axis=1)
        self.counted = trusted & np.isfinite(self.least_leads)

    @cached_property
    def usual_lead(self) -> float:
        return max(np.nanmedian(self.leads[self.counted]), 1e-6)

    @cached_property
    def spread(self) -> float:
        """The deviation of the lower half of the leads alone, since only low ones mislead."""
        below = np.minimum(self.leads[self.counted] - self.usual_lead, 0)
        variances = 2 * np.nanmean(np.square(below)), _PRIOR_SPREAD**2
        return np.sqrt(np.average(variances, weights=[self.counted.sum(), _PRIOR_TAKES]))

    def evidence(self) -> Floats:
        usual = np.median(own := self.own[self.counted])
        drop = _OUTLYING * np.median(np.abs(own - usual))
        outlier = usual - np.clip(drop, *np.multiply(_OUTLIER_DROPS, self.usual_lead))
        needed = max(_SPREADS * self.spread - self.usual_lead, _LEAST_LEAD * self.usual_lead)
        evidence = (np.nan_to_num(self.by_word) - outlier) / needed
        return np.where(np.isfinite(self.own)[:, None], evidence, np.nan)


def word_evidence(own: Floats, within: Floats | None, stored: Compared, word_count: int) -> Floats:
    """By take and word. A lead of 1 is more than chance gives a wrong word, and 0 is an outlier.

    `own` numbers each take's supposed word, and `within` has the distances between the takes.
    A take whose word has no other example has a row of NaN.
    """
    groups = [stored]
    if within is not None:
        groups.append(Compared(np.where(np.eye(len(own)), np.nan, within), own))
    nearness = _nearness(own, groups)
    members = np.concatenate([group.words for group in groups])[:, None] == np.arange(word_count)

    def scores_without(suspects: Mask) -> _Scores:
        weights = np.ones(len(members))
        if within is not None:  # A suspect still stands for a word that has no other example.
            weights[len(stored.words) :][suspects] = 1e-3
        return _Scores(nearness, own, members * weights[:, None], ~suspects)

    scores = scores_without(np.zeros(len(own), bool))
    if not scores.counted.any():
        return np.full(scores.by_word.shape, np.nan)
    suspects = scores.least_leads < _SUSPECT_LEAD * scores.usual_lead
    if 0 < suspects.sum() <= _MOST_SUSPECTS * scores.counted.sum():
        rest = scores_without(suspects)
        limit = rest.usual_lead - _GROSS_SPREADS * rest.spread
        scores = scores_without(suspects & (rest.least_leads < limit))
    return scores.evidence()


def _nearness(own: Floats, groups: list[Compared]) -> Floats:
    """From each take to each example: 0 as between different words, and 1 for an exact copy.

    Each group has its own scale, since another day's microphone and light put it all further away.
    """
    usual = [_mean(group.distances, own[:, None] != group.words) for group in groups]
    scales = [one or max(usual) or 1 for one in usual]
    nearness = 1 - np.hstack([g.distances / scale for g, scale in zip(groups, scales, strict=True)])
    differs = np.hstack([own[:, None] != group.words for group in groups])
    return nearness - _REMOTENESS * (
        _mean(nearness, differs, 1)[:, None] + _mean(nearness, differs, 0)
    )


def _mean(values: Floats, mask: Mask, axis: int | None = None) -> Floats:
    return np.where(mask, values, 0).sum(axis) / np.maximum(mask.sum(axis), 1)
