"""Giving each take its prompt: from a log, or from an order that is checked or vouched for."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from lipdata.errors import LipdataError
from lipdata.sittings.comparison import doubted
from lipdata.sittings.filmed_takes import FilmedTakes
from lipdata.sittings.log_alignment import align
from lipdata.sittings.matching import Divergence, match
from lipdata.sittings.order_check import Doubt
from lipdata.sittings.prompt_log import KEPT, Showing

logger = logging.getLogger(__name__)

_LEAST_CONFIRMED = 0.6
"""With a smaller share of confirmed takes, the order as a whole is in doubt."""


@dataclass(frozen=True)
class Labelling:
    guesses: list[int | None]
    """For each take, the position of its likeliest prompt."""
    is_sure: bool
    divergences: list[Divergence] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    """These takes are left out even if the others are sure."""
    follows_log: bool = False

    @property
    def prompts(self) -> list[int | None]:
        """The guesses that are sure."""
        left_out = {doubt.take for doubt in self.doubts}
        return [
            guess if self.is_sure and take not in left_out else None
            for take, guess in enumerate(self.guesses, 1)
        ]


@dataclass(frozen=True)
class Testimony:
    """What the staff say happened. Prompts count from 1."""

    repeated: Sequence[int] = ()
    """Each was said once more, and the last of its takes counts."""
    skipped: Sequence[int] = ()
    in_order: bool = False

    def __bool__(self) -> bool:
        return bool(self.repeated or self.skipped or self.in_order)

    def expected(self, count: int) -> list[int | None]:
        """For each take that there should be, the position of its prompt."""
        for number in (*self.repeated, *self.skipped):
            if not 1 <= number <= count:
                raise LipdataError(f"There is no prompt {number}. They count from 1 to {count}.")
        if both := sorted({*self.repeated} & {*self.skipped}):
            raise LipdataError(f"Prompt {both[0]} cannot be both repeated and skipped.")
        repeats, expected = Counter(self.repeated), list[int | None]()
        for position in range(count):
            if position + 1 not in self.skipped:
                expected += [*[None] * repeats[position + 1], position]
        return expected


@dataclass
class Labeller:
    takes: FilmedTakes
    labels: list[str]
    """Of the prompts."""

    def by_log(self, starts: list[float], showings: list[Showing]) -> Labelling:
        """The prompts are the showings that were kept."""
        alignment = align(starts, showings)
        kept = (position for position, one in enumerate(showings) if one.outcome == KEPT)
        answers = alignment.answers if alignment else {}
        prompts = {answers[at]: prompt for prompt, at in enumerate(kept) if at in answers}
        if not (alignment and prompts):  # A short sitting has few times, but its words may tell.
            has_order = len(set(self.labels)) > 1
            return self.by_order(Testimony()) if has_order else self._guessed()
        given = [prompts.get(take) for take in range(len(starts))]
        if alignment.is_disturbed or self._is_contradicted(given):
            found = self._doubts(given)
            return Labelling(given, _are_few(found, given), doubts=found, follows_log=True)
        found = self._clearly_wrong(self._doubts(given, thorough=False))
        return Labelling(given, True, doubts=found, follows_log=True)

    def by_order(self, testimony: Testimony) -> Labelling:
        expected = testimony.expected(len(self.labels))
        if len(expected) != len(self.takes.spans):
            return self._guessed()
        has_order = len(set(self.labels)) > 1
        found = self._doubts(expected, thorough=has_order and not testimony)
        slipped = [doubt for doubt in found if doubt.resembles]
        if testimony.in_order:
            for doubt in slipped:
                logger.warning("Take %d is more like %s.", doubt.take, doubt.resembles)
            return Labelling(expected, True)
        if (testimony or not has_order) and not self._is_contradicted(expected):
            found = self._clearly_wrong(found)
        if not found:
            return Labelling(expected, True)
        if match(
            self.takes.spans, self.takes.distances(), _said(expected, self.labels)
        ).divergences:
            return self._guessed()
        return Labelling(expected, not slipped and _are_few(found, expected), doubts=found)

    def _clearly_wrong(self, doubts: list[Doubt]) -> list[Doubt]:
        """Lips vary so much that being unlike its own word does not show a take to be wrong."""
        return [one for one in doubts if one.resembles or (one.is_unlike and self.takes.voice)]

    def _guessed(self) -> Labelling:
        prompts, divergences = match(self.takes.spans, self.takes.distances(), self.labels)
        return Labelling(prompts, False, divergences)

    def _doubts(self, expected: list[int | None], thorough: bool = True) -> list[Doubt]:
        """The best comparison alone is enough to show a take that is clearly wrong."""
        comparisons = islice(self.takes.comparisons(), None if thorough else 1)
        further_words = self.takes.stored.words if self.takes.stored else ()
        return doubted(self._supposed(expected), comparisons, further_words)

    def _is_contradicted(self, expected: list[int | None]) -> bool:
        best = next(self.takes.comparisons(), None)
        return best is not None and best.contradicts(self._supposed(expected))

    def _supposed(self, expected: list[int | None]) -> dict[int, str]:
        return {take: self.labels[at] for take, at in enumerate(expected) if at is not None}


def _are_few(doubts: list[Doubt], prompts: list[int | None]) -> bool:
    return len(doubts) <= (1 - _LEAST_CONFIRMED) * (len(prompts) - prompts.count(None))


def _said(expected: list[int | None], labels: list[str]) -> list[str]:
    """The word of each take. One that was said again has the word of the take after it."""
    said: list[str] = []
    for prompt in reversed(expected):
        said.append(said[-1] if prompt is None else labels[prompt])
    return said[::-1]
