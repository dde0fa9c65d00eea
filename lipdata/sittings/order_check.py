"""Whether each take is the word that its place in the order says, by its likeness to other takes.

A slip gives a take the word of a nearby prompt. So a take is confirmed only if it is clearly
nearer to the other takes of its own word than to those of its neighbours' words.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats

_NEIGHBOURS = 2
"""On each side. A longer shift must begin or end with a take that is shifted by less."""
_NEARER_BY_SOUND, _NEARER_BY_LIPS, _NEARER_THAN_MOST = 0.95, 0.8, 0.86
"""The most that the distance to its own word may be, as a part of that to a neighbour's word
or to the words on average."""
_MISREAD = 1.3
"""Any word at all that is this many times nearer was probably said instead."""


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


def doubts(takes: Examples, earlier: Examples | None, by_sound: bool) -> list[Doubt]:
    """`takes` are a sitting's, in order, with the words that they are supposed to be."""
    labels = [*takes.labels, *(earlier.labels if earlier else ())]
    words, numbers = np.unique(labels, return_inverse=True)
    if len(words) == 1:  # No order could be wrong.
        return []
    count = len(takes.labels)
    own, groups = numbers[:count], [takes, earlier] if earlier else [takes]
    by_take = _distances(takes.features, [group.features for group in groups], numbers)
    by_word = np.stack([_nearer_half(by_take[:, numbers == n]) for n in range(len(words))], axis=1)
    found, nearer = [], _NEARER_BY_SOUND if by_sound else _NEARER_BY_LIPS
    for take, (word, row) in enumerate(zip(own, by_word, strict=True)):
        others = np.where(np.arange(len(words)) == word, np.inf, row)
        neighbours = others[own[max(0, take - _NEIGHBOURS) : take + _NEIGHBOURS + 1]]
        most = others[np.isfinite(others)].mean() if np.isfinite(others).any() else 1
        limits = nearer * neighbours.min(), _NEARER_THAN_MOST * most
        if not np.isfinite(row[word]):
            found.append(Doubt(take + 1, takes.labels[take], is_compared=False))
        elif row[word] >= min(*limits, _MISREAD * others.min(), 1):
            is_clear = others.min() < _NEARER_THAN_MOST * min(row[word], 1)
            nearest = str(words[others.argmin()]) if is_clear else None
            found.append(Doubt(take + 1, takes.labels[take], resembles=nearest))
    return found


def _distances(features: Floats, groups: list[Floats], numbers: Floats) -> Floats:
    """From each take to every example, where 1 is usual between different words.

    Earlier takes are scaled apart, since another day's microphone and light put them all further.
    """
    parts = [_euclidean(features, group) for group in groups]
    differs = np.split(numbers[: len(features), None] != numbers, [len(features)], axis=1)
    usual = [
        part[mask].mean() if mask.any() else 0 for part, mask in zip(parts, differs, strict=False)
    ]
    scaled = np.hstack(
        [part / (scale or max(usual) or 1) for part, scale in zip(parts, usual, strict=True)]
    )
    scaled[np.diag_indices(len(features))] = np.inf
    return scaled


def _euclidean(rows: Floats, columns: Floats) -> Floats:
    rows, columns = rows.astype(np.float64), columns.astype(np.float64)
    squares = np.square(rows).sum(axis=1)[:, None] + np.square(columns).sum(axis=1)
    return np.sqrt(np.maximum(squares - 2 * rows @ columns.T, 0))


def _nearer_half(distances: Floats) -> Floats:
    """Each row's mean over the nearer half of a word's takes, since some of those may be wrong."""
    counts = (np.isfinite(distances).sum(axis=1) + 1) // 2
    sums = np.sort(distances, axis=1).cumsum(axis=1)
    counts = np.maximum(counts, 1)
    return sums[np.arange(len(sums)), counts - 1] / counts
