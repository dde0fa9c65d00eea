"""Ranking pairs of words by how alike they look on the lips."""

import heapq
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipdata.arrays import Floats
from lipdata.errors import LipdataError
from lipdata.store.words import Word
from lipdata.vocabulary.editing import typed_word
from lipdata.vocabulary.lists import read_vocabulary
from lipdata.vocabulary.pinyin import Syllable, syllables_of
from lipdata.vocabulary.visemes import contrast, distance, viseme

logger = logging.getLogger(__name__)

NEAR = 0.75
MAX_PAIRS = 2_000_000
_EXTRA_SYLLABLE = 1.0
_Said = tuple[Syllable, ...]


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    distance: float
    verdict: str
    """`identical`, `near` or `distinct`."""
    reason: str


def check_words(
    candidates: Iterable[str] = (), vocabulary: str | Path | None = "databox20", top: int = 10
) -> list[Pair]:
    """Compare candidates (`银行`, `行=hang2`) with each other and the vocabulary, closest first.

    Without candidates, compare the vocabulary with itself. Every identical or near pair is
    returned, and distinct ones to make up `top`.
    """
    listed = {word.label: word for word in read_vocabulary(vocabulary)} if vocabulary else {}
    new = [typed_word(text) if text not in listed else listed[text] for text in candidates]
    if unsayable := [word.label for word in new if not syllables_of(word)]:
        raise LipdataError(
            f"{', '.join(unsayable)}: only Mandarin can be checked. Give hanzi, pinyin or "
            "WORD=PINYIN."
        )
    return rank_pairs(new or list(listed.values()), listed.values(), top)


def rank_pairs(new: Sequence[Word], others: Iterable[Word], top: int = 0) -> list[Pair]:
    """The pairs that hold at least one of `new`."""
    own = {word.label: word for word in new}
    words = [*own.values(), *(word for word in others if word.label not in own)]
    if len(own) * (2 * len(words) - len(own) - 1) > 2 * MAX_PAIRS:
        raise LipdataError(f"That is over {MAX_PAIRS:,} pairs. Check fewer words at a time.")
    said = {word.label: parts for word in words if (parts := syllables_of(word))}
    if len(said) < len(words):
        logger.info("%d words have no pinyin, and are not compared.", len(words) - len(said))
    labels, table = list(said), _Distances(list(said.values()))
    found: list[tuple[float, int, int]] = []
    for first in range(len(own.keys() & said.keys())):
        later = table.to_later(first).round(2)
        kept = np.argsort(later, kind="stable")[: max(top, np.count_nonzero(later <= NEAR))]
        found += [(later.item(at), first, first + 1 + at) for at in kept.tolist()]
    count = max(top, sum(apart <= NEAR for apart, _, _ in found))
    return [
        Pair(
            labels[first],
            labels[second],
            apart,
            "identical" if apart == 0 else "near" if apart <= NEAR else "distinct",
            _reason(said[labels[first]], said[labels[second]]),
        )
        for apart, first, second in heapq.nsmallest(count, found)
    ]


class _Distances:
    """Edit distance over syllables, from one word to many at once."""

    def __init__(self, words: list[_Said]) -> None:
        kinds = list(dict.fromkeys(viseme(part) for word in words for part in word))
        numbers = {kind: number for number, kind in enumerate(kinds)}
        self._between = np.array([[distance(one, other) for other in kinds] for one in kinds])
        self._lengths = np.array([len(word) for word in words], int)
        self._codes = np.zeros((self._lengths.max(initial=0), len(words)), int)
        for column, word in enumerate(words):
            self._codes[: len(word), column] = [numbers[viseme(part)] for part in word]

    def to_later(self, word: int) -> Floats:
        codes, lengths = self._codes[:, word + 1 :], self._lengths[word + 1 :]
        gaps = _EXTRA_SYLLABLE * np.arange(len(codes) + 1)[:, None]
        costs = gaps + np.zeros(len(lengths))
        for own in self._codes[: self._lengths[word], word]:
            paired = costs[:-1] + self._between[own, codes]
            costs = costs + _EXTRA_SYLLABLE
            costs[1:] = np.minimum(costs[1:], paired)
            costs = np.minimum.accumulate(costs - gaps) + gaps
        return costs[lengths, np.arange(len(lengths))]


def _reason(first: _Said, second: _Said) -> str:
    if len(first) != len(second):
        return f"{len(first)} and {len(second)} syllables"
    return "; ".join(dict.fromkeys(map(contrast, first, second)))
