"""Which take answers which prompt, when one was skipped, repeated or misheard.

No word is recognised. There are two clues: takes of one word resemble each other, and a missing
or an extra take breaks the speaker's pace. Costs are rough log odds.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats

_SLIP = 4.0
"""The cost of an extra take or a missed prompt that nothing points to."""
_OFF_BEAT, _ODD_LENGTH, _AT_AN_END = 2.5, 1.0, 0.5
"""How much each sign of a slip lowers that cost."""
_ALIKE, _MOST_EVIDENCE = 1.0, 2.0
"""In standard deviations: takes of one word are more alike than this."""
_PLAUSIBLE = 1.25
"""A slip may also lie wherever it would cost at most this much more."""
_CLEAR_GAIN = 1.0
"""With as many takes as prompts, another matching must gain this for each take that it moves."""
_ROUNDS = 3
_STARTS = 5


@dataclass(frozen=True)
class Divergence:
    """Takes and prompts count from 1. Missed prompts lie before `take`."""

    kind: str
    """`extra` takes or `missed` prompts."""
    count: int
    take: int
    prompt: int
    earliest: int
    latest: int
    """The takes between which it may also lie."""


class Matching(NamedTuple):
    prompts: list[int | None]
    """For each take, the position of its prompt."""
    divergences: list[Divergence]


class _Costs(NamedTuple):
    pair: Floats
    """By take and prompt."""
    extra: Floats
    missed: Floats
    """Before each take, and after the last."""


def match(takes: list[range], distances: Floats, labels: list[str]) -> Matching:
    """`distances` says how unlike each take is to each other."""
    words = np.unique(labels, return_inverse=True)[1]
    likeness, slips = _likeness(distances), _slip_costs(takes)
    count, surplus = len(takes), len(labels) - len(takes)

    def costs_given(prompts: Floats) -> _Costs:
        return _Costs(_pair_costs(likeness, prompts, words), *slips)

    def refined(offset: int) -> tuple[float, Floats, _Costs]:
        prompts = np.arange(count) + offset
        for _ in range(_ROUNDS):
            costs = costs_given(prompts)
            totals = _totals(costs)
            prompts = _best_path(costs, totals)
        return totals[-1, -1], prompts, costs

    between = np.linspace(0, surplus, _STARTS).round().astype(int).tolist()
    attempts = map(refined, dict.fromkeys([*between, -1, 1]))
    total, prompts, costs = min(attempts, key=lambda attempt: attempt[0])
    evidence = costs.pair[prompts >= 0, prompts[prompts >= 0]]
    if evidence.sum() >= 0:  # Even the best matching does not make a word's takes alike.
        costs = costs._replace(pair=np.zeros_like(costs.pair))
        total, prompts = np.inf, _best_path(costs, _totals(costs))
    if not surplus:
        in_order = np.arange(count)
        gain = costs_given(in_order).pair.trace() - total + 2 * _SLIP
        if gain < max(2 * _SLIP, _CLEAR_GAIN * np.count_nonzero(prompts != in_order)):
            return Matching(list(range(count)), [])
    found = [None if prompt < 0 else prompt for prompt in prompts.tolist()]
    return Matching(found, _divergences(found, costs))


def _likeness(distances: Floats) -> Floats:
    """Of each take to each other, in standard deviations above its likeness to any."""
    usual = distances.sum(axis=1) / max(1, len(distances) - 1)
    # Being far from all other takes, or near to all, says nothing about a take's word.
    nearness = (usual[:, None] + usual - usual.mean() - distances).astype(np.float32)
    np.fill_diagonal(nearness, 0)
    scores = nearness / (nearness.std(axis=1)[:, None] + 1e-6)
    np.fill_diagonal(scores, np.nan)
    return scores


def _pair_costs(likeness: Floats, prompts: Floats, words: Floats) -> Floats:
    """A word is known by the nearer half of the takes given to it, since some may be wrong."""
    valid = (prompts >= 0) & (prompts < len(words))
    given = np.where(valid, words[prompts * valid], -1)
    costs = np.zeros((len(likeness), words.max() + 1), np.float32)
    for word in np.flatnonzero(np.bincount(words) > 1):
        if (own := given == word).any():
            nearest = -np.sort(-likeness[:, own], axis=1)[:, : max(1, own.sum() // 2)]
            costs[:, word] = np.nan_to_num(_ALIKE - nearest.mean(axis=1))
    return np.clip(costs, -_MOST_EVIDENCE, _MOST_EVIDENCE)[:, words]


def _slip_costs(takes: list[range]) -> tuple[Floats, Floats]:
    steps = np.diff([(take.start + take.stop) / 2 for take in takes])
    beats = steps / np.median(steps) if len(steps) else steps
    lengths = np.log([len(take) for take in takes])
    late = np.clip(2 * (beats - 1.3), 0, 1)
    crowded = np.clip(2 * (1.7 - beats[1:] - beats[:-1]), 0, 1)
    extra = _SLIP - _ODD_LENGTH * np.clip(2 * np.abs(lengths - np.median(lengths)) - 0.6, 0, 1)
    extra[1:-1] -= _OFF_BEAT * crowded
    extra[[0, -1]] -= _AT_AN_END
    return extra, _SLIP - np.concatenate([[0], _OFF_BEAT * late, [_AT_AN_END]])


def _totals(costs: _Costs) -> Floats:
    """The least cost of accounting for the first i takes and the first j prompts."""
    takes, prompts = costs.pair.shape
    totals = np.empty((takes + 1, prompts + 1))
    totals[0] = costs.missed[0] * np.arange(prompts + 1)
    for take in range(takes):
        row = totals[take] + costs.extra[take]
        row[1:] = np.minimum(row[1:], totals[take, :-1] + costs.pair[take])
        skipping = costs.missed[take + 1] * np.arange(prompts + 1)
        totals[take + 1] = np.minimum.accumulate(row - skipping) + skipping
    return totals


def _best_path(costs: _Costs, totals: Floats) -> Floats:
    """Each take's prompt; -1 for an extra take."""
    take, prompt = costs.pair.shape
    prompts = np.full(take, -1)
    while take and prompt:
        paired = totals[take - 1, prompt - 1] + costs.pair[take - 1, prompt - 1]
        extra = totals[take - 1, prompt] + costs.extra[take - 1]
        missed = totals[take, prompt - 1] + costs.missed[take]
        if missed < min(paired, extra) - 1e-6:
            prompt -= 1
        elif extra < paired - 1e-6:
            take -= 1
        else:
            take, prompt = take - 1, prompt - 1
            prompts[take] = prompt
    return prompts


