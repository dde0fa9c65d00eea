"""Comparing the names that people type: of words and of splits."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_SPLITS = {
    "train": ("train", "training", "trn", "训练", "训练集"),
    "val": ("val", "valid", "validation", "dev", "验证", "验证集"),
    "test": ("test", "testing", "tst", "测试", "测试集"),
}
_SPLIT_OF = {spelling: split for split, spellings in _SPLITS.items() for spelling in spellings}
_SPACING = re.compile(r"(?<=\D)[\s_-]+|[\s_-]+(?=\D)")


@lru_cache(maxsize=2**16)  # The clips of a word then share one string.
def tidy(name: str) -> str:
    """One spelling for a name: macOS stores `é` as two characters where others store one."""
    return unicodedata.normalize("NFC", name).strip()


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _unspaced(name: str) -> str:
    return _SPACING.sub("", folded(name))


def respelt(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """One spelling, if possible a known one, for names that differ only in case or spacing."""
    known = dict.fromkeys(known)
    spellings = {_unspaced(name): name for name in reversed(known)}
    return {
        name: name if name in known else spellings.setdefault(_unspaced(name), name)
        for name in names
    }


@lru_cache(maxsize=2**10)
def split_named(name: str) -> str | None:
    return _SPLIT_OF.get(unicodedata.normalize("NFKC", name).strip(" .").lower())
