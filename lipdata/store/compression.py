"""Lossless compression of a (T, H, W) block of bytes: Zstandard on its differences."""

import math

import numpy as np
import zstandard

from lipdata.arrays import Pixels

# Differences are noise with few repeats. Seeking only long matches is smaller and decodes faster.
_PARAMETERS = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=12)


def compress(block: Pixels) -> Pixels:
    """Differences between frames and between rows, modulo 256, stored as (H, T, W)."""
    zero = np.uint8(0)
    differences = np.diff(np.diff(block, axis=0, prepend=zero), axis=1, prepend=zero)
    compressor = zstandard.ZstdCompressor(compression_params=_PARAMETERS)
    return np.frombuffer(compressor.compress(differences.swapaxes(0, 1).tobytes()), np.uint8)


def decompress(packed: Pixels, shape: tuple[int, int, int]) -> Pixels:
    """Raises `ValueError` for bytes that `compress` did not make from such a block."""
    frames, height, width = shape
    try:
        if zstandard.frame_content_size(packed.data) != math.prod(shape):
            raise ValueError("it has another size")
        differences = np.frombuffer(zstandard.decompress(packed.data), np.uint8)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error
    by_row = _running_sum(differences.reshape(height, frames, width).copy())
    return _running_sum(by_row.swapaxes(0, 1).copy())


def _running_sum(slabs: Pixels) -> Pixels:
    """In place, a whole contiguous slab at a time: np.cumsum is many times slower on bytes."""
    previous, *rest = slabs.reshape(len(slabs), -1)
    for slab in rest:
        previous = np.add(previous, slab, slab)
    return slabs
