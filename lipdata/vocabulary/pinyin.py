"""Pinyin as people type it (`tài yáng`, `Tai4-Yang2`, `taiyang`), and as pypinyin reads hanzi."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from lipdata.store.words import Word

NEUTRAL = 5
HANZI = re.compile("[\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]")
_TONE_MARKS = "\u0304\u0301\u030c\u0300"
_TONES = {sign: tone for tone, sign in enumerate(_TONE_MARKS, 1)} | {
    "\u0306": 3,  # a breve passes for a caron
    **{str(tone): tone or NEUTRAL for tone in range(6)},
}
_MARKED_VOWEL = re.compile("[ae]|o|[iuv](?![aeiouv])|^[mn]|[mn]")
_LONGEST_SYLLABLE = len("zhuang")
_MOST_LETTERS = 200

_BARE = "a o e ai ei ao ou an en ang eng"
_AFTER_HARD = f"{_BARE} ong u ua uo uai ui uan un uang"
_AFTER_SOFT = "i ia ie iao iu ian in iang ing"
_FINALS_AFTER = {
    ("",): f"{_BARE} er",
    ("b", "p", "m", "f"): f"{_BARE} {_AFTER_SOFT} u",
    ("d", "t", "n", "l"): f"{_AFTER_HARD} {_AFTER_SOFT} v ve ue",
    ("g", "k", "h"): _AFTER_HARD,
    ("j", "q", "x"): f"{_AFTER_SOFT} iong u ue uan un v ve van vn",
    ("zh", "ch", "sh", "r", "z", "c", "s"): f"{_AFTER_HARD} i",
    ("y",): "i a o e ao ou an in ang ing ong u ue uan un",
    ("w",): "u a o ai ei an en ang eng",
}
_SYLLABLES = {
    initial + final: (initial, final)
    for initials, finals in _FINALS_AFTER.items()
    for initial in initials
    for final in finals.split()
} | {"r": ("", "er")}  # as in nǎr
_SHORTENED = {"iu": "iou", "ui": "uei", "un": "uen", "ue": "ve"}


class Syllable(NamedTuple):
    letters: str
    """Without the tone, and with `v` for `ü`."""
    tone: int = NEUTRAL

    def __str__(self) -> str:
        mark = "" if self.tone == NEUTRAL else _TONE_MARKS[self.tone - 1]
        marked = _MARKED_VOWEL.search(self.letters, 1 if self.letters[0] in "mn" else 0)
        at = marked.end() if marked else 1
        text = self.letters[:at] + mark + self.letters[at:]
        return unicodedata.normalize("NFC", text.replace("v", "ü"))

    def sounds(self) -> tuple[str, str]:
        """The initial and the final, with what spelling hides put back: `jun` is j + vn."""
        initial, final = _SYLLABLES[self.letters]
        if initial in ("j", "q", "x", "y") and final[0] == "u":
            final = "v" + final[1:]
        if initial in ("y", "w"):
            glide = "i" if initial == "y" else "u"
            return "", final if final[0] in (glide, "v") else glide + final
        if final == "i" and initial in ("zh", "ch", "sh", "r", "z", "c", "s"):
            return initial, "-i"
        if final == "o" and initial in ("b", "p", "m", "f"):
            return initial, "uo"
        return initial, _SHORTENED.get(final, final)


class Spelling(NamedTuple):
    letters: str
    tones: dict[int, int]
    """By the position of the letter that each stands on or follows."""
    breaks: set[int]
    """Positions before which a syllable must end."""


def spell(text: str) -> Spelling:
    """Separate the letters of typed pinyin from its tones and punctuation."""
    plain = unicodedata.normalize("NFKD", text).casefold().replace("ɑ", "a").replace("ɡ", "g")
    letters: list[str] = []
    tones: dict[int, int] = {}
    breaks = set()
    for sign in plain.replace("u\u0308", "v").replace("u:", "v"):
        if sign in _TONES and letters and len(letters) not in breaks:
            tones[len(letters) - 1] = _TONES[sign]
        elif sign.isalnum():
            letters.append(sign)
            continue
        if not unicodedata.combining(sign):
            breaks.add(len(letters))
    return Spelling("".join(letters), tones, breaks)


def syllables(text: str, count: int | None = None) -> tuple[Syllable, ...]:
    """Split typed pinyin, into `count` syllables if it can be. Empty if it is not pinyin."""
    letters, tones, breaks = spell(text)

    @cache
    def cuts(start: int) -> dict[int, tuple[int, tuple[Syllable, ...]]]:
        """For each number of syllables, the cut with the fewest that lack an apostrophe."""
        if start == len(letters):
            return {0: (0, ())}
        best: dict[int, tuple[int, tuple[Syllable, ...]]] = {}
        for stop in range(min(start + _LONGEST_SYLLABLE, len(letters)), start, -1):
            own = [tones[at] for at in range(start, stop) if at in tones]
            part = letters[start:stop]
            if part in _SYLLABLES and len(own) < 2 and breaks.isdisjoint(range(start + 1, stop)):
                cost = start not in (0, *breaks) and part[0] in "aeo"
                for number, (rest_cost, rest) in cuts(stop).items():
                    if number + 1 not in best or cost + rest_cost < best[number + 1][0]:
                        best[number + 1] = cost + rest_cost, (Syllable(part, *own), *rest)
        return best

    found = cuts(0) if len(letters) <= _MOST_LETTERS else {}
    if count in found:
        return found[count][1]
    return min(found.values(), key=lambda cut: (cut[0], len(cut[1])), default=(0, ()))[1]


def syllables_of(word: Word) -> tuple[Syllable, ...]:
    """Of its pinyin, or of a label that is pinyin itself."""
    return syllables(word.pinyin or word.label, len(HANZI.findall(word.label)))


def is_hanzi(label: str) -> bool:
    return HANZI.search(label) is not None


def reading(label: str) -> str:
    """pypinyin's reading of a label's hanzi; empty if it has none."""
    if not is_hanzi(label):
        return ""
    import pypinyin  # slow to import, and listed words have their pinyin

    return " ".join(pypinyin.lazy_pinyin(label, pypinyin.Style.TONE, errors="ignore"))


def other_readings(word: Word) -> dict[str, list[str]]:
    """The characters of a word that may be read in several ways, with every reading."""
    import pypinyin

    readings = {
        character: pypinyin.pinyin(character, heteronym=True)[0]
        for character in HANZI.findall(word.label)
    }
    return {character: ways for character, ways in readings.items() if len(ways) > 1}


def captions(labels: Iterable[str], words: Iterable[Word] = ()) -> dict[str, str]:
    """How to show each label: hanzi with their pinyin, anything else as it is."""
    listed = {word.label: word.pinyin for word in words}
    return {
        label: f"{label} {listed.get(label) or reading(label)}".strip()
        if is_hanzi(label)
        else label
        for label in labels
    }
