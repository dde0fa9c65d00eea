"""The motion fingerprint: about 150 bytes that a clip shares with its altered copies.

A header holds the mouth's mean look and the face's place in the frame. Then each frame has 32 bits
that say which of 28 patterns grow stronger, and how much moves. `docs/copies.md` has the layout.
"""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipdata.arrays import Floats, Mask, Pixels

if TYPE_CHECKING:
    import pyarrow as pa  # Importing it would cost each worker 25 MB.

VERSION = 1
SIDE = 22
"""The side in pixels of the thumbnails that a fingerprint is made from."""
BITS = 28
MOST_FRAMES = 64
_LOOK_TERMS = 25
HEADER = np.dtype([("version", "u1"), ("look", "i1", _LOOK_TERMS), ("face", "<f2", 3)])
_LOOK_SCALE = 127
_SMOOTHING = 1.2
_FAINTEST = 2**-5.5
"""Level n of a frame's movement is this times 2 ** (n / 2). Level 0 is stillness."""


class Fingerprints(NamedTuple):
    """The decoded fingerprints of N clips."""

    known: Mask
    look: Floats
    """(N, 25): the cosine terms of the mean thumbnail, as unit vectors."""
    face: Floats
    """(N, 3): the landmarks' mean x and y, and their spread, in source pixels. NaN if untracked."""
    words: NDArray[np.uint32]
    """(N, T): each frame's 32 bits. Shorter clips are centred and padded with zeros."""


def thumbnails(frames: Pixels, margin: int, side: int = SIDE) -> Floats:
    """float32 (T, side, side), the same at any crop size and margin."""
    shrink = shrinker(frames.shape[1], margin, side)
    return shrink @ frames.astype(np.float32) @ shrink.T


def middle(length: int, most: int) -> slice:
    first = max(0, length - most) // 2
    return slice(first, min(length, first + most))


def smoothed(values: Floats, sigma: float, slope: bool = False) -> Floats:
    """A Gaussian mean, or its slope, along the first axis."""
    kernel = _smoother(len(values), sigma, slope)
    return (kernel @ values.reshape(len(values), -1)).reshape(values.shape)


def fingerprint_of(frames: Pixels, landmarks: Floats, length: int, margin: int) -> bytes:
    kept = middle(length, MOST_FRAMES)
    small = thumbnails(frames[kept], margin).reshape(-1, SIDE * SIDE)
    small = (small - small.mean()) / max(float(small.std()), 1)
    look_patterns, motion_patterns = patterns()
    look = look_patterns @ small.mean(axis=0)
    points = landmarks[kept] @ np.array([1, 1j])
    header = np.array(
        (
            VERSION,
            np.round(_LOOK_SCALE * look / max(float(np.linalg.norm(look)), 1e-3)),
            (points.real.mean(), points.imag.mean(), points.std()),
        ),
        HEADER,
    )
    change = smoothed(small @ motion_patterns.T, _SMOOTHING, slope=True)
    amount = np.maximum(np.linalg.norm(change, axis=1) / _FAINTEST, 1)
    level = np.minimum(np.round(2 * np.log2(amount)), 15).astype(np.int64)
    words = (change > 0) @ (1 << np.arange(BITS)) * (level > 0) | level << BITS
    return header.tobytes() + words.astype("<u4").tobytes()


def decode(column: "pa.ChunkedArray") -> Fingerprints:
    stored = column.combine_chunks().fill_null(bytes(HEADER.itemsize))
    _, offsets, buffer = stored.buffers()
    bounds = (np.frombuffer(offsets, np.int32, len(stored) + 1) // 4).astype(np.intp)
    data, head = np.frombuffer(buffer, "<u4", int(bounds[-1])), HEADER.itemsize // 4
    headers = data.take(bounds[:-1, None] + np.arange(head)).view(HEADER)[:, 0]
    known = headers["version"] == VERSION
    lengths = np.where(known, np.diff(bounds) - head, 0)
    words = np.zeros((len(stored), max(1, lengths.max())), np.uint32)
    first = (words.shape[1] - lengths) // 2
    for frame in range(lengths.max()):
        rows = np.flatnonzero(lengths > frame)
        words[rows, first[rows] + frame] = data[bounds[rows] + head + frame]
    look = headers["look"].astype(np.float32) / _LOOK_SCALE
    return Fingerprints(known, look, headers["face"].astype(np.float32), words)


def movement(words: NDArray[np.uint32]) -> Floats:
    """How much moves in each frame; 0 for stillness and padding."""
    return np.array([0, *2 ** (np.arange(1, 16) / 2)], np.float32)[words >> BITS]


@cache
def shrinker(side: int, margin: float, shrunk: int) -> Floats:
    """(shrunk, side): the part of each thumbnail pixel that each pixel of the crop covers."""
    edges = np.linspace(margin, side - margin, shrunk + 1)
    covered = np.diff(np.clip(edges[:, None] - np.arange(side), 0, 1), axis=0)
    return (covered / covered.sum(axis=1, keepdims=True)).astype(np.float32)


@cache
def _smoother(count: int, sigma: float, slope: bool) -> Floats:
    steps = np.arange(-4, 5)
    weights = np.exp(-0.5 * (steps / sigma) ** 2)
    weights *= (steps / sigma**2 if slope else 1) / weights.sum()
    rows, kernel = np.arange(count)[:, None], np.zeros((count, count))
    np.add.at(kernel, (rows, np.clip(rows + steps, 0, count - 1)), weights)
    return kernel.astype(np.float32)


@cache
def patterns() -> tuple[Floats, Floats]:
    """Tapered cosines. Lips move up and down, so motion favours those that vary that way."""
    orders, taper = np.arange(12), np.sqrt(np.hanning(SIDE + 2)[1:-1])
    waves = np.cos(np.pi * np.outer(orders, np.arange(SIDE) + 0.5) / SIDE) * taper / SIDE**0.5
    patterns = np.kron(waves, waves).astype(np.float32)
    down, across = np.divmod(np.arange(len(patterns)), len(orders))
    look = np.argsort(down**2 + across**2, kind="stable")[1:][:_LOOK_TERMS]
    motion = np.argsort(down**2 + 4 * across**2, kind="stable")[8:][:BITS]
    # Fine patterns are boosted, because coarse shading would otherwise dominate the look.
    fineness = np.hypot(down, across).astype(np.float32)
    return patterns[look] * fineness[look, None], patterns[motion]
