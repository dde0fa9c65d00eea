"""Pairs of clips that may be copies, from their fingerprints and without comparing all pairs.

Several random trees each divide the clips into small cells by their look, which is the mean
picture of the mouth. Motion is compared only between a clip and its nearest neighbours in a cell.
A second, shorter search finds the copies that were mirrored, or moved within their frame.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats, Mask
from lipdata.dedup.fingerprint import BITS, SIDE, Fingerprints, patterns
from lipdata.dedup.motion_agreement import motion_agreement
from lipdata.progress import progress_bar
from lipdata.splits.grouping import NO_PAIRS, Pairs
from lipdata.store.columns import Numbers

_CELL = 512
_PER_CLIP = 6
_LOOK_NOISE, _LOOK_LIMIT = 0.03, 0.35
_PLACE_NOISE, _PLACE_CAP = 0.01, 0.05
"""These are fractions of the landmarks' spread. The cap keeps a cropped copy a candidate."""
_MOTION_POWER, _LOOK_POWER, _PLACE_POWER = 0.68, 0.06, 0.26
"""The exponents of the differences in motion, look and place, whose product is the distance."""
LIKELY, _POSSIBLE = 0.2, 0.25
"""The poorest copies measured lay within the first distance; the second allows for poorer."""
_DRIFT = 0.1
"""A shift in time may move the face's mean place by this fraction of the landmarks' spread."""


class _Search(NamedTuple):
    trees: int
    neighbours: int
    least_agreement: float
    most_distance: float
    in_place: bool
    """It takes only clips that face the same way, from the same place in the frame."""


_IN_PLACE = _Search(8, 32, least_agreement=0.3, most_distance=_POSSIBLE, in_place=True)
_MOVED = _Search(3, 4, least_agreement=0.55, most_distance=LIKELY, in_place=False)


class Candidates(NamedTuple):
    """Pairs in order of their distance, so the likeliest copies come first."""

    pairs: Pairs
    mirrored: Mask
    """One clip of the pair may be the other's mirror image."""
    distances: Floats

    @classmethod
    def joined(cls, parts: list["Candidates"]) -> "Candidates":
        """Each pair once, whichever of its clips is named first."""
        pairs, mirrored, distances = map(np.concatenate, zip(*parts, strict=True))
        keys = np.minimum(*pairs.T) << 32 | np.maximum(*pairs.T) << 1 | mirrored
        first = np.unique(keys, return_index=True)[1]
        order = first[np.argsort(distances[first], kind="stable")]
        return cls(pairs, mirrored, distances).take(order)

    def take(self, positions: Numbers) -> "Candidates":
        return Candidates(
            self.pairs[positions], self.mirrored[positions], self.distances[positions]
        )

    def best_of_each(self) -> "Candidates":
        """The pairs that are among the nearest few of either of their clips."""
        order = np.argsort(self.distances, kind="stable")
        ends = self.pairs[order].ravel()
        by_clip = np.argsort(ends, kind="stable")
        ranks = np.empty(len(ends), np.int64)
        ranks[by_clip] = np.arange(len(ends)) - np.searchsorted(ends[by_clip], ends[by_clip])
        return self.take(order[np.minimum(ranks[::2], ranks[1::2]) < _PER_CLIP])


def find_candidates(
    prints: Fingerprints, frames: Numbers, apart: list[Numbers], rows: Numbers, wanted: Mask
) -> Candidates:
    """The pairs among `rows` that have a `wanted` clip.

    `frames` has each clip's width and height. Clips that share a code in `apart` never pair.
    """
    lookup = _Lookup(prints, frames, apart, wanted)
    plain = _IN_PLACE if len(rows) > _CELL else _IN_PLACE._replace(trees=1)
    total = (plain.trees + _MOVED.trees) * len(rows)
    with progress_bar(total, "Seeking copies", "clip", transient=True) as bar:
        return Candidates.joined([lookup.search(how, rows, bar.update) for how in (plain, _MOVED)])


