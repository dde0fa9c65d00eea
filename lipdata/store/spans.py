"""How far spans of one video overlap, which tells whether they are one take."""

import numpy as np

from lipdata.arrays import Floats

Span = tuple[float, float]
_END_OF_ANY_VIDEO = 1e9


def span_of(start: float | None, end: float | None) -> Span:
    return start or 0, end or _END_OF_ANY_VIDEO


def overlap_shares(span: Span, others: Floats | list[Span]) -> tuple[Floats, Floats]:
    """What `span` shares with each other one: as a part of the shorter, and of both together."""
    (start, end), (starts, ends) = span, np.reshape(others, (-1, 2)).T
    shared = np.maximum(np.minimum(ends, end) - np.maximum(starts, start), 0)
    shorter = np.minimum(ends - starts, end - start)
    both = np.maximum(ends, end) - np.minimum(starts, start)
    return shared / np.maximum(shorter, 1e-9), shared / np.maximum(both, 1e-9)
