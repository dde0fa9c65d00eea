"""Adding words to a vocabulary's file. Words are only appended, so class numbers stay."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from lipdata.errors import LipdataError
from lipdata.store.words import Word
from lipdata.tables.writing import write_table
from lipdata.vocabulary.lists import BUILT_IN, make_word, read_vocabulary, word_rows
from lipdata.vocabulary.pinyin import is_hanzi, other_readings
from lipdata.vocabulary.spellings import Spellings

logger = logging.getLogger(__name__)

_HEADER = ("word", "pinyin", "english", "optional")


def _fields(entry: str) -> list[str]:
    return [field.strip() for field in [*entry.replace("＝", "=").split("=", 2), "", ""][:3]]


def typed_word(entry: str) -> Word:
    """`银行`, `银行=yin2 hang2`, `银行=yín háng=bank` or `银行==bank`."""
    label, pinyin, english = _fields(entry)
    try:
        return make_word(label, pinyin, english)
    except ValueError as error:
        raise LipdataError(f"{entry}: {error}. Write WORD, or WORD=PINYIN=ENGLISH.") from error


def add_words(
    path: str | Path, entries: Iterable[str], start_from: str | Path | None = None
) -> list[Word]:
    """Append words to a CSV file, or correct listed ones where they stand. Returns those words.

    A new file begins as a copy of the vocabulary `start_from`.
    """
    path = Path(path)
    words = {word.label: word for word in _starting_words(path, start_from)}
    spellings = Spellings(words.values())
    changed = {}
    for entry in entries:
        word = typed_word(entry)
        _, gives_pinyin, _ = _fields(entry)
        if listed := words.get(word.label):
            pinyin = word.pinyin if gives_pinyin else listed.pinyin
            word = replace(listed, pinyin=pinyin, english=word.english or listed.english)
        elif same := spellings.matches(word.label):
            raise LipdataError(
                f"{word.label} already means {spellings.describe(same)}. Give it another name."
            )
        else:
            spellings.add(word)
            if is_hanzi(word.label) and not gives_pinyin:
                _mention_readings(word)
        words[word.label] = changed[word.label] = word
    _save(path, list(words.values()))
    return list(changed.values())


def _starting_words(path: Path, start_from: str | Path | None) -> list[Word]:
    if path.suffix.lower() != ".csv":
        origin = path if path.exists() or str(path) in BUILT_IN else start_from
        raise LipdataError(
            f"Words are added to a .csv file, which {path} is not. Start one: "
            "lipdata vocab add words.csv WORD..." + (f" --from {origin}" if origin else "")
        )
    if not path.exists():
        return read_vocabulary(start_from) if start_from else []
    words = read_vocabulary(path)
    inherited = [word.label for word in read_vocabulary(start_from)] if start_from else []
    if inherited != [word.label for word in words[: len(inherited)]]:
        raise LipdataError(
            f"{path} exists and does not start with the words of {start_from}. "
            "Leave out --from, or name a new file."
        )
    return words


def _mention_readings(word: Word) -> None:
    if readings := other_readings(word):
        listed = "; ".join(f"{sign} {', '.join(ways)}" for sign, ways in readings.items())
        logger.info(
            "%s was read as %s, but has other readings (%s). To correct it, add %s=PINYIN.",
            *(word.label, word.pinyin, listed, word.label),
        )


def _save(path: Path, words: list[Word]) -> None:
    """Write the words, and keep the user's own columns beside them."""
    earlier = [row.cells for row in word_rows(path)] if path.exists() else []
    own = list(dict.fromkeys(name for cells in earlier for name in cells if name not in _HEADER))
    rows = [
        [word.label, word.pinyin, word.english, "yes" if word.optional else None]
        + [cells.get(name) for name in own]
        for word, cells in zip(words, earlier + [{}] * len(words), strict=False)
    ]
    write_table(path, [*_HEADER, *own], rows, overwrite=True)
