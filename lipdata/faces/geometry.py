"""Where a face is and how it is turned.

Points are complex numbers, x + iy, so a rotation with a scale is one multiplication.
Landmarks follow the 68-point iBUG numbering, from zero.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.video import Picture, Region

MOUTH = slice(48, 68)
NEUTRAL_FACE = {
    33: -0.4 - 20.5j,
    36: -36.8 - 63.4j,
    39: -16.5 - 62.9j,
    42: 16.2 - 63.3j,
    45: 37.4 - 64.2j,
    48: -22.1 - 0.6j,
    54: 22.9 - 0.8j,
}
"""Nose tip, eye corners and mouth corners, in pixels from the centre of an 88-pixel crop."""
_NEUTRAL_DEPTHS = np.array([-6.5, 17.2, 12.7, 12.7, 17.2, 9.6, 9.6])
"""How far each of those points lies behind the lips."""
NEUTRAL_SIDE = 88
NEUTRAL_BOX_SIDE = 136
NEUTRAL_BOX_CENTRE = -39j
"""The detector's box around the neutral face."""

FRONTAL_YAW, TURNED_YAW = 15, 25
"""Degrees. Up to the first a face counts as flat, and past the second dlib's trees go astray."""

_RIGID_HEAD = {
    0: (-60.6, -58.5, 59.6),
    1: (-59.8, -42.5, 63.3),
    15: (59.8, -42.5, 63.3),
    16: (60.6, -58.5, 59.6),
    27: (0, -63.9, -1.5),
    28: (0, -54.0, -9.6),
    29: (0, -44.0, -19.3),
    30: (0, -33.7, -21.4),
    31: (-11.0, -24.9, -3.3),
    33: (0, -21.1, -6.5),
    35: (11.0, -24.9, -3.3),
    36: (-37.0, -60.5, 17.2),
    39: (-15.6, -59.7, 12.7),
    42: (15.6, -59.7, 12.7),
    45: (37.0, -60.5, 17.2),
}
"""x, y and depth of the points that speech does not move, in the mean face mesh."""
_HEAD_POINTS = np.array(list(_RIGID_HEAD.values()))
_TO_HEAD_AXES = np.zeros((68, 5), complex)
"""Gives the steps in the picture for the head's x, y and depth, and then x and y again."""
_TO_HEAD_AXES[list(_RIGID_HEAD)] = np.linalg.pinv(_HEAD_POINTS - _HEAD_POINTS.mean(axis=0))[
    [0, 1, 2, 0, 1]
].T

_ACROSS = np.zeros(68)
"""Sums the steps between mirrored points of the cheeks, brows and eyes."""
_ACROSS[[0, 1, 2, 3, 17, 18, 19, 36, 37, 39]] = -1
_ACROSS[[16, 15, 14, 13, 26, 25, 24, 45, 44, 42]] = 1

# Where dlib's detector puts its box around the predictor's mean shape.
_BOX_PER_SPREAD = 2.84
_CENTROID_IN_BOX = 0.066j
_REACH = 1.1
"""Box sides from the face's centre to the far corner of a crop with the widest margin."""
_LEAST_SIDE_AFTER_HALVING = 170
"""A face this large has all the detail that a 112-pixel crop can show."""


class Box(NamedTuple):
    """A square around a face, as dlib's detector draws it."""

    centre: complex
    side: float
    roll: complex = 1
    """The unit step from the face's left to its right. The detector leaves it level."""
    yaw: float = 0
    """In degrees, as `yaws` gives it."""

    @property
    def is_turned(self) -> bool:
        return abs(self.yaw) > TURNED_YAW

    def offset(self, other: "Box") -> float:
        """How far `other` is from this box in position or size, in sides of this one."""
        return max(abs(other.centre - self.centre), abs(other.side - self.side)) / self.side

    def upside_down(self, picture: Picture) -> "Box":
        """Where this box lies in `picture.upside_down()`."""
        return self._replace(centre=complex(picture.width - 1, picture.height - 1) - self.centre)

    def surroundings(self, picture: Picture, reach: float = _REACH) -> Region:
        """The part of the frame that tracking and cropping read, halved while the face is large."""
        shrink = 2 ** max(0, math.floor(math.log2(self.side / _LEAST_SIDE_AFTER_HALVING)))
        shrink = min(shrink, picture.width, picture.height)
        left, width = _cover(self.centre.real, reach * self.side, picture.width, shrink)
        top, height = _cover(self.centre.imag, reach * self.side, picture.height, shrink)
        return Region(left, top, width, height, shrink)


