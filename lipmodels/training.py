"""Training: restore, step, validate, save."""

import json
import logging
import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipdata.files import holds_files, replacing
from lipdata.progress import progress_bar
from lipdata.store.dataset import Dataset
from lipdata.store.description import WORK_FOLDER
from lipdata.store.lease import Lease
from lipmodels.checkpoints import Epoch, Position, restore_checkpoint, save_checkpoint
from lipmodels.devices import choose_device, mixed_precision
from lipmodels.evaluation import score
from lipmodels.experiment import clips_of, plan_run, recall_run
from lipmodels.holdout import Parts
from lipmodels.inputs import augment
from lipmodels.loading import Batch, Loader
from lipmodels.nets.reader import LipReader
from lipmodels.nets.registry import build
from lipmodels.recipe import Recipe, default_recipe
from lipmodels.runs import (
    CLIPS_FILE,
    METRICS_FILE,
    RUN_FILE,
    WEIGHTS_FILE,
    Run,
    RunError,
    save_tensors,
)

logger = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 300
_NORM_MOMENTUM = 0.1


@dataclass(frozen=True)
class TrainingResult:
    run: str
    train_clips: int
    validation_clips: int
    validation: str
    """How those were chosen."""
    best: Epoch
    """The epoch whose weights the run keeps."""
    history: list[Epoch]


def train(
    dataset: str | Path, run: str | Path, model: str, *, device: str | None = None, **recipe: Any
) -> TrainingResult:
    """Train `model` into the folder `run`, or resume it. `recipe` changes fields of `Recipe`."""
    folder, data, where = Path(run), Dataset(dataset), choose_device(device)
    chosen = default_recipe(model, **recipe)
    is_new = not (folder / RUN_FILE).exists()
    if is_new and holds_files(folder, besides=(WORK_FOLDER, CLIPS_FILE)):
        raise RunError(f"{folder} exists and is not a run. Name a new or empty folder.")
    planned, parts = (
        plan_run(data, model, chosen) if is_new else recall_run(folder, data, model, chosen)
    )
    (folder / WORK_FOLDER).mkdir(parents=True, exist_ok=True)
    with Lease(folder / WORK_FOLDER, "train"):
        if is_new:
            clips_of(parts).save(folder)
            planned.save(folder)
        logger.info(
            "Training %s on %d clips (%s). Validation: %d clips, %s.",
            *(model, len(parts.train), where, len(parts.validation), parts.method),
        )
        position = Trainer(folder, planned, parts, where).fit()
    return TrainingResult(
        str(folder),
        len(parts.train),
        len(parts.validation),
        parts.method,
        position.best,
        position.history,
    )


class Trainer:
    def __init__(self, folder: Path, run: Run, parts: Parts, device: torch.device) -> None:
        self._folder = folder
        self._run = run
        self._device = device
        self._training, self._validation = (Loader(part, run.labels, device) for part in parts[:2])
        torch.manual_seed(run.recipe.seed)
        self._model = build(run.config, len(run.labels)).to(device)
        self._norms = [
            m for m in self._model.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)
        ]
        self._optimiser = _optimiser(self._model, run.recipe)
        self._position = restore_checkpoint(folder, self._model, self._optimiser)

    def fit(self) -> Position:
        position = self._position
        if position.step:
            logger.info(
                "Resuming after %d of %d epochs.", len(position.history), self._run.recipe.epochs
            )
        for epoch in range(len(position.history), self._run.recipe.epochs):
            train_loss = self._train_epoch(epoch)
            scores = score(self._model, self._run, self._validation, self._device)
            self._check_finite(scores.loss)
            position.history.append(Epoch(epoch + 1, train_loss, scores.loss, scores.accuracy))
            position.epoch_loss = 0.0
            if position.best.epoch == epoch + 1:
                save_tensors(self._folder / WEIGHTS_FILE, self._model.state_dict())
            with replacing(self._folder / METRICS_FILE) as scratch:
                scratch.write_text(
                    "".join(json.dumps(asdict(past)) + "\n" for past in position.history)
                )
            save_checkpoint(self._folder, self._model, self._optimiser, position)
            logger.info(
                "Epoch %d/%d: loss %.3f, validation loss %.3f, accuracy %.1f%%",
                *(
                    epoch + 1,
                    self._run.recipe.epochs,
                    train_loss,
                    scores.loss,
                    100 * scores.accuracy,
                ),
            )
        return position

    def _train_epoch(self, epoch: int) -> float:
        recipe, position = self._run.recipe, self._position
        batches = self._training.shuffled(recipe.batch_size, recipe.seed, epoch)
        remaining = batches[position.step - epoch * len(batches) :]
        # Summed on the device: reading each step's loss would make the GPU wait.
        total = torch.tensor(position.epoch_loss, device=self._device)
        saved = time.monotonic()
        self._model.train()
        with progress_bar(len(remaining), f"Epoch {epoch + 1}", "step", transient=True) as bar:
            for batch in self._training.load(remaining):
                total += self._step(
                    batch, recipe.rate_at(position.step, recipe.epochs * len(batches))
                )
                position.step += 1
                bar.update()
                if time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    position.epoch_loss = self._check_finite(total.item())
                    save_checkpoint(self._folder, self._model, self._optimiser, position)
                    saved = time.monotonic()
        return self._check_finite(total.item()) / len(batches)

    def _step(self, batch: Batch, rate: float) -> Tensor:
        run = self._run
        # Seeding each step makes a resumed run draw what an unbroken one would.
        torch.manual_seed(hash((run.recipe.seed, self._position.step)) % 2**32)
        for norm in self._norms:
            # Forget the initial variance of 1 at once, or early validation sees only chance.
            norm.momentum = _NORM_MOMENTUM if self._position.step else 1.0
        clips = run.normalisation(augment(batch.frames, run.crop, run.recipe.shift), batch.lengths)
        with mixed_precision(self._device):
            logits = self._model(clips, batch.lengths)
        loss = functional.cross_entropy(
            logits.float(), batch.classes, label_smoothing=run.recipe.label_smoothing
        )
        self._optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._model.parameters(), run.recipe.gradient_clip)
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["rate_share"]
        self._optimiser.step()
        return loss.detach()

    def _check_finite(self, loss: float) -> float:
        if not math.isfinite(loss):
            raise RunError(
                f"The loss became {loss} by step {self._position.step}. {self._folder} keeps its "
                "last good weights. Train into a new folder with a lower learning rate."
            )
        return loss


def _optimiser(model: LipReader, recipe: Recipe) -> torch.optim.Optimizer:
    """Norms, gains and biases do not decay, and the back end has its own rate."""
    front_end = {*model.stem.parameters(), *model.trunk.parameters()}
    groups: list[dict[str, Any]] = [
        {
            "params": [
                parameter
                for parameter in model.parameters()
                if (parameter.squeeze().ndim > 1, parameter in front_end) == (decays, in_front)
            ],
            "weight_decay": recipe.weight_decay if decays else 0,
            "rate_share": 1.0 if in_front else recipe.back_end_rate,
        }
        for decays in (True, False)
        for in_front in (True, False)
    ]
    return torch.optim.AdamW(groups, recipe.learning_rate, fused=True)
