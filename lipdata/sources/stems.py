"""Cutting a file's name into fields, without its date, its take number and its word."""

import re
import unicodedata
from collections.abc import Container, Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from lipdata.disk.filenames import is_video
from lipdata.sources import lexicon
from lipdata.vocabulary.spellings import folded

_DIGITS = "0123456789"
_FULL_WIDTH = str.maketrans("０１２３４５６７８９＿－\u3000", f"{_DIGITS}_- ")
_BLANK = "\0"
_TOKEN = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+|\d+")
_MOST_TOKENS = 8
_folded = lru_cache(maxsize=2**12)(folded)
_JUMBLE = re.compile(r"\d[a-z]|^\d+[^\W\d]", re.IGNORECASE)
_NUMBERING = re.compile(r"^[\W\d_]+(?<!\d)|^\d+(?=[^\x00-\x7f])|(?:[\W_]+\d+)+[\W_]*$|[\W_]+$")


class Kind(Enum):
    SPEAKER_ID = auto()
    TEXT = auto()
    GROUP = auto()
    """Such as `male`."""
    NUMBER = auto()
    CODE = auto()
    """Letters and digits mixed, such as GRID's `bbaf2n`."""
    FILLER = auto()
    """Such as `video` or `front`."""


class Field(NamedTuple):
    kind: Kind
    text: str
    start: int

    @property
    def stop(self) -> int:
        return self.start + len(self.text)


def stem_of(source: str) -> str:
    name = source.rpartition("/")[2]
    if is_video(name) or name.endswith(".npz"):
        name = name.rpartition(".")[0]
    return name if name.isascii() else unicodedata.normalize("NFC", name).translate(_FULL_WIDTH)


def without_take_number(stem: str) -> str:
    """The name with its last number zeroed and its date fixed, which a person's takes share."""
    if "20" in stem:
        stem = lexicon.DATE.sub("20000101", stem)
    head = stem.rstrip(_DIGITS)
    if _numbers_a_person(head):
        return stem
    return head + "0" * min(len(stem) - len(head), 5)


@lru_cache(maxsize=2**12)
def _numbers_a_person(head: str) -> bool:
    return lexicon.BEFORE_SPEAKER_NUMBER.search(head) is not None


def words_in(stem: str, spellings: Container[str]) -> Iterator[tuple[str, int, int]]:
    """Yield each spelling that occurs in the name, with where it starts and stops."""
    tokens = list(_TOKEN.finditer(stem))
    texts = [_folded(token[0]) for token in tokens]
    done = 0
    for first, token in enumerate(tokens):
        runs = enumerate(accumulate(texts[first : first + _MOST_TOKENS]), first)
        for last, text in reversed([run for run in runs if run[1] in spellings]):
            start, stop = token.start(), tokens[last].end()
            if start >= done and _stands_apart(stem, start, stop):
                yield text, start, stop
                done = stop


def _stands_apart(stem: str, start: int, stop: int) -> bool:
    """Hanzi need no separator (`太阳张三`), but 马 is no word in 马云, nor `s` in `s01`."""
    beside = stem[max(start - 1, 0) : start] + stem[stop : stop + 1]
    return stop - start > 1 or not any(map(str.isalnum, beside))


def fields_of(stem: str, spellings: Container[str]) -> list[Field]:
    """`20260312_太阳_Li_Ming_01` gives `Li`, `Ming` and `01`, where 太阳 is among the spellings."""
    rest = _blanked(stem, lexicon.COPY_SUFFIX, lexicon.HASH, lexicon.DATE)
    for _, start, stop in words_in(stem, spellings):
        rest = rest[:start] + _BLANK * (stop - start) + rest[stop:]
    ids = [
        found
        for found in lexicon.SPEAKER_ID.finditer(rest)
        if not rest[found.start() - 1 : found.start()].isalnum()
    ]
    fields = [Field(Kind.SPEAKER_ID, found[0], found.start()) for found in ids]
    for field in fields:
        rest = rest[: field.start] + _BLANK * len(field.text) + rest[field.stop :]
    rest = _blanked(rest, lexicon.TAKE)
    separator = next((sign for sign in "_- ." if sign in stem), _BLANK)
    end = len(lexicon.COPY_SUFFIX.sub("", stem))
    take = len(rest[:end].rstrip(_DIGITS))
    if take < end:
        fields.append(Field(Kind.NUMBER, rest[take:end], take))
    for found in re.finditer(rf"[^\W_](?:[^{_BLANK}{separator}]*[^\W_])?", rest[:take]):
        fields.append(Field(_kind(found[0]), found[0], found.start()))
    return sorted(fields, key=lambda field: field.start)


def _blanked(text: str, *kinds: re.Pattern[str]) -> str:
    for kind in kinds:
        text = kind.sub(lambda found: _BLANK * len(found[0]), text)
    return text


def _kind(text: str) -> Kind:
    if not any(map(str.isalpha, text)):
        return Kind.NUMBER
    if lexicon.FILLER.fullmatch(text):
        return Kind.FILLER
    if lexicon.GROUP.fullmatch(text):
        return Kind.GROUP
    return Kind.CODE if _JUMBLE.search(text) else Kind.TEXT


def word_of(stem: str, speaker: str) -> str:
    """The word in the name of a file that is named after one: `太阳` in `张三_01_太阳_2`."""
    if lexicon.CAMERA.match(stem) and re.search(r"\d{4}", stem):
        return ""
    own = re.compile(rf"(?<![a-z\d]){re.escape(speaker)}(?![a-z\d])", re.IGNORECASE)
    rest = _blanked(stem, lexicon.COPY_SUFFIX, lexicon.HASH, lexicon.DATE, own, lexicon.TAKE)
    if not rest.rstrip(_DIGITS).endswith(tuple("_- .")):  # `太阳01`, whereas `ma1_01` has a tone
        rest = rest.rstrip(_DIGITS)
    parts = [_NUMBERING.sub("", part) for part in rest.split(_BLANK)]
    return next((part for part in parts if any(map(str.isalpha, part))), "")
