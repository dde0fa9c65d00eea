"""Measures of how closely two clips move together, frame by frame.

An agreement is the logarithm of a ratio: how much movement there is, over how much of it the two
clips do not share. It is near 0 for unrelated clips, and also for clips in which nothing moves.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.dedup.fingerprint import smoothed
from lipdata.dedup.footage import VIEW_SIDE, Footage
from lipdata.dedup.motion_agreement import MOST_SHIFT

_FADE = np.outer(*[np.hanning(VIEW_SIDE + 2)[1:-1] ** 0.25] * 2).astype(np.float32)
_BLUR = smoothed(np.eye(VIEW_SIDE, dtype=np.float32), 1.2)
_COMPONENTS = 5
_NOISE_SHARE, _FAINT_SHARE = 0.0001, 0.004
"""Components with less than these shares count for little: in general, and as detail."""
_NOSE_ROWS = 2
_LANDMARK_VARIANCE = 0.008
"""A head that moves less than this, in squared crop pixels, shows only its landmarks' noise."""
_PLACE_WEIGHT = 0.02


class Heads(NamedTuple):
    """How two heads compare. Distances are in pixels of an 88-pixel crop."""

    movement: float = 0
    """The sum of the two paths' variances."""
    place_distance: float = 0
    """The distance between the heads' mean places in the frame."""
    path_distance: float = 0
    """The root mean square distance between their paths, each taken about its mean."""

    @property
    def agreement(self) -> float:
        unshared = self.path_distance**2 + _PLACE_WEIGHT * self.place_distance**2
        return (
            float(_agreement(self.movement, unshared, _LANDMARK_VARIANCE)) if self.movement else 0
        )


def best_shift(one: Footage, other: Footage) -> tuple[int, float]:
    """The shift at which two clips' changes correlate best, and that correlation."""
    shifts, matched, ours, theirs = _matches(len(one.changes), len(other.changes))
    products = matched @ (one.changes @ other.changes.T).ravel()
    correlations = products / np.sqrt((ours @ one.energies) * (theirs @ other.energies) + 1e-9)
    best = correlations.argmax()
    return shifts[best], float(correlations[best])


@lru_cache(maxsize=128)
def _matches(frames: int, others: int) -> tuple[range, Floats, Floats, Floats]:
    """The shifts to try. For each, the pairs of frames that it matches, and either clip's part."""
    centred, reach = (others - frames) // 2, min(MOST_SHIFT, frames // 3, others // 3)
    shifts = range(centred - reach, centred + reach + 1)
    matched = np.stack([np.eye(frames, others, shift, np.float32) for shift in shifts])
    return shifts, matched.reshape(len(shifts), -1), matched.sum(axis=2), matched.sum(axis=1)


def compare_heads(one: Footage, ours: slice, other: Footage, theirs: slice) -> Heads:
    """Compare the landmarks in `ours` and `theirs`, which are matching frames of the two clips."""
    if not (one.is_tracked and other.is_tracked):
        return Heads()
    (path, pixel), (other_path, other_pixel) = one.head(ours), other.head(theirs)
    centre, other_centre = path.sum() / len(path), other_path.sum() / len(path)
    place = abs((centre - other_centre) / pixel) if one.has_frame_size_of(other) else 0
    path, other_path = (path - centre) / pixel, (other_path - other_centre) / other_pixel
    movement = _mean_square(path) + _mean_square(other_path)
    return Heads(movement, place, _mean_square(path - other_path) ** 0.5)


def _mean_square(path: Floats) -> float:
    return float(np.vdot(path, path).real) / len(path)


class Movement:
    """What moves in two aligned views: each frame, less the mean frame of its own clip."""

    def __init__(self, view: Floats, other_view: Floats) -> None:
        views = np.stack([view, other_view])
        self._moving = views - views.mean(axis=1, keepdims=True)

    def correlation(self) -> float:
        """Of all the movement. It is quick to measure, but a codec's noise lowers it."""
        ours, theirs = (self._moving * _FADE).reshape(2, -1)
        return float(ours @ theirs / np.sqrt((ours @ ours) * (theirs @ theirs) + 1e-9))

    def agreement(self) -> float:
        """The mean agreement of the largest principal components."""
        return float(_agreement(*_components(self._moving), _NOISE_SHARE).mean())

    def detail_agreement(self) -> float:
        """As `agreement`, but without the largest component, and discounting faint ones."""
        shares, unshared = _components(_BLUR @ self._moving @ _BLUR.T)
        return float(_agreement(shares[1:], unshared[1:], _FAINT_SHARE).mean())

    def at_nose(self) -> float:
        """The shared movement along the top of the view, relative to that of the whole view."""
        shared = self._moving.prod(axis=0)
        return float(shared[:, :_NOSE_ROWS].mean() / max(shared.mean(), 1e-9))


def _components(moving: Floats) -> tuple[Floats, Floats]:
    """The largest principal components of two clips' movement, (2, T, H, W).

    Returns each component's share of all movement, and the part of that share in which the clips
    do not rise and fall together. A codec's noise is spread over many components, so little of it
    falls in these, whereas a difference in timing or in the shape of the mouth does.
    """
    clips = (moving * _FADE).reshape(2, -1).astype(np.float64)
    clips /= np.linalg.norm(clips, axis=1, keepdims=True) + 1e-9
    frames = clips.reshape(-1, VIEW_SIDE**2)
    energies, weights = np.linalg.eigh(frames @ frames.T)
    shares = energies[::-1][:_COMPONENTS] / 2
    ours, theirs = np.split(weights[:, ::-1][:, :_COMPONENTS], 2)
    scale = np.linalg.norm(ours, axis=0) * np.linalg.norm(theirs, axis=0) + 1e-9
    return shares, shares * (1 - (ours * theirs).sum(axis=0) / scale)


def _agreement(movement: Floats | float, unshared: Floats | float, floor: float) -> Floats:
    """Movement and differences that are smaller than `floor` count for little."""
    return np.log((movement + floor) / (unshared + floor))
