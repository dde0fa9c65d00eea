"""Reading dlib's shape-predictor file into the layout of `forest_file`."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipdata.faces.forest_file import (
    CASCADES,
    COORDINATES,
    FEATURES,
    FOREST,
    GROUP,
    LEAVES,
    SPLITS,
    TREES,
)
from lipdata.kernels import kernel


def convert(model: Path) -> NDArray[Any]:
    """The checksum fixes the file's shape, so the counts before each list are just skipped."""
    forest = np.zeros(1, FOREST)
    cascades = forest["cascades"][0]
    stream = _Integers(model)
    forest["mean_shape"] = _floats(stream.read(1, 3 + 2 * COORDINATES)[0, 3:])
    stream.read(1, 1)
    for cascade in cascades:
        stream.read(1, 1)
        trees = stream.read(TREES, 2 + 4 * SPLITS + LEAVES * (2 + 2 * COORDINATES))
        splits = trees[:, 1 : 1 + 4 * SPLITS].reshape(TREES, SPLITS, 4)
        cascade["pairs"] = splits[..., :2]
        cascade["thresholds"] = np.floor(_floats(splits[..., 2:])[..., 0])
        leaves = _floats(trees[:, 2 + 4 * SPLITS :].reshape(TREES, LEAVES, -1)[..., 2:])
        largest_sums = np.abs(leaves).max(axis=1).reshape(-1, GROUP, COORDINATES).sum(axis=1)
        # Rounding may add half a unit for each tree of a group.
        units = largest_sums / (np.iinfo(np.int16).max - GROUP)
        cascade["units"][:, :COORDINATES] = units
        cascade["leaves"][..., :COORDINATES] = np.rint(
            leaves / units.repeat(GROUP, axis=0)[:, None]
        )
    stream.read(1, 1)
    cascades["anchors"] = stream.read(CASCADES, 1 + FEATURES)[:, 1:]
    stream.read(1, 1)
    offsets = _floats(stream.read(CASCADES, 1 + 4 * FEATURES)[:, 1:])
    cascades["offsets"] = offsets.reshape(CASCADES, FEATURES, 2)
    return forest


class _Integers:
    """dlib serialises everything as integers; a float is a mantissa and an exponent."""

    def __init__(self, path: Path) -> None:
        self._bytes = np.asarray(np.memmap(path, np.uint8, "r"))
        self._position = 0

    def read(self, rows: int, columns: int) -> NDArray[np.int32]:
        values = np.empty(rows * columns, np.int32)
        self._position = _read_integers(self._bytes, self._position, values)
        return values.reshape(rows, columns)


@kernel()
def _read_integers(data: NDArray[np.uint8], position: int, values: NDArray[np.int32]) -> int:
    """Each is a byte with its size and sign, then that many bytes, least significant first."""
    for index in range(len(values)):
        size, negative = int(data[position] & 0x0F), data[position] & 0x80
        value = 0
        for byte in range(size):
            value |= int(data[position + 1 + byte]) << (8 * byte)
        values[index] = -value if negative else value
        position += 1 + size
    return position


def _floats(pairs: NDArray[np.int32]) -> NDArray[np.float64]:
    return np.ldexp(pairs[..., 0::2].astype(np.float64), pairs[..., 1::2])
