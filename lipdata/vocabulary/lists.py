"""Reading a vocabulary: a built-in one, a table, a plain list of words, or a dataset's."""

import unicodedata
from importlib import resources
from pathlib import Path

from lipdata.errors import SourceError
from lipdata.store.metadata import read_metadata
from lipdata.store.words import Word
from lipdata.tables.reading import Columns, Row
from lipdata.vocabulary.columns import read_column
from lipdata.vocabulary.pinyin import HANZI, reading, syllables
from lipdata.vocabulary.spellings import folded

BUILT_IN = ("databox20",)
_WORD_HEADINGS = (
    "label",
    "words",
    "prompt",
    "hanzi",
    "chinese",
    "汉字",
    "中文",
    "词",
    "词语",
    "词汇",
    "标签",
)
_COLUMNS = Columns(
    {
        "word": _WORD_HEADINGS,
        "pinyin": ("toned pinyin", "reading", "拼音"),
        "english": ("meaning", "gloss", "translation", "英文", "英语"),
        "optional": ("可选",),
        "speaker": ("说话人", "志愿者"),  # of a prompt list
    },
    required=("word",),
)
_YES = ("yes", "y", "true", "1", "x", "optional", "是")
_NO = ("", "no", "n", "false", "0", "否")


def read_vocabulary(name_or_path: str | Path, encoding: str | None = None) -> list[Word]:
    """The words in order. Hanzi without pinyin get pypinyin's reading."""
    path = Path(name_or_path)
    if str(name_or_path) in BUILT_IN:
        with resources.as_file(resources.files("lipdata.manifests") / f"{path}.csv") as shipped:
            return read_vocabulary(shipped)
    if path.is_dir():
        return dataset_words(path)
    if not path.exists():
        raise SourceError(
            f"There is no vocabulary {path}. Name a file, a dataset or {', '.join(BUILT_IN)}."
        )
    words: dict[str, Word] = {}
    for row in word_rows(path, encoding):
        try:
            word = _word(row)
            if twin := words.get(folded(word.label)):
                raise ValueError(f"{twin.label} is listed already")
        except ValueError as error:
            raise SourceError(f"{path}, {row.place}: {error}. Correct it.") from error
        words[folded(word.label)] = word
    return list(words.values())


def class_numbers(name_or_path: str | Path) -> dict[str, int]:
    """A dataset's class numbers, or those that a new dataset gets from this vocabulary."""
    if str(name_or_path) not in BUILT_IN and Path(name_or_path).is_dir():
        return read_metadata(Path(name_or_path)).class_numbers()
    asked_for = [word.label for word in read_vocabulary(name_or_path) if not word.optional]
    return {label: number for number, label in enumerate(asked_for)}


def dataset_words(folder: Path) -> list[Word]:
    """A dataset's classes in order, then the words of its vocabulary that have no class yet."""
    metadata = read_metadata(folder)
    listed = {word.label: word for word in metadata.vocabulary}
    labels = dict.fromkeys([*metadata.labels, *listed])
    return [listed.get(label) or Word(label, reading(label)) for label in labels]


def word_rows(path: Path, encoding: str | None = None) -> list[Row]:
    return read_column(path, _COLUMNS, encoding)


def _word(row: Row) -> Word:
    optional = row.cells.get("optional", "").casefold()
    if optional not in _YES + _NO:
        raise ValueError(f"optional is {optional!r}, not yes or no")
    label, pinyin, english = (row.cells.get(name, "") for name in ("word", "pinyin", "english"))
    return make_word(label, pinyin, english, optional in _YES)


def make_word(label: str, pinyin: str = "", english: str = "", optional: bool = False) -> Word:
    """A word with its pinyin in one form, `tài yáng`. Raises `ValueError`."""
    label = unicodedata.normalize("NFC", label).strip()
    if not label or not label.isprintable():
        raise ValueError(f"{label!r} is empty or holds an invisible character")
    if label.isascii() and not any(map(str.isalnum, label)):
        raise ValueError(f"{label!r} is only punctuation")
    if not pinyin:
        return Word(label, reading(label), english, optional)
    count = len(HANZI.findall(label))
    parts = syllables(pinyin, count)
    if not parts:
        raise ValueError(f"{pinyin!r} is not pinyin such as tài yáng or tai4 yang2")
    if count == len(label) and count not in (len(parts), sum(1 + part.erhua for part in parts)):
        raise ValueError(
            f"{label} has {count} characters but {pinyin!r} has {len(parts)} syllables"
        )
    return Word(label, " ".join(map(str, parts)), english, optional)
