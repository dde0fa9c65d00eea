"""How much a mouth changes its shape, apart from the head's motion, the light and the noise."""

from functools import cache

import numpy as np

from lipdata.arrays import Floats, Pixels

_GRID = 18
"""Each picture is blurred and sampled at this many points a side, which averages noise away."""
_REACH, _BLUR = 0.39, 0.047
"""How far the points lie from the centre, and the blur's deviation, as parts of the side."""
_LAG = 3
"""Frames between the two pictures that are compared."""
_PEAK_FRAMES = 3


def motion_by_frame(frames: Pixels) -> Floats:
    """For grey pictures (T, H, W), the change around each as a part of their brightness.

    The change that a shift, a roll, a zoom or another exposure would explain is left out.
    """
    if not (lag := min(_LAG, len(frames) - 1)):
        return np.zeros(len(frames))
    small = _sampler(frames.shape[1]) @ frames.astype(np.float32) @ _sampler(frames.shape[2]).T
    small /= small.mean() + 1
    between, change = (small[lag:] + small[:-lag]) / 2, small[lag:] - small[:-lag]
    down, across = np.gradient(between, axis=(1, 2))
    x, y = np.meshgrid(*[np.linspace(-1, 1, _GRID, dtype=np.float32)] * 2)
    zoom, roll = x * across + y * down, x * down - y * across
    causes = np.stack([np.ones_like(between), between, across, down, zoom, roll], axis=1)
    causes, change = causes.reshape(len(change), -1, _GRID**2), change.reshape(len(change), -1, 1)
    gram = causes @ causes.mT + 1e-5 * np.eye(causes.shape[1])
    unexplained = change - causes.mT @ np.linalg.solve(gram, causes @ change)
    motion = np.sqrt(np.square(unexplained).mean(axis=(1, 2)))
    return np.pad(motion, (lag // 2, lag - lag // 2), mode="edge")


def peak_motion(frames: Pixels) -> float:
    return float(np.sort(motion_by_frame(frames))[-_PEAK_FRAMES:].mean())


@cache
def _sampler(side: int) -> Floats:
    """The (points, pixels) matrix that blurs and samples one axis."""
    pixels = (np.arange(side) + 0.5) / side - 0.5
    points = np.linspace(-_REACH, _REACH, _GRID)[:, None]
    weights = np.exp(-np.square((pixels - points) / _BLUR) / 2)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
