"""How well two fingerprints' movements agree, for many pairs at once."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from lipdata.arrays import Floats
from lipdata.dedup.fingerprint import BITS, movement
from lipdata.splits.grouping import Pairs
from lipdata.store.columns import Numbers

MOST_SHIFT = 8
"""A copy may be early or late by this many frames."""
_PAIRS_AT_ONCE = 2048
"""The arrays for this many pairs stay in the processor's cache."""


def overlap(frames: int, others: int, shift: int) -> tuple[slice, slice]:
    """The frames that two clips share, if frame n of the first is n + shift of the other."""
    first, stop = max(0, -shift), min(frames, others - shift)
    return slice(first, stop), slice(first + shift, stop + shift)


def motion_agreement(words: NDArray[np.uint32], pairs: Pairs) -> Floats:
    """Each pair's score at its best shift: 1 for the same motion, and about 0.2 for unrelated.

    `pairs` are rows of `words`. Frames with more movement weigh more.
    """
    words = np.ascontiguousarray(words.T)
    signs, weights = words & np.uint32(2**BITS - 1), movement(words)
    overlaps, shared = _overlaps(len(words))
    norms = np.sqrt(shared @ weights**2)
    best = np.empty(len(pairs), np.float32)
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        one, other = np.ascontiguousarray(pairs[part].T)
        our_signs, our_weights, our_norms = (_of(one, each) for each in (signs, weights, norms))
        their_signs, their_weights, their_norms = (_of(other, a) for a in (signs, weights, norms))
        scores = np.empty((len(overlaps), len(one)), np.float32)
        for score, (ours, theirs) in zip(scores, overlaps, strict=True):
            unlike = np.bitwise_count(our_signs[ours] ^ their_signs[theirs]).view(np.int8)
            alike = (BITS // 2 - unlike).astype(np.float32)
            alike *= our_weights[ours]
            np.einsum("tp,tp->p", alike, their_weights[theirs], out=score)
        # The other clip's shared frames at one shift are the first clip's at the opposite shift.
        scores /= np.maximum(our_norms * their_norms[::-1], 1)
        best[part] = scores.max(axis=0) / (BITS // 2)
    return best


def _of(clips: Numbers, values: Floats) -> Floats:
    """Columns of `values`. The mode only spares a slow check of the bounds."""
    return values.take(clips, axis=1, mode="clip")


@cache
def _overlaps(frames: int) -> tuple[list[tuple[slice, slice]], Floats]:
    """For each shift, the frames that two clips share, and the first clip's as a mask."""
    reach = min(MOST_SHIFT, frames // 3)
    overlaps = [overlap(frames, frames, shift) for shift in range(-reach, reach + 1)]
    masks = [np.eye(frames, dtype=np.float32)[ours].sum(axis=0) for ours, _ in overlaps]
    return overlaps, np.stack(masks)
