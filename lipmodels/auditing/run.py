"""`audit`: rank clips by how strongly their lips and their sound dispute their word."""

import logging
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import torch

from lipdata.arrays import Floats
from lipdata.disk.files import write_json
from lipdata.errors import DatasetError
from lipdata.store.dataset import Dataset
from lipdata.tables.writing import check_output
from lipmodels.auditing.cross_validation import FOLDS, held_out_logits
from lipmodels.auditing.voices import sound_evidence
from lipmodels.distributed import joined
from lipmodels.loading import Positions
from lipmodels.training.job import Job

logger = logging.getLogger(__name__)

_WRONG_SHARE = 0.03
"""Assumed when the evidence is weighed, so that the wrong labels do not blunt it."""
_LIP_WEIGHTS = np.geomspace(0.1, 3, 10)
_SOUND_WEIGHTS = np.r_[0, np.geomspace(1, 40, 10)]
_MOST_WEIGHED = 2000
_LEAST_USEFUL_AGREEMENT = 0.5


@dataclass(frozen=True)
class Suspect:
    id: str
    source: str
    speaker: str | None
    label: str
    suggested: str
    """The likeliest other word."""
    score: float
    """The log odds of `suggested` against `label`. Above 0, the evidence favours `suggested`."""
    by_sound: bool
    """Its sound was compared with other takes too."""

    def __str__(self) -> str:
        return f"{self.score:5.1f}  {self.source}: {self.label} -> {self.suggested}"


def audit(
    dataset: str | Path | Dataset,
    file: str | Path | None = None,
    *,
    overwrite: bool = False,
    epochs: int | None = None,
    seed: int = 0,
    device: str | None = None,
    job: Job | None = None,
) -> list[Suspect]:
    """Every clip, with the likeliest wrong label first. `file` gets the list as JSON."""
    data = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
    words, classes = np.unique(data.column("label"), return_inverse=True)
    if np.count_nonzero(np.bincount(classes) >= FOLDS) < 2:
        raise DatasetError(
            f"{data.path} has too few clips to audit: it takes two words with {FOLDS} clips each. "
            "Look at them with `lipdata review`."
        )
    if file:
        check_output(Path(file), overwrite)
    labels = words.tolist()
    with joined(device) as ranks, torch.random.fork_rng(devices=[]):
        lips = held_out_logits(data, labels, epochs, seed, job or Job(), ranks)
    sound, by_sound = sound_evidence(data, classes, len(labels))
    logits = _weighed(lips, sound, classes)
    given = logits[np.arange(len(data)), classes]
    logits[np.arange(len(data)), classes] = -np.inf
    others, scores = logits.argmax(axis=1), logits.max(axis=1) - given
    _report_agreement(float(np.mean(scores <= 0)))
    rows = data.table("id", "source", "speaker", "label").to_pylist()
    suspects = [
        Suspect(
            **rows[clip],
            suggested=labels[others[clip]],
            score=round(float(scores[clip]), 3),
            by_sound=bool(by_sound[clip]),
        )
        for clip in np.argsort(-scores, kind="stable")
    ]
    if file and ranks.leads:
        write_json(Path(file), list(map(vars, suspects)))
    return suspects


def _weighed(lips: Floats, sound: Floats, classes: Positions) -> Floats:
    """Their sum, with the weights under which the dataset's own labels are likeliest."""
    sample = slice(None, None, 1 + len(classes) // _MOST_WEIGHED)

    def likelihood(weights: tuple[float, float]) -> float:
        logits = torch.from_numpy(weights[0] * lips[sample] + weights[1] * sound[sample])
        chances = logits.softmax(dim=1).gather(1, torch.from_numpy(classes[sample, None]))
        return (chances * (1 - _WRONG_SHARE) + _WRONG_SHARE / lips.shape[1]).log().sum().item()

    lip_weight, sound_weight = max(product(_LIP_WEIGHTS, _SOUND_WEIGHTS), key=likelihood)
    return lip_weight * lips + sound_weight * sound


def _report_agreement(share: float) -> None:
    logger.info("The evidence agrees with %.1f%% of the labels.", 100 * share)
    if share < _LEAST_USEFUL_AGREEMENT:
        logger.warning(
            "These words are hard to read from so few clips, so many suspects will have the "
            "right word. More takes help, and so does sound: `lipdata prepare --audio`."
        )
