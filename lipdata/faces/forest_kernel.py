"""The numba kernel that runs dlib's regression trees. Only the process that compiles imports it.

Sixteen frames go through the trees together, one in each lane of the processor's vectors. Every
split of a tree is therefore evaluated, since the frames take different branches.
"""

# mypy: disable-error-code="attr-defined, call-arg, no-untyped-call"

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic

from lipdata.arrays import Floats, Pixels
from lipdata.faces.forest_file import (
    CASCADE,
    CASCADES,
    COORDINATES,
    FEATURES,
    GROUP,
    LEAF_WIDTH,
    SPLITS,
    TREES,
)

_LANES, _CACHE_LINE = 16, 64
_POINTS = COORDINATES // 2
# The sizes of the arrays on the stack, which numba needs as constants.
_SHAPE_VALUES, _TURN_VALUES, _TOTAL_VALUES = (n * _LANES for n in (COORDINATES, 2, LEAF_WIDTH))
_SAMPLE_VALUES, _CHOICES = FEATURES * _LANES, TREES * _LANES
_inlined = numba.njit(error_model="numpy", forceinline=True)


@intrinsic(prefer_literal=True)
def _on_stack(_context: Any, count: Any, dtype: Any) -> Any:
    """A pointer to `count` values that overlap nothing else, so that loops over them vectorise."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        item = context.get_data_type(dtype.dtype)
        return cgutils.alloca_once(builder, item, size=count.literal_value)

    return types.CPointer(dtype.dtype)(count, dtype), generate


@intrinsic
def _prefetch(_context: Any, address: Any) -> Any:
    """Start to load the cache line at an address, without waiting for it."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        pointer, number = cgutils.voidptr_t, cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # The three numbers ask for reading, into the nearest cache, of data.
        builder.call(prefetch, [builder.inttoptr(arguments[0], pointer), *map(number, (0, 3, 1))])

    return types.void(address), generate


def predict(
    cascades_at: Any,
    mean_at: Any,
    images_at: Any,
    shapes_at: Any,
    count: int,
    height: int,
    width: int,
    left: float,
    top: float,
    side: float,
) -> None:
    """Write each image's (68, 2) landmarks, in sides of the box from its corner.

    The first four arguments are the addresses of arrays. `images_at` lists one for each image.
    """
    cascades = carray(cascades_at, CASCADES, CASCADE)
    mean = carray(mean_at, (_POINTS, 2), np.float32)
    found = carray(shapes_at, (count, _POINTS, 2), np.float64)
    shapes = carray(_on_stack(_SHAPE_VALUES, np.float32), (_POINTS, 2, _LANES))
    turns = carray(_on_stack(_TURN_VALUES, np.float32), (2, _LANES))
    places = carray(_on_stack(_SAMPLE_VALUES, np.int32), (FEATURES, _LANES))
    samples = carray(_on_stack(_SAMPLE_VALUES, np.int16), (FEATURES, _LANES))
    chosen = carray(_on_stack(_CHOICES, np.int16), (TREES, _LANES))
    box = np.float32(left + 0.5), np.float32(top + 0.5), np.float32(side)
    for first in range(0, count, _LANES):
        frames = min(_LANES, count - first)
        for point, axis, lane in np.ndindex(shapes.shape):
            shapes[point, axis, lane] = mean[point, axis]
        for number in range(CASCADES):
            _fit_turns(mean, shapes, turns)
            _locate(cascades[number], shapes, turns, box, height, width, places)
            for lane in range(frames):
                pixels = carray(images_at[first + lane], height * width, np.uint8)
                for feature in range(FEATURES):
                    place = places[feature, lane]
                    samples[feature, lane] = pixels[np.uint32(place)] if place >= 0 else 0
            _descend(cascades[number], samples, chosen)
            _add_leaves(cascades[number], chosen, frames, shapes)
        for lane, point, axis in np.ndindex(frames, _POINTS, 2):
            found[first + lane, point, axis] = shapes[point, axis, lane]