def _cover(centre: float, reach: float, limit: int, unit: int) -> tuple[int, int]:
    """Start and length, in whole units and never empty, of `centre +- reach` within `limit`."""
    first = min(max(0, math.floor((centre - reach) / unit)), limit // unit - 1)
    stop = max(min(limit // unit, math.ceil((centre + reach) / unit)), first + 1)
    return first * unit, (stop - first) * unit


def poses(shapes: Floats) -> tuple[Floats, Floats]:
    """The centroid of each of (N, 68) landmarks, and its spread times the direction of its roll."""
    centroids = shapes.sum(axis=1) / 68
    centred = shapes - centroids[:, None]
    spreads = np.sqrt(np.vecdot(centred, centred).real / 68)
    return centroids, np.maximum(spreads, 1) * np.exp(1j * np.angle(shapes @ _ACROSS))


def boxes_around(shapes: Floats) -> list[Box]:
    """The boxes that fit (N, 68) landmarks. Unlike the detector's, they move smoothly."""
    centroids, spreads = poses(shapes)
    sides = _BOX_PER_SPREAD * np.abs(spreads)
    centres = centroids - sides * _CENTROID_IN_BOX
    fields = centres, sides, spreads / np.abs(spreads), yaws(shapes)
    return list(map(Box, *(field.tolist() for field in fields)))


def yaws(shapes: Floats) -> Floats:
    """Degrees by which each face looks to the right of the picture, whatever its roll and size.

    A least-squares fit gives the picture's two axes in the head's own space. The line of sight is
    at right angles to both.
    """
    axes = shapes @ _TO_HEAD_AXES
    sight = (axes[..., 1:4].conj() * axes[..., 2:]).imag  # The cross product of the two.
    return np.degrees(np.arctan2(sight[..., 0], np.hypot(sight[..., 1], sight[..., 2])))


def fit_neutral(shapes: Floats) -> Floats:
    """For each shape, the rotation and scale that best take the neutral face onto it.

    The neutral face is first turned as the head is, or a turned head would seem small and tilted.
    """
    yaw = yaws(shapes)[:, None]
    yaw = np.radians(yaw) * np.interp(np.abs(yaw), (FRONTAL_YAW, TURNED_YAW), (0, 1))
    flat = np.array(list(NEUTRAL_FACE.values()))
    neutral = flat.real * np.cos(yaw) - _NEUTRAL_DEPTHS * np.sin(yaw) + 1j * flat.imag
    centred = neutral - neutral.mean(axis=1, keepdims=True)
    chosen = shapes[:, list(NEUTRAL_FACE)]
    return (chosen * centred.conj()).sum(axis=1) / (np.abs(centred) ** 2).sum(axis=1)


def eye_distance(shapes: Floats) -> Floats:
    """Between the outer corners, in pixels; never zero, since it divides."""
    return np.maximum(np.abs(shapes[..., 45] - shapes[..., 36]), 1)


def warp(image: Pixels, centre: complex, step: complex, side: int) -> Pixels:
    """Sample a square about `centre`; one pixel to the right in it is `step` in `image`."""
    corner = centre - step * (side - 1) * (0.5 + 0.5j)
    matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def warp_reach(step: complex, side: float) -> float:
    """How far from the centre, along either axis, `warp_smoothly` reads."""
    return (abs(step.real) + abs(step.imag)) * side / 2 + 2 * abs(step) + 4


def warp_smoothly(image: Pixels, centre: complex, step: complex, side: int) -> Pixels:
    """`warp`, with a filter where it shrinks, or beards and sensor noise alias into flicker.

    OpenCV's rounding depends on the origin. Only the part that is read is passed to it, so that any
    patch of a frame gives the very same pixels.
    """
    reach = warp_reach(step, side)
    left, top = (max(0, int(middle - reach)) for middle in (centre.real, centre.imag))
    nearby = image[top : top + int(2 * reach), left : left + int(2 * reach)]
    if not nearby.size:
        return warp(image, centre, step, side)
    if abs(step) > 1.1:
        nearby = cv2.GaussianBlur(nearby, (0, 0), 0.4 * (abs(step) ** 2 - 1) ** 0.5)
    return warp(nearby, centre - complex(left, top), step, side)
