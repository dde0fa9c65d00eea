"""Telling a cut or damage from motion, by the picture around the face.

A nod, a smile or a hand changes the face as much as a cut does. But bodies have inertia, so they
change the frames before and after too, while a cut or damage comes in one step.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.faces.geometry import Box
from lipdata.video import Picture
from lipdata.video.picture import resize

CONTEXT = 5
"""Steps on each side that a step is compared with. Video at 5 fps moves in one of them."""

_SIDE, _CELLS = 64, 8
_NOISE, _CELL_NOISE = 0.004, 0.02
"""Changes of no account, as parts of the mean brightness."""
_CUT_RATIO = 3
"""Turning heads and passing hands reach 2.6, and cuts between people are mostly over 10."""
_DAMAGE_RATIO, _DAMAGED_CELLS = 7, 3
"""Hands and lips reach 5.6 in a few cells, and very seldom more."""


class Changes:
    """How each part of a face's surroundings changes from each of `pictures` to the next."""

    def __init__(self, pictures: Iterable[Picture], box: Box) -> None:
        views = np.array([_view(picture, box) for picture in pictures], np.float32)
        views /= views.mean(axis=(1, 2), keepdims=True) + 1  # The exposure may hunt.
        self._cells = np.array(
            [
                cv2.resize(change, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).ravel()
                for change in np.abs(np.diff(views, axis=0))
            ]
        )

    def is_cut(self, step: int) -> bool:
        """Whether the view as a whole jumps between pictures `step` and `step + 1`."""
        return bool(_suddenness(self._cells.mean(axis=1), step, _NOISE) > _CUT_RATIO)

    def is_damage(self, step: int) -> bool:
        """Whether some part of the view does."""
        sudden = _suddenness(self._cells, step, _CELL_NOISE) > _DAMAGE_RATIO
        return bool(sudden.sum() >= _DAMAGED_CELLS)


def _view(picture: Picture, box: Box) -> Pixels:
    region = box.surroundings(picture)
    region = region._replace(shrink=max(1, min(region.width, region.height) / _SIDE))
    return resize(picture.cut(region).pixels, _SIDE, _SIDE)


def _suddenness(changes: Floats, step: int, noise: float) -> Floats:
    """A step's change over its neighbours'. Their largest is left out: it may be the way back."""
    neighbours = [*changes[max(0, step - CONTEXT) : step], *changes[step + 1 :][:CONTEXT]]
    usual = np.sort(neighbours, axis=0)[-2] if len(neighbours) > 1 else 0
    return changes[step] / (usual + noise)
