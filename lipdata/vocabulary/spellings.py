"""Which word a name means: `太阳`, `Tai-Yang`, `tàiyáng`, `01_taiyang` and `sun` are one."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from lipdata.errors import SourceError
from lipdata.store.words import Word
from lipdata.vocabulary.pinyin import HANZI, NEUTRAL, pronunciations, reading, spell, syllables_of

_NUMBERING = re.compile(r"^\W*\d+|\d\d+\W*$")
"""A number at either end. A single digit at the end is kept, since it may be a tone."""
_NEAREST = 3
_MOST_SUGGESTED = 50
"""Beyond this many wrong names, near matches are slow to find and unlikely to help."""


def folded(name: str) -> str:
    """A name without its case, spacing, punctuation and Unicode form."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return "".join(sign for sign in plain if unicodedata.category(sign)[0] not in "PZC") or plain


def unnumbered(name: str) -> str:
    """`01_taiyang` and `taiyang_01` without their numbers."""
    return _NUMBERING.sub("", unicodedata.normalize("NFKC", name))


class Spellings:
    def __init__(self, words: Iterable[Word]) -> None:
        self._words: dict[str, Word] = {}
        self._written: defaultdict[str, list[str]] = defaultdict(list)
        self._glossed: defaultdict[str, list[str]] = defaultdict(list)
        self._spoken: defaultdict[str, list[str]] = defaultdict(list)
        for word in words:
            self.add(word)

    def add(self, word: Word) -> None:
        self._words[word.label] = word
        self._written[folded(word.label)].append(word.label)
        if word.english:
            self._glossed[folded(word.english)].append(word.label)
        ways = {spell(word.pinyin).letters} if word.pinyin else set()
        if ways and ("儿" in word.label or "兒" in word.label):
            ways |= {"".join(letters for letters, _ in parts) for parts in pronunciations(word)}
        for letters in ways:
            self._spoken[letters.replace("v", "u")].append(word.label)

    def matches(self, name: str) -> list[str]:
        """The labels that `name` may mean."""
        if name in self._words:
            return [name]
        bare = unnumbered(name)
        return self._whole(name) or self._whole(bare) or self._both_scripts(bare)

    def nearest(self, name: str) -> list[str]:
        bare = unnumbered(name)
        scored = [
            (difflib.SequenceMatcher(None, typed, key).ratio(), label)
            for typed, index in (
                (folded(bare), self._written),
                (folded(bare), self._glossed),
                (spell(reading(bare) or bare).letters, self._spoken),
            )
            for key in difflib.get_close_matches(typed, index, _NEAREST, cutoff=0.3)
            for label in index[key]
        ]
        return list(dict.fromkeys(label for _, label in sorted(scored, reverse=True)))[:_NEAREST]

    def describe(self, labels: list[str]) -> str:
        return ", ".join(f"{label} {self._words[label].pinyin}".strip() for label in labels)

    def _whole(self, name: str) -> list[str]:
        key = folded(name)
        return self._written.get(key) or list(
            dict.fromkeys([*self._said(name), *self._glossed.get(key, [])])
        )

    def _both_scripts(self, name: str) -> list[str]:
        """`太阳_taiyang`, where the two halves agree."""
        hanzi = self._written.get("".join(HANZI.findall(name)), [])
        return [label for label in self._whole(HANZI.sub(" ", name).strip()) if label in hanzi]

    def _said(self, name: str) -> list[str]:
        """A tone may be left out, or put on a neutral syllable, or changed by sandhi."""
        letters, typed, _ = spell(name)
        fits: defaultdict[tuple[bool, bool], list[str]] = defaultdict(list)
        for label in self._spoken.get(letters.replace("v", "u"), []):
            word = self._words[label]
            listed = spell(word.pinyin).letters
            own = [
                part.tone for part in syllables_of(word) for _ in part.letters + "r" * part.erhua
            ]
            is_exact = len(own) == len(letters) and all(own[at] == typed[at] for at in typed)
            invents_umlaut = re.findall("[ln]v", letters) and "v" not in listed
            if _tones_fit(typed, len(letters), word) and not invents_umlaut:
                fits[letters != listed, not is_exact].append(label)
        return fits[min(fits)] if fits else []


def _tones_fit(typed: dict[int, int], length: int, word: Word) -> bool:
    for parts in pronunciations(word):
        allowed = [tones for letters, tones in parts for _ in letters]
        if len(allowed) == length:
            return all(
                tone == NEUTRAL or {tone, NEUTRAL} & allowed[at] for at, tone in typed.items()
            )
    return True


def resolve(names: Iterable[str], words: list[Word]) -> dict[str, str]:
    """Map each name to its word's label, or raise `SourceError` naming all that do not fit."""
    spellings = Spellings(words)
    found = {name: spellings.matches(name) for name in dict.fromkeys(names)}
    problems: list[str] = []
    for name, labels in found.items():
        if len(labels) > 1:
            problems.append(f"  {name!r} is ambiguous: {spellings.describe(labels)}")
        elif not labels:
            near = spellings.nearest(name) if len(problems) < _MOST_SUGGESTED else []
            hint = f"; nearest: {spellings.describe(near)}" if near else ""
            problems.append(f"  {name!r} is unknown{hint}")
    if problems:
        raise SourceError(
            "\n".join(
                [
                    "These names do not each fit one word of the vocabulary:",
                    *problems,
                    "Correct them, or add new words with `lipdata vocab add`.",
                ]
            )
        )
    return {name: labels[0] for name, labels in found.items()}


def reconcile(labels: Iterable[str], words: list[Word]) -> tuple[dict[str, str], list[Word]]:
    """Match stored labels to `words`. Returns each one's word, and `words` plus the rest."""
    spellings = Spellings(words)
    found = {label: spellings.matches(label) for label in labels}
    lacking = [Word(label, reading(label)) for label, fits in found.items() if len(fits) != 1]
    meant = {label: fits[0] if len(fits) == 1 else label for label, fits in found.items()}
    return meant, words + lacking