def _divergences(prompts: list[int | None], costs: _Costs) -> list[Divergence]:
    slips: list[tuple[str, int, int]] = []
    due = 0
    for take, prompt in enumerate([*prompts, costs.pair.shape[1]]):
        if prompt is None:
            slips.append(("extra", take, due))
        else:
            slips += [("missed", take, missed) for missed in range(due, prompt)]
            due = prompt + 1
    plausible = _plausible_places(costs)
    together = groupby(slips, lambda slip: (slip[0], slip[1 if slip[0] == "missed" else 2]))
    groups = [list(group) for _, group in together]
    places = np.array([group[0][1] for group in groups])
    divergences = []
    for (kind, take, prompt), *more in groups:
        anywhere = np.flatnonzero(plausible[kind])
        apart = np.abs(anywhere[:, None] - places).min(axis=1)
        own = [take, *anywhere[np.abs(anywhere - take) == apart].tolist()]
        divergences.append(
            Divergence(kind, 1 + len(more), take + 1, prompt + 1, min(own) + 1, max(own) + 1)
        )
    return divergences


def _plausible_places(costs: _Costs) -> dict[str, Floats]:
    """Where a slip could lie at little more than the least cost."""
    before = _totals(costs)
    after = _totals(_Costs(*map(np.flip, costs)))[::-1, ::-1]
    limit = before[-1, -1] + _PLAUSIBLE
    return {
        "extra": (before[:-1] + after[1:]).min(axis=1) + costs.extra <= limit,
        "missed": (before[:, :-1] + after[:, 1:]).min(axis=1) + costs.missed <= limit,
    }
