"""Giving each take its prompt: from a log, or from an order that is checked or vouched for."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lipdata.arrays import Floats
from lipdata.errors import LipdataError
from lipdata.faces.tracker import Tracker
from lipdata.sittings.distances import stepwise, warped
from lipdata.sittings.earlier_takes import EarlierTakes
from lipdata.sittings.lip_activity import Watched
from lipdata.sittings.log_alignment import align
from lipdata.sittings.matching import Divergence, match
from lipdata.sittings.order_check import Doubt, Examples, doubts
from lipdata.sittings.prompt_log import KEPT, Showing
from lipdata.sittings.sound_track import Voice
from lipdata.sittings.take_features import (
    SOUND_RATE,
    SOUND_SLACK,
    lip_features,
    movements,
    sound_features,
)
from lipdata.video.ranges import widened

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labelling:
    prompts: list[int | None]
    """For each take, the position of its prompt. They are guesses unless it `is_sure`."""
    is_sure: bool
    divergences: list[Divergence] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    follows_log: bool = False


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
    spans: list[range]
    labels: list[str]
    """Of the prompts."""
    watched: Watched
    voice: Voice | None
    """None if the lips alone found the takes."""
    earlier: EarlierTakes | None
    tracker: Tracker

    def by_log(self, starts: list[float], showings: list[Showing]) -> Labelling:
        """The prompts are the showings that were kept."""
        alignment = align(starts, showings)
        kept = (position for position, one in enumerate(showings) if one.outcome == KEPT)
        answers = alignment.answers if alignment else {}
        prompts = {answers[at]: prompt for prompt, at in enumerate(kept) if at in answers}
        if not (alignment and prompts):  # A short sitting has few times, but its words may tell.
            has_order = len(set(self.labels)) > 1
            return self.by_order(Testimony()) if has_order else self._guessed(self.labels)
        given = [prompts.get(take) for take in range(len(starts))]
        found = self._doubts(given) if self.voice else []
        if self.voice and 2 * len(found) < len(prompts):  # The sound tells the words apart.
            for doubt in found:
                if alignment.is_disturbed or doubt.is_unlike:
                    given[doubt.take - 1] = None
            return Labelling(given, True, follows_log=True)
        return Labelling(given, not alignment.is_disturbed, follows_log=True)

    def by_order(self, testimony: Testimony) -> Labelling:
        expected = testimony.expected(len(self.labels))
        if len(expected) != len(self.spans):
            return self._guessed(self.labels)
        found = self._doubts(expected)
        if testimony:  # Their word stands for what cannot be checked, unless a slip shows.
            found = [doubt for doubt in found if doubt.resembles and self.voice]
        if testimony.in_order:
            for doubt in found:
                logger.warning("Take %d sounds more like %s.", doubt.take, doubt.resembles)
            return Labelling(expected, True)
        if not (found or testimony):
            return Labelling(expected, True)
        if not self._guessed(_said(expected, self.labels)).divergences:
            return Labelling(expected, not found, doubts=found)
        return self._guessed(self.labels)

    def _guessed(self, labels: list[str]) -> Labelling:
        features = self._sound_features if self.voice else self._lip_features
        distances = (warped if self.voice else stepwise)(features, features)
        prompts, divergences = match(self.spans, distances, labels)
        return Labelling(prompts, False, divergences)

    def _doubts(self, expected: list[int | None]) -> list[Doubt]:
        earlier, tracker = self.earlier, self.tracker
        kept = [take for take, prompt in enumerate(expected) if prompt is not None]
        labels = [self.labels[prompt] for prompt in expected if prompt is not None]

        def by_lips() -> list[Doubt]:
            takes = Examples(self._lip_features[kept], labels)
            return doubts(takes, earlier.by_lips(tracker) if earlier else None, by_sound=False)

        if not self.voice:
            found = by_lips()
        else:
            takes = Examples(self._sound_features[kept], labels)
            found = doubts(takes, earlier.by_sound() if earlier else None, by_sound=True)
            if earlier and not all(doubt.is_compared for doubt in found):  # Theirs may be silent.
                unconfirmed = {doubt.take for doubt in by_lips()}
                found = [one for one in found if one.is_compared or one.take in unconfirmed]
        return [replace(doubt, take=kept[doubt.take - 1] + 1) for doubt in found]

    @cached_property
    def _sound_features(self) -> Floats:
        assert self.voice
        spans = (widened(span, SOUND_SLACK) for span in self.spans)
        return np.stack([sound_features(self.voice.samples(span, SOUND_RATE)) for span in spans])

    @cached_property
    def _lip_features(self) -> Floats:
        spans = movements(self.watched, self.spans)
        return np.stack([lip_features(self.watched, span) for span in spans])


def _said(expected: list[int | None], labels: list[str]) -> list[str]:
    """The word of each take. One that was said again has the word of the take after it."""
    said: list[str] = []
    for prompt in reversed(expected):
        said.append(said[-1] if prompt is None else labels[prompt])
    return said[::-1]
