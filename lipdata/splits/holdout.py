"""Which clips train a model and which watch its progress. A test side is never touched."""

from collections.abc import Container
from itertools import product
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Mask
from lipdata.dedup.duplicates import find_duplicates
from lipdata.errors import DatasetError
from lipdata.splits.assignment import Assignment
from lipdata.splits.balancing import deal
from lipdata.splits.clips import NONE, Clips
from lipdata.splits.grouping import connected, inseparable, people, sharing
from lipdata.store.columns import Numbers
from lipdata.store.dataset import Dataset
from lipdata.validation.leak_checks import is_speaker_dependent

_SHARES = (9, 1)


class Parts(NamedTuple):
    train: Dataset
    validation: Dataset
    method: str
    """How the clips were divided, in words for the user and for the run's record."""
    speaker_dependent: bool


def hold_out(data: Dataset, seed: int, learnt: Container[str] = ()) -> Parts:
    """The split's `val` side if it has one, or else a tenth of the training clips.

    Where it can, it holds out no clip whose footprint is in `learnt`, which a model has seen.
    """
    pool = data.split("train") if data.splits else data
    unassigned = data.table("split")[0].null_count if data.splits else 0
    left_out = f"; {unassigned} clips that have no split are left out" if unassigned else ""
    if "val" in data.splits:
        clips = Clips(data)
        dependent = is_speaker_dependent(clips, Assignment.in_use(clips))
        return Parts(pool, data.split("val"), f"the dataset's val split{left_out}", dependent)
    if not len(pool):
        raise _too_few(pool)
    clips = Clips(pool)
    duplicates = find_duplicates(clips).pairs
    recordings = inseparable(clips, "clip", duplicates)
    speakers = people(clips, Assignment.in_use(clips).groups)
    reason = "speakers are not all known" if NONE in speakers else "there are too few speakers"
    caveat = f"since {reason}, so scores on it are speaker-dependent"
    ways = {
        "by speaker": connected(len(clips), sharing(recordings), sharing(speakers)),
        f"by recording {caveat}": recordings,
        f"by clip {caveat}": inseparable(clips, "span", duplicates),
    }
    is_learnt = np.array([mark in learnt for mark in pool.footprints()]) if learnt else None
    choices = list(ways.items())[NONE in speakers :]
    for kept, (method, groups) in product([is_learnt, None] if learnt else [None], choices):
        free = groups if kept is None else np.where(np.isin(groups, groups[kept]), NONE, groups)
        held = _held(free, clips.label.codes, seed)
        if held is not None:
            train, validation = (pool.take(np.flatnonzero(mask)) for mask in (~held, held))
            return Parts(train, validation, f"held out {method}{left_out}", method != "by speaker")
    raise _too_few(pool)


def _too_few(pool: Dataset) -> DatasetError:
    return DatasetError(
        f"{pool.path} has too few different clips to hold any out: {len(pool)}. "
        "Training needs at least two of some word."
    )


def _held(groups: Numbers, labels: Numbers, seed: int) -> Mask | None:
    """None unless whole groups can be spared, leaving every word something to train on."""
    held = (
        deal(groups, labels, np.where(groups == NONE, 0, NONE), _SHARES, seed, first_trains=True)
        == 1
    )
    usable = 0 < 2 * held.sum() <= len(held) and np.isin(labels[held], labels[~held]).all()
    return held if usable else None
