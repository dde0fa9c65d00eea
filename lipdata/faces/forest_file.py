"""dlib's shape-predictor file as arrays. It is converted once and then memory-mapped."""

import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipdata.disk.files import replacing
from lipdata.faces import downloads
from lipdata.faces.model_files import DLIB_TREES
from lipdata.kernels import kernel

CASCADES, TREES, SPLITS, LEAVES, FEATURES, COORDINATES = 15, 500, 15, 16, 500, 136
LEAF_WIDTH = 144
"""A leaf's 136 values, padded to whole SIMD registers."""

_MODEL_BYTES = 99_693_937
_LAYOUT = np.dtype(
    [
        ("leaves", np.int16, (CASCADES, TREES * LEAVES, LEAF_WIDTH)),
        ("leaf_units", np.float64, CASCADES),
        ("mean_shape", np.complex128, COORDINATES // 2),
        ("offsets", np.complex128, (CASCADES, FEATURES)),
        ("anchors", np.uint16, (CASCADES, FEATURES)),
        ("pairs", np.uint16, (CASCADES, TREES * SPLITS, 2)),
        ("thresholds", np.int16, (CASCADES, TREES * SPLITS)),
        ("checksum", np.uint32),
    ]
)


class Forest(NamedTuple):
    """Points are complex numbers, x + iy, in a face box whose side is 1."""

    leaves: NDArray[np.int16]
    """Each leaf's change to the shape, in its cascade's `leaf_units`."""
    leaf_units: NDArray[np.float64]
    mean_shape: NDArray[np.complex128]
    offsets: NDArray[np.complex128]
    """Where each cascade samples the picture, relative to the landmarks in `anchors`."""
    anchors: NDArray[np.uint16]
    pairs: NDArray[np.uint16]
    """The two samples whose difference each split compares with its threshold."""
    thresholds: NDArray[np.int16]


def load_forest() -> Forest:
    model, converted = downloads.find(DLIB_TREES), downloads.converted(DLIB_TREES)
    if converted.is_file() and converted.stat().st_size == _LAYOUT.itemsize:
        record = np.asarray(np.memmap(converted, _LAYOUT, "r"))
        if record["checksum"][0] == _checksum(record) and model.stat().st_size == _MODEL_BYTES:
            return _as_forest(record)
    downloads.verified(DLIB_TREES, model)
    record = _convert(model)
    # If it cannot be kept, each process converts it again, which takes a second.
    with suppress(OSError), replacing(converted) as scratch:
        record.tofile(scratch)
    record.flags.writeable = False  # like the mapped file, so that one compiled kernel serves both
    return _as_forest(record)


def _checksum(record: NDArray[Any]) -> int:
    """Damaged trees would find wrong landmarks without a word."""
    return zlib.crc32(record.view(np.uint8)[: -_LAYOUT["checksum"].itemsize].data)


def _as_forest(record: NDArray[Any]) -> Forest:
    return Forest(*(record[name][0] for name in Forest._fields))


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


def _convert(model: Path) -> NDArray[Any]:
    """The checksum fixes the file's shape, so the counts before each list are just skipped."""
    record = np.zeros(1, _LAYOUT)
    forest = _as_forest(record)
    stream = _Integers(model)
    forest.mean_shape[:] = _floats(stream.read(1, 3 + 2 * COORDINATES)[0, 3:]).view(complex)
    stream.read(1, 1)
    for cascade in range(CASCADES):
        stream.read(1, 1)
        trees = stream.read(TREES, 2 + 4 * SPLITS + LEAVES * (2 + 2 * COORDINATES))
        splits = trees[:, 1 : 1 + 4 * SPLITS].reshape(-1, 4)
        forest.pairs[cascade] = splits[:, :2]
        forest.thresholds[cascade] = np.floor(_floats(splits[:, 2:])[:, 0])
        leaves = _floats(trees[:, 2 + 4 * SPLITS :].reshape(TREES * LEAVES, -1)[:, 2:])
        forest.leaf_units[cascade] = np.abs(leaves).max() / np.iinfo(np.int16).max
        forest.leaves[cascade, :, :COORDINATES] = np.rint(leaves / forest.leaf_units[cascade])
    stream.read(1, 1)
    forest.anchors[:] = stream.read(CASCADES, 1 + FEATURES)[:, 1:]
    stream.read(1, 1)
    forest.offsets[:] = _floats(stream.read(CASCADES, 1 + 4 * FEATURES)[:, 1:]).view(complex)
    record["checksum"] = _checksum(record)
    return record
