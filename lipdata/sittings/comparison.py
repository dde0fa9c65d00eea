"""Comparing a sitting's takes with each other and with stored takes, by sound and by lips."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.sittings.distances import warped, warped_lips
from lipdata.sittings.order_check import Doubt, doubts
from lipdata.sittings.take_features import lip_features
from lipdata.sittings.word_evidence import Compared, word_evidence

_FAR_NEARER, _MANY = 0.7, 0.25


class Examples(NamedTuple):
    """Stored takes, whose words are known."""

    features: list[Floats]
    labels: list[str]


NO_EXAMPLES = Examples([], [])


@dataclass(frozen=True)
class Comparison:
    """Distances of one kind from the takes of a sitting."""

    takes: list[int]
    """The positions in the sitting of the takes that could be measured. They are the rows."""
    within: Floats | None
    """To those same takes. None if only the examples count."""
    to_examples: Floats
    labels: list[str]
    """Of the examples."""

    def evidence(self, supposed: dict[int, str], words: list[str]) -> Floats:
        """See `word_evidence`. It has a row for each take in `supposed`."""
        number = {word: n for n, word in enumerate(dict.fromkeys([*words, *self.labels]))}
        rows = [row for row, take in enumerate(self.takes) if take in supposed]
        own = np.array([number[supposed[self.takes[row]]] for row in rows], int)
        stored = Compared(self.to_examples[rows], np.array([number[w] for w in self.labels], int))
        within = None if self.within is None else self.within[np.ix_(rows, rows)]
        evidence = np.full((len(supposed), len(words)), np.nan)
        found = word_evidence(own, within, stored, len(number))
        evidence[np.isin(list(supposed), self.takes)] = found[:, : len(words)]
        return evidence

    def contradicts(self, supposed: dict[int, str]) -> bool:
        """Whether many takes are far nearer to a take of another word than to those of their own.

        With so many wrong words, `evidence` finds no word at all, as it would in mere noise.
        """
        rows = [row for row, take in enumerate(self.takes) if take in supposed]
        if self.within is None or not rows:
            return False
        words = np.array([supposed[self.takes[row]] for row in rows])
        within, is_same = self.within[np.ix_(rows, rows)], words[:, None] == words
        to_own = (within * is_same).sum(axis=1) / np.maximum(is_same.sum(axis=1) - 1, 1)
        to_other = np.where(is_same, np.inf, within).min(axis=1)
        return int((to_other < _FAR_NEARER * to_own).sum()) > max(3, _MANY * len(rows))


def by_sound(takes: dict[int, Floats], earlier: Examples = NO_EXAMPLES) -> Comparison:
    """From `sound_features`, by each take's position."""
    features = np.stack([*takes.values(), *earlier.features])
    return _compared(list(takes), features, earlier.labels, warped)


def by_lips(takes: dict[int, Floats], earlier: Examples = NO_EXAMPLES) -> Comparison:
    """From `mouth_pixels`, by each take's position."""
    features = lip_features(np.stack([*takes.values(), *earlier.features]))
    return _compared(list(takes), features, earlier.labels, warped_lips)


def by_other_voices(takes: dict[int, Floats], others: Examples) -> Comparison:
    """Each side's mean is taken off, since it holds more of the voice than of the words."""
    sides = (np.stack(side) for side in (list(takes.values()), others.features))
    rows, columns = (side - side.mean(axis=(0, 1)) for side in sides)
    return Comparison(list(takes), None, warped(rows, columns), others.labels)


def _compared(
    takes: list[int],
    features: Floats,
    labels: list[str],
    measure: Callable[[Floats, Floats], Floats],
) -> Comparison:
    own, examples = features[: len(takes)], features[len(takes) :]
    return Comparison(takes, measure(own, own), measure(own, examples), labels)


def doubted(
    supposed: dict[int, str], comparisons: Iterable[Comparison], words: Iterable[str] = ()
) -> list[Doubt]:
    """Check the word that each take, by its position, is supposed to be.

    The comparisons' evidence adds up, and no more of them are drawn once every take is confirmed.
    `words` are any further ones that a take could be.
    """
    listed = sorted({*supposed.values(), *words})
    own, takes = np.array([listed.index(word) for word in supposed.values()]), list(supposed)
    total = np.full((len(own), len(listed)), np.nan)
    for comparison in comparisons:
        evidence = comparison.evidence(supposed, listed)
        total = np.where(np.isnan(total), evidence, total + np.nan_to_num(evidence))
        if not doubts(total, own, listed):
            break
    return [replace(doubt, take=takes[doubt.take - 1] + 1) for doubt in doubts(total, own, listed)]
