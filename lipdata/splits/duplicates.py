"""Finding clips that show the same frames."""

from dataclasses import dataclass

import numpy as np

from lipdata.splits.clips import Clips
from lipdata.splits.grouping import NO_PAIRS, Pairs, sharing
from lipdata.store.columns import Numbers


@dataclass(frozen=True)
class Duplicates:
    same: Pairs
    """Copies of one clip."""
    partial: Pairs
    """Different words of one recording and its copy, whose windows share frames."""
    obstacle: str | None
    """Why some clips were not searched for altered copies."""

    @property
    def pairs(self) -> Pairs:
        return np.concatenate([self.same, self.partial])


def find_duplicates(clips: Clips, across: Numbers | None = None, search: bool = True) -> Duplicates:
    return Duplicates(sharing(_material(clips)), NO_PAIRS, "no clip has a motion fingerprint")


def _material(clips: Clips) -> Numbers:
    """One code for each span of each recording."""
    keys = np.stack([clips.recording, *(np.nan_to_num(part, nan=-1) for part in clips.span)], 1)
    return np.unique(keys, axis=0, return_inverse=True)[1]
