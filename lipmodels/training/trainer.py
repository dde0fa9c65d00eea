"""The training loop: restore, step, validate, save."""

import logging
import math
import signal
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lipdata.progress import progress_bar
from lipmodels.distributed import Ranks
from lipmodels.evaluation.scoring import score
from lipmodels.loading import Loader
from lipmodels.results import WEIGHTS_FILE, Epoch, RunError, save_history, weights_file
from lipmodels.runs import save_tensors
from lipmodels.training.checkpoints import restore_checkpoint, save_checkpoint
from lipmodels.training.hooks import Hooks
from lipmodels.training.job import Interrupted, Job, StopSignals
from lipmodels.training.learner import Learner
from lipmodels.training.plan import Plan
from lipmodels.training.sampling import Sampler

logger = logging.getLogger(__name__)

TENSORBOARD_FOLDER = "tensorboard"
_STEPS_BETWEEN_CHECKS = 50
_LEAST_STEADY_PASS = 4


class Trainer:
    def __init__(
        self, folder: Path, plan: Plan, model: nn.Module, job: Job, ranks: Ranks, hooks: Hooks
    ) -> None:
        self._folder = folder
        self._run = plan.run
        self._job = job
        self._ranks = ranks
        reading = plan.run.labels, ranks.device, plan.run.word_boundaries
        self._training = Loader(plan.train, *reading, plan.run.taught_by_sound)
        self._validation = Loader(plan.validation, *reading)
        recipe = plan.run.recipe
        self._sampler = Sampler(
            len(plan.train), recipe.batch_size, recipe.seed, ranks.rank, ranks.size, job.accumulate
        )
        if self._sampler.pass_size < _LEAST_STEADY_PASS and ranks.size * job.accumulate > 1:
            logger.warning(
                "Each pass has only %d clips, too few for steady batch norm. "
                "Raise --batch-size, or use fewer ranks or passes.",
                self._sampler.pass_size,
            )
        self._learner = Learner(model, plan.run, job, ranks, hooks)
        self._position = restore_checkpoint(folder, self._learner, plan.run)
        self._saved_at = time.monotonic()

    def fit(self, signals: StopSignals) -> list[Epoch]:
        position, epochs = self._position, self._run.recipe.epochs
        if position.history:
            # Stop if the weights are gone, since the best epoch may be over and not come again.
            weights_file(self._folder)
        if len(position.history) == epochs:
            logger.info("%s has finished already.", self._folder)
        elif position.step:
            logger.info("Resuming at step %d of %d.", position.step, epochs * self._sampler.steps)
        with self._board() as board:
            for epoch in range(len(position.history), epochs):
                self._train_epoch(epoch, signals)
                self._validate()
                self._save(epoch_ended=True)
                for name, value in asdict(position.history[-1]).items() if board else ():
                    board.add_scalar(name, value, epoch + 1)
                self._save_or_stop_if_due(signals)
        return position.history

    def _board(self) -> AbstractContextManager[Any]:
        if not (self._job.tensorboard and self._ranks.leads):
            return nullcontext()
        from torch.utils.tensorboard import SummaryWriter  # an optional dependency

        return SummaryWriter(self._folder / TENSORBOARD_FOLDER, flush_secs=10)

    def _train_epoch(self, epoch: int, signals: StopSignals) -> None:
        position = self._position
        remaining = (epoch + 1) * self._sampler.steps - position.step
        if not remaining:  # it was stopped between its last step and its validation
            return
        with progress_bar(remaining, f"Epoch {epoch + 1}", "step", transient=True) as bar:
            for _ in self._learner.steps(self._training, self._sampler, position.step):
                position.step += 1
                bar.update()
                if position.step % _STEPS_BETWEEN_CHECKS == 0:
                    self._collect_totals()
                self._save_or_stop_if_due(signals)

    def _save_or_stop_if_due(self, signals: StopSignals) -> None:
        """All ranks decide together, since the signal may have reached only one of them."""
        overdue = time.monotonic() - self._saved_at >= self._job.checkpoint_seconds
        stop, due = self._ranks.sum(torch.tensor([signals.received, overdue])).tolist()
        if stop or due:
            self._collect_totals()
            self._save()
        if stop and signals.received == signal.SIGINT:
            raise KeyboardInterrupt
        if stop:
            raise Interrupted(
                f"Stopped by a signal, with a checkpoint at step {self._position.step}. "
                "The same command resumes."
            )

    def _collect_totals(self) -> None:
        earlier = torch.tensor(self._position.totals, dtype=torch.float64)
        self._position.totals = (earlier + self._ranks.sum(self._learner.totals)).tolist()
        self._learner.totals.zero_()
        self._require_finite(self._position.totals[0], "loss")

    def _validate(self) -> None:
        self._collect_totals()
        position, model = self._position, self._learner.scored_model
        self._ranks.share_buffers(model)
        scores = score(model, self._run, self._validation, self._ranks)
        self._require_finite(scores.loss, "validation loss")
        loss, accuracy = (total / len(self._training) for total in position.totals)
        rate = self._run.recipe.rate_at(position.step - 1, self._sampler.steps)
        epoch = Epoch(len(position.history) + 1, loss, accuracy, scores.loss, scores.accuracy, rate)
        position.history.append(epoch)
        position.totals = [0.0, 0.0]
        logger.info(
            "Epoch %d/%d: loss %.3f, validation loss %.3f, accuracy %.1f%%",
            *(epoch.epoch, self._run.recipe.epochs, loss, scores.loss, 100 * scores.accuracy),
        )

    def _save(self, epoch_ended: bool = False) -> None:
        """The checkpoint is written last, so that a run that is killed here redoes all of it."""
        with self._ranks.together():
            if self._ranks.leads:
                largest = torch.nn.utils.get_total_norm(self._learner.model.parameters(), math.inf)
                self._require_finite(largest.item(), "largest weight")
                if epoch_ended:
                    self._record_epoch(self._position.history)
                save_checkpoint(self._folder, self._learner, self._position)
        self._saved_at = time.monotonic()

    def _record_epoch(self, history: list[Epoch]) -> None:
        if self._run.recipe.kept_epoch(history) is history[-1]:
            save_tensors(self._folder / WEIGHTS_FILE, self._learner.scored_model.state_dict())
        save_history(self._folder, history)

    def _require_finite(self, value: float, what: str) -> None:
        if not math.isfinite(value):
            raise RunError(
                f"The {what} is not finite ({value}) by step {self._position.step}. "
                f"{self._folder} keeps its last good checkpoint. "
                "Train into a new folder with a lower --learning-rate."
            )
