"""Dealing whole groups of clips to parts, so that each part gets its share of every class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.splits.clips import NONE
from lipdata.store.columns import Numbers

_SIZE_WEIGHT = 3
"""How much a part's size, and its mix of traits, count beside its mix of words."""
_FEW_GROUPS, _DEALS = 300, 8
"""How well a few large groups fit is luck, so they are dealt several times and the best is kept."""
_UNLEARNABLE = 1e9
"""The cost of a class that the first part lacks, when that is the training side."""


class _Group(NamedTuple):
    classes: Numbers
    counts: Floats


class _Tally:
    """Clips by class and part. Its cost is the chi-squared distance from the shares asked for."""

    def __init__(self, counts: Floats, weights: Floats, first_trains: bool) -> None:
        self.counts, self._weights, self._first_trains = counts.copy(), weights, first_trains

    def add(self, group: _Group, part: int, sign: int = 1) -> None:
        self.counts[group.classes, part] += sign * group.counts

    def prices(self, group: _Group) -> Floats:
        """What adding the group to each part would add to the cost."""
        held = self.counts[group.classes]
        prices = group.counts @ ((2 * held + group.counts[:, None]) * self._weights[group.classes])
        if self._first_trains:
            prices[0] -= _UNLEARNABLE * np.count_nonzero(held[:, 0] == 0)
        return prices

    def cost(self) -> float:
        unlearnable = self._first_trains * np.count_nonzero(self.counts[:, 0] == 0)
        return (self.counts**2 * self._weights).sum() + _UNLEARNABLE * unlearnable


def deal(
    groups: Numbers,
    labels: Numbers,
    parts: Numbers,
    shares: Sequence[float],
    seed: int,
    first_trains: bool,
    traits: Numbers | None = None,
) -> Numbers:
    """`parts`, with one for each clip that has a group. The other clips' parts count as given.

    `traits` gives each clip a second class, such as its speaker's sex, to balance as well.
    """
    free, given = groups != NONE, (groups == NONE) & (parts != NONE)
    if not free.any():
        return parts
    # A trait's values, and then a part's size, are counted as further classes.
    first_trait = labels.max() + 1
    kinds = [labels] if traits is None else [labels, first_trait + traits]
    size_row = kinds[-1].max() + 1
    classes = np.stack([*kinds, np.full(len(labels), size_row)])
    which, contents = _contents(groups[free], classes[:, free])
    counts = np.zeros((size_row + 1, len(shares)))
    np.add.at(counts, (classes[:, given], parts[given]), 1)
    totals = np.bincount(classes[:, free | given].ravel())
    weights = sum(shares) / np.outer(np.maximum(totals, 1), shares)
    weights[first_trait:] *= _SIZE_WEIGHT
    chance = np.random.default_rng(seed)
    deals = [
        _deal_once(contents, _Tally(counts, weights, first_trains), chance)
        for _ in range(_DEALS if len(contents) <= _FEW_GROUPS else 1)
    ]
    dealt = parts.copy()
    dealt[free] = min(deals, key=lambda deal: round(deal[0], 3))[1][which]
    return dealt


def _contents(groups: Numbers, kinds: Numbers) -> tuple[Numbers, list[_Group]]:
    """Returns the number of each clip's group, and each group's counts by class."""
    which, size_row = np.unique(groups, return_inverse=True)[1], kinds.max()
    cells, counts = np.unique(which * (size_row + 1) + kinds, return_counts=True)
    classes, amounts = cells % (size_row + 1), counts.astype(float)
    stops = (np.flatnonzero(classes == size_row) + 1).tolist()
    bounds = zip([0, *stops], stops, strict=False)
    return which, [_Group(classes[start:stop], amounts[start:stop]) for start, stop in bounds]


def _deal_once(
    groups: list[_Group], tally: _Tally, chance: np.random.Generator
) -> tuple[float, Numbers]:
    """Large groups are dealt first, so that the small ones can even out the parts."""
    sizes = np.array([group.counts[-1] for group in groups])
    order = np.argsort(-sizes * chance.uniform(1, 2, len(groups))).tolist()
    parts = np.full(len(groups), NONE)
    for _ in range(2 if len(groups) <= _FEW_GROUPS else 1):
        for number in order:
            if parts[number] != NONE:
                tally.add(groups[number], parts[number], -1)
            parts[number] = tally.prices(groups[number]).argmin()
            tally.add(groups[number], parts[number])
    for empty in np.flatnonzero(tally.counts[-1] == 0).tolist():
        _fill(empty, [(number, groups[number]) for number in order[-_FEW_GROUPS:]], parts, tally)
    return tally.cost(), parts


def _fill(empty: int, groups: list[tuple[int, _Group]], parts: Numbers, tally: _Tally) -> None:
    """Move to an empty part the group that is best spared, if any part can spare one."""
    offers = []
    for number, group in groups:
        tally.add(group, parts[number], -1)
        if tally.counts[-1, parts[number]]:
            prices = tally.prices(group)
            offers.append((prices[empty] - prices[parts[number]], number, group))
        tally.add(group, parts[number])
    if offers:
        _, number, group = min(offers, key=lambda offer: offer[0])
        tally.add(group, parts[number], -1)
        tally.add(group, empty)
        parts[number] = empty
