"""Who still has to record what."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from lipdata.dedup.duplicates import identical
from lipdata.errors import LipdataError, listing
from lipdata.speakers.roster import Roster
from lipdata.speakers.withdrawals import Withdrawn
from lipdata.splits.clips import Clips
from lipdata.splits.grouping import connected
from lipdata.store.dataset import Dataset
from lipdata.store.edits import Edits
from lipdata.store.words import Word
from lipdata.tables.reading import Columns
from lipdata.tables.writing import write_table
from lipdata.vocabulary.columns import read_column
from lipdata.vocabulary.lists import read_vocabulary
from lipdata.vocabulary.pinyin import is_hanzi
from lipdata.vocabulary.spellings import Spellings

logger = logging.getLogger(__name__)

MAX_CELLS = 1_000_000
"""Speakers times words."""
_SPEAKERS = Columns(
    {"speaker": ("speakers", "speaker id", "volunteer", "subject", "说话人", "志愿者")},
    required=("speaker",),
)
_Counts = Counter[tuple[str | None, str | None]]
"""By speaker and label."""


@dataclass(frozen=True)
class Gap:
    """A word that a speaker has too few takes of. Rejected takes are among the missing."""

    speaker: str
    word: str
    pinyin: str
    stored: int
    rejected: int
    missing: int


@dataclass(frozen=True)
class Coverage:
    words: list[str]
    speakers: list[str]
    takes: int
    """Wanted of each word from each speaker."""
    speakers_to_find: int
    planned: int
    missing: int
    gaps: list[Gap]
    unknown_speaker: int
    outside_plan: int
    """With `unknown_speaker`, the clips that count for nobody."""

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """The gaps, as .xlsx or CSV."""
        header = [field.name for field in fields(Gap)]
        write_table(Path(path), header, map(astuple, self.gaps), overwrite)


def coverage(
    dataset: str | Path | None,
    vocabulary: str | Path | None = None,
    speakers: int | Path | Iterable[str] | None = None,
    takes: int = 10,
) -> Coverage:
    """Compare a dataset, or None before the first sitting, with a plan.

    The words and speakers default to the dataset's. `speakers` may be their names, a file of
    them, or how many there should be.
    """
    origin = vocabulary or dataset
    if origin is None:
        raise LipdataError("Name a dataset, or give the words with --vocab.")
    data = Dataset(dataset) if dataset else None
    listed = read_vocabulary(origin)
    words = [word for word in listed if not word.optional]
    stored, rejected = _tally(data, listed) if data is not None else (_Counts(), _Counts())
    if data is not None and not vocabulary:  # A word that `relabel` has emptied is not owed.
        asked = {label for _, label in stored + rejected}
        asked |= set(data.with_set_aside().column("label"))
        asked |= {word.label for word in data.metadata.vocabulary}
        words = [word for word in words if word.label in asked]
    known = [] if data is None else [person.code for person in data.roster]
    names = known if speakers is None or isinstance(speakers, int) else _named(speakers, data)
    to_find = max(0, speakers - len(names)) if isinstance(speakers, int) else 0
    if not names and not to_find:
        raise LipdataError(
            "No speaker is known. Name them with --speakers, or give the dataset's clips "
            "theirs with `lipdata relabel`."
        )
    if len(names) * len(words) > MAX_CELLS:
        raise LipdataError(f"The plan has over {MAX_CELLS:,} speakers x words. Name fewer.")
    plan = {(name, word.label): word for name in names for word in words}
    gaps = [
        Gap(*cell, word.pinyin * is_hanzi(word.label), have, rejected[cell], takes - have)
        for cell, word in plan.items()
        if (have := stored[cell]) < takes
    ]
    unknown = sum(count for (speaker, _), count in stored.items() if not speaker)
    return Coverage(
        words=[word.label for word in words],
        speakers=names,
        takes=takes,
        speakers_to_find=to_find,
        planned=(len(names) + to_find) * len(words) * takes,
        missing=sum(gap.missing for gap in gaps) + to_find * len(words) * takes,
        gaps=gaps,
        unknown_speaker=unknown,
        outside_plan=sum(count for cell, count in stored.items() if cell not in plan) - unknown,
    )


def _tally(data: Dataset, words: list[Word]) -> tuple[_Counts, _Counts]:
    """Stored and rejected takes. Copies of one recording are one take."""
    spellings = Spellings(words)
    takes = connected(len(data), identical(Clips(data))).tolist() if len(data) else []
    clips = set(zip(data.column("speaker"), data.column("label"), takes, strict=True))
    stored = [(speaker, label) for speaker, label, _ in clips]
    rejected = [(rejection.speaker, rejection.label) for rejection in data.rejected]
    found = {label: spellings.matches(label) for _, label in {*stored, *rejected} if label}
    meant = {label: matches[0] for label, matches in found.items() if len(matches) == 1}
    code = data.roster.code
    return (
        Counter((speaker and code(speaker), meant.get(label)) for speaker, label in stored),
        Counter((speaker and code(speaker), meant.get(label or "")) for speaker, label in rejected),
    )


def _named(speakers: Path | Iterable[str], data: Dataset | None) -> list[str]:
    """`S01` in a plan is the dataset's `s1`, and so is any alias of theirs."""
    if isinstance(speakers, Path):
        speakers = [row.cells["speaker"] for row in read_column(speakers, _SPEAKERS)]
    typed = list(filter(None, (name.strip() for name in speakers)))
    roster = Roster([]) if data is None else data.roster
    if data is not None:
        withdrawn = Withdrawn(Edits.read(data.path).withdrawals, roster)
        if left := list(filter(withdrawn.includes, typed)):
            logger.warning("Left out, since they have withdrawn: %s", listing(left, 20))
        typed = [name for name in typed if name not in left]
    if len(roster) and (new := [name for name in typed if not roster.find(name)]):
        logger.info("Not in the dataset yet: %s", listing(new, 20))
    return list(dict.fromkeys(roster.enrol(name).code for name in typed))
