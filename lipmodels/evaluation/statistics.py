"""From each clip's result to the tables by word and by speaker."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from lipdata.arrays import Floats, Mask
from lipmodels.evaluation.scoring import Scores
from lipmodels.results import Confusion, Group

_MOST_CONFUSIONS = 20


def by_group(names: Sequence[str | None], right: Mask) -> list[Group]:
    """The accuracy for each name. Clips without a name are left out."""
    results = defaultdict(list)
    for name, is_right in zip(names, right.tolist(), strict=True):
        if name is not None:
            results[name].append(is_right)
    return [Group(name, len(own), fmean(own)) for name, own in sorted(results.items())]


def confusion_matrix(scores: Scores, classes: int) -> Floats:
    matrix = np.zeros((classes, classes), np.int64)
    np.add.at(matrix, (scores.classes, scores.predicted), 1)
    return matrix


def most_confused(matrix: Floats, labels: Sequence[str]) -> list[Confusion]:
    mistakes = [
        Confusion(labels[word], labels[taken_for], int(matrix[word, taken_for]))
        for word, taken_for in np.argwhere(matrix)
        if word != taken_for
    ]
    return sorted(mistakes, key=lambda mistake: -mistake.clips)[:_MOST_CONFUSIONS]
