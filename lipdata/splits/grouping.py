"""Which clips belong together, and so on one side."""

from collections.abc import Iterator

import numpy as np

from lipdata.arrays import Mask
from lipdata.settings import FPS
from lipdata.splits.clips import NONE, Clips
from lipdata.store.columns import Numbers

Pairs = Numbers
"""(N, 2): the rows of two clips."""
NO_PAIRS: Pairs = np.empty((0, 2), np.int64)


def sharing(codes: Numbers) -> Pairs:
    """Links each clip to the first that has its code."""
    rows = np.flatnonzero(codes != NONE)
    _, first, which = np.unique(codes[rows], return_index=True, return_inverse=True)
    pairs = np.stack([rows[first][which], rows], axis=1)
    return pairs[pairs[:, 0] != pairs[:, 1]]


def connected(count: int, *links: Pairs) -> Numbers:
    """For each of `count` rows, the lowest row that the links lead to."""
    one, other = np.concatenate([NO_PAIRS, *links]).T
    roots = np.arange(count)
    while (roots[one] != roots[other]).any():
        ends = roots[one], roots[other]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return roots


def members(codes: Numbers, rows: Numbers) -> Iterator[Numbers]:
    """`rows`, divided by their codes."""
    ordered = rows[np.argsort(codes[rows], kind="stable")]
    if len(ordered):
        yield from np.split(ordered, np.flatnonzero(np.diff(codes[ordered])) + 1)


def part_range(groups: Numbers, lowest: Numbers, highest: Numbers) -> tuple[Numbers, Numbers]:
    """For each clip, the lowest and highest part that any clip of its group has, or `NONE`."""
    rows = np.flatnonzero((groups != NONE) & (highest != NONE))
    size = groups.max(initial=0) + 2  # The spare last entry is for clips without a group.
    high = np.full(size, NONE)
    np.maximum.at(high, groups[rows], highest[rows])
    low = high.copy()
    np.minimum.at(low, groups[rows], lowest[rows])
    return low[groups], high[groups]


def straddling(groups: Numbers, parts: Numbers) -> Numbers:
    """The assigned clips whose group is in more than one part."""
    low, high = part_range(groups, parts, parts)
    return np.flatnonzero((low != high) & (parts != NONE))


def majority_parts(groups: Numbers, parts: Numbers) -> Numbers:
    """`parts`, with each group moved to where most of it is. A tie goes towards `train`."""
    gathered = parts.copy()
    for rows in members(groups, straddling(groups, parts)):
        gathered[rows] = np.bincount(parts[rows]).argmax()
    return gathered


class Spans:
    """The frames of its recording that each clip shows or was cut for.

    The recordings are laid end to end, so that one sort finds the overlaps in all of them.
    """

    def __init__(self, clips: Clips) -> None:
        first = clips.read("first_frame").to_numpy()
        start, end = (np.round(seconds * FPS) for seconds in clips.span)
        start = np.fmin(first, start).astype(np.int64)
        stop = np.fmax(first + clips.read("length").to_numpy(), end).astype(np.int64)
        # Clips of release 0.1 count from the first picture, so all clips are counted from there.
        late = np.round(clips.read("picture_start").fill_null(0).to_numpy() * FPS).astype(np.int64)
        start, stop = start - late, stop - late
        offset = clips.recording * (stop.max(initial=0) - start.min(initial=0) + 1)
        self._order = np.argsort(offset + start, kind="stable")
        self._start, self._stop = (offset + start)[self._order], (offset + stop)[self._order]

    def overlaps(self, earlier: Mask | None = None) -> Pairs:
        """Pairs each clip with one of `earlier` (a mask) that begins before it and reaches it."""
        chosen = True if earlier is None else earlier[self._order]
        stops = np.where(chosen, self._stop, np.iinfo(np.int64).min)
        reach = np.maximum.accumulate(stops)
        reaching = np.maximum.accumulate(np.where(stops == reach, np.arange(len(stops)), 0))
        later = np.flatnonzero(self._start[1:] < reach[:-1]) + 1
        return self._order[np.stack([reaching[later - 1], later], axis=1)]


def inseparable(clips: Clips, by: str, duplicates: Pairs) -> Numbers:
    """Groups of clips that are copies or share a recording; by `span`, that share frames."""
    cut_together = Spans(clips).overlaps() if by == "span" else sharing(clips.recording)
    return connected(len(clips), cut_together, duplicates)


def people(clips: Clips, groups: Numbers) -> Numbers:
    """Who speaks in each clip, going by names and by the speaker groups given to the split."""
    joined = connected(len(clips), sharing(clips.person), sharing(groups))
    return np.where((clips.person == NONE) & (groups == NONE), NONE, joined)
