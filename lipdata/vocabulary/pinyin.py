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
    "\u0306": 3,  # People type a breve for a caron.
    **{str(tone): tone or NEUTRAL for tone in range(6)},
}
_MARKED_VOWEL = re.compile("[ae]|o|[iuv](?![aeiouv])|^[mn]|[mn]")
_LONGEST_SYLLABLE = len("zhuang")
_MOST_LETTERS = 200
_ERHUA = re.compile(
    rf"(?<={HANZI.pattern})(?<![女婴嬰幼孤胎健男少宠寵育患小托弃棄妻孙孫侄乳养養生血运運产產能])[儿兒]"
    "(?![子童女科歌孙孫媳戏戲时時])"
)
"""A 儿 that only colours the syllable before it, unlike those of 女儿 and 大儿子."""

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
} | {"r": ("", "er")}  # as in nǎr, where it then joins the syllable before
_SHORTENED = {"iu": "iou", "ui": "uei", "un": "uen", "ue": "ve"}


class Syllable(NamedTuple):
    letters: str
    """Its spelling without the tone, and with `v` for `ü`."""
    tone: int = NEUTRAL
    erhua: bool = False
    """It ends in the r of `nǎr`, which `letters` leaves out."""

    def __str__(self) -> str:
        mark = "" if self.tone == NEUTRAL else _TONE_MARKS[self.tone - 1]
        marked = _MARKED_VOWEL.search(self.letters, 1 if self.letters[0] in "mn" else 0)
        at = marked.end() if marked else 1
        text = self.letters[:at] + mark + self.letters[at:] + "r" * self.erhua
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
    """The tones, by the position of the letter that each stands on or follows."""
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
    """Split typed pinyin, for `count` hanzi if it can be. Empty if it is not pinyin."""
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
                cost = 2 if part == "r" else start not in (0, *breaks) and part[0] in "aeo"
                for number, (rest_cost, rest) in cuts(stop).items():
                    if number + 1 not in best or cost + rest_cost < best[number + 1][0]:
                        best[number + 1] = (
                            cost + rest_cost,
                            (Syllable(part, own[0] if own else NEUTRAL), *rest),
                        )
        return best

    found = cuts(0) if len(letters) <= _MOST_LETTERS else {}
    if count in found:
        return _with_erhua(found[count][1])
    plainest = min(found.values(), key=lambda cut: (cut[0], len(cut[1])), default=(0, ()))
    return _with_erhua(plainest[1])


def _with_erhua(parts: Iterable[Syllable]) -> tuple[Syllable, ...]:
    joined: list[Syllable] = []
    for part in parts:
        if part.letters == "r" and joined and not joined[-1].erhua:
            letters, tone, _ = joined.pop()
            part = Syllable(letters, part.tone if tone == NEUTRAL else tone, erhua=True)
        joined.append(part)
    return tuple(joined)


def syllables_of(word: Word) -> tuple[Syllable, ...]:
    """The syllables of a word's pinyin, or of its label if that is pinyin itself."""
    return syllables(word.pinyin or word.label, len(HANZI.findall(word.label)))


def pronunciations(word: Word) -> list[list[tuple[str, set[int]]]]:
    """The ways to write a word's syllables, each with its tone and those that sandhi gives it.

    A word with erhua may also be written with a syllable for its 儿, and the other way round.
    """
    parts: list[tuple[str, set[int]]] = []
    for part in syllables_of(word):
        parts += [(part.letters, {part.tone})] + [("r", {part.tone, 2})] * part.erhua
    signs = "".join(HANZI.findall(word.label))
    if len(signs) != len(parts):
        return [parts]
    for at, (sign, (_, tones)) in enumerate(zip(signs, parts, strict=True)):
        is_before_third = at + 1 < len(parts) and 3 in tones & parts[at + 1][1]
        tones.update({"不": (2, 4), "一": (1, 2, 4)}.get(sign, (2,) * is_before_third))
    other = list(parts)
    for at in (found.start() for found in re.finditer("(?<=.)[儿兒]", signs)):
        other[at] = "er" if parts[at][0] == "r" else "r", parts[at][1] | parts[at - 1][1]
    return [parts] if other == parts else [parts, other]


def is_hanzi(label: str) -> bool:
    return HANZI.search(label) is not None


def reading(label: str) -> str:
    """pypinyin's reading of a label's hanzi; empty if it has none."""
    if not is_hanzi(label):
        return ""
    import pypinyin  # It is slow to import, and most listed words have their pinyin.

    return "r ".join(
        " ".join(pypinyin.lazy_pinyin(part, pypinyin.Style.TONE, errors="ignore"))
        for part in _ERHUA.split(label)
    ).strip()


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
