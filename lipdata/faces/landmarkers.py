"""The one interface that every landmark model stands behind."""

from typing import Protocol

from lipdata.arrays import Floats, Pixels
from lipdata.errors import BackendError
from lipdata.faces.forest import ForestLandmarker
from lipdata.faces.geometry import Box


class Landmarker(Protocol):
    def __call__(self, images: Pixels, box: Box) -> Floats:
        """Complex (N, 68) landmarks for (N, H, W) grey images that share one face box.

        It answers for any picture. Whether a face is really there is the tracker's question.
        """


def load_landmarker(name: str) -> Landmarker:
    if name == "dlib":
        return ForestLandmarker()
    try:
        from lipdata.faces.fan import FanLandmarker  # torch takes seconds to import
    except ImportError as error:
        raise BackendError(
            f"The FAN landmarker cannot be loaded ({error}). "
            "Install lipdata with its `fan` extra: pip install '.[fan]'"
        ) from error
    return FanLandmarker()
