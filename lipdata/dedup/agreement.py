"""Measures of how closely two clips move together, frame by frame.

An agreement is the logarithm of a ratio: how much movement there is, over how much of it the two
clips do not share. It is near 0 for unrelated clips, and also for clips in which nothing moves.
"""

from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.dedup.candidates import MOST_SHIFT
from lipdata.dedup.fingerprint import smoothed
from lipdata.dedup.footage import VIEW_SIDE, Footage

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

    agreement: float = 0
    place_distance: float = 0
    """The distance between the heads' mean places in the frame."""
    path_distance: float = 0
    """The root mean square distance between their paths, each taken about its mean."""


def best_shift(one: Footage, other: Footage) -> tuple[int, float]:
    """The shift at which two clips' changes correlate best, and that correlation."""
    ours, theirs = one.changes, other.changes
    centred = (len(theirs) - len(ours)) // 2
    reach = min(MOST_SHIFT, len(ours) // 3, len(theirs) // 3)
    shifts = np.arange(centred - reach, centred + reach + 1)
    matched = np.arange(len(theirs)) - np.arange(len(ours))[:, None] == shifts[:, None, None]
    our_energy = matched.any(axis=2) @ (ours**2).sum(axis=1)
    their_energy = matched.any(axis=1) @ (theirs**2).sum(axis=1)
    products = (matched * (ours @ theirs.T)).sum(axis=(1, 2))
    correlations = products / np.sqrt(our_energy * their_energy + 1e-9)
    return int(shifts[correlations.argmax()]), float(correlations.max())


def compare_heads(one: Footage, ours: slice, other: Footage, theirs: slice) -> Heads:
    """Compare the landmarks in `ours` and `theirs`, which are matching frames of the two clips."""
    if not (one.is_tracked and other.is_tracked):
        return Heads()
    (path, pixel), (other_path, other_pixel) = one.head(ours), other.head(theirs)
    place = abs((path - other_path).mean() / pixel) if one.has_frame_size_of(other) else 0
    path, other_path = path / pixel, other_path / other_pixel
    distance = (path - other_path).std()
    unshared = distance**2 + _PLACE_WEIGHT * place**2
    agreement = _agreement(path.var() + other_path.var(), unshared, _LANDMARK_VARIANCE)
    return Heads(agreement, place, distance)


class Movement:
    """What moves in two aligned views: each frame, less the mean frame of its own clip."""

    def __init__(self, view: Floats, other_view: Floats) -> None:
        views = np.stack([view, other_view])
        self._moving = views - views.mean(axis=1, keepdims=True)

    def agreement(self) -> float:
        """The mean agreement of the largest principal components."""
        return _agreement(*_components(self._moving), _NOISE_SHARE)

    def detail_agreement(self) -> float:
        """As `agreement`, but without the largest component, and discounting faint ones."""
        shares, unshared = _components(_BLUR @ self._moving @ _BLUR.T)
        return _agreement(shares[1:], unshared[1:], _FAINT_SHARE)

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


def _agreement(movement: Floats, unshared: Floats, floor: float) -> float:
    """Movement and differences that are smaller than `floor` count for little."""
    return float(np.log((movement + floor) / (unshared + floor)).mean())
