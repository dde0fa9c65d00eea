"""`embed`: the vector that a run's classifier reads, for each clip of a dataset."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor

from lipdata.arrays import Floats
from lipdata.disk.files import replacing
from lipdata.errors import DatasetError, LipdataError
from lipdata.store.dataset import Dataset
from lipdata.tables.writing import check_output
from lipmodels.boundaries import with_boundaries
from lipmodels.crops import require_fitting_crop
from lipmodels.distributed import joined
from lipmodels.evaluation.clip_selection import under_split
from lipmodels.evaluation.scoring import for_each_clip
from lipmodels.features import ClassifierInput
from lipmodels.loading import Loader
from lipmodels.runs import Run
from lipmodels.setting_types import ModelError

SUFFIX = ".npz"


@dataclass(frozen=True)
class Embedding:
    file: str
    clips: int
    features: int
    """The length of each clip's vector."""


def embed(
    run: str | Path,
    dataset: str | Path | Dataset,
    file: str | Path,
    *,
    split: str = "all",
    split_name: str | None = None,
    overwrite: bool = False,
    model: str | None = None,
    device: str | None = None,
) -> Embedding:
    """Write `features` (clips, D) to an .npz file, with each clip's id, source, label and speaker.

    The dataset's words need not be the run's. `model` names the code of a user's own network.
    """
    folder, path = Path(run), Path(file)
    trained = Run.read(folder)
    if path.suffix.lower() != SUFFIX:
        raise LipdataError(f"{path} must end in {SUFFIX}.")
    check_output(path, overwrite)
    with joined(device) as ranks:
        data = under_split(dataset, trained, split_name)
        require_fitting_crop(data, trained.crop, folder, strict=False)
        data = data if split == "all" else data.split(split)
        if not data:
            raise DatasetError(f"{data.path} has no clips. Add some with `lipdata prepare`.")
        data = with_boundaries(data) if trained.word_boundaries else data
        network = trained.trained_model(folder, ranks.device, model)
        classifier_input = ClassifierInput(network, len(trained.labels))
        loader = Loader(data, trained.labels, ranks.device, trained.word_boundaries)
        read = partial(_features, classifier_input, trained)
        features = for_each_clip(read, classifier_input.width, network, trained, loader, ranks)
    if ranks.leads:
        _write(path, data, features)
    return Embedding(str(file), *features.shape)


def _features(
    classifier_input: ClassifierInput, run: Run, logits: Tensor, _batch: object
) -> Tensor:
    if (features := classifier_input.take(logits)) is None:
        raise ModelError(
            f"To be embedded, {run.model} must end in an nn.Linear that reads one vector a clip."
        )
    return features


def _write(path: Path, data: Dataset, features: Floats) -> None:
    ids, sources, labels, speakers = (
        np.array([text or "" for text in data.column(name)])
        for name in ("id", "source", "label", "speaker")
    )
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(
            file, features=features, ids=ids, sources=sources, labels=labels, speakers=speakers
        )
