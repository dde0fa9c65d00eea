"""`train`: settle what is to be trained, lock its folder, and hand over to the training loop."""

import logging
import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lipdata.disk.files import PARTIAL_SUFFIX, delete, holds_files
from lipdata.disk.locations import local
from lipdata.store.dataset import Dataset
from lipdata.store.lease import Lease
from lipdata.store.metadata import WORK_FOLDER
from lipmodels.calibration.run import calibrate_after_training
from lipmodels.distributed import Ranks, joined
from lipmodels.nets.cost import network_cost
from lipmodels.nets.custom import Builder, builder_named, is_custom
from lipmodels.recipes import load_recipe
from lipmodels.recipes.files import DEFAULT_RECIPE
from lipmodels.results import Epoch, RunError
from lipmodels.runs import CLIPS_FILE, Run, clips_digest, is_run
from lipmodels.training.default_model import default_model
from lipmodels.training.hooks import Hooks, Loss, Transform
from lipmodels.training.job import Job, StopSignals
from lipmodels.training.network import starting_network
from lipmodels.training.plan import Plan, Request, clips_of, plan_run, recall_run
from lipmodels.training.pretrained import Pretrained
from lipmodels.training.trainer import Trainer

logger = logging.getLogger(__name__)

_LEASE_LAPSES_SECONDS = 120


@dataclass(frozen=True)
class TrainingResult:
    run: str
    train_clips: int
    validation_clips: int
    validation: str
    """How the validation clips were chosen."""
    speaker_dependent: bool
    best: Epoch
    """The epoch whose weights the run keeps."""
    history: list[Epoch]


def train(
    dataset: str | Path | Dataset,
    run: str | Path,
    model: str | None = None,
    *,
    recipe: str | Path = DEFAULT_RECIPE,
    init: str | Path | None = None,
    split_name: str | None = None,
    allow_leaks: bool = False,
    title: str | None = None,
    device: str | None = None,
    job: Job | None = None,
    transform: Transform | None = None,
    loss: Loss | None = None,
    **settings: Any,
) -> TrainingResult:
    """Train `model` into the folder `run`, or resume it. Every rank of a job makes this call.

    `dataset` may be an opened one, or a subset of it. `model` is one of ours, a registered name,
    or `package.module:build`; without it, the dataset's size decides.
    `transform(clips)` changes each training batch, and `loss(logits, classes)` replaces the loss.
    `settings` change the recipe or the model, as in `epochs=12, stem_pool=True`.
    """
    folder, job, hooks = local(run), job or Job(), Hooks(transform, loss)
    pretrained = Pretrained(Path(init), model) if init else None
    builder = _custom_builder(model, pretrained)
    # The steps seed torch's generator, which belongs to the calling program.
    with joined(device) as ranks, ExitStack() as held, torch.random.fork_rng(devices=[]):
        with ranks.together():
            data, subset = _opened(dataset, split_name)
            model = _model(model, pretrained, folder) or default_model(len(data), recipe, settings)
            chosen = load_recipe(recipe, model, settings)
            if pretrained:
                chosen = pretrained.inherited_by(chosen, settings)
            request = Request(
                *(model, chosen, pretrained, split_name, allow_leaks, title, builder),
                customised=subset | hooks.names(),
                given=frozenset(settings),
            )
            plan = _claim(folder, data, request, held) if ranks.leads else None
        plan = plan or recall_run(folder, data, request)
        logger.info(
            "Training %s on %d clips (%s). Validation: %d clips, %s.",
            *(model, len(plan.train), ranks, len(plan.validation), plan.run.validation),
        )
        if plan.run.taught_by_sound:
            logger.info("It also learns from the sound of %d of them.", plan.train.has_audio.sum())
        if pretrained:
            pretrained.describe(plan.run)
        with ranks.together():
            near = (held.enter_context(part.copied_to(job.copy_to)) for part in plan[1:])
            plan = Plan(plan.run, *near)
        history = _fit(folder, plan, _network(folder, plan.run, request), job, ranks, hooks)
        calibrate_after_training(folder, *plan, ranks, model if builder else None)
    return TrainingResult(
        str(folder),
        len(plan.train),
        len(plan.validation),
        plan.run.validation,
        plan.run.speaker_dependent,
        plan.run.recipe.kept_epoch(history),
        history,
    )


def _model(named: str | None, pretrained: Pretrained | None, folder: Path) -> str | None:
    """A run that exists keeps its model, though its dataset has grown."""
    if pretrained:
        return pretrained.model
    return named or (Run.read(folder).model if is_run(folder) else None)


def _custom_builder(model: str | None, pretrained: Pretrained | None) -> Builder | None:
    """Only `model` may cause an import, and never the name in the run of `--init`."""
    if pretrained and pretrained.run.config is None:
        return pretrained.run.required_builder(pretrained.folder, model)
    return builder_named(model) if model and is_custom(model) else None


def _opened(
    dataset: str | Path | Dataset, split_name: str | None
) -> tuple[Dataset, dict[str, str]]:
    """The clips under the split that was asked for, and what a run records of a subset."""
    if not isinstance(dataset, Dataset):
        return Dataset(dataset, split_name), {}
    data = dataset.using(split_name) if split_name else dataset
    return data, {"subset": clips_digest(data)} if len(data) != len(Dataset(data.path)) else {}


def _claim(folder: Path, data: Dataset, request: Request, held: ExitStack) -> Plan:
    """Nothing is written until the request has passed its checks."""
    new = None
    if not is_run(folder):
        if holds_files(folder, besides=(WORK_FOLDER, CLIPS_FILE)):
            raise RunError(f"{folder} exists and is not a run. Name a new or empty folder.")
        new = plan_run(data, request)
        if request.init or request.builder:
            network = _network(folder, new.run, request)
        if request.builder:
            cost = network_cost(network.eval(), *new.run.clip_shape)
            new = new._replace(run=replace(new.run, cost=cost))
    (folder / WORK_FOLDER).mkdir(parents=True, exist_ok=True)
    # A requeued job waits for its old lock, which is still there if its node died.
    requeued = "SLURM_RESTART_COUNT" in os.environ
    held.enter_context(Lease(folder / WORK_FOLDER, "train", None, requeued * _LEASE_LAPSES_SECONDS))
    for unfinished in folder.glob(f".*{PARTIAL_SUFFIX}"):
        delete(unfinished)
    if new is None or is_run(folder):
        return recall_run(folder, data, request)
    clips_of(new, request.init).save(folder)
    new.run.save(folder)
    return new


def _fit(
    folder: Path, plan: Plan, network: nn.Module, job: Job, ranks: Ranks, hooks: Hooks
) -> list[Epoch]:
    try:
        with StopSignals() as signals:
            return Trainer(folder, plan, network, job, ranks, hooks).fit(signals)
    except torch.OutOfMemoryError as error:
        raise RunError(
            f"{ranks.device} ran out of memory. Run it again with --accumulate "
            f"{2 * job.accumulate}, which takes the same batches in smaller passes."
        ) from error


def _network(folder: Path, run: Run, request: Request) -> nn.Module:
    builder = request.builder or run.required_builder(folder, None)
    return starting_network(run, builder, request.init)
