"""Bytes that are ordinary text both in GBK and in another language's encoding.

All of Korean's everyday syllables, for example, read as everyday hanzi: 안녕 becomes 救崇. Most
Chinese tables have no such second reading, since a few hanzi of their own rule each one out.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

_EVERYDAY_TEXT = {
    "cp949": rb"(?:[\xa1-\xa3\xb0-\xc8][\xa1-\xfe]|[A-Za-z])+",  # Korean
    "big5": rb"(?:[\xa1\xa4-\xc6][\x40-\x7e\xa1-\xfe]|[A-Za-z])+",  # traditional Chinese
    "euc_jis_2004": rb"(?:[\xa4\xa5\xb0-\xcf][\xa1-\xfe])+",  # Japanese
    "cp1256": rb"[\xc1-\xd6\xd8-\xdb\xdd-\xdf\xe1\xe3-\xe6\xec\xed]+",  # Arabic
    "cp1251": rb"[\xc0-\xdf]?[\xb8\xe0-\xff]+|[\xc0-\xdf]{4,}",  # Cyrillic
    "cp1253": rb"[\xb6-\xd9]?[\xdc-\xfe]+",  # Greek
    "cp874": rb"(?=.{4})(?:[\xe0-\xe4]?[\xa1-\xce][\xd0-\xd9\xe6-\xec]{0,2})+",  # Thai
    "cp1250": rb"(?=.*[a-z])[A-Za-z\xa3\xa5\xaf\xb3\xb9\xbf\xc0-\xfe]+",  # central European
}
"""The bytes of a word that is written in each encoding's common characters."""
_FITTING_SHARE = 0.75
_DICTIONARY_SHARE = 0.5
_MOST_WORDS = 500


class Rival(NamedTuple):
    encoding: str
    word: str
    """One of the words, as GBK gives it."""
    reading: str
    """The same word in `encoding`."""


def rival_reading(words: Sequence[str]) -> Rival | None:
    """Another reading of words that were read as GBK, unless they are clearly Chinese."""
    saved = {word: word.encode("gb18030") for word in words[:_MOST_WORDS]}
    fitting = {
        encoding: [word for word in saved if re.fullmatch(pattern, saved[word])]
        for encoding, pattern in _EVERYDAY_TEXT.items()
    }
    rivals = [name for name in fitting if len(fitting[name]) >= _FITTING_SHARE * len(saved)]
    if not (saved and rivals) or _are_in_dictionary(list(saved)):
        return None
    scores = _scores(b"\n".join(saved.values()), ["gb18030", *rivals])
    best = max(rivals, key=scores.__getitem__)
    margin = 1 + 1 / len(saved)  # The fewer the words, the less the scores can be trusted.
    if scores["gb18030"] > margin * scores[best]:
        return None
    word = fitting[best][0]
    return Rival(best, word, saved[word].decode(best, "replace"))


def _are_in_dictionary(words: list[str]) -> bool:
    from pypinyin.constants import PHRASES_DICT  # It is slow to import, and seldom needed.

    return sum(word in PHRASES_DICT for word in words) >= _DICTIONARY_SHARE * len(words)


def _scores(data: bytes, encodings: list[str]) -> dict[str, float]:
    """How like each encoding's language the bytes are."""
    import chardet  # It is slow to import, and seldom needed.

    guesses = chardet.detect_all(
        data,
        ignore_threshold=True,
        compat_names=False,
        include_encodings=encodings,
        no_match_encoding="gb18030",
    )
    # chardet reports Big5 under the name of its superset.
    scores = {str(each["encoding"]).removesuffix("hkscs"): each["confidence"] for each in guesses}
    return {name: scores.get(name, 0.0) for name in encodings}
