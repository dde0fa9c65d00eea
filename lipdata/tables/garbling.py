"""Recognising words that were garbled because a table was saved or read in the wrong encoding."""

import re
import unicodedata
from functools import cache

_LOST = re.compile(r"\?\?|\ufffd|(?<![^\W\d_])(?<![^\W\d_] )\?|^[^./]*\?[^\W\d_][^./]*$")
"""A question mark that ends no question stands for a character that was lost in saving."""
_INTACT = re.compile(r"[\u3040-\ud7a3]")
_WORD = re.compile(r"[A-Za-z]*[^\x00-\x7f](?:[^\x00-\x7f]|[A-Za-z])*")
_AMONG_LETTERS = re.compile(r"(?<=[A-Za-z])[\u3400-\u9fff]|[\u3400-\u9fff](?=[A-Za-z])")
_INSIDE_WORD = re.compile(r"(?<=[A-Za-z])[\u3400-\u9fff](?=[A-Za-z])")
_NO_CHINESE_TEXT = re.compile(
    r"[\ue000-\uf8ff\u0400-\u04ff\u2500-\u257f\u3040-\u312f\ufe30-\ufe4f]"
)
"""What GB18030 makes of Big5's commonest hanzi: private use, Cyrillic, kana, zhuyin, symbols."""
_BEYOND_ALPHABETS = re.compile(r"[^\x00-\u07ff]")
_CONSONANTS = re.compile(r"[бвгджзклмнпрстфхцчшщ]{2,}")
_HANZI_BYTES = re.compile(rb"(?:[\xc2-\xdf][\xa1-\xbf])+")
_ALPHABETS = [f"cp{page}" for page in range(1250, 1258)]
"""Windows' code pages, each of which holds the letters in use in one group of languages."""
_MOST_READ = 2**20


def has_lost_characters(cell: str) -> bool:
    return ("?" in cell or "\ufffd" in cell) and _LOST.search(cell) is not None


def has_intact_characters(cell: str) -> bool:
    return "\ufffd" not in cell and _INTACT.search(cell) is not None


def non_ascii_words(text: str) -> list[str]:
    """The different words in which an encoding shows. Of a long text, only the first ones."""
    start = re.search(r"[^\x00-\x7f]", text)
    at = max(start.start() - 20, 0) if start else len(text)
    return list(dict.fromkeys(_WORD.findall(text, at, at + _MOST_READ)))


def garbled_word(words: list[str]) -> str | None:
    """A word which shows that text read as GB18030 is not Chinese, such as `T黵` for `Tür`.

    Rare characters occur in real names, so it takes more than a few among everyday ones.
    """
    everyday, _ = _repertoire()
    odd = [word for word in words if _is_odd(word)]
    plain = [word for word in words if not everyday.isdisjoint(word) and not _is_odd(word)]
    if 3 * len(odd) > len(plain) or (words and not plain):
        return (odd or words)[0]
    return None


def disguised_hanzi(text: str) -> str | None:
    """A word of no language, such as `лл`, which is how 谢谢 in GBK passes for UTF-8."""
    if text.isascii() or _BEYOND_ALPHABETS.search(text):
        return None
    words = non_ascii_words(text)
    return words[0] if words and all(map(_may_be_hanzi, words)) else None


def _may_be_hanzi(word: str) -> bool:
    """Whether its bytes are hanzi in GBK, and it is no ordinary word or symbol of any alphabet."""
    if not _HANZI_BYTES.fullmatch(word.encode()):
        return False
    if len(word) == 1:
        return word > "\xbf" and word not in "×÷"
    scripts = {unicodedata.name(sign, "?").partition(" ")[0] for sign in word}
    is_mixed = len(scripts) > 1 or not (word.islower() or word.istitle() or word.isupper())
    has_case = word.lower() != word.upper()
    is_in_an_alphabet = any(len(word.encode(page, "ignore")) == len(word) for page in _ALPHABETS)
    return (is_mixed and has_case) or not is_in_an_alphabet or bool(_CONSONANTS.fullmatch(word))


def _is_odd(word: str) -> bool:
    everyday, known = _repertoire()
    if _NO_CHINESE_TEXT.search(word) or not everyday.issuperset(_AMONG_LETTERS.findall(word)):
        return True
    signs = [sign for sign in word if not sign.isascii()]
    if len(signs) == 1 and _INSIDE_WORD.search(word):
        return True
    return 2 * sum(sign not in known for sign in signs) > len(signs) - (signs[0] not in everyday)


@cache
def _repertoire() -> tuple[frozenset[str], frozenset[str]]:
    """The everyday characters of simplified Chinese, and a wider set with rare and traditional."""

    def rows(encoding: str, *leads: int) -> frozenset[str]:
        trails = [*range(0x40, 0x7F), *range(0xA1, 0xFF)]
        pairs = (bytes((lead, trail)) for lead in leads for trail in trails)
        return frozenset(sign for pair in pairs for sign in pair.decode(encoding, "ignore"))

    beyond_ascii = rows("gb2312", 0xA1, 0xA2, 0xA3, 0xA8, *range(0xB0, 0xD8))
    everyday = frozenset(sign for sign in beyond_ascii if not sign.isascii())
    return everyday, everyday | rows("gb2312", *range(0xD8, 0xF8)) | rows(
        "big5", *range(0xA4, 0xC7)
    )
