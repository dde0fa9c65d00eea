"""Prompt lists: the words of one sitting, in the order in which they are said."""

import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from lipdata.errors import LipdataError, SourceError
from lipdata.sittings.coverage import Coverage
from lipdata.store.words import Word
from lipdata.tables.writing import write_table
from lipdata.vocabulary.lists import word_rows

MAX_PROMPTS = 3000


class Prompts(NamedTuple):
    words: list[Word]
    speaker: str | None


def write_prompts(plan: Coverage, path: str | Path, seed: int = 0, overwrite: bool = False) -> int:
    """Write every take that the plan's one speaker still owes, shuffled. Returns how many."""
    if order := prompt_order(plan, seed):
        pinyin, [speaker] = {gap.word: gap.pinyin for gap in plan.gaps}, plan.speakers
        rows = [(number, word, pinyin[word], speaker) for number, word in enumerate(order, 1)]
        write_table(Path(path), ("number", "word", "pinyin", "speaker"), rows, overwrite)
    return len(order)


def prompt_order(plan: Coverage, seed: int) -> list[str]:
    """Each word is spread over the sitting, and follows itself only where it must.

    Spreading keeps tiredness and changing light from marking a word.
    """
    if len(plan.speakers) != 1:
        raise LipdataError("A prompt list is for one volunteer. Name one with --speaker.")
    owed = Counter({gap.word: gap.missing for gap in plan.gaps})
    if owed.total() > MAX_PROMPTS:
        raise LipdataError(f"A sitting has at most {MAX_PROMPTS:,} prompts. Lower --takes.")
    chance = random.Random(f"{seed}/{plan.speakers[0]}")
    places = [
        ((take + chance.random()) / count, word)
        for word, count in owed.items()
        for take in range(count)
    ]
    queue, left = [word for _, word in sorted(places)], owed.copy()
    order: list[str] = []
    while queue:
        commonest = max(left, key=left.__getitem__)
        word = next((word for word in queue if [word] != order[-1:]), commonest)
        if 2 * left[commonest] > len(queue) and [commonest] != order[-1:]:
            word = commonest
        queue.remove(word)
        left[word] -= 1
        order.append(word)
    return order


def read_prompts(path: Path) -> Prompts:
    """A list that `write_prompts` wrote, any table with a `word` column, or a word a line."""
    rows = word_rows(path)
    if len(rows) > MAX_PROMPTS:
        raise SourceError(f"{path} has over {MAX_PROMPTS:,} prompts. Record shorter sittings.")
    speakers = sorted({row.cells["speaker"] for row in rows if "speaker" in row.cells})
    if len(speakers) > 1:
        raise SourceError(f"{path} names {' and '.join(speakers[:2])}. A sitting has one speaker.")
    words = [Word(row.cells["word"], row.cells.get("pinyin", "")) for row in rows]
    return Prompts(words, speakers[0] if speakers else None)
