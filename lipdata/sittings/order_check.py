"""Whether each take is the word that it is supposed to be, by its likeness to other takes.

One wrong take is the slip that is hardest to see, and any other slip contains one. So each take
must be nearer to the other takes of its own word than to those of any word that it could be.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.sittings.distances import stepwise, warped

_NEIGHBOURS = 2
"""On each side. A longer shift must begin or end with a take that is shifted by less."""


class _Limits(NamedTuple):
    """The most that the distance to a take's own word may be, as a part of that to another."""

    neighbour: float
    any_word: float
    average_word: float


_BY_SOUND, _BY_LIPS = _Limits(0.96, 1.0, 0.86), _Limits(0.8, 1.0, 0.86)
_CLEARLY_NEARER = 0.9
_OUTLYING = 0.6
"""A take is at most this far on the way from what is usual within a word to what is usual between
words. That finds a word that is not in the list."""


class Examples(NamedTuple):
    """Takes whose words are known or supposed."""

    features: Floats
    labels: list[str]


@dataclass(frozen=True)
class Doubt:
    """A take, counted from 1, that is not confirmed as `word`."""

    take: int
    word: str
    is_compared: bool = True
    """False if there is no other take of the word."""
    resembles: str | None = None
    is_unlike: bool = False
    """It resembles another word, or is no nearer to its own than to the words on average."""


def doubts(takes: Examples, earlier: Examples | None, by_sound: bool) -> list[Doubt]:
    """`takes` are a sitting's, in order, with the words that they are supposed to be."""
    labels = [*takes.labels, *(earlier.labels if earlier else ())]
    words, numbers = np.unique(labels, return_inverse=True)
    if len(words) == 1:  # No order could be wrong.
        return []
    measure, limits = (warped, _BY_SOUND) if by_sound else (stepwise, _BY_LIPS)
    own, groups = numbers[: len(takes.labels)], [takes, earlier] if earlier else [takes]
    by_take = _scaled([measure(takes.features, group.features) for group in groups], numbers)
    by_word = np.stack([_nearer_half(by_take[:, numbers == n]) for n in range(len(words))], axis=1)
    to_own = by_word[np.arange(len(own)), own]
    within = np.median(to_own[np.isfinite(to_own)]) if np.isfinite(to_own).any() else 1
    found, farthest = [], min(within + _OUTLYING * (1 - within), 1)
    for take, (word, row) in enumerate(zip(own, by_word, strict=True)):
        others = np.where(np.arange(len(words)) == word, np.inf, row)
        neighbours = others[own[max(0, take - _NEIGHBOURS) : take + _NEIGHBOURS + 1]]
        average = others[np.isfinite(others)].mean() if np.isfinite(others).any() else 1
        limit = np.multiply(limits, (neighbours.min(), others.min(), average)).min()
        if not np.isfinite(row[word]):
            found.append(Doubt(take + 1, takes.labels[take], is_compared=False))
        elif row[word] >= min(limit, farthest):
            is_clear = others.min() < _CLEARLY_NEARER * min(row[word], 1)
            nearest = str(words[others.argmin()]) if is_clear else None
            is_unlike = bool(is_clear or row[word] >= average)
            found.append(Doubt(take + 1, takes.labels[take], True, nearest, is_unlike))
    return found


def _scaled(parts: list[Floats], numbers: Floats) -> Floats:
    """From each take to every example, where 1 is usual between different words.

    Earlier takes are scaled apart, since another day's microphone and light put them all further.
    """
    count = len(parts[0])
    differs = np.split(numbers[:count, None] != numbers, [count], axis=1)
    usual = [
        part[mask].mean() if mask.any() else 0 for part, mask in zip(parts, differs, strict=False)
    ]
    scaled = np.hstack(
        [part / (scale or max(usual) or 1) for part, scale in zip(parts, usual, strict=True)]
    )
    scaled[np.diag_indices(count)] = np.inf
    return scaled


def _nearer_half(distances: Floats) -> Floats:
    """Each row's mean over the nearer half of a word's takes, since some of those may be wrong."""
    counts = (np.isfinite(distances).sum(axis=1) + 1) // 2
    sums = np.sort(distances, axis=1).cumsum(axis=1)
    counts = np.maximum(counts, 1)
    return sums[np.arange(len(sums)), counts - 1] / counts
