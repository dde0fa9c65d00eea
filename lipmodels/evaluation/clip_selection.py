"""Which clips `evaluate` scores, and what they have in common with those that trained the run."""

import logging
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipdata.errors import DatasetError, quoted
from lipdata.store.dataset import Dataset
from lipdata.store.split_files import DECLARED, openable_names
from lipmodels.boundaries import with_boundaries
from lipmodels.runs import Run, RunClips

logger = logging.getLogger(__name__)


class Choice(NamedTuple):
    clips: Dataset
    words: str
    """A description of the clips, for the user."""
    side: str
    """The side under which their score is stored."""


def under_split(dataset: str | Path | Dataset, run: Run, split_name: str | None) -> Dataset:
    """The dataset under a split. The default is the run's own, because the run may have trained
    on another fold's test clips."""
    data = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
    names = [*data.split_names, *openable_names(data.path, run.split_name or DECLARED)]
    own = run.split_name if run.split_name in names else None
    return data.using(split_name or own) if split_name or own else data


def choose(data: Dataset, split: str, own: RunClips) -> Choice:
    if split in data.splits:
        named = "" if data.split_name == DECLARED else f" of {data.split_name}"
        return Choice(data.split(split), f"the {split} split{named}", split)
    if split == "all":
        return Choice(data, "all clips", split)
    if split in ("train", "val"):
        marks = set((own.train if split == "train" else own.validation).values())
        return Choice(among(data, marks), f"the run's own {split} clips", split)
    if split == "test" and not data.splits:
        return _without_split(data, own)
    known = dict.fromkeys(["train", "val", *(data.splits or ["test"]), "all"])
    raise DatasetError(f"{data.path} has no split called {split!r}. Use {', '.join(known)}.")


def _without_split(data: Dataset, own: RunClips) -> Choice:
    """Choose the clips of a dataset that has no split. The run was tuned on its validation clips,
    so those never count as a test."""
    if unseen := among(data, own.learnt | set(own.validation.values()), wanted=False):
        logger.info("%s has no splits, so the clips that the run never saw are scored.", data.path)
        return Choice(unseen, "the clips that the run never saw", "test")
    logger.warning(
        "%s has no test side, so this is a validation score. For a test score, run "
        "`lipdata split %s` and train again.",
        *(data.path, quoted(data.path)),
    )
    return choose(data, "val", own)


def among(data: Dataset, footprints: Container[str], wanted: bool = True) -> Dataset:
    marks = enumerate(data.footprints())
    return data.take([position for position, mark in marks if (mark in footprints) == wanted])


def with_words(data: Dataset, labels: Container[str]) -> Dataset:
    return data.take([at for at, label in enumerate(data.column("label")) if label in labels])


def run_sides(data: Dataset, run: Run, own: RunClips) -> tuple[Dataset, Dataset, Dataset]:
    """Of the clips that the run can read, its training clips, its validation clips, and all that
    it did not train on. Imported weights have none of their own, so the dataset's sides serve."""
    data = with_words(data, set(run.labels))
    data = with_boundaries(data) if run.word_boundaries and data else data
    train, validation = set(own.train.values()), set(own.validation.values())
    if run.imported:
        sides = list(zip(data.footprints(), data.column("split"), strict=True))
        train, validation = ({mark for mark, side in sides if side == s} for s in ("train", "val"))
    return among(data, train), among(data, validation), among(data, train | own.learnt, False)


def evenly(data: Dataset, count: int) -> Dataset:
    """At most `count` clips, with the same number of each word as far as it has them."""
    if len(data) <= count:
        return data
    order = np.random.default_rng(0).permutation(len(data))
    words = np.array(data.column("label"))[order]
    by_word = np.argsort(words, kind="stable")
    turns = np.arange(len(data)) - np.searchsorted(words[by_word], words[by_word])
    return data.take(np.sort(order[by_word[np.lexsort((by_word, turns))[:count]]]))


def rejected_inputs(data: Dataset, part: Dataset, split: str) -> int:
    """How many inputs would have been in `part`, had `prepare` made clips of them."""
    rejected = data.rejected_rows()
    if not rejected or len(part) == len(data):
        return len(rejected)
    if data.split_name == DECLARED:
        return sum(row["declared"] == split for row in rejected)
    others = among(data, set(part.footprints()), wanted=False)
    only_here = set(part.column("speaker")) - {*others.column("speaker"), None}
    return sum(row["speaker"] in only_here for row in rejected)


def shares_speakers(data: Dataset, part: Dataset, run: Run, own: RunClips) -> bool | None:
    """Whether the run trained on a speaker of `part`. Names are compared only within `data`, since
    two datasets may both have an `s1`."""
    trained, scored = set(among(data, own.learnt).column("speaker")), set(part.column("speaker"))
    if not trained:
        return None
    if (trained & scored) - {None} or "shared_speaker" in run.leaks:
        return True
    if None in trained | scored:
        return run.speaker_dependent or None
    return False
