"""dlib's 68-point predictor (Kazemi and Sullivan's regression trees), for many frames at once.

The cascades are the outer loop and the frames the inner one, so that the leaves of a cascade
are fetched from memory once for the whole batch.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from lipdata.arrays import Floats, Pixels
from lipdata.faces.forest_file import (
    CASCADES,
    FEATURES,
    LEAF_WIDTH,
    LEAVES,
    SPLITS,
    TREES,
    Forest,
    load_forest,
)
from lipdata.faces.geometry import Box

_DEPTH = 4


class ForestLandmarker:
    def __init__(self) -> None:
        self._forest = load_forest()

    def __call__(self, images: Pixels, box: Box) -> Floats:
        corner = box.centre - box.side * (0.5 + 0.5j)
        return _predict(self._forest, images, complex(corner), float(box.side))


@numba.njit(cache=True, nogil=True)
def _predict(forest: Forest, images: Pixels, corner: complex, side: float) -> Floats:
    shapes = np.empty((len(images), len(forest.mean_shape)), np.complex128)
    shapes[:] = forest.mean_shape
    centred_mean = forest.mean_shape - forest.mean_shape.mean()
    projection = np.conj(centred_mean) / (np.abs(centred_mean) ** 2).sum()
    samples = np.empty(FEATURES, np.int16)
    chosen = np.empty(TREES, np.uint32)
    total = np.empty(LEAF_WIDTH, np.int32)
    for cascade in range(CASCADES):
        unit = forest.leaf_units[cascade]
        for frame in range(len(images)):
            shape = shapes[frame]
            turn = 0j  # rotation and scale from the mean shape to this one
            for point in range(len(shape)):
                turn += projection[point] * shape[point]
            for feature in range(FEATURES):
                anchor = shape[forest.anchors[cascade, feature]]
                spot = corner + side * (anchor + turn * forest.offsets[cascade, feature])
                x, y = int(np.floor(spot.real + 0.5)), int(np.floor(spot.imag + 0.5))
                inside = 0 <= y < images.shape[1] and 0 <= x < images.shape[2]
                samples[feature] = images[frame, y, x] if inside else 0
            _descend(forest.pairs[cascade], forest.thresholds[cascade], samples, chosen)
            _add_leaves(forest.leaves[cascade], chosen, total)
            for point in range(len(shape)):
                shape[point] += complex(unit * total[2 * point], unit * total[2 * point + 1])
    return corner + side * shapes


@numba.njit(cache=True, inline="always")
def _descend(
    pairs: NDArray[np.uint16],
    thresholds: NDArray[np.int16],
    samples: NDArray[np.int16],
    chosen: NDArray[np.uint32],
) -> None:
    """Find each tree's leaf. One level of all trees at a time, so no step waits for the last."""
    chosen[:] = 0
    for _ in range(_DEPTH):
        for tree in range(TREES):
            split = np.uint64(
                tree * SPLITS + chosen[tree]
            )  # unsigned skips the negative-index test
            difference = samples[pairs[split, 0]] - samples[pairs[split, 1]]
            chosen[tree] = 2 * chosen[tree] + 1 + (difference <= thresholds[split])
    for tree in range(TREES):
        chosen[tree] += tree * LEAVES - SPLITS


@numba.njit(cache=True)
def _add_leaves(
    leaves: NDArray[np.int16], chosen: NDArray[np.uint32], total: NDArray[np.int32]
) -> None:
    """Four leaves a pass: `total` is then loaded and stored a quarter as often."""
    total[:] = 0
    for tree in range(0, TREES, 4):
        first, second, third, fourth = (
            chosen[tree],
            chosen[tree + 1],
            chosen[tree + 2],
            chosen[tree + 3],
        )
        for value in range(LEAF_WIDTH):
            total[value] += (
                leaves[first, value]
                + leaves[second, value]
                + leaves[third, value]
                + leaves[fourth, value]
            )
