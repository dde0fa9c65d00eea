"""The second, finer look at two clips that may be copies.

Two takes of a word by one person can move the lips more alike than a clip and a poor copy of it.
But a head never sits and sways the same way twice. The landmarks say how it did, and aligning the
two clips' pixels takes the landmarks' own error out of that.
"""

from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.clip import Clip
from lipdata.dedup.candidates import MOST_SHIFT, overlap
from lipdata.dedup.fingerprint import SIDE, middle, smoothed, thumbnails
from lipdata.faces.geometry import NEUTRAL_SIDE
from lipdata.roi.alignment import place_on_mouth

_MOST_FRAMES = 128
_SMOOTHING = 1
_FOCUS = np.hanning(SIDE + 2)[1:-1, None] * smoothed(np.eye(SIDE), 1)
"""Blurs away the codec's noise, and fades towards the edges."""


class Differences(NamedTuple):
    """Between two clips. All but `lips` are in pixels of an 88-pixel crop."""

    lips: float
    """The part of the movement in the aligned pictures that the two do not share."""
    place: float
    pose: float
    """The head's mean position in the frame; its mean size and tilt."""
    sway: float
    turning: float
    """How those two change from frame to frame."""


_NOISE = Differences(0.02, 0.2, 0.15, 0.08, 0.08)
_UNKNOWN = 1.5
"""For `place` and `pose`, in a frame of another size: it may have been cropped."""
_LIMITS = Differences(0.6, _UNKNOWN, _UNKNOWN, 0.6, 0.7)
_WEIGHTS = Differences(0.31, 0.2, 0.04, 0.35, 0.1)
_TRACKED_LIMIT, _UNTRACKED_LIMIT = 0.26, 0.19
_TELLING_FRAMES = 21
"""In fewer, different takes can agree by chance, so the limit shrinks with the length."""


class ComparedClip:
    """A clip, reduced to what is compared."""

    def __init__(self, clip: Clip, margin: int) -> None:
        kept = middle(clip.length, _MOST_FRAMES)
        self.first = kept.start
        self.pictures = smoothed(thumbnails(clip.frames[kept], margin), _SMOOTHING)
        self.frame = complex(clip.camera.width, clip.camera.height)
        shapes = clip.landmarks[kept] @ np.array([1, 1j])
        self.placements: Floats | None = None
        if not np.isnan(shapes).any():
            self.placements = smoothed(np.array(place_on_mouth(shapes)), _SMOOTHING)


def shift_of_copy(one: ComparedClip, other: ComparedClip) -> int | None:
    """Frame n of `one` is frame n + this of `other`. None if they are different takes."""
    shift = _best_shift(one.pictures, other.pictures)
    differences = compare(one, other, shift)
    is_tracked = one.placements is not None and other.placements is not None
    evidence = min(len(one.pictures), len(other.pictures), _TELLING_FRAMES) / _TELLING_FRAMES
    limit = evidence * (_TRACKED_LIMIT if is_tracked else _UNTRACKED_LIMIT)
    is_copy = distance(differences) < limit
    return shift + other.first - one.first if is_copy else None


def distance(differences: Differences) -> float:
    """A weighted geometric mean; infinite if one difference alone rules a copy out."""
    if (np.array(differences) > _LIMITS).any():
        return np.inf
    return float(np.prod(np.maximum(differences, _NOISE) ** np.array(_WEIGHTS)))


def compare(one: ComparedClip, other: ComparedClip, shift: int) -> Differences:
    ours, theirs = overlap(len(one.pictures), len(other.pictures), shift)
    lips, moved, turned = _align(one.pictures[ours], other.pictures[theirs])
    offset = moved.mean()
    if one.placements is not None and other.placements is not None:
        centres, turns = one.placements[ours].T
        other_centres, other_turns = other.placements[theirs].T
        zoom = other_turns.mean() / turns.mean()
        moved = moved + (other_centres / zoom - centres) / turns.mean()
        turned = turned + np.log(other_turns / turns * one.frame.real / other.frame.real)
        offset += (_in_frame(other_centres.mean(), other, one) - centres.mean()) / turns.mean()
    turned = turned * NEUTRAL_SIDE / 2
    most = np.inf if one.frame == other.frame else _UNKNOWN
    place, pose = min(abs(offset), most), min(abs(turned.mean()), most)
    return Differences(lips, place, pose, moved.std(), turned.std())


def _in_frame(point: complex, own: ComparedClip, other: ComparedClip) -> complex:
    """Where the point would be, were its frame stretched to the other's size."""
    x = (point.real + 0.5) * other.frame.real / own.frame.real - 0.5
    y = (point.imag + 0.5) * other.frame.imag / own.frame.imag - 0.5
    return complex(x, y)


def _best_shift(one: Floats, other: Floats) -> int:
    moving = [(each - each.mean(axis=0)).reshape(len(each), -1) for each in (one, other)]
    products = moving[0] @ moving[1].T
    centred, reach = (len(other) - len(one)) // 2, min(MOST_SHIFT, min(products.shape) // 3)
    shifts = sorted(range(-reach, reach + 1), key=abs)
    return centred + max(shifts, key=lambda shift: products.trace(centred + shift))


def _align(one: Floats, other: Floats) -> tuple[float, Floats, Floats]:
    """Explain each frame's difference by a small move, turn, zoom and change of light.

    Returns the share of movement that stays unexplained, and each frame's move and turn.
    """
    one, other = ((each - each.mean()) / max(each.std(), 1) for each in (one, other))
    mean = (one + other) / 2
    down, across = np.gradient(mean, axis=(1, 2))
    x = np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2
    y = x[:, None]
    causes = across, down, across * x + down * y, down * x - across * y, mean**0, mean, mean**2
    basis = np.stack(causes, axis=1).reshape(len(mean), len(causes), -1)
    difference = (one - other).reshape(len(mean), -1, 1)
    normal = basis @ basis.mT + 1e-3 * np.eye(len(causes), dtype=np.float32)
    amounts = np.linalg.solve(normal, basis @ difference)
    unexplained = _lip_movement((difference - basis.mT @ amounts).reshape(one.shape))
    movement = _lip_movement(one) + _lip_movement(other)
    moved, turned = amounts[:, 0:4:2, 0].T + 1j * amounts[:, 1:4:2, 0].T
    return unexplained / (movement + 1e-9), moved * NEUTRAL_SIDE / SIDE, turned


def _lip_movement(pictures: Floats) -> float:
    return (_FOCUS @ pictures @ _FOCUS.T).var(axis=0).mean()
