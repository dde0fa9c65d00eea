"""How unlike takes are. Each is an array of (steps, features) from `take_features`."""

import numba
import numpy as np

from lipdata.arrays import Floats

_MOST_WARP = 6
"""Steps by which a sound may come earlier or later in one take than in another."""


def stepwise(rows: Floats, columns: Floats) -> Floats:
    """Each step is compared with the same step. Warping does not help with lips."""
    rows, columns = (takes.reshape(len(takes), -1).astype(np.float64) for takes in (rows, columns))
    squares = np.square(rows).sum(axis=1)[:, None] + np.square(columns).sum(axis=1)
    return np.sqrt(np.maximum(squares - 2 * rows @ columns.T, 0))


def warped(rows: Floats, columns: Floats) -> Floats:
    """By dynamic time warping, since the parts of a word vary in length."""
    if rows is not columns:
        return np.stack([_warped_from(row, columns) for row in rows])
    distances = np.zeros((len(rows), len(rows)), np.float32)
    for number, row in enumerate(rows):
        distances[number, :number] = _warped_from(row, rows[:number])
    return distances + distances.T


@numba.njit(cache=True, fastmath=True)
def _warped_from(take: Floats, others: Floats) -> Floats:
    steps, width = take.shape
    distances = np.empty(len(others), np.float32)
    totals = np.full((steps + 1, steps + 1), 1e30, np.float32)
    totals[0, 0] = 0
    for other in range(len(others)):
        for i in range(steps):
            for j in range(max(0, i - _MOST_WARP), min(steps, i + _MOST_WARP + 1)):
                square = np.float32(0)
                for feature in range(width):
                    square += (take[i, feature] - others[other, j, feature]) ** 2
                cost = np.sqrt(square)
                before = min(totals[i, j] + cost, totals[i, j + 1], totals[i + 1, j])
                totals[i + 1, j + 1] = before + cost
        distances[other] = totals[steps, steps]
    return distances
