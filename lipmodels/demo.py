"""The whole job in a minute or two: prepare, train, evaluate, predict."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from lipdata.errors import SourceError
from lipdata.prepare.outcome import Outcome
from lipdata.prepare.run import prepare_dataset
from lipdata.report.overview import write_report
from lipdata.store.dataset import Dataset
from lipmodels.evaluation import evaluate
from lipmodels.nets.config import COMPACT
from lipmodels.prediction import Prediction, Predictor
from lipmodels.results import Evaluation
from lipmodels.runs import RunClips
from lipmodels.training import Job, train

logger = logging.getLogger(__name__)

_CLIPS_SEEN = 6400
"""By training, over all epochs: under a minute on a laptop."""
_MOST_EPOCHS = 12
_PREDICTIONS = 4


@dataclass(frozen=True)
class Demo:
    videos: str
    synthetic: bool
    dataset: str
    report: str
    run: str
    epochs: int
    prepared: Outcome
    evaluation: Evaluation
    predictions: list[Prediction]


def run_demo(folder: Path, videos: Path | None = None) -> Demo:
    """Run the demo on synthetic clips, unless `videos` names real ones."""
    synthetic = videos is None
    if videos is None:
        from lipdata.synthetic import write_class_folders  # Only this needs scikit-image.

        folder = folder / "synthetic"
        videos = folder / "videos"
        logger.info("Generating synthetic talking faces in %s.", videos)
        write_class_folders(videos)
    else:  # Each source gets its own folder, so that two demos never mix their clips.
        folder = folder / f"videos-{hashlib.sha256(bytes(videos.resolve())).hexdigest()[:6]}"
    dataset = folder / "dataset"
    prepared = prepare_dataset(videos, dataset)
    if prepared.is_barren:
        raise SourceError(f"No clip was stored. The first rejection: {prepared.rejections[0]}")
    report = write_report(dataset).path
    data = Dataset(dataset)
    run = folder / f"run-{data.fingerprint[:6]}"
    epochs = min(_MOST_EPOCHS, max(1, _CLIPS_SEEN // len(data)))
    train(dataset, run, COMPACT, epochs=epochs, batch_size=8, job=Job(keep_freed_memory=True))
    evaluation = evaluate(run, dataset, "test" if "test" in data.splits else "val")
    held_out = RunClips.read(run).validation
    sources = dict.fromkeys(
        row["source"] for row in data.table("id", "source").to_pylist() if row["id"] in held_out
    )
    root = videos if videos.is_dir() else videos.parent
    predictions = Predictor(run).each(root / source for source in list(sources)[:_PREDICTIONS])
    return Demo(
        str(videos),
        synthetic,
        str(dataset),
        str(report),
        str(run),
        epochs,
        prepared,
        evaluation,
        predictions,
    )
