"""dlib's shape-predictor file as arrays. It is converted once and then memory-mapped."""

import zlib
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipdata.disk.files import replacing
from lipdata.faces import downloads
from lipdata.faces.model_files import DLIB_TREES

CASCADES, TREES, SPLITS, LEAVES, FEATURES, COORDINATES = 15, 500, 15, 16, 500, 136
LEAF_WIDTH = 160
"""A leaf's 136 values, padded to whole cache lines."""
GROUP = 20
"""The leaves of this many trees in a row can be added in 16 bits."""

CASCADE = np.dtype(
    [
        # Each leaf's change to the shape, in the units of its group of trees.
        ("leaves", np.int16, (TREES, LEAVES, LEAF_WIDTH)),
        ("units", np.float32, (TREES // GROUP, LEAF_WIDTH)),
        # A feature is the pixel at an offset from the landmark that is its anchor.
        ("offsets", np.float32, (FEATURES, 2)),
        ("anchors", np.uint16, FEATURES),
        # Each split compares the difference of two features with its threshold.
        ("pairs", np.uint16, (TREES, SPLITS, 2)),
        ("thresholds", np.int16, (TREES, SPLITS)),
        ("padding", np.uint8, 48),
    ]
)
FOREST = np.dtype(
    [
        ("cascades", CASCADE, CASCADES),
        ("mean_shape", np.float32, COORDINATES),
        ("checksum", np.uint32),
    ]
)
"""Points are x and y in a face box whose side is 1."""

_MODEL_BYTES = 99_693_937


def load_forest() -> NDArray[Any]:
    """One record of type `FOREST`."""
    model, converted = downloads.find(DLIB_TREES), downloads.converted(DLIB_TREES)
    if converted.is_file() and converted.stat().st_size == FOREST.itemsize:
        forest = np.asarray(np.memmap(converted, FOREST, "r"))
        if forest["checksum"][0] == _checksum(forest) and model.stat().st_size == _MODEL_BYTES:
            return forest
    from lipdata.faces.forest_conversion import convert  # It needs numba, which is slow to load.

    forest = convert(downloads.verified(DLIB_TREES, model))
    forest["checksum"] = _checksum(forest)
    # If it cannot be kept, each process converts it again, which takes a second.
    with suppress(OSError), replacing(converted) as scratch:
        forest.tofile(scratch)
    return forest


def _checksum(forest: NDArray[Any]) -> int:
    """Damaged trees would give wrong landmarks without any error."""
    return zlib.crc32(forest.view(np.uint8)[: -FOREST["checksum"].itemsize].data)
