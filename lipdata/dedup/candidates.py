"""Pairs of clips that may be copies, from their fingerprints and without comparing all pairs.

Several random trees each divide the clips into small cells by their look, which is the mean
picture of the mouth. Motion is compared only between a clip and its nearest neighbours in a cell.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lipdata.arrays import Floats, Mask
from lipdata.dedup.fingerprint import BITS, Fingerprints, movement
from lipdata.progress import progress_bar
from lipdata.splits.grouping import NO_PAIRS, Pairs
from lipdata.store.columns import Numbers

MOST_SHIFT = 8
"""Frames by which a copy may be early or late."""
_TREES, _CELL, _NEIGHBOURS = 8, 512, 32
_PER_CLIP = 6
_LOOK_NOISE, _LOOK_LIMIT = 0.03, 0.35
_PLACE_NOISE, _PLACE_CAP = 0.01, 0.05
"""These are fractions of the landmarks' spread. The cap keeps a cropped copy a candidate."""
_WEIGHTS = (0.68, 0.06, 0.26)
"""The exponents of the differences in motion, look and place, whose product is the distance."""
_LEAST_AGREEMENT = 0.3
LIKELY, _POSSIBLE = 0.2, 0.25
"""The poorest copies measured lay within the first distance; the second allows for poorer."""
_DRIFT = 0.1
"""A shift in time may move the face's mean place by this fraction of the landmarks' spread."""


class Lookup:
    """`frames` has each clip's width and height. Clips that share a code in `apart` never pair."""

    def __init__(self, prints: Fingerprints, frames: Numbers, apart: list[Numbers]) -> None:
        self._prints, self._apart = prints, apart
        self._frame = frames @ np.array([2**16, 1], np.int32)
        self._face = ((prints.face + 0.5) / frames[:, [0, 1, 0]]).astype(np.float32)

    def candidates(self, rows: Numbers, wanted: Mask) -> tuple[Pairs, Floats]:
        """Pairs among `rows` that have a `wanted` clip, and their distances, likeliest first."""
        trees = _TREES if len(rows) > _CELL else 1
        chance = np.random.default_rng(0)
        cell_of = np.zeros((len(self._face), trees), np.int32)
        found, distances = [NO_PAIRS], [np.empty(0)]
        with progress_bar(trees * len(rows), "Seeking copies", "clip", transient=True) as bar:
            for tree in range(trees):
                for number, cell in enumerate(self._cells(rows, chance)):
                    cell_of[cell, tree] = number
                    bar.update(len(cell))
                    if not wanted[cell].any():
                        continue
                    pairs, look = self._neighbours(cell)
                    earlier = cell_of[pairs, :tree]
                    new = (earlier[:, 0] != earlier[:, 1]).all(axis=1) & wanted[pairs].any(axis=1)
                    pairs, distance = self._likely(pairs[new], look[new])
                    found.append(pairs)
                    distances.append(distance)
        return _best_of_each(np.concatenate(found), np.concatenate(distances))

    def _cells(self, rows: Numbers, chance: np.random.Generator) -> Iterator[Numbers]:
        """Halve along the line between two random clips, until the halves are small."""
        if len(rows) <= _CELL:
            yield from [rows] if len(rows) > 1 else []
            return
        look = self._prints.look[rows]
        one, other = look[chance.integers(len(rows), size=2)]
        cut = int(len(rows) * chance.uniform(0.35, 0.65))
        for half in np.split(np.argpartition(look @ (one - other), cut), [cut]):
            yield from self._cells(rows[half], chance)

    def _neighbours(self, cell: Numbers) -> tuple[Pairs, Floats]:
        look = self._prints.look[cell]
        lengths = (look**2).sum(axis=1)
        squares = lengths[:, None] + lengths - 2 * look @ look.T
        squares[self._ruled_out(cell)] = np.inf
        last = min(_NEIGHBOURS, len(cell)) - 1
        near = squares <= np.minimum(np.partition(squares, last)[:, last, None], _LOOK_LIMIT**2)
        one, other = np.nonzero(np.triu(near | near.T, 1))
        pairs = np.stack([cell[one], cell[other]], axis=1)
        return pairs, np.sqrt(np.maximum(squares[one, other], _LOOK_NOISE**2))

    def _ruled_out(self, cell: Numbers) -> Mask:
        """In frames of one size, a copy has the face in the same place."""
        x, y, spread = self._face[cell].T
        moved = (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2 > (_DRIFT * spread) ** 2
        ruled_out = moved & (self._frame[cell, None] == self._frame[cell])
        for codes in self._apart:
            ruled_out |= codes[cell, None] == codes[cell]
        return ruled_out

    def _likely(self, pairs: Pairs, look: Floats) -> tuple[Pairs, Floats]:
        agreement = _agreement(*(self._prints.words[rows] for rows in pairs.T))
        one, other = self._face[pairs.T]
        place = np.nan_to_num(np.linalg.norm((one - other)[:, :2], axis=1) / one[:, 2])
        terms = np.maximum(1 - agreement, 0), look, np.clip(place, _PLACE_NOISE, _PLACE_CAP)
        distance = np.prod(np.column_stack(terms) ** _WEIGHTS, axis=1)
        likely = (distance < _POSSIBLE) & (agreement > _LEAST_AGREEMENT)
        return _best_of_each(pairs[likely], distance[likely])


def _agreement(one: NDArray[np.uint32], other: NDArray[np.uint32]) -> Floats:
    """The score at the best shift, which is 1 for the same motion and about 0.2 for unrelated.

    Frames with more movement weigh more.
    """
    words = [np.ascontiguousarray(each.T) for each in (one, other)]
    weights = [movement(each) for each in words]
    squares = [each**2 for each in weights]
    signs = [each & np.uint32(2**BITS - 1) for each in words]
    frames, best = len(signs[0]), np.zeros(len(one), np.float32)
    reach = min(MOST_SHIFT, frames // 3)
    for shift in range(-reach, reach + 1):
        a, b = overlap(frames, frames, shift)
        alike = 1 - np.bitwise_count(signs[0][a] ^ signs[1][b]) * np.float32(2 / BITS)
        scale = np.sqrt(squares[0][a].sum(axis=0) * squares[1][b].sum(axis=0))
        score = np.einsum("tp,tp,tp->p", alike, weights[0][a], weights[1][b])
        best = np.maximum(best, score / np.maximum(scale, 1))
    return best


def overlap(frames: int, others: int, shift: int) -> tuple[slice, slice]:
    """The frames that two clips share, if frame n of the first is n + shift of the other."""
    first, stop = max(0, -shift), min(frames, others - shift)
    return slice(first, stop), slice(first + shift, stop + shift)


def _best_of_each(pairs: Pairs, distances: Floats) -> tuple[Pairs, Floats]:
    """In order of distance, the pairs that are among the first few of either of their clips."""
    order = np.argsort(distances, kind="stable")
    ends = pairs[order].ravel()
    by_clip = np.argsort(ends, kind="stable")
    ranks = np.empty(len(ends), np.int64)
    ranks[by_clip] = np.arange(len(ends)) - np.searchsorted(ends[by_clip], ends[by_clip])
    kept = order[ranks.reshape(-1, 2).min(axis=1) < _PER_CLIP]
    return pairs[kept], distances[kept]
