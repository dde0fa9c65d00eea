"""Deciding from their frames whether two clips are one take.

Only movement that the clips share is evidence. Sitting in the same place, or sitting still,
never shows a copy. `docs/copies.md` explains the limits below.
"""

from typing import NamedTuple

import numpy as np

from lipdata.dedup.agreement import Heads, Movement, best_shift, compare_heads
from lipdata.dedup.footage import Footage
from lipdata.dedup.motion_agreement import overlap

_PROOF_BY_PICTURES = 3.6
"""Two real takes of a word do not agree this well in their pictures."""
_PROOF_WITH_HEAD = 4.2
"""A poor copy must reach this with the sum of the pictures' and the heads' agreement."""
_LEAST_PICTURES, _REPEATABLE_PICTURES = 1.4, 2.4
"""The pictures must give the first of these towards that sum, and can give at most the second."""
_SUSPICIOUS_PICTURES, _SUSPICIOUS_EVIDENCE = 2.3, 0.9
_HELPFUL_HEADS = _SUSPICIOUS_EVIDENCE * _PROOF_WITH_HEAD - _REPEATABLE_PICTURES
"""With less agreement than this, the heads cannot change a verdict."""
_LEAST_AT_NOSE, _LEAST_DETAIL = 0.006, 1.75
_PROOF_IF_REFRAMED = 1.25
"""Heads in different places speak against a copy, so such a pair needs this much more evidence."""
_LEAST_CORRELATION, _CLOSE_CORRELATION = 0.5, 0.75
"""These spare the slow measures. The second holds where the pictures must decide alone."""
_APART, _FAST_HEAD_AGREEMENT = Heads(place_distance=1.5, path_distance=0.7), 1.2
_TOGETHER = Heads(place_distance=0.4, path_distance=0.5)
_TELLING_FRAMES = 21
"""Over fewer frames takes agree more easily by chance, so their agreement is discounted."""


class Comparison(NamedTuple):
    shift: int
    """Frame n of the first clip matches frame n + shift of the second."""
    evidence: float = 0
    """The evidence for a copy, where 1 is enough."""
    suspicion: float = 0
    """This is 0 unless the clips are unusually alike, and then it grows with their likeness."""

    @property
    def is_copy(self) -> bool:
        return self.evidence >= 1


def compare(one: Footage, other: Footage) -> Comparison:
    """Aligning either clip to the other gives slightly different results, so a proof needs both."""
    if np.array_equal(one.clip.frames, other.clip.frames):
        return Comparison(0, np.inf)
    result = _compare_aligned(one, other)
    if not result.is_copy:
        return result
    return result._replace(evidence=min(result.evidence, _compare_aligned(other, one).evidence))


def _compare_aligned(one: Footage, other: Footage) -> Comparison:
    shift, correlation = best_shift(one, other)
    ours, theirs = overlap(len(one), len(other), shift)
    different = Comparison(shift + other.first - one.first)
    if correlation < _LEAST_CORRELATION:
        return different
    heads = compare_heads(one, ours, other, theirs)
    if is_reframed := heads.place_distance > _APART.place_distance:
        heads = heads._replace(place_distance=0)
    heads_help = heads.agreement >= _HELPFUL_HEADS and not is_reframed
    least = _LEAST_CORRELATION if heads_help else _CLOSE_CORRELATION
    if correlation < least or _paths_differ(heads):
        return different
    view = one.view(ours)
    other_view, moved = other.view_like(theirs, view)
    if not (one.is_tracked or other.is_tracked) and one.has_frame_size_of(other):
        heads, is_reframed = Heads(place_distance=moved), moved > _APART.place_distance
    movement = Movement(view, other_view)
    if moved > _APART.place_distance:  # The alignment can go astray on a featureless picture.
        movement = max(movement, Movement(view, other.view(theirs)), key=Movement.correlation)
    if movement.correlation() < least:
        return different
    pictures = movement.agreement()
    discount = min(1, len(view) / _TELLING_FRAMES) ** 0.5
    evidence = discount * _evidence(movement, pictures, heads)
    evidence /= _PROOF_IF_REFRAMED if is_reframed else 1
    is_suspect = evidence >= _SUSPICIOUS_EVIDENCE or (
        discount * pictures >= _SUSPICIOUS_PICTURES and _are_together(heads) and not is_reframed
    )
    return Comparison(different.shift, evidence, pictures + heads.agreement if is_suspect else 0)


def _evidence(movement: Movement, pictures: float, heads: Heads) -> float:
    repeatable = min(pictures, _REPEATABLE_PICTURES)
    with_head = min((repeatable + heads.agreement) / _PROOF_WITH_HEAD, pictures / _LEAST_PICTURES)
    if pictures > repeatable and _is_animated(movement):
        pictures = repeatable
    return max(with_head, pictures / _PROOF_BY_PICTURES)


def _is_animated(movement: Movement) -> bool:
    """A simple mouth movement on a motionless face, which an animation can repeat exactly."""
    return movement.at_nose() < _LEAST_AT_NOSE and movement.detail_agreement() < _LEAST_DETAIL


def _paths_differ(heads: Heads) -> bool:
    """The landmarks of a fast head are less exact, so its paths may differ if they also agree."""
    return heads.path_distance > _APART.path_distance and heads.agreement < _FAST_HEAD_AGREEMENT


def _are_together(heads: Heads) -> bool:
    return (
        heads.place_distance < _TOGETHER.place_distance
        and heads.path_distance < _TOGETHER.path_distance
    )
