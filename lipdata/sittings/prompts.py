"""Prompt lists: the words of one sitting, in the order in which they are said."""

import logging
import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from lipdata.errors import LipdataError, SourceError
from lipdata.sittings.coverage import Coverage
from lipdata.sittings.prompt_log import KEPT, Showing, read_log
from lipdata.sources.paths import relative_source
from lipdata.store.words import Word
from lipdata.tables.writing import Cell, write_table
from lipdata.vocabulary.lists import word_rows

logger = logging.getLogger(__name__)

MAX_PROMPTS = 3000


class Prompts(NamedTuple):
    words: list[Word]
    speaker: str | None
    dataset: Path | None = None
    """It may have takes to compare the sitting's with."""
    showings: list[Showing] | None = None
    """The whole log, if the list is one. `words` are then those of the showings that were kept."""


def write_prompts(
    plan: Coverage,
    path: str | Path,
    seed: int = 0,
    overwrite: bool = False,
    dataset: str | Path | None = None,
) -> int:
    """Write every take that the plan's one speaker still owes, shuffled. Returns how many.

    The first row names `dataset`, if `segment` may need its takes to check the order.
    """
    if order := prompt_order(plan, seed):
        pinyin, [speaker] = {gap.word: gap.pinyin for gap in plan.gaps}, plan.speakers
        header = ["number", "word", "pinyin", "speaker"]
        rows: list[list[Cell]] = [[n, w, pinyin[w], speaker] for n, w in enumerate(order, 1)]
        if dataset and (plan.takes == 1 or any(gap.stored for gap in plan.gaps)):
            header.append("dataset")
            place = relative_source(Path(dataset).resolve(), Path(path).parent.resolve())
            for row in rows:
                row.append(place if row is rows[0] else None)
        write_table(Path(path), header, rows, overwrite)
        if plan.takes == 1 and len(order) > 1:
            logger.info(
                "Each word is said once, so `segment` can check the order only against other "
                "speakers' takes. With --takes 2 it checks the takes against each other."
            )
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
    """A list from `write_prompts`, a log, any table with a `word` column, or a word a line."""
    rows = word_rows(path)
    if len(rows) > MAX_PROMPTS:
        raise SourceError(f"{path} has over {MAX_PROMPTS:,} prompts. Record shorter sittings.")
    speakers = sorted({row.cells["speaker"] for row in rows if "speaker" in row.cells})
    if len(speakers) > 1:
        raise SourceError(f"{path} names {' and '.join(speakers[:2])}. A sitting has one speaker.")
    words = [Word(row.cells["word"], row.cells.get("pinyin", "")) for row in rows]
    if showings := read_log(path):
        words = [Word(showing.word) for showing in showings if showing.outcome == KEPT]
        if not words:
            raise SourceError(f"{path} has no word that was kept. Name another log.")
    named = (path.parent / row.cells["dataset"] for row in rows if "dataset" in row.cells)
    return Prompts(words, speakers[0] if speakers else None, next(named, None), showings)
