"""A model with its optimiser: one step of learning."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import update_bn

from lipmodels.devices import training_precision
from lipmodels.distributed import Ranks
from lipmodels.loading import Batch, Loader
from lipmodels.memory import keep_freed_memory
from lipmodels.nets.model import LipReader, call
from lipmodels.runs import Run
from lipmodels.training.augmentation import Augmentation, Inputs
from lipmodels.training.cuda_graphs import Replayed
from lipmodels.training.hooks import Hooks, clip_losses
from lipmodels.training.job import Job
from lipmodels.training.optimisers import WeightAverage, front_end, optimiser_for
from lipmodels.training.sampling import Pass, Sampler
from lipmodels.training.sound_teacher import Taught, sound_losses


class _OnClipsAlone(nn.Module):
    """Wraps a network for `update_bn`, which calls it with only the clips."""

    def __init__(self, network: nn.Module, boundaries: Tensor | None) -> None:
        super().__init__()
        self.network, self._boundaries = network, boundaries

    def forward(self, clips: Tensor) -> Tensor:
        return call(self.network, clips, None, self._boundaries)


class Learner:
    def __init__(
        self, model: nn.Module, run: Run, job: Job, ranks: Ranks, hooks: Hooks | None = None
    ) -> None:
        device, recipe = ranks.device, run.recipe
        if device.type == "cpu" and job.keep_freed_memory:
            keep_freed_memory()
        self.model = model.to(device)
        taught = Taught(cast(LipReader, model)).to(device) if run.taught_by_sound else None
        self.sound_head = taught.sound_head if taught else None
        trained = taught or self.model
        self._hooks = hooks or Hooks()
        if isinstance(self._hooks.loss, nn.Module):
            self._hooks.loss.to(device)
        self._frozen = front_end(self.model) if recipe.freeze else nn.ModuleList()
        self._frozen.requires_grad_(False)
        for weight in trained.parameters():
            # The gradient is allocated once, since a replayed graph adds to the same tensor.
            if weight.requires_grad:
                weight.grad = torch.zeros_like(weight)
        self._precision = training_precision(device, job.precision, run.is_compact)
        self.optimiser = optimiser_for(self.model, recipe, self._precision, self.sound_head)
        self.average = WeightAverage(self.model, recipe.ema) if recipe.ema else None
        self.totals = torch.zeros(2, dtype=torch.float64, device=device)
        """This rank's summed loss and correct answers. Reading them makes a GPU wait. They are in
        double precision, so that the totals do not depend on how often they are read."""
        self._run = run
        self._ranks = ranks
        self._augmentation = Augmentation(recipe, run.crop, run.normalisation, run.is_compact)
        self._scaler = torch.amp.GradScaler(device.type, enabled=self._precision == torch.float16)
        self._parallel = ranks.parallel(trained, may_skip_weights=run.config is None)
        self._forward = torch.compile(self._parallel) if job.compile else self._parallel
        self._counted, self._weight = torch.zeros(2, device=device)
        self._backward: Callable[[Batch], None] = self._add_gradients
        # A replay would skip whatever a user's code decides in Python.
        if device.type == "cuda" and ranks.size == 1 and run.config and not self._hooks.names():
            self._backward = Replayed(self._add_gradients)

    def steps(self, loader: Loader, sampler: Sampler, first: int) -> Iterator[None]:
        """Learn from step `first` to the end of its epoch, pausing after each step."""
        epoch, done = divmod(first, sampler.steps)
        remaining = sampler.epoch(epoch)[done:]
        batches = loader.load(share.positions for passes in remaining for share in passes)
        self.model.train()
        self._frozen.eval()  # frozen layers also keep their batch norm statistics
        for number, passes in enumerate(remaining, first):
            self.step(number, passes, batches, self._run.recipe.rate_at(number, sampler.steps))
            yield

    @property
    def scored_model(self) -> nn.Module:
        """The weights that validation scores and the run keeps."""
        return self.average.model if self.average else self.model

    def step(
        self, number: int, passes: Sequence[Pass], batches: Iterator[Batch], rate: float
    ) -> None:
        recipe = self._run.recipe
        # Seeding each step makes a resumed run draw what an unbroken one would.
        seeds = np.random.SeedSequence([recipe.seed, number, self._ranks.rank])
        torch.manual_seed(seeds.generate_state(1).item())
        self.optimiser.zero_grad(set_to_none=False)
        for share, batch in zip(passes, batches, strict=False):
            if number == 0 and share is passes[0] and self._run.init is None:
                self._start_norms(batch)
            self._counted.fill_(share.counted)
            self._weight.fill_(share.weight)
            defers = share is not passes[-1] and isinstance(self._parallel, DistributedDataParallel)
            with self._parallel.no_sync() if defers else nullcontext():  # type: ignore[operator]
                self._backward(batch)
        self._scaler.unscale_(self.optimiser)
        if recipe.gradient_clip:
            weights = (
                weight for group in self.optimiser.param_groups for weight in group["params"]
            )
            nn.utils.clip_grad_norm_(weights, recipe.gradient_clip)
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["rate_share"]
        self._scaler.step(self.optimiser)
        self._scaler.update()
        if self.average:
            self.average.update(number)

    def _autocast(self) -> torch.autocast:
        mixed = self._precision != torch.float32
        return torch.autocast(
            self._ranks.device.type, self._precision if mixed else None, mixed, cache_enabled=False
        )

    def _start_norms(self, batch: Batch) -> None:
        """Replace batch norm's initial variance of 1, which keeps early validation at chance."""
        inputs = self._inputs(batch)
        with self._autocast():
            update_bn([inputs.clips], _OnClipsAlone(self.model, inputs.boundaries))

    def _inputs(self, batch: Batch) -> Inputs:
        return self._hooks.transformed(self._augmentation(batch))

    def _losses(self, logits: Tensor, classes: Tensor) -> Tensor:
        if self._hooks.loss is not None:
            return clip_losses(self._hooks.loss, int(self._counted), logits, classes)
        smoothing = self._run.recipe.label_smoothing
        return functional.cross_entropy(
            logits, classes, reduction="none", label_smoothing=smoothing
        )

    def _add_gradients(self, batch: Batch) -> None:
        clips, lengths, boundaries, own_share, sound = self._inputs(batch)
        with self._autocast():
            outputs = call(cast(nn.Module, self._forward), clips, lengths, boundaries)
        logits = outputs if sound is None else outputs[0]
        loss_for = partial(self._losses, logits.float())
        losses = loss_for(batch.classes)
        if own_share is not None:
            losses = loss_for(batch.classes.roll(1)).lerp(losses, own_share)
        counts = torch.arange(len(losses), device=losses.device) < self._counted
        loss = (losses * counts).sum()
        total = loss
        if sound is not None:
            errors = sound_losses(outputs[1], sound, lengths)
            total = loss + self._run.recipe.sound_weight * (errors * counts).sum()
        self._scaler.scale(total * self._weight).backward()
        right = ((logits.argmax(dim=1) == batch.classes) & counts).sum()
        self.totals += torch.stack([loss.detach(), right])
