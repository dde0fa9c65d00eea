"""dlib's 68-point predictor (Kazemi and Sullivan's regression trees), for many frames at once.

The cascades are the outer loop and the frames the inner one, so that the leaves of a cascade
are fetched from memory once for the whole batch. Most trees choose the same leaf as in the frame
before, so only the others are added anew.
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
    spots = np.empty(FEATURES, np.complex128)
    samples = np.empty(FEATURES, np.int16)
    chosen, before = np.empty(TREES, np.uint32), np.empty(TREES, np.uint32)
    total = np.empty(LEAF_WIDTH, np.int32)
    for cascade in range(CASCADES):
        unit = forest.leaf_units[cascade]
        for frame in range(len(images)):
            shape = shapes[frame]
            turn = 0j  # rotation and scale from the mean shape to this one
            for point in range(len(shape)):
                turn += projection[point] * shape[point]
            anchors, offsets = forest.anchors[cascade], forest.offsets[cascade]
            for feature in range(FEATURES):
                spots[feature] = shape[anchors[feature]]
            for feature in range(FEATURES):
                spots[feature] += turn * offsets[feature]
            _sample(images[frame], corner, side, spots, samples)
            chosen, before = before, chosen
            _descend(forest.pairs[cascade], forest.thresholds[cascade], samples, chosen)
            if frame == 0 or not _swap_leaves(forest.leaves[cascade], before, chosen, total):
                _add_leaves(forest.leaves[cascade], chosen, total)
            for point in range(len(shape)):
                shape[point] += complex(unit * total[2 * point], unit * total[2 * point + 1])
    return corner + side * shapes


@numba.njit(cache=True)
def _sample(
    image: Pixels, corner: complex, side: float, spots: Floats, samples: NDArray[np.int16]
) -> None:
    """The pixel at each spot in the box, or 0 outside the image.

    The arithmetic has a loop of its own, because a loop that also looks up is not vectorised.
    """
    height, width = image.shape
    places = np.empty(FEATURES, np.int32)
    for feature in range(FEATURES):
        x = np.int32(np.floor(corner.real + side * spots[feature].real + 0.5))
        y = np.int32(np.floor(corner.imag + side * spots[feature].imag + 0.5))
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        places[feature] = y * width + x if inside else -1
    pixels = image.ravel()
    for feature in range(FEATURES):
        samples[feature] = pixels[np.uint64(places[feature])] if places[feature] >= 0 else 0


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
            # An unsigned index is not tested for being negative.
            split = np.uint64(tree * SPLITS + chosen[tree])
            difference = samples[pairs[split, 0]] - samples[pairs[split, 1]]
            chosen[tree] = 2 * chosen[tree] + 1 + (difference <= thresholds[split])
    for tree in range(TREES):
        chosen[tree] += tree * LEAVES - SPLITS


@numba.njit(cache=True)
def _swap_leaves(
    leaves: NDArray[np.int16],
    before: NDArray[np.uint32],
    chosen: NDArray[np.uint32],
    total: NDArray[np.int32],
) -> bool:
    """Turn the total of `before` into that of `chosen`, unless adding all is less work."""
    changed, count = np.empty(TREES, np.uint32), 0
    for tree in range(TREES):
        changed[np.uint64(count)] = tree
        count += before[tree] != chosen[tree]
    if count > TREES // 2:
        return False
    for tree in changed[:count]:
        new, old = chosen[tree], before[tree]
        for value in range(LEAF_WIDTH):
            total[value] += leaves[new, value] - leaves[old, value]
    return True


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
