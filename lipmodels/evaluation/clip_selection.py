"""Which clips `evaluate` scores, and what they have in common with those that trained the run."""

import logging
from collections.abc import Container
from typing import NamedTuple

from lipdata.errors import DatasetError
from lipdata.store.dataset import Dataset
from lipdata.store.split_files import DECLARED
from lipmodels.runs import Run, RunClips

logger = logging.getLogger(__name__)


class Choice(NamedTuple):
    clips: Dataset
    words: str
    """What they are, for the user."""


def under_split(data: Dataset, run: Run, split_name: str | None) -> Dataset:
    """By default the split that the run trained under: another fold's test clips trained it."""
    own = run.split_name if run.split_name in data.split_names else None
    return data.using(split_name or own)


def choose(data: Dataset, split: str, own: RunClips) -> Choice:
    if split in data.splits:
        named = "" if data.split_name == DECLARED else f" of {data.split_name}"
        return Choice(data.split(split), f"the {split} split{named}")
    if split == "all":
        return Choice(data, "all clips")
    if split in ("train", "val"):
        marks = set((own.train if split == "train" else own.validation).values())
        return Choice(among(data, marks), f"the run's own {split} clips")
    if split == "test" and not data.splits:
        logger.info(
            "%s has no splits, so the clips that the run did not train on are scored.", data.path
        )
        return Choice(among(data, own.learnt, wanted=False), "the clips not trained on")
    known = dict.fromkeys(["train", "val", *(data.splits or ["test"]), "all"])
    raise DatasetError(f"{data.path} has no split called {split!r}. Use {', '.join(known)}.")


def among(data: Dataset, footprints: Container[str], wanted: bool = True) -> Dataset:
    marks = enumerate(data.footprints())
    return data.take([position for position, mark in marks if (mark in footprints) == wanted])


def rejected_inputs(data: Dataset, part: Dataset, split: str) -> int:
    """How many inputs would have been in `part`, had `prepare` made clips of them."""
    rejected = data.rejected_rows()
    if not rejected or len(part) == len(data):
        return len(rejected)
    if data.split_name == DECLARED:
        return sum(row["split"] == split for row in rejected)
    others = among(data, set(part.footprints()), wanted=False)
    only_here = set(part.column("speaker")) - {*others.column("speaker"), None}
    return sum(row["speaker"] in only_here for row in rejected)


def shares_speakers(data: Dataset, part: Dataset, run: Run, own: RunClips) -> bool | None:
    """Names are compared only within `data`, since two datasets may both have an `s1`."""
    trained, scored = set(among(data, own.learnt).column("speaker")), set(part.column("speaker"))
    if not trained:
        return None
    if (trained & scored) - {None} or "shared_speaker" in run.leaks:
        return True
    if None in trained | scored:
        return run.speaker_dependent or None
    return False