class _Lookup:
    def __init__(
        self, prints: Fingerprints, frames: Numbers, apart: list[Numbers], wanted: Mask
    ) -> None:
        self._prints, self._wanted = prints, wanted
        self._apart = [codes.astype(np.int32) for codes in apart]
        self._frame = frames @ np.array([2**16, 1], np.int32)
        self._face = ((prints.face + 0.5) / frames[:, [0, 1, 0]]).astype(np.float32)
        # A mirror changes the sign of the patterns that are odd from left to right.
        self._odd_look, odd_motion = map(_are_odd, patterns())
        self._odd_bits = np.uint32(odd_motion @ (1 << np.arange(BITS)))

    def search(self, how: _Search, rows: Numbers, progress: Callable[[int], object]) -> Candidates:
        chance = np.random.default_rng(0)
        look, flipped = self._prints.look, np.zeros(len(self._face), bool)
        cell_of = np.zeros((how.trees, len(look)), np.min_scalar_type(8 * len(rows) // _CELL))
        found = [Candidates(NO_PAIRS, np.empty(0, bool), np.empty(0))]
        for tree in range(how.trees):
            if not how.in_place:
                look, flipped = self._facing_one_way(chance)
            for number, cell in enumerate(_cells(look.take(rows, axis=0), rows, chance)):
                cell_of[tree, cell] = number
                progress(len(cell))
                if self._wanted[cell].any():
                    earlier = cell_of[: tree if how.in_place else 0, cell]
                    pairs, unlike = self._neighbours(how, cell, look.take(cell, axis=0), earlier)
                    found.append(self._likely(how, cell, flipped[cell], pairs, unlike))
        return Candidates.joined(found).best_of_each()

    def _facing_one_way(self, chance: np.random.Generator) -> tuple[Floats, Mask]:
        """Mirror half of the looks, so that a clip and its mirror image come to look alike."""
        look = self._prints.look.copy()
        flipped = look @ (chance.standard_normal(look.shape[1], np.float32) * self._odd_look) < 0
        return np.negative(look, out=look, where=flipped[:, None] & self._odd_look), flipped

    def _neighbours(
        self, how: _Search, cell: Numbers, look: Floats, earlier: Numbers
    ) -> tuple[Pairs, Floats]:
        """Pairs of positions in the cell, and the distances between their looks.

        `earlier` has the clips' cells in earlier trees. Clips that met there are passed over.
        """
        squares = _squared_distances(look)
        ruled_out = self._moved(cell) if how.in_place else np.zeros(squares.shape, bool)
        for codes in self._apart:
            ruled_out |= _equal(codes[cell])
        squares += ruled_out.astype(np.float32)  # This puts them past the limit.
        last = min(how.neighbours, len(cell)) - 1
        near = squares <= np.minimum(np.partition(squares, last)[:, last, None], _LOOK_LIMIT**2)
        for cells in earlier:
            near &= ~_equal(cells)
        one, other = np.divmod(np.flatnonzero(near), len(cell))
        wanted = self._wanted[cell]
        kept = ((one < other) | ~near[other, one]) & (wanted[one] | wanted[other])
        one, other = one[kept], other[kept]
        pairs = np.stack([np.minimum(one, other), np.maximum(one, other)], axis=1)
        return pairs, np.sqrt(np.maximum(squares[one, other], _LOOK_NOISE**2))

    def _moved(self, cell: Numbers) -> Mask:
        """The pairs whose frames have one size, and whose faces are in different places."""
        face = self._face[cell]
        moved = _squared_distances(face[:, :2] - 0.5) > (_DRIFT * face[:, 2]) ** 2
        frames = self._frame[cell]
        return moved & _equal(frames) if np.ptp(frames) else moved

    def _likely(
        self, how: _Search, cell: Numbers, flipped: Mask, pairs: Pairs, look: Floats
    ) -> Candidates:
        words, face = self._prints.words.take(cell, axis=0), self._face.take(cell, axis=0)
        words[flipped] ^= self._odd_bits
        face[flipped, 0] = 1 - face[flipped, 0]
        agreement = motion_agreement(words, pairs)
        agree = np.flatnonzero(agreement > how.least_agreement)
        one, other = pairs[agree].T
        centre = face[:, 0] + 1j * face[:, 1]
        place = np.fmax(abs(centre[one] - centre[other]) / face[one, 2], _PLACE_NOISE)
        distances = (
            np.maximum(1 - agreement[agree], 0) ** _MOTION_POWER
            * look[agree] ** _LOOK_POWER
            * np.minimum(place, _PLACE_CAP) ** _PLACE_POWER
        )
        found = Candidates(cell[pairs[agree]], flipped[one] != flipped[other], distances)
        return found.take(np.flatnonzero(distances < how.most_distance)).best_of_each()


def _cells(look: Floats, rows: Numbers, chance: np.random.Generator) -> Iterator[Numbers]:
    """Halve along the line between two random clips, until the halves are small."""
    if len(rows) <= _CELL:
        yield from [rows] if len(rows) > 1 else []
        return
    one, other = look[chance.integers(len(rows), size=2)]
    cut = int(len(rows) * chance.uniform(0.35, 0.65))
    order = np.argpartition(look @ (one - other), cut)
    for half in (order[:cut], order[cut:]):
        yield from _cells(look.take(half, axis=0), rows[half], chance)


def _are_odd(pictures: Floats) -> Mask:
    squares = pictures.reshape(-1, SIDE, SIDE)
    return (squares * squares[..., ::-1]).sum(axis=(1, 2)) < 0


def _equal(codes: Numbers) -> Mask:
    return codes[:, None] == codes


def _squared_distances(points: Floats) -> Floats:
    """Between all rows, in one matrix product."""
    lengths = np.einsum("pd,pd->p", points, points)[:, None]
    ones = np.ones_like(lengths)
    return np.hstack([points, lengths, ones]) @ np.hstack([-2 * points, ones, lengths]).T
