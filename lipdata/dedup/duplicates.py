"""Finding clips that show the same frames: the same bytes, or a copy that was altered."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from threadpoolctl import threadpool_limits

from lipdata.arrays import Mask
from lipdata.clip import Clip
from lipdata.dedup import fingerprint
from lipdata.dedup.candidates import LIKELY, Candidates, find_candidates
from lipdata.dedup.comparison import Comparison, compare
from lipdata.dedup.footage import Footage
from lipdata.errors import DatasetError, quoted
from lipdata.progress import progress_bar
from lipdata.splits.clips import Clips
from lipdata.splits.grouping import NO_PAIRS, Pairs, connected, sharing
from lipdata.store.columns import Numbers

MOST_FALSE_LEADS, _MOST_LONG_SHOTS = 100_000, 10_000
"""The search ends after this many pairs prove different. The second applies to unlikely pairs."""
_FEW_FRAMES = 5


@dataclass(frozen=True)
class Duplicates:
    same: Pairs
    """Copies of one clip."""
    partial: Pairs
    """Different words of one recording and its copy, whose windows share frames."""
    obstacle: str | None
    """Why some clips were not searched for altered copies."""
    suspected: Pairs = field(default_factory=NO_PAIRS.copy)
    """Clips that are unusually alike, although their frames do not show them to be copies."""

    @property
    def pairs(self) -> Pairs:
        """The pairs that a split keeps on one side. That is harmless if a suspicion is wrong."""
        return np.concatenate([self.same, self.partial, self.suspected])


def identical(clips: Clips) -> Pairs:
    """The same span of the same bytes, or two timings of one take."""
    start, end = clips.span
    order = np.lexsort((end, start, start + end, clips.recording))
    neighbours = np.stack([order[:-1], order[1:]], axis=1)
    shared = end[neighbours].min(axis=1) - start[neighbours].max(axis=1)
    together = end[neighbours].max(axis=1) - start[neighbours].min(axis=1)
    is_equal = np.logical_and(
        *(np.equal(*np.nan_to_num(t, nan=-1)[neighbours.T]) for t in clips.span)
    )
    is_one_file = np.equal(*clips.recording[neighbours.T])
    is_same = is_one_file & (is_equal | (2 * shared > together))
    return sharing(connected(len(clips), neighbours[is_same]))


def find_duplicates(
    clips: Clips,
    across: Numbers | None = None,
    of: Mask | None = None,
    most_pairs: int | None = None,
) -> Duplicates:
    """Altered copies may be sought only `of` some clips, or between differing codes of `across`."""
    exact = identical(clips)
    wanted = np.ones(len(clips), bool) if of is None else of.copy()
    wanted[exact[wanted[exact[:, 1]], 0]] = True  # The first of identical clips stands for all.
    # On these small matrices BLAS's threads only wait for each other, the longer on a busy machine.
    with threadpool_limits(1):
        candidates, obstacles = _candidates(clips, exact[:, 1], across, wanted)
        found = _compared(clips, candidates, most_pairs)
    obstacle = "; ".join(filter(None, [*obstacles, found.obstacle])) or None
    return replace(found, same=np.concatenate([exact, found.same]), obstacle=obstacle)


def _candidates(
    clips: Clips, known: Numbers, across: Numbers | None, wanted: Mask
) -> tuple[Candidates, list[str]]:
    """Returns the pairs to compare, and what was not searched."""
    prints = fingerprint.decode(clips.read("motion"))
    frames = np.column_stack(clips.read("camera").flatten()[:2])
    is_moving = prints.words.any(axis=1)
    rows = np.setdiff1d(np.flatnonzero(is_moving), known, assume_unique=True)
    apart = [clips.recording, *([] if across is None else [across])]
    alike = find_candidates(prints, frames, apart, rows, wanted)
    checksums = sharing(clips.read("crc32").to_numpy().astype(np.int64))
    checksums = checksums[np.diff(clips.recording[checksums])[:, 0] != 0]
    equal = Candidates(checksums, np.zeros(len(checksums), bool), np.zeros(len(checksums)))
    gaps = {"have no motion fingerprint": ~prints.known, "are still": prints.known & ~is_moving}
    obstacles = [f"{mask.sum()} clips {what}" for what, mask in gaps.items() if mask.any()]
    return Candidates.joined([equal, alike]), obstacles


def _compared(clips: Clips, candidates: Candidates, most_pairs: int | None) -> Duplicates:
    """Compare the frames of the likeliest pairs, until too many have proved different."""
    same: list[Pairs] = []
    partial: list[Pairs] = []
    suspects: list[tuple[float, list[int]]] = []
    done = false_leads = unreadable = 0
    likely = int(np.count_nonzero(candidates.distances < LIKELY))
    total = len(candidates.pairs[:most_pairs])
    expected = min(total, max(likely, _MOST_LONG_SHOTS))
    with progress_bar(expected, "Comparing", "pair", transient=True) as bar:
        while done < total:
            end, limit = (likely, MOST_FALSE_LEADS) if done < likely else (total, _MOST_LONG_SHOTS)
            # The limit cannot be passed within this batch, so it may be compared in any order.
            if (stop := min(end, total, done + limit - false_leads)) <= done:
                break
            for pair, result, is_one_word in _comparisons(clips, candidates, done, stop):
                bar.update()
                if result is None:
                    unreadable += 1
                elif result.is_copy:
                    (same if is_one_word else partial).append(pair)
                else:
                    false_leads += 1
                    suspects += [(result.suspicion, pair.tolist())] if result.suspicion else []
            done = stop
    verify = " and ".join(f"`lipdata verify {quoted(data.path)}`" for data in clips.datasets)
    gaps = {
        f"could not be read (run {verify})": unreadable,
        "were not compared": likely - done,
    }
    obstacles = [f"{count} similar pairs {what}" for what, count in gaps.items() if count > 0]
    copies, overlapping = np.vstack([NO_PAIRS, *same]), np.vstack([NO_PAIRS, *partial])
    suspected = _closest_suspects(suspects, connected(len(clips), copies, overlapping))
    return Duplicates(copies, overlapping, "; ".join(obstacles), suspected)


def _comparisons(
    clips: Clips, candidates: Candidates, start: int, stop: int
) -> Iterator[tuple[Pairs, Comparison | None, bool]]:
    """Each pair, its comparison if both clips can be read, and whether it is a copy of one word.

    Pairs that share clips follow each other, so that most clips are read once.
    """

    @lru_cache(maxsize=256)
    def read(row: int, mirrored: bool) -> Footage:
        data, position = clips.locate(row)
        return Footage(data[position], data.crop.margin, mirrored)

    pairs, mirrored = candidates.pairs[start:stop], candidates.mirrored[start:stop]
    rows, ends = np.unique(pairs.ravel(), return_inverse=True)
    cluster = connected(len(rows), ends.reshape(-1, 2))[ends[::2]]
    for number in np.lexsort((pairs[:, 0], cluster)):
        first, second = pairs[number].tolist()
        try:
            one, other = read(first, False), read(second, bool(mirrored[number]))
        except DatasetError:
            yield pairs[number], None, False
            continue
        result = compare(one, other)
        is_one_word = result.is_copy and _is_one_word(one.clip, other.clip, result.shift)
        yield pairs[number], result, is_one_word


def _closest_suspects(suspects: list[tuple[float, list[int]]], take: Numbers) -> Pairs:
    """The pairs whose takes are each other's closest suspect.

    A clip that resembles many others shows how its speaker repeats a word. Keeping all such pairs
    would tie those takes into one chain, which a split could not divide.
    """
    seen, closest = set[int](), []
    for _, pair in sorted(suspects, reverse=True):
        takes = set(take[pair].tolist())
        if len(takes) == 2:
            if seen.isdisjoint(takes):
                closest.append(pair)
            seen |= takes
    return np.vstack([NO_PAIRS, *closest])


def _is_one_word(one: Clip, other: Clip, shift: int) -> bool:
    """False for neighbouring words of a sentence, whose windows hold much the same frames."""
    if one.label == other.label:
        return True
    if one.word and other.word and one.start is not None and other.start is not None:
        ours, theirs = {frame + shift for frame in range(*one.word)}, set(range(*other.word))
        return 2 * len(ours & theirs) > len(ours | theirs)
    return abs(shift - (other.length - one.length) / 2) <= _FEW_FRAMES
