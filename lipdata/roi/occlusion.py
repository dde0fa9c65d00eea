"""Whether something covers the mouth.

A landmarker places a mouth on a hand as readily as on a face. But the edges of lips, nostrils and
chin mirror each other about the middle of the crop, whatever is said, and those of fingers do not.
"""

import numpy as np

from lipdata.arrays import Floats, Pixels
from lipdata.faces.geometry import TURNED_YAW
from lipdata.video.picture import resize

_SIDE, _BORDER = 22, 3
_NOISE = 0.1
"""In grey levels. A crop with no more detail than this counts as symmetric."""
_LEAST_FRAMES = 3
"""A hand that hides fewer frames than this does not count."""


def mouth_symmetry(crops: Pixels, yaws: Floats) -> float | None:
    """The correlation of the crops' edges with their mirror image, where it is lowest.

    `crops` have no margin. Only a face that looks ahead is symmetric, so this is None if few do.
    """
    small = resize(crops.reshape(-1, crops.shape[2]), _SIDE, _SIDE * len(crops))
    frontal = small.reshape(-1, _SIDE, _SIDE)[np.abs(yaws) < TURNED_YAW]
    if len(frontal) < _LEAST_FRAMES:
        return None
    # Steps from row to row are little affected by light from one side.
    steps = np.diff(frontal[:, _BORDER:-_BORDER, _BORDER:-_BORDER].astype(np.float32), axis=1)
    # The root keeps one strong edge, such as the cheek's against a window, from deciding alone.
    edges = np.copysign(np.sqrt(np.abs(steps)), steps)
    edges -= edges.mean(axis=(1, 2), keepdims=True)
    alike, energy = ((edges * other).mean(axis=(1, 2)) for other in (edges[..., ::-1], edges))
    return float(np.sort((alike + _NOISE) / (energy + _NOISE))[_LEAST_FRAMES - 1])
