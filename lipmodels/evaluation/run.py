"""`evaluate`: choose the clips, score them, and keep the result with the run."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from lipdata.disk.locations import local
from lipdata.errors import DatasetError, LipdataError
from lipdata.settings import MAX_FRAMES
from lipdata.store.dataset import Dataset
from lipdata.tables.writing import check_output
from lipmodels.boundaries import with_boundaries
from lipmodels.calibration.files import read_calibration
from lipmodels.calibration.fitting import calibration_error
from lipmodels.crops import require_fitting_crop
from lipmodels.distributed import joined
from lipmodels.evaluation import statistics
from lipmodels.evaluation.clip_selection import (
    among,
    choose,
    rejected_inputs,
    shares_speakers,
    under_split,
    with_words,
)
from lipmodels.evaluation.formatting import table_paths, write_clips, write_tables
from lipmodels.evaluation.scoring import score
from lipmodels.intervals import pooled_speakers, speaker_interval, wilson_interval
from lipmodels.loading import Loader
from lipmodels.results import Dropped, Evaluation, save_evaluation, weights_digest
from lipmodels.runs import Run, RunClips, clip_checksums, clips_digest

logger = logging.getLogger(__name__)


def evaluate(
    run: str | Path,
    dataset: str | Path | Dataset,
    split: str = "test",
    *,
    split_name: str | None = None,
    drop_frames: Iterable[int] = (),
    tables: str | Path | None = None,
    clips: str | Path | None = None,
    overwrite: bool = False,
    model: str | None = None,
    device: str | None = None,
    copy_to: str | Path | None = None,
) -> Evaluation:
    """Score one side of the split, or `all`. If the dataset has no split, score the clips that the
    run never saw, or failing those its validation clips.

    The clips are scored once more for each of `drop_frames`, with so many frames deleted.
    `tables` is a folder for the per-word, per-speaker and confusion tables as CSV.
    `clips` is a table to write each clip's word and probabilities to.
    `model` names the code of a user's own network.
    `copy_to` is a folder on each node's own disk, to read copies of the shards from.
    """
    folder = local(run)
    trained, own = Run.read(folder), RunClips.read(folder)
    drops = checked_drops(drop_frames, trained.crop.frames)
    if tables:
        table_paths(local(tables), overwrite)
    if clips:
        check_output(local(clips), overwrite)
    with joined(device) as ranks, ExitStack() as held:
        data = under_split(dataset, trained, split_name)
        require_fitting_crop(data, trained.crop, folder)
        part, chosen, split = choose(data, split, own)
        worded = _with_known_words(part, trained, f"{chosen} of {data.path}")
        known = with_boundaries(worded) if trained.word_boundaries else worded
        checked_drops(drops, max(known.column("length")))
        weights, network = (
            weights_digest(folder),
            trained.trained_model(folder, ranks.device, model),
        )
        with ranks.together():
            near = held.enter_context(known.copied_to(copy_to))
        loader = Loader(near, trained.labels, ranks.device, trained.word_boundaries)
        calibration = read_calibration(folder)
        temperature = calibration.temperature if calibration else 1
        scores = {
            count: score(
                network, trained, loader, ranks, count, bool(clips) and not count, temperature
            )
            for count in sorted({0, *drops})
        }
    whole = scores[0]
    right, top5 = whole.predicted == whole.classes, float(whole.in_top5.mean())
    confusion = statistics.confusion_matrix(whole, len(trained.labels))
    rejected = rejected_inputs(data, part, split)
    speakers = statistics.by_group(known.column("speaker"), right)
    evaluation = Evaluation(
        accuracy=whole.accuracy,
        interval=wilson_interval(whole.accuracy, len(known)),
        speaker_interval=speaker_interval(pooled_speakers([speakers]), len(known)),
        top5=top5,
        top5_interval=wilson_interval(top5, len(known)),
        loss=whole.loss,
        calibration_error=calibration_error(whole.chances, right),
        calibrated=calibration is not None,
        clips=len(known),
        inputs=len(part) + rejected,
        rejected=rejected,
        unknown_words=len(part) - len(worded),
        trained_on=len(among(known, own.learnt)),
        validated_on=len(among(known, set(own.validation.values()))),
        speaker_dependent=shares_speakers(data, known, trained, own),
        leaks=trained.leaks,
        dataset=str(data.path),
        split_name=data.split_name,
        split=split,
        chosen=chosen,
        fingerprint=clips_digest(known),
        weights=weights,
        dropped=[Dropped(count, scores[count].accuracy) for count in drops],
        words=statistics.by_group(known.column("label"), right),
        speakers=speakers,
        confused=statistics.most_confused(confusion, trained.labels),
        labels=trained.labels,
        confusion=confusion.tolist(),
        word_boundaries=trained.word_boundaries,
        unknown_boundaries=len(worded) - len(known),
        marks="".join(
            str(int(mark)) for _, mark in sorted(zip(clip_checksums(known), right, strict=True))
        ),
    )
    if ranks.leads:
        _keep(folder, evaluation)
        if tables:
            write_tables(evaluation, Path(tables), overwrite)
        if clips:
            write_clips(known, whole, trained.labels, Path(clips))
    return evaluation


def checked_drops(drop_frames: Iterable[int], frames: int | None) -> list[int]:
    drops, limit = sorted(set(drop_frames)), frames or MAX_FRAMES
    if wrong := [count for count in drops if not 0 <= count < limit]:
        raise LipdataError(f"From 0 to {limit - 1} frames can be dropped, not {wrong[0]}.")
    return drops


def _with_known_words(part: Dataset, run: Run, name: str) -> Dataset:
    if not (known := with_words(part, set(run.labels))):
        raise DatasetError(f"There is nothing to score: no word that the run knows is in {name}.")
    return known


def _keep(folder: Path, evaluation: Evaluation) -> None:
    try:
        save_evaluation(folder, evaluation)
    except OSError as error:  # A colleague's run may be read-only.
        logger.warning("The result is not kept in %s, so `compare` lacks it: %s", folder, error)
