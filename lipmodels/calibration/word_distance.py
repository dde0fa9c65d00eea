"""How far a clip's features lie from those of the word that it was read as.

A classifier's probabilities say only which of its words fits best. An unknown word also stands out
in directions that the classifier ignores, in which the known clips hardly vary. This is the
Mahalanobis distance of the features after they are scaled to unit length.

Nothing is stored for any one clip: only each word's mean, and the main axes of the spread that all
the words share.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lipdata.arrays import Floats, Mask
from lipdata.store.columns import Numbers

_STORED_TYPE = "<f4"
_LEAST_CLIPS = 3
"""A word with fewer has no mean, which would be little else than one person's clip."""
_MOST_AXES, _CLIPS_PER_AXIS = 48, 4
_SHRINKAGE = 0.1
"""This part of the mean variance is added along every axis, since few clips understate some."""


@dataclass(frozen=True)
class WordDistance:
    """The arrays are little-endian float32, which JSON holds as base64."""

    width: int
    """The number of features."""
    means: bytes
    """(words, width). The row is zero for a word with too few clips."""
    axes: bytes
    """(axes, width), each scaled so that it removes the part of a deviation that is usual."""

    def __post_init__(self) -> None:
        if self.width < 1 or not all(np.isfinite(array).all() for array in self._arrays):
            raise ValueError("The arrays are damaged.")

    @classmethod
    def fitted(cls, features: Floats, classes: Numbers, words: int) -> "WordDistance":
        units, width = _unit_length(features), features.shape[1]
        counts = np.bincount(classes, minlength=words)
        means = np.zeros((words, width))
        np.add.at(means, classes, units / counts[classes, None])
        means[counts < _LEAST_CLIPS] = 0
        deviations = (units - means[classes])[counts[classes] >= _LEAST_CLIPS]
        variances, directions = np.linalg.eigh(deviations.T @ deviations)
        kept = min(_MOST_AXES, len(deviations) // _CLIPS_PER_AXIS, width - 1)
        minor = width - kept
        added = _SHRINKAGE * variances.mean() + 1e-12
        usual = 1 - (variances[:minor].mean() + added) / (variances[minor:] + added)
        axes = directions[:, minor:].T * np.sqrt(usual.clip(0))[:, None]
        return cls(width, *(array.astype(_STORED_TYPE).tobytes() for array in (means, axes)))

    @cached_property
    def _arrays(self) -> list[Floats]:
        stored = self.means, self.axes
        return [np.frombuffer(part, _STORED_TYPE).reshape(-1, self.width) for part in stored]

    @property
    def has_mean(self) -> Mask:
        """For each word."""
        return np.abs(self._arrays[0]).sum(axis=1) > 0

    def __call__(self, features: Floats, classes: Numbers) -> Floats:
        """For features (clips, width). It is infinite from a word that has no mean."""
        means, axes = self._arrays
        deviations = _unit_length(features) - means[classes]
        squares = np.square(deviations).sum(axis=1) - np.square(deviations @ axes.T).sum(axis=1)
        return np.where(means[classes].any(axis=1), np.sqrt(squares.clip(0)), np.inf)


def _unit_length(features: Floats) -> Floats:
    return features / (np.linalg.norm(features.astype(float), axis=1, keepdims=True) + 1e-12)
