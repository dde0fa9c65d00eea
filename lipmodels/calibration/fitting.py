"""From a model's outputs on its training and validation clips to its calibration."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from lipdata.arrays import Floats, Mask
from lipdata.store.columns import Numbers
from lipmodels.calibration.word_distance import WordDistance

_TEMPERATURES = (0.02, 100)
_ACCEPTED = 0.96
"""The share of rightly read clips that are to pass as known words. It leaves room for mistakes and
for chance, so that nine in ten of all known words pass."""
LEAST_CLIPS = 3
"""With fewer rightly read clips than this, no answer is confident."""
_BINS = 10


class Outputs(NamedTuple):
    """A row for each clip."""

    logits: Floats
    features: Floats
    classes: Numbers


def temperature(outputs: Outputs) -> float:
    """The one under which the true words are likeliest.

    The targets allow for one more mistake than was seen, as in Platt's scaling. Otherwise a model
    that read every clip rightly would be made infinitely sure.
    """
    logits, (clips, words) = outputs.logits.astype(float), outputs.logits.shape
    if words < 2:
        return 1.0
    rows = np.arange(clips)
    rivals = logits.copy()
    rivals[rows, outputs.classes] = -np.inf
    runners_up, doubt = rivals.argmax(axis=1), 1 / (clips + 2)

    def loss(logarithm: float) -> float:
        chances = special.log_softmax(logits / math.exp(logarithm), axis=1)
        true, rival = chances[rows, outputs.classes], chances[rows, runners_up]
        return -float(np.mean((1 - doubt) * true + doubt * rival))

    return math.exp(optimize.minimize_scalar(loss, bounds=np.log(_TEMPERATURES)).x)


def greatest_distance(distance: WordDistance, outputs: Outputs) -> float | None:
    """The distance within which the wanted share of new, rightly read clips is expected.

    It is the prediction limit of a log-normal law, which is steadier than a quantile of few clips.
    """
    right = outputs.logits.argmax(axis=1) == outputs.classes
    distances = distance(outputs.features[right], outputs.classes[right])
    logarithms = np.log(distances[np.isfinite(distances)] + 1e-9)
    if (clips := len(logarithms)) < LEAST_CLIPS:
        return None
    reach = special.stdtrit(clips - 1, _ACCEPTED) * math.sqrt(1 + 1 / clips)
    return math.exp(logarithms.mean() + reach * logarithms.std(ddof=1))


def calibration_error(chances: Floats, right: Mask) -> float:
    """The expected calibration error: the mean gap between the likeliest word's probability and
    the accuracy, in bins of equal width."""
    bins = np.minimum(np.nan_to_num(chances * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, chances - right)).sum() / len(chances))