@_inlined
def _fit_turns(mean: Floats, shapes: Floats, turns: Floats) -> None:
    """The rotation and scale from the mean shape to each shape, as a complex number's parts."""
    middle_x = middle_y = spread = np.float32(0)
    for point in range(_POINTS):
        middle_x += mean[point, 0] / np.float32(_POINTS)
        middle_y += mean[point, 1] / np.float32(_POINTS)
    for lane in range(_LANES):
        turns[0, lane] = turns[1, lane] = 0
    for point in range(_POINTS):
        x, y = mean[point, 0] - middle_x, mean[point, 1] - middle_y
        spread += x * x + y * y
        for lane in range(_LANES):
            turns[0, lane] += x * shapes[point, 0, lane] + y * shapes[point, 1, lane]
            turns[1, lane] += x * shapes[point, 1, lane] - y * shapes[point, 0, lane]
    for lane in range(_LANES):
        turns[0, lane] /= spread
        turns[1, lane] /= spread


@_inlined
def _locate(
    cascade: Any, shapes: Floats, turns: Floats, box: Any, height: int, width: int, places: Pixels
) -> None:
    """The index in its image of each of the cascade's features, or -1 outside the image."""
    left, top, side = box
    for feature in range(FEATURES):
        anchor = cascade.anchors[feature]
        right, down = cascade.offsets[feature, 0], cascade.offsets[feature, 1]
        for lane in range(_LANES):
            cosine, sine = turns[0, lane], turns[1, lane]
            x = left + side * (shapes[anchor, 0, lane] + cosine * right - sine * down)
            y = top + side * (shapes[anchor, 1, lane] + sine * right + cosine * down)
            inside = (x >= 0) & (x < np.float32(width)) & (y >= 0) & (y < np.float32(height))
            place = np.int32(np.int32(y) * np.int32(width) + np.int32(x))
            places[feature, lane] = place if inside else np.int32(-1)


@_inlined
def _descend(cascade: Any, samples: Pixels, chosen: Pixels) -> None:
    """Find each tree's leaf. The children of split n are 2n + 1 and 2n + 2."""
    for tree in range(TREES):
        for lane in range(_LANES):
            node = np.int16(0)
            for split in range(SPLITS):
                first, second = cascade.pairs[tree, split, 0], cascade.pairs[tree, split, 1]
                difference = np.int16(samples[first, lane] - samples[second, lane])
                goes_right = difference <= cascade.thresholds[tree, split]
                child = np.int16(2 * split + 2) if goes_right else np.int16(2 * split + 1)
                node = child if node == split else node
            chosen[tree, lane] = node - SPLITS


@_inlined
def _add_leaves(cascade: Any, chosen: Pixels, frames: int, shapes: Floats) -> None:
    """A group of trees at a time, whose leaves fit the first cache and whose sum fits 16 bits."""
    totals = carray(_on_stack(_TOTAL_VALUES, np.float32), (_LANES, LEAF_WIDTH))
    part = carray(_on_stack(LEAF_WIDTH, np.int16), LEAF_WIDTH)
    for lane in range(_LANES):
        for value in range(LEAF_WIDTH):
            totals[lane, value] = 0
    for group in range(0, TREES, GROUP):
        for lane in range(frames):
            for value in range(LEAF_WIDTH):
                part[value] = 0
            for tree in range(GROUP):
                # Waiting for the leaves is most of the work, so the next group's are sent for now.
                ahead = min(group + GROUP, TREES - GROUP) + tree
                address = cascade.leaves[ahead, np.uint16(chosen[ahead, lane])].ctypes.data
                for line in range(0, 2 * LEAF_WIDTH, _CACHE_LINE):
                    _prefetch(address + np.uint64(line))
                leaf = np.uint16(chosen[group + tree, lane])
                for value in range(LEAF_WIDTH):
                    part[value] += cascade.leaves[group + tree, leaf, value]
            for value in range(LEAF_WIDTH):
                totals[lane, value] += cascade.units[group // GROUP, value] * np.float32(
                    part[value]
                )
    for point in range(_POINTS):
        for axis in range(2):
            for lane in range(frames):
                shapes[point, axis, lane] += totals[lane, 2 * point + axis]
