"""Finding clips that show the same frames: the same bytes, or a copy that was altered."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lipdata.clip import Clip
from lipdata.progress import progress_bar
from lipdata.splits.clips import Clips
from lipdata.splits.grouping import NO_PAIRS, Pairs, sharing
from lipdata.splits.likeness import Take, shift_of_copy
from lipdata.splits.lookup import Lookup
from lipdata.store import motion
from lipdata.store.columns import Numbers

MOST_FALSE_LEADS = 30_000
"""The search ends after this many pairs have proved different on a second look."""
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
    """The same span of the same bytes."""
    spans = (np.nan_to_num(seconds, nan=-1) for seconds in clips.span)
    keys = np.stack([clips.recording, *spans], axis=1)
    return sharing(np.unique(keys, axis=0, return_inverse=True)[1])


def find_duplicates(clips: Clips, across: Numbers | None = None) -> Duplicates:
    """With `across`, altered copies are sought only between clips whose codes differ."""
    exact = identical(clips)
    candidates, obstacles = _candidates(clips, exact[:, 1], across)
    same, partial, unseen = _confirmed(clips, candidates)
    if unseen:
        obstacles.append(f"so many clips look alike that the {unseen} least likely pairs were left")
    return Duplicates(np.concatenate([exact, same]), partial, "; ".join(obstacles) or None)


def _candidates(clips: Clips, known: Numbers, across: Numbers | None) -> tuple[Pairs, list[str]]:
    prints = motion.decode(clips.read("motion"))
    width, height = (column.to_numpy() for column in clips.read("camera").flatten()[:2])
    is_moving = prints.words.any(axis=1)
    rows = np.setdiff1d(np.flatnonzero(is_moving), known)
    apart = [clips.recording, *([] if across is None else [across])]
    alike = Lookup(prints, width * 2**16 + height, apart).candidates(rows)
    checksums = sharing(clips.read("crc32").to_numpy().astype(np.int64))
    checksums = checksums[np.diff(clips.recording[checksums])[:, 0] != 0]
    gaps = {"have no motion fingerprint": ~prints.known, "are still": prints.known & ~is_moving}
    obstacles = [f"{mask.sum()} clips {what}" for what, mask in gaps.items() if mask.any()]
    return np.concatenate([checksums, alike]), obstacles


def _confirmed(clips: Clips, candidates: Pairs) -> tuple[Pairs, Pairs, int]:
    """Copies, partial copies, and how many candidates were not looked at."""

    @lru_cache(maxsize=512)
    def read(row: int) -> tuple[Clip, Take]:
        data, position = clips.locate(row)
        clip = data[position]
        return clip, Take(clip, data.crop.margin)

    same, partial, false_leads = [], [], 0
    with progress_bar(len(candidates), "Comparing", "pair", transient=True) as bar:
        for pair in candidates:
            (one, our_take), (other, their_take) = map(read, pair.tolist())
            shift = shift_of_copy(our_take, their_take)
            if shift is None:
                false_leads += 1
            elif _is_one_word(one, other, shift):
                same.append(pair)
            else:
                partial.append(pair)
            bar.update()
            if false_leads == MOST_FALSE_LEADS:
                break
    unseen = len(candidates) - len(same) - len(partial) - false_leads
    return np.vstack([NO_PAIRS, *same]), np.vstack([NO_PAIRS, *partial]), unseen


def _is_one_word(one: Clip, other: Clip, shift: int) -> bool:
    """Rather than neighbours in a sentence, whose windows hold much the same frames."""
    if one.label == other.label:
        return True
    if one.word and other.word and one.start is not None and other.start is not None:
        ours, theirs = {frame + shift for frame in range(*one.word)}, set(range(*other.word))
        return 2 * len(ours & theirs) > len(ours | theirs)
    return abs(shift - (other.length - one.length) / 2) <= _FEW_FRAMES
