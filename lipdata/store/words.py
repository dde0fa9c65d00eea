"""A word of a vocabulary, as datasets store it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    """`Word("太阳", "tài yáng", "sun")`. The label is what clips carry."""

    label: str
    pinyin: str = ""
    english: str = ""
    optional: bool = False
    """Accepted where it is recorded, but not asked for."""
