"""The one interface that every landmark model stands behind."""

from typing import Protocol

import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.errors import BackendError
from lipdata.faces.geometry import Box


class Landmarker(Protocol):
    def __call__(self, images: Pixels, box: Box) -> Floats:
        """Complex (N, 68) landmarks for (N, H, W) grey images that share one face box.

        It answers for any picture. Whether a face is really there is the tracker's question.
        """


def load_landmarker(name: str) -> Landmarker:
    """Load it and run it once, so that a broken backend shows here and not as a bad clip."""
    try:
        landmarker = _load(name)
        landmarker(np.zeros((1, 64, 64), np.uint8), Box(32 + 32j, 32))
    except BackendError:
        raise
    except Exception as error:
        extra = " with its `fan` extra: pip install '.[fan]'" if name == "fan" else "."
        raise BackendError(
            f"The {name} landmarker does not run ({error!r}). Install lipdata again{extra}"
        ) from error
    return landmarker


def _load(name: str) -> Landmarker:
    if name == "fan":
        from lipdata.faces.fan import FanLandmarker  # torch takes seconds to import

        return FanLandmarker()
    from lipdata.faces.forest import ForestLandmarker

    return ForestLandmarker()
