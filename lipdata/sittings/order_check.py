"""Whether each take is the word that it is supposed to be, given the evidence for each word.

A repeat, a skip or a swap gives takes the words of the prompts beside theirs, so a take must
clearly be neither of those. It must also be likelier its own word than any other, and no outlier.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from lipdata.arrays import Floats

_CLEAR_LEAD = 1.0
"""All of these are in the unit of `word_evidence`."""
_SLIPPED, _MISREAD = 3.5, 5.0
"""The lead that shows a take to be a neighbouring prompt's word, or any other word."""
_UNLIKE = -2.0


@dataclass(frozen=True)
class Doubt:
    """A take, counted from 1, that is not confirmed as `word`."""

    take: int
    word: str
    is_compared: bool = True
    """False if there is no other take of the word."""
    resembles: str | None = None
    """The word that it clearly is instead."""
    is_unlike: bool = False
    """It is clearly not `word`, whatever else it is."""


def doubts(evidence: Floats, own: Floats, words: list[str]) -> list[Doubt]:
    """`evidence` is by take, in the sitting's order, and word. `own` numbers each take's word."""
    takes = np.arange(len(own))
    is_compared = np.isfinite(evidence[takes, own])
    evidence = np.nan_to_num(evidence)
    for_own, likeliest = evidence[takes, own], evidence.argmax(axis=1)
    gains = evidence - for_own[:, None]
    is_confirmed = (likeliest == own) & (for_own > 0)
    is_other = gains.max(axis=1) >= _MISREAD
    for beside in (np.r_[own[:1], own[:-1]], np.r_[own[1:], own[-1:]]):
        shifted = _best_runs(gains[takes, beside])
        is_confirmed &= (shifted <= -_CLEAR_LEAD) | (beside == own)
        is_other |= (shifted >= _SLIPPED) & (likeliest == beside) & (beside != own)
    is_other &= (for_own < 0) & (evidence.max(axis=1) > 0)
    return [
        Doubt(
            take + 1,
            words[own[take]],
            bool(is_compared[take]),
            words[likeliest[take]] if is_other[take] else None,
            bool(is_other[take] or for_own[take] <= _UNLIKE),
        )
        for take in np.flatnonzero(~is_confirmed).tolist()
    ]


def _best_runs(gains: Floats) -> Floats:
    """For each take, the greatest sum over a run of takes that includes it."""

    def ending_at(values: Floats) -> Floats:
        return np.array(list(accumulate(values, lambda run, value: max(run, 0) + value)))

    return ending_at(gains) + ending_at(gains[::-1])[::-1] - gains
