"""Scoring a run on a dataset."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipdata.errors import DatasetError
from lipdata.progress import progress_bar
from lipdata.store.dataset import Dataset
from lipmodels.devices import choose_device
from lipmodels.inputs import centre
from lipmodels.loading import Loader
from lipmodels.runs import Run, RunClips

logger = logging.getLogger(__name__)


class Scores(NamedTuple):
    loss: float
    accuracy: float


@dataclass(frozen=True)
class Evaluation:
    accuracy: float
    """From 0 to 1."""
    loss: float
    clips: int
    split: str
    """Which clips were scored, in words."""
    trained_on: int
    validated_on: int
    """Of those, how many the run trained on, and how many chose its best epoch."""
    unknown_words: int
    """Clips that were not scored, because the run does not know their word."""

    def __str__(self) -> str:
        caveats = {
            "were trained on, so this is no measure of unseen clips": self.trained_on,
            "also chose the best epoch, which flatters the score a little": self.validated_on,
            "more have words that the run does not know, and were not scored": self.unknown_words,
        }
        lines = [f"  {count} {caveat}." for caveat, count in caveats.items() if count]
        return "\n".join(
            [f"Accuracy {self.accuracy:.1%} on {self.clips} clips ({self.split}).", *lines]
        )


@torch.inference_mode()
def logits_for(model: nn.Module, run: Run, frames: Tensor, lengths: Tensor | None) -> Tensor:
    """For stored uint8 crops. In full precision, so that a score does not depend on the device."""
    return model(run.normalisation(centre(frames, run.crop), lengths), lengths)


def score(model: nn.Module, run: Run, loader: Loader, device: torch.device) -> Scores:
    model.eval()
    loss, right = torch.zeros(2, dtype=torch.float32, device=device)
    with progress_bar(len(loader), "Scoring", "clip", transient=True) as bar:
        for batch in loader.load(loader.in_order(run.recipe.batch_size)):
            logits = logits_for(model, run, batch.frames, batch.lengths)
            loss = loss + functional.cross_entropy(logits, batch.classes, reduction="sum")
            right = right + (logits.argmax(dim=1) == batch.classes).sum()
            bar.update(len(logits))
    return Scores(loss.item() / len(loader), right.item() / len(loader))


def evaluate(
    run: str | Path, dataset: str | Path, split: str = "test", *, device: str | None = None
) -> Evaluation:
    """Score a split, or `all`. Where there are no splits, the clips not trained on."""
    folder, data, where = Path(run), Dataset(dataset), choose_device(device)
    trained, own = Run.read(folder), RunClips.read(folder)
    if changed := data.crop.differences(trained.crop):
        raise DatasetError(
            f"{data.path} is not cropped as {folder} expects: its {changed}. "
            "Prepare it with the run's settings."
        )
    part, name = _choose(data, split, own)
    words = set(trained.labels)
    known = part.take(
        [position for position, label in enumerate(part.column("label")) if label in words]
    )
    if not known:
        raise DatasetError(
            f"There is nothing to score: no word that {folder} knows is in {name} of {data.path}."
        )
    scores = score(
        trained.trained_model(folder, where), trained, Loader(known, trained.labels, where), where
    )
    marks = known.footprints()
    seen, watched = (
        sum(map(set(clips.values()).__contains__, marks)) for clips in (own.train, own.validation)
    )
    return Evaluation(
        scores.accuracy, scores.loss, len(known), name, seen, watched, len(part) - len(known)
    )


def _choose(data: Dataset, split: str, own: RunClips) -> tuple[Dataset, str]:
    def among(clips: dict[str, str], wanted: bool = True) -> Dataset:
        marks = set(clips.values())
        return data.take(
            [i for i, mark in enumerate(data.footprints()) if (mark in marks) == wanted]
        )

    if split in data.splits:
        return data.split(split), f"the {split} split"
    if split == "all":
        return data, "all clips"
    if split in ("train", "val"):
        return among(
            own.train if split == "train" else own.validation
        ), f"the run's own {split} clips"
    if split == "test" and not data.splits:
        logger.info(
            "%s has no splits, so the clips that the run did not train on are scored.", data.path
        )
        return among(own.train, wanted=False), "the clips not trained on"
    raise DatasetError(
        f"{data.path} has no split called {split!r}. "
        f"Use --split with {', '.join([*data.splits, 'all'])}."
    )
