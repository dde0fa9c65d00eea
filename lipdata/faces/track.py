"""One face through one shot, and the thumbnails that tell whether it is still that face."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.faces.geometry import Box, warp
from lipdata.video import Patch

THUMBNAIL_SIDE = 32
_THUMBNAIL_SPAN = 1.25
"""In box sides. Hair and outline tell people apart better than features do at this size."""
_THUMBNAIL_CENTRE = -0.1j
_OVERSAMPLING = 2
LIPS = np.s_[..., 20:30, 10:22]
CHEEKS = np.s_[..., 15:20, 9:23]
FACE = np.s_[..., 8:28, 8:24]
ABOVE_MOUTH = np.s_[..., 2:19, 8:24]
_WITHOUT_BACKGROUND = np.s_[..., 8:24]
"""Parts of a thumbnail."""
_LIKER_WITHOUT_OUTLINE = 0.04
_Index = int | slice


@dataclass(frozen=True, slots=True)
class Sighting:
    shape: Floats
    """68 complex landmarks in the frame."""
    box: Box
    thumbnail: Pixels


@dataclass(eq=False)
class Track:
    sightings: dict[int, Sighting] = field(default_factory=dict)
    """By frame. Frames in which the face was not seen are absent."""
    patches: dict[int, Patch] = field(default_factory=dict)
    """The face's surroundings, as far as memory allowed, so that cropping decodes nothing."""

    def seen_in(self, frames: range) -> list[int]:
        return [frame for frame in frames if frame in self.sightings]

    def shapes(self, frames: range) -> Floats:
        """Complex (T, 68) landmarks, NaN where the face was not seen."""
        shapes = np.full((len(frames), 68), np.nan, complex)
        for frame in self.seen_in(frames):
            shapes[frame - frames.start] = self.sightings[frame].shape
        return shapes

    def thumbnails(self, frames: range) -> Pixels:
        """Those of `seen_in(frames)`, stacked."""
        return np.array([self.sightings[frame].thumbnail for frame in self.seen_in(frames)])

    def meets(self, other: "Track") -> bool:
        """Whether both are ever in view together, and so are two faces."""
        return not self.sightings.keys().isdisjoint(other.sightings)


def thumbnail(patch: Patch, box: Box) -> Pixels:
    return thumbnails([patch], [box])[0]


def thumbnails(patches: list[Patch], boxes: list[Box]) -> Pixels:
    side = THUMBNAIL_SIDE * _OVERSAMPLING
    large = []
    for (pixels, region, *_), box in zip(patches, boxes, strict=True):
        across = box.roll * box.side
        centre = region.to_patch(box.centre + _THUMBNAIL_CENTRE * across)
        large.append(warp(pixels, centre, across * _THUMBNAIL_SPAN / side / region.shrink, side))
    size = THUMBNAIL_SIDE, THUMBNAIL_SIDE * len(large)
    small = cv2.resize(np.concatenate(large), size, interpolation=cv2.INTER_AREA)
    return small.reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE)


def likeness(first: Pixels, second: Pixels) -> Floats:
    """Of thumbnails, or stacks of them: 1 for the same face in any light."""
    return likenesses(np.stack([first, second]), (0, 1))[0]


def likenesses(thumbnails: Pixels, *pairings: tuple[_Index, _Index]) -> list[Floats]:
    """The likeness of `thumbnails[first]` and `thumbnails[second]`, for each pairing.

    A head that moves before a bookshelf keeps only its middle, so that may count instead.
    """
    whole, middle = unit_vectors(thumbnails), unit_vectors(thumbnails[_WITHOUT_BACKGROUND])
    return [
        np.maximum(
            np.vecdot(whole[first], whole[second]),
            np.vecdot(middle[first], middle[second]) - _LIKER_WITHOUT_OUTLINE,
        )
        for first, second in pairings
    ]


def correlation(first: Pixels, second: Pixels) -> Floats:
    return np.vecdot(unit_vectors(first), unit_vectors(second))


def unit_vectors(pictures: Pixels) -> Floats:
    size = pictures.shape[-2] * pictures.shape[-1]
    values = pictures.astype(np.float32).reshape(*pictures.shape[:-2], size)
    values -= values.sum(axis=-1, keepdims=True) / size
    values /= np.sqrt(np.vecdot(values, values) + 1e-6)[..., None]
    return values
