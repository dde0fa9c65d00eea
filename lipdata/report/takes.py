"""How many clips each speaker has of each word."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa

from lipdata.store.index import tuples

MAX_CELLS = 20_000


@dataclass(frozen=True)
class Takes:
    words: dict[str, int]
    """Each word's clips, in the order of the columns."""
    rows: dict[str | None, list[int]]
    """By speaker; None is the clips whose speaker is unknown."""
    speakers_left_out: int
    most: int
    """In any cell."""


def count_takes(table: pa.Table, words: list[str], speakers: list[str | None]) -> Takes:
    cells = Counter(tuples(table, ("speaker", "label")))
    totals = Counter(table["label"].to_pylist())
    shown = speakers[: max(1, MAX_CELLS // max(1, len(words)))]
    rows = {speaker: [cells[speaker, word] for word in words] for speaker in shown}
    return Takes(
        {word: totals[word] for word in words},
        rows,
        len(speakers) - len(shown),
        max(cells.values(), default=1),
    )
