"""The words and speakers that are known apart from the source, as evidence for reading it."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from lipdata.sources.lexicon import GIVEN_NAME, is_common_word, is_full_name, is_speaker_id
from lipdata.speakers.names import speaker_key
from lipdata.store.words import Word
from lipdata.vocabulary.lists import read_vocabulary
from lipdata.vocabulary.pinyin import reading, spell
from lipdata.vocabulary.spellings import Spellings, folded, unnumbered

_MOST_COMPARED = 2000
FilesOf = Callable[[str], Iterable[str]]
"""Gives the source paths of the takes that a dataset has of one speaker."""


class Sides(NamedTuple):
    """Two sets of names, of which one holds the words and the other the speakers."""

    first: Collection[str]
    second: Collection[str]

    def passing(self, test: Callable[[str], object]) -> int | None:
        """0 or 1, if most names on that side pass the test and most on the other do not."""
        first, second = (mostly(test, names) for names in self)
        return None if first == second else int(second)


def mostly(test: Callable[[str], object], names: Collection[str]) -> bool:
    sample = sorted(names)[:: 1 + len(names) // _MOST_COMPARED]
    return 2 * len(list(filter(test, sample))) > len(sample)


class Evidence:
    def __init__(
        self,
        vocabulary: Sequence[Word] = (),
        words: Iterable[str] = (),
        speakers: Iterable[str] = (),
        files_of: FilesOf | None = None,
    ) -> None:
        # A dataset may have taken speakers for words once, which a vocabulary or a code overrules.
        stored = [Word(label) for label in words if not is_speaker_id(label)]
        self._words = {word.label: word for word in vocabulary or stored}
        self._speakers = set(map(speaker_key, speakers))
        self._files_of = files_of or (lambda _: ())
        self.spellings_of = cache(self._spellings_of)

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._words.values())

    def is_word(self, name: str) -> bool:
        return bool(self._words and self._spellings.matches(name))

    def is_speaker(self, name: str) -> bool:
        return bool(self._speakers) and speaker_key(name) in self._speakers

    def has_read_as(self, speaker: str, longer_names: Iterable[str]) -> bool:
        """Whether the dataset's own files show that names such as `kid_02` mean `kid`.

        They do if it has these very names, or several such as `kid_01` and `kid_03`. A speaker
        without files was named by the user, and is trusted.
        """
        stems = {PurePosixPath(path).stem.casefold() for path in self._files_of(speaker)}
        # A number at the very end counts takes, so `kid_02.mp4` says nothing about `kid_02_1`.
        longer = re.compile(rf"{re.escape(speaker.casefold())}[\W_]+(?:\d+(?=\D)|[^\W\d_]+)")
        stored = {speaker_key(name) for stem in stems for name in longer.findall(stem)}
        new = {
            speaker_key(n) for name in longer_names for n in longer.findall(f"{name}_".casefold())
        }
        return not stems or len(stored) > 1 or new <= stored

    def suggests_word(self, name: str) -> bool:
        return self.is_word(name) or bool(_built_in()[0].matches(name))

    def suggests_speaker(self, name: str) -> bool:
        return self.is_speaker(name) or is_speaker_id(name) or self.suggests_person(name)

    def suggests_person(self, name: str) -> bool:
        return is_full_name(name) and not self.suggests_word(name)

    def _spellings_of(self, label: str) -> set[str]:
        """The ways in which a file's name may repeat its word, folded."""
        bare = unnumbered(label)
        texts = [label, bare, spell(reading(bare)).letters]
        for spellings, words in ((self._spellings, self._words), _built_in()):
            for word in (words[match] for match in spellings.matches(label)):
                texts += [word.label, word.english, word.pinyin, spell(word.pinyin).letters]
        return {folded(text) for text in texts if any(map(str.isalpha, text))}

    def speakers_side(self, sides: Sides) -> int | None:
        """Which side holds the speakers, by the vocabulary, the dataset or codes such as `s01`."""
        words = sides.passing(self.is_word)
        found = (
            None if words is None else 1 - words,
            sides.passing(self.is_speaker),
            sides.passing(is_speaker_id),
        )
        return next((side for side in found if side is not None), None)

    def hinted_sides(self, sides: Sides) -> list[int]:
        """The speakers' side by each of two weak signs: personal names, and common words."""
        people = sides.passing(
            lambda name: self.suggests_person(name) or GIVEN_NAME.fullmatch(name)
        )
        words = sides.passing(lambda name: self.suggests_word(name) or is_common_word(name))
        return [side for side in (people, None if words is None else 1 - words) if side is not None]


@cache
def _built_in() -> tuple[Spellings, dict[str, Word]]:
    words = read_vocabulary("databox20")
    return Spellings(words), {word.label: word for word in words}
