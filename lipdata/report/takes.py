"""How many clips each speaker has of each word."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from lipdata.errors import LipdataError
from lipdata.sittings.coverage import coverage
from lipdata.speakers.names import natural_order
from lipdata.store.dataset import Dataset
from lipdata.store.index import tuples

MAX_CELLS = 20_000


class Cell(NamedTuple):
    clips: int
    is_gap: bool
    """`coverage` asks this speaker for this word, and there is no clip."""


@dataclass(frozen=True)
class Takes:
    words: dict[str, int]
    """Each word's clips, in the order of the columns."""
    speakers: list[str | None]
    """None comes last, and stands for the clips whose speaker is unknown."""
    rows: dict[str | None, list[Cell]]
    """A row for as many speakers as fit."""
    most: int
    """The largest number of clips in a cell."""


def count_takes(data: Dataset) -> Takes:
    """The table has every speaker and word that has a clip, or that `coverage` asks for."""
    cells = Counter(tuples(data.table("speaker", "label"), ("speaker", "label")))
    totals = Counter(data.column("label"))
    planned_speakers, planned_words = _plan(data)
    words = [*dict.fromkeys([*planned_words, *filter(totals.get, data.labels)])]
    owing, owed = set(planned_speakers), set(planned_words)
    speakers = sorted(
        {speaker for speaker, _ in cells} | owing,
        key=lambda name: (name is None, natural_order(name or "")),
    )

    def cell(speaker: str | None, word: str) -> Cell:
        clips = cells[speaker, word]
        return Cell(clips, not clips and speaker in owing and word in owed)

    shown = speakers[: max(1, MAX_CELLS // max(1, len(words)))]
    return Takes(
        {word: totals[word] for word in words},
        speakers,
        {speaker: [cell(speaker, word) for word in words] for speaker in shown},
        max(cells.values(), default=1),
    )


def _plan(data: Dataset) -> tuple[list[str], list[str]]:
    try:
        # Asking for one speaker gives the words even if nobody is named.
        plan = coverage(data.path, speakers=1, takes=1)
    except LipdataError:  # The dataset has no words, or is beyond the limit on a plan.
        return [], []
    return plan.speakers, plan.words
