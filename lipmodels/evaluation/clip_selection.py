"""Which clips `evaluate` scores, and what they have in common with those that trained the run."""

import logging
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lipdata.errors import DatasetError, quoted
from lipdata.settings import EXTERNAL
from lipdata.store.dataset import Dataset
from lipdata.store.split_files import DECLARED, openable_names
from lipmodels.runs import Run, RunClips

logger = logging.getLogger(__name__)


class Choice(NamedTuple):
    clips: Dataset
    words: str
    """What they are, for the user."""
    side: str
    """What their score is stored as."""


def under_split(dataset: str | Path | Dataset, run: Run, split_name: str | None) -> Dataset:
    """By default the split that the run trained under: another fold's test clips trained it."""
    data = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
    names = [*data.split_names, *openable_names(data.path, run.split_name or DECLARED)]
    own = run.split_name if run.split_name in names else None
    return data.using(split_name or own) if split_name or own else data


def require_fitting_crop(data: Dataset, run: Run, folder: Path, strict: bool = True) -> None:
    """The margin may differ, since it is cut off, unless resizing made it. Where another tool
    made either side's crops, their settings cannot be matched, so only another size is refused."""
    expected = run.crop if run.crop.precropped else replace(run.crop, margin=data.crop.margin)
    if not (changed := data.crop.differences(expected)):
        return
    is_external = EXTERNAL in (data.crop.landmarker, run.crop.landmarker)
    if data.crop.size != run.crop.size or (strict and not is_external):
        raise DatasetError(
            f"{data.path} is not cropped as {folder} expects: its {changed}. "
            "Prepare it with the run's settings."
        )
    logger.warning(
        "%s learnt from other crops (%s) than those of %s (%s), which may cost accuracy.",
        *(folder, run.crop, data.path, data.crop),
    )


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
    """The clips that chose the epoch are no test, so they are only ever scored as validation."""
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
    """Names are compared only within `data`, since two datasets may both have an `s1`."""
    trained, scored = set(among(data, own.learnt).column("speaker")), set(part.column("speaker"))
    if not trained:
        return None
    if (trained & scored) - {None} or "shared_speaker" in run.leaks:
        return True
    if None in trained | scored:
        return run.speaker_dependent or None
    return False
