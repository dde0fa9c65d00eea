"""Telling a cut or damage from motion, by the picture around the face.

A nod, a smile or a hand changes the face as much as a cut does. But bodies have inertia, so they
change the frames before and after too, while a cut or damage comes in one step.
"""

import cv2
import numpy as np

from lipdata.arrays import Floats, Mask
from lipdata.faces.geometry import Box
from lipdata.faces.track import unit_vectors
from lipdata.video import Picture, Video
from lipdata.video.picture import resize
from lipdata.video.ranges import overlap

_CONTEXT = 5
"""Steps on each side that a step is compared with. Video at 5 fps moves in one of them."""
_HELD_BYTES = 16 * 2**20

_SIDE, _CELLS = 64, 8
_FEATURES, _FACE, _HEAD, _SCENE = 0.45, 0.55, 1.1, 2
"""How far each view reaches from the face's centre, in box sides."""
_NOISE, _SCENE_NOISE, _CELL_NOISE = 0.004, 0.01, 0.02
"""Changes of no account, as parts of the mean brightness."""
_BODY_SHARE = 0.15
"""A cut changes at least this part of the scene: the speaker's head and shoulders."""
_NEW_SCENE = 5
"""The scene's suddenness counts up to this, so that it never makes a cut without the face."""
_CUT_RATIO = 2.25
"""Turning heads and passing hands reach 2.0."""
_DAMAGE_RATIO, _DAMAGED_CELLS = 8, 3
"""Lips that burst open and hands at 12 fps reach 7.3 in so many cells."""
_OTHER_SCENE, _MIXED = 0.85, 0.28
"""The correlation of two views, and how far a view between them lies from their mixture, in parts
of their distance. Between views so unlike, motion leaves 0.33 or more."""


class Footage:
    """The pictures at hand, and the few before and after them that judging a change needs."""

    def __init__(self, video: Video, first_frame: int) -> None:
        self._video = video
        self._first_frame = first_frame
        self.pictures: dict[int, Picture] = {}

    @classmethod
    def of_window(cls, video: Video, window: range) -> "Footage":
        """For judging frames of a window that has been tracked, in any order."""
        video.preload(window, _CONTEXT + 1)
        return cls(video, window.start)

    def release(self, last_frame: int) -> None:
        """Forget all but the last pictures, since going back in a video is slow."""
        count = min(_CONTEXT + 1, max(1, _HELD_BYTES // self.pictures[last_frame].bytes_held))
        self.pictures = {n: p for n, p in self.pictures.items() if n > last_frame - count}

    def is_one_shot(self, frame: int, other: int, box: Box) -> bool:
        """Whether the pictures show that nothing cuts around `box` between two nearby frames."""
        first, last = sorted((frame, other))
        if first not in self.pictures or last not in self.pictures:
            return False
        return self.jump(first, last, box) <= _CUT_RATIO and not self.dissolves(last, box)

    def dissolves(self, frame: int, box: Box) -> bool:
        """Whether two scenes are mixed near this frame."""
        views = unit_vectors(self._views(self._around(frame - 1, frame + 1), box, _HEAD))
        return bool(is_mixture(views[0], views[1:-1], views[-1], _MIXED).any())

    def is_damaged_after(self, frame: int, box: Box) -> bool:
        """Whether part of the face jumps between this frame and the next."""
        around = self._around(frame, frame + 1)
        changes = _changes(self._views(around, box, _FEATURES))
        sudden = _suddenness(changes, frame - around.start, _CELL_NOISE) > _DAMAGE_RATIO
        return bool(sudden.sum() >= _DAMAGED_CELLS)

    def jump(self, first: int, last: int, box: Box) -> float:
        """The suddenness of the most sudden step between two frames, in face and scene together.

        A hand jumps into the face alone, and a screen behind it changes the scene alone. The scene
        is judged cell by cell, or waving hands would hide the jump of the shoulders beside them.
        """
        around = self._around(first, last)
        face, scene = (_changes(self._views(around, box, reach)) for reach in (_FACE, _SCENE))
        products = (
            _suddenness(face.mean(axis=1), step, _NOISE)
            * min(_NEW_SCENE, np.quantile(_suddenness(scene, step, _SCENE_NOISE), 1 - _BODY_SHARE))
            for step in range(first - around.start, last - around.start)
        )
        return float(max(products)) ** 0.5

    def _around(self, first: int, last: int) -> range:
        """Those frames and their context, except what was released."""
        oldest = min(self.pictures, default=0)
        start = max(first - _CONTEXT, oldest if oldest > self._first_frame else 0)
        # Where the source has no pictures one is repeated, and any motion would seem sudden.
        stretch = next((s for s in self._video.stretches if first in s and last in s), None)
        frames = overlap(range(start, last + _CONTEXT + 1), stretch or range(self._video.length))
        missing = [frame for frame in frames if frame not in self.pictures]
        self.pictures |= zip(missing, self._video.pictures(missing), strict=True)
        return frames

    def _views(self, frames: range, box: Box, reach: float) -> Floats:
        region = box.surroundings(self.pictures[frames[0]], reach)
        region = region._replace(shrink=max(1, min(region.width, region.height) / _SIDE))
        pixels = [resize(self.pictures[n].cut(region).pixels, _SIDE, _SIDE) for n in frames]
        views = np.array(pixels, np.float32)
        return views / (views.mean(axis=(1, 2), keepdims=True) + 1)  # The exposure may hunt.


def is_mixture(before: Floats, between: Floats, after: Floats, tolerance: float) -> Mask:
    """Whether pictures, as `unit_vectors`, are about half of each of two unlike ones."""
    way, gone = after - before, between - before
    squared_distance = np.vecdot(way, way) + 1e-6
    share = np.vecdot(gone, way) / squared_distance
    astray = np.vecdot(gone, gone) / squared_distance - share**2
    is_unlike = squared_distance > 2 * (1 - _OTHER_SCENE)
    return is_unlike & (np.abs(share - 0.5) < 0.25) & (astray < tolerance**2)


def _changes(views: Floats) -> Floats:
    """The mean change in each cell of a grid, from each view to the next."""
    steps = np.abs(np.diff(views, axis=0))
    cells = [cv2.resize(step, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA) for step in steps]
    return np.reshape(cells, (len(steps), -1))


def _suddenness(changes: Floats, step: int, noise: float) -> Floats:
    """A step's change over its neighbours'. Their largest is left out: it may be the way back."""
    neighbours = [*changes[max(0, step - _CONTEXT) : step], *changes[step + 1 :][:_CONTEXT]]
    usual = np.sort(neighbours, axis=0)[-2] if len(neighbours) > 1 else 0
    return changes[step] / (usual + noise)
