"""Calibrating a run: when its training ends, or later with `lipdata calibrate`."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from lipdata.disk.locations import local
from lipdata.errors import DatasetError, quoted
from lipdata.store.dataset import Dataset
from lipmodels.calibration import fitting
from lipmodels.calibration.files import StoredCalibration, read_stored
from lipmodels.calibration.fitting import Outputs
from lipmodels.calibration.mouth_motion import peak_motion
from lipmodels.calibration.record import Calibration
from lipmodels.calibration.word_distance import WordDistance
from lipmodels.crops import require_fitting_crop, without_margin, word_frames
from lipmodels.distributed import Ranks, joined
from lipmodels.evaluation.clip_selection import evenly, run_sides, under_split
from lipmodels.evaluation.scoring import for_each_clip
from lipmodels.features import ClassifierInput
from lipmodels.loading import Loader
from lipmodels.results import RunError, weights_digest
from lipmodels.runs import Run, RunClips

logger = logging.getLogger(__name__)

_TRAINING_CLIPS, _CLIPS_A_WORD = 1000, 20
"""The words' means come from about the larger of these, and not from every clip."""
_VALIDATION_CLIPS, _MEASURED_CLIPS = 5000, 200
_MOST_FEATURES = 2048
"""Finding their axes takes cubic time, so a wider network is judged by its logits."""
_OUTLIER_SHARE = 0.05
"""This share of the training clips may move less, or last longer, than the limits assume."""
_STILL_SHARE = 0.6
"""A mouth is still if it moves less than this part of what the calmest training clips do."""
_LONGEST_WORD_MARGIN = 1.2


@dataclass(frozen=True)
class Calibrated:
    run: str
    clips: int
    """The number of validation clips that were used."""
    temperature: float


def calibrate(
    run: str | Path,
    dataset: str | Path | Dataset,
    *,
    model: str | None = None,
    device: str | None = None,
) -> Calibrated:
    """Calibrate a run that `train` has not, or calibrate it again after clips were removed.

    `model` names the code of a user's own network.
    """
    folder = local(run)
    trained = Run.read(folder)
    with joined(device) as ranks:
        data = under_split(dataset, trained, None)
        require_fitting_crop(data, trained.crop, folder, strict=False)
        train, validation, _ = run_sides(data, trained, RunClips.read(folder))
        if not (train and validation):
            raise DatasetError(
                f"{data.path} lacks training or validation clips for {folder}. Name the dataset "
                "that trained it. For imported weights, name one with their words and with train "
                f"and val sides, which `lipdata split {quoted(data.path)}` makes."
            )
        network = trained.trained_model(folder, ranks.device, model)
        found = _fit_and_save(folder, trained, network, train, validation, ranks)
    if found is None:
        raise RunError(f"The weights of {folder} give no finite numbers. Train it again.")
    return Calibrated(str(run), found.clips, found.temperature)


def calibrate_after_training(
    folder: Path, run: Run, train: Dataset, validation: Dataset, ranks: Ranks, model: str | None
) -> None:
    """Every rank calls this. It does nothing if the run's present weights are calibrated.

    `model` names the code of a user's own network, and is None for one of ours.
    """
    is_done = False
    with ranks.together(), suppress(RunError):  # The first rank has saved the weights by then.
        is_done = ranks.leads and read_stored(folder) is not None
    if not ranks.sum(torch.tensor(int(is_done))):
        network = run.trained_model(folder, ranks.device, model)
        _fit_and_save(folder, run, network, train, validation, ranks)


def _fit_and_save(
    folder: Path, run: Run, network: nn.Module, train: Dataset, validation: Dataset, ranks: Ranks
) -> Calibration | None:
    """None for weights that have diverged."""
    weights, words = weights_digest(folder), len(run.labels)
    train = evenly(train, max(_TRAINING_CLIPS, _CLIPS_A_WORD * words))
    validation, classifier_input = (
        evenly(validation, _VALIDATION_CLIPS),
        ClassifierInput(network, words, _MOST_FEATURES),
    )
    learnt, held = (
        _outputs(network, classifier_input, run, part, ranks) for part in (train, validation)
    )
    if not (np.isfinite(learnt.logits).all() and np.isfinite(held.logits).all()):
        return None
    if reads_logits := not learnt.features.any():
        learnt, held = (part._replace(features=part.logits) for part in (learnt, held))
    distance = WordDistance.fitted(learnt.features, learnt.classes, words)
    calibration = Calibration(
        temperature=fitting.temperature(held),
        distance=distance,
        reads_logits=reads_logits,
        greatest_distance=fitting.greatest_distance(distance, held),
        least_motion=_least_motion(evenly(train, _MEASURED_CLIPS)),
        longest_word=_longest_word(train),
        clips=len(validation),
    )
    if calibration.greatest_distance is None:
        logger.warning(
            "Fewer than %d validation clips were read rightly, so `predict` will never be "
            "confident with %s. Train with more clips, or for longer.",
            *(fitting.LEAST_CLIPS, folder),
        )
    with ranks.together():
        if ranks.leads:
            StoredCalibration(weights, str(train.path), calibration).save(folder)
    return calibration


def _outputs(
    network: nn.Module, classifier_input: ClassifierInput, run: Run, data: Dataset, ranks: Ranks
) -> Outputs:
    """The features are zeros where the network has none."""

    def both(logits: Tensor, _batch: object) -> Tensor:
        if (features := classifier_input.take(logits)) is None:
            features = logits.new_zeros(len(logits), classifier_input.width)
        return torch.cat([logits, features], dim=1)

    loader, words = Loader(data, run.labels, ranks.device, run.word_boundaries), len(run.labels)
    rows = for_each_clip(both, words + classifier_input.width, network, run, loader, ranks)
    return Outputs(rows[:, :words], rows[:, words:], loader.classes)


def _least_motion(data: Dataset) -> float:
    clips = (data.frames(place)[:length] for place, length in enumerate(data.column("length")))
    motions = [peak_motion(without_margin(clip, data.crop.size)) for clip in clips]
    return _STILL_SHARE * float(np.quantile(motions, _OUTLIER_SHARE))


def _longest_word(data: Dataset) -> int:
    if data.crop.frames is None:
        lengths = data.column("length")
    else:
        spans = zip(data.column("word"), data.column("quality"), strict=True)
        lengths = [word_frames(word, quality) for word, quality in spans]
    return round(_LONGEST_WORD_MARGIN * float(np.quantile(lengths, 1 - _OUTLIER_SHARE)))
