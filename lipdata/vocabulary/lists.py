"""Reading a vocabulary: a built-in one, a table, a plain list of words, or a dataset's."""

import re
import unicodedata
from importlib import resources
from pathlib import Path

from lipdata.errors import SourceError
from lipdata.store.description import read_description
from lipdata.tables import Columns, Row, read_table, read_text
from lipdata.vocabulary.pinyin import HANZI, reading, syllables
from lipdata.vocabulary.spellings import folded
from lipdata.words import Word

BUILT_IN = ("databox20",)
MAX_BYTES = 2**24
MAX_WORDS = 20_000
WORD_HEADINGS = ("label", "words", "hanzi", "chinese", "汉字", "中文", "词", "词语", "词汇", "标签")
_COLUMNS = Columns(
    {
        "word": WORD_HEADINGS,
        "pinyin": ("toned pinyin", "reading", "拼音"),
        "english": ("meaning", "gloss", "translation", "英文", "英语"),
        "optional": ("可选",),
    },
    required=("word",),
)
_YES = ("yes", "y", "true", "1", "x", "optional", "是")
_NO = ("", "no", "n", "false", "0", "否")
_SEPARATOR = re.compile("[,\t;|，]")
_TITLE_LINES = 4


def read_vocabulary(name_or_path: str | Path) -> list[Word]:
    """The words in order. Hanzi without pinyin get pypinyin's reading."""
    path = Path(name_or_path)
    if str(name_or_path) in BUILT_IN and not path.is_file():
        with resources.as_file(resources.files("lipdata.manifests") / f"{path}.csv") as shipped:
            return read_vocabulary(shipped)
    if path.is_dir():
        return dataset_words(path)
    words: dict[str, Word] = {}
    for row in word_rows(path):
        try:
            word = _word(row)
            if twin := words.get(folded(word.label)):
                raise ValueError(f"{twin.label} is listed already")
        except ValueError as error:
            raise SourceError(f"{path}, row {row.number}: {error}. Correct it.") from error
        words[folded(word.label)] = word
    return list(words.values())


def dataset_words(folder: Path) -> list[Word]:
    """A dataset's classes in order, then the words of its vocabulary that have no class yet."""
    description = read_description(folder)
    listed = {word.label: word for word in description.vocabulary}
    labels = dict.fromkeys([*description.labels, *listed])
    return [listed.get(label) or Word(label, reading(label)) for label in labels]


def word_rows(path: Path) -> list[Row]:
    """The rows of a table with a `word` column, or of a list with a word on each line."""
    if not path.is_file():
        raise SourceError(
            f"There is no file {path}. Name a list of words; "
            f"the built-in vocabulary is {', '.join(BUILT_IN)}."
        )
    if path.stat().st_size > MAX_BYTES:
        raise SourceError(f"{path} holds over {MAX_BYTES // 2**20} MiB. Is it a list of words?")
    is_text = path.suffix.lower() not in (".xlsx", ".jsonl", ".ndjson")
    if is_text and not _SEPARATOR.search(text := read_text(path)):
        rows = _plain_rows(path, text)
    else:
        rows = read_table(path, _COLUMNS)
    if not 0 < len(rows) <= MAX_WORDS:
        raise SourceError(f"{path} lists {len(rows)} words. It must list 1 to {MAX_WORDS}.")
    for row in rows:
        if row.problem or "word" not in row.cells:
            problem = row.problem or "its word is empty"
            raise SourceError(f"{path}, row {row.number}: {problem}. Correct or delete it.")
    return rows


def _plain_rows(path: Path, text: str) -> list[Row]:
    """With one column, `word` is a heading on the first line and a word far below it."""
    lines = (line.strip().strip('"') for line in text.splitlines())
    rows = [Row(number, {"word": line}) for number, line in enumerate(lines, 1) if line]
    for position, row in enumerate(rows[:_TITLE_LINES]):
        if _COLUMNS.header([row.cells["word"]]) == ["word"]:
            if position:
                raise SourceError(
                    f"{path}, row {row.number} may be a header or a word. "
                    "Make the first line the header `word`, with no title above it."
                )
            return rows[1:]
    return rows


def _word(row: Row) -> Word:
    optional = row.cells.get("optional", "").casefold()
    if optional not in _YES + _NO:
        raise ValueError(f"optional is {optional!r}, not yes or no")
    cells = (row.cells.get(name, "") for name in ("word", "pinyin", "english"))
    label, pinyin, english = cells
    return make_word(label, pinyin, english, optional in _YES)


def make_word(label: str, pinyin: str = "", english: str = "", optional: bool = False) -> Word:
    """A word with its pinyin in one form, `tài yáng`. Raises `ValueError`."""
    label = unicodedata.normalize("NFC", label).strip()
    if not label or not label.isprintable():
        raise ValueError(f"{label!r} is empty or holds an invisible character")
    if not pinyin:
        return Word(label, reading(label), english, optional)
    count = len(HANZI.findall(label))
    parts = syllables(pinyin, count)
    if not parts:
        raise ValueError(f"{pinyin!r} is not pinyin such as tài yáng or tai4 yang2")
    if count == len(label) != len(parts):
        raise ValueError(
            f"{label} has {count} characters but {pinyin!r} has {len(parts)} syllables"
        )
    return Word(label, " ".join(map(str, parts)), english, optional)
