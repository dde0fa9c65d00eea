"""Finding clips that show the same frames: the same bytes, or a copy that was altered."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lipdata.arrays import Mask
from lipdata.clip import Clip
from lipdata.dedup import fingerprint
from lipdata.dedup.candidates import LIKELY, Lookup
from lipdata.dedup.comparison import ComparedClip, shift_of_copy
from lipdata.errors import DatasetError
from lipdata.progress import progress_bar
from lipdata.splits.clips import Clips
from lipdata.splits.grouping import NO_PAIRS, Pairs, connected, sharing
from lipdata.store.columns import Numbers

MOST_FALSE_LEADS, _MOST_LONG_SHOTS = 60_000, 10_000
"""The search ends once so many pairs have proved different: sooner, if no likely one is left."""
_FEW_FRAMES = 5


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


def identical(clips: Clips) -> Pairs:
    """The same span of the same bytes, or two timings of one take."""
    spans = (np.nan_to_num(seconds, nan=-1) for seconds in clips.span)
    keys = np.stack([clips.recording, *spans], axis=1)
    start, end = clips.span
    order = np.lexsort((start + end, clips.recording))
    neighbours = np.stack([order[:-1], order[1:]], axis=1)
    shared = end[neighbours].min(axis=1) - start[neighbours].max(axis=1)
    together = end[neighbours].max(axis=1) - start[neighbours].min(axis=1)
    retimed = (2 * shared > together) & (np.diff(clips.recording[neighbours])[:, 0] == 0)
    equal = sharing(np.unique(keys, axis=0, return_inverse=True)[1])
    return sharing(connected(len(clips), equal, neighbours[retimed]))


def find_duplicates(
    clips: Clips,
    across: Numbers | None = None,
    of: Mask | None = None,
    most_pairs: int | None = None,
) -> Duplicates:
    """Altered copies may be sought only `of` some clips, or between differing codes of `across`."""
    exact = identical(clips)
    wanted = np.ones(len(clips), bool) if of is None else of.copy()
    wanted[exact[wanted[exact[:, 1]], 0]] = True  # the first of identical clips stands for all
    candidates, likely, obstacles = _candidates(clips, exact[:, 1], across, wanted)
    same, partial, unseen = _confirmed(clips, candidates[:most_pairs], likely)
    return Duplicates(np.concatenate([exact, same]), partial, "; ".join(obstacles + unseen) or None)


def _candidates(
    clips: Clips, known: Numbers, across: Numbers | None, wanted: Mask
) -> tuple[Pairs, int, list[str]]:
    """Pairs in order of likelihood; how many of them are likely; and what was not searched."""
    prints = fingerprint.decode(clips.read("motion"))
    frames = np.column_stack(clips.read("camera").flatten()[:2])
    is_moving = prints.words.any(axis=1)
    rows = np.setdiff1d(np.flatnonzero(is_moving), known)
    apart = [clips.recording, *([] if across is None else [across])]
    alike, distances = Lookup(prints, frames, apart).candidates(rows, wanted)
    checksums = sharing(clips.read("crc32").to_numpy().astype(np.int64))
    checksums = checksums[np.diff(clips.recording[checksums])[:, 0] != 0]
    gaps = {"have no motion fingerprint": ~prints.known, "are still": prints.known & ~is_moving}
    obstacles = [f"{mask.sum()} clips {what}" for what, mask in gaps.items() if mask.any()]
    likely = len(checksums) + int(np.count_nonzero(distances < LIKELY))
    return np.concatenate([checksums, alike]), likely, obstacles


def _confirmed(clips: Clips, candidates: Pairs, likely: int) -> tuple[Pairs, Pairs, list[str]]:
    """Copies, partial copies, and what could not be looked at."""

    @lru_cache(maxsize=512)
    def read(row: int) -> tuple[Clip, ComparedClip]:
        data, position = clips.locate(row)
        clip = data[position]
        return clip, ComparedClip(clip, data.crop.margin)

    same: list[Pairs] = []
    partial: list[Pairs] = []
    false_leads = unreadable = 0
    expected = min(len(candidates), max(likely, _MOST_LONG_SHOTS))
    with progress_bar(expected, "Comparing", "pair", transient=True) as bar:
        for number, pair in enumerate(candidates):
            if false_leads >= (MOST_FALSE_LEADS if number < likely else _MOST_LONG_SHOTS):
                break
            bar.update()
            try:
                (one, our_take), (other, their_take) = map(read, pair.tolist())
            except DatasetError:
                unreadable += 1
                continue
            if (shift := shift_of_copy(our_take, their_take)) is None:
                false_leads += 1
            else:
                (same if _is_one_word(one, other, shift) else partial).append(pair)
    gaps = {
        "could not be read (run `lipdata verify`)": unreadable,
        "got no second look": likely - len(same) - len(partial) - false_leads - unreadable,
    }
    obstacles = [f"{count} similar pairs {what}" for what, count in gaps.items() if count > 0]
    return np.vstack([NO_PAIRS, *same]), np.vstack([NO_PAIRS, *partial]), obstacles


def _is_one_word(one: Clip, other: Clip, shift: int) -> bool:
    """Rather than neighbours in a sentence, whose windows hold much the same frames."""
    if one.label == other.label:
        return True
    if one.word and other.word and one.start is not None and other.start is not None:
        ours, theirs = {frame + shift for frame in range(*one.word)}, set(range(*other.word))
        return 2 * len(ours & theirs) > len(ours | theirs)
    return abs(shift - (other.length - one.length) / 2) <= _FEW_FRAMES
