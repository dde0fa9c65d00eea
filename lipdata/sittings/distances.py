"""How unlike takes are. Each is an array of (steps, features) from `take_features`."""

import numpy as np

from lipdata.arrays import Floats
from lipdata.kernels import kernel

_MOST_WARP = 0.27
"""The part of a take by which a step may come earlier or later in one take than in another."""
_LIP_FOCUS = 4
"""In frames. The lips do many things before and after a word, so its middle counts most."""
_LIP_STIFFNESS = 0.25
"""The cost of holding a frame. Without it, the lips of almost any two words can be matched."""


def warped(rows: Floats, columns: Floats) -> Floats:
    """By dynamic time warping, since the parts of a word vary in length."""
    return _all_pairs(rows, columns, np.ones(rows.shape[1], np.float32), 0.0)


def warped_lips(rows: Floats, columns: Floats) -> Floats:
    """As `warped`, for `lip_features`."""
    from_middle = np.arange(rows.shape[1], dtype=np.float32) - rows.shape[1] // 2
    return _all_pairs(rows, columns, np.exp(-((from_middle / _LIP_FOCUS) ** 2) / 2), _LIP_STIFFNESS)


def _all_pairs(rows: Floats, columns: Floats, weights: Floats, stiffness: float) -> Floats:
    if rows is not columns:
        return np.stack([_warped_from(row, columns, weights, stiffness) for row in rows])
    distances = np.zeros((len(rows), len(rows)), np.float32)
    for number, row in enumerate(rows):
        distances[number, :number] = _warped_from(row, rows[:number], weights, stiffness)
    return distances + distances.T


@kernel(fastmath=True)
def _warped_from(take: Floats, others: Floats, weights: Floats, stiffness: float) -> Floats:
    steps, width = take.shape
    reach = int(_MOST_WARP * steps)
    distances = np.empty(len(others), np.float32)
    totals = np.full((steps + 1, steps + 1), 1e30, np.float32)
    totals[0, 0] = 0
    for other in range(len(others)):
        for i in range(steps):
            for j in range(max(0, i - reach), min(steps, i + reach + 1)):
                square = np.float32(0)
                for feature in range(width):
                    square += (take[i, feature] - others[other, j, feature]) ** 2
                cost = np.sqrt(square)
                totals[i + 1, j + 1] = min(
                    totals[i, j] + cost * (weights[i] + weights[j]),
                    totals[i, j + 1] + (cost + stiffness) * weights[i],
                    totals[i + 1, j] + (cost + stiffness) * weights[j],
                )
        distances[other] = totals[steps, steps]
    return distances
