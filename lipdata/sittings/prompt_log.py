"""The log of a sitting that `record` prompted: which word was on the screen when."""

import math
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from lipdata.errors import SourceError
from lipdata.tables.writing import Cell, write_table
from lipdata.vocabulary.lists import word_rows

KEPT, REDONE, SKIPPED, INTERRUPTED = OUTCOMES = "kept", "redone", "skipped", "interrupted"


@dataclass(frozen=True)
class Showing:
    word: str
    shown: float
    hidden: float
    """With `shown`, in seconds from the sitting's start, which is not the video's."""
    outcome: str
    """Only what was said during a showing that is `kept` becomes a clip."""


_COLUMNS = [field.name for field in fields(Showing)]


def write_log(path: Path, speaker: str, showings: list[Showing]) -> None:
    """It is a prompt list with further columns."""
    rows: list[list[Cell]] = [[n, speaker, *astuple(one)] for n, one in enumerate(showings, 1)]
    write_table(path, ("number", "speaker", *_COLUMNS), rows, overwrite=True)


def read_log(path: Path) -> list[Showing] | None:
    """None if it is a plain prompt list."""
    rows = word_rows(path)
    if not any({"shown", "hidden"} <= row.cells.keys() for row in rows):
        return None
    showings: list[Showing] = []
    for row in rows:
        word, shown, hidden, outcome = (row.cells.get(name, "") for name in _COLUMNS)
        try:
            showing = Showing(word, float(shown), float(hidden), outcome.casefold())
            previous = showings[-1].hidden if showings else -math.inf
            if not previous <= showing.shown <= showing.hidden < math.inf:
                raise ValueError("its times are out of order")
            if showing.outcome not in OUTCOMES:
                raise ValueError(f"its outcome is not one of {', '.join(OUTCOMES)}")
        except ValueError as error:
            raise SourceError(f"{path}, {row.place}: {error}. Correct it.") from error
        showings.append(showing)
    return showings
