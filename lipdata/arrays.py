"""Names for the array types that cross module borders, and small helpers over them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
"""Grey levels, uint8 unless stated."""
Floats = NDArray[Any]
Mask = NDArray[np.bool_]


def runs(mask: Mask) -> list[range]:
    """The stretches in which `mask` is true."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    edges = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def longest_run(mask: Mask) -> int:
    return max(map(len, runs(mask)), default=0)


def moving_mean(values: Floats, width: int) -> Floats:
    """Centred mean over `width` (odd) steps of the first axis; the ends use what they have."""
    steps = np.arange(len(values))
    first = np.maximum(steps - width // 2, 0)
    stop = np.minimum(steps + width // 2 + 1, len(values))
    totals = np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, axis=0)])
    return ((totals[stop] - totals[first]).T / (stop - first)).T
