"""Whose face it is, by dlib's face-recognition model.

An embedding identifies a person, so it is biometric data. It lives in memory and is never stored.
"""

import dlib
import numpy as np

from lipdata.arrays import Floats
from lipdata.faces.downloads import verified
from lipdata.faces.model_files import DLIB_RECOGNITION
from lipdata.video import Picture, Region

_REACH = 3
"""How far from its middle a face is cut out, in spreads of its landmarks."""
_SPREAD = 45
"""A larger face is shrunk to this, which fills the model's input."""


class Recogniser:
    def __init__(self) -> None:
        self._model = dlib.face_recognition_model_v1(str(verified(DLIB_RECOGNITION)))

    def embed(self, picture: Picture, landmarks: Floats) -> Floats:
        """128 numbers, near to those of the same person. `landmarks` is (68, 2)."""
        points = landmarks @ np.array([1, 1j])
        patch = picture.cut(_around(points, picture))
        inside = [dlib.point(round(p.real), round(p.imag)) for p in patch.region.to_patch(points)]
        height, width = patch.pixels.shape
        face = dlib.full_object_detection(dlib.rectangle(0, 0, width, height), inside)
        return np.array(self._model.compute_face_descriptor(np.dstack([patch.pixels] * 3), face))


def _around(points: Floats, picture: Picture) -> Region:
    middle, spread = np.array([points.real.mean(), points.imag.mean()]), float(points.std())
    size = np.array([picture.width, picture.height])
    corner = np.clip(middle - _REACH * spread, 0, size - 1).astype(int)
    extent = np.clip(middle + _REACH * spread, corner + 1, size).astype(int) - corner
    left, top, width, height = map(int, (*corner, *extent))
    return Region(left, top, width, height, max(1, spread / _SPREAD))
