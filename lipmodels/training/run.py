"""`train`: settle what is to be trained, claim its folder, and hand over to the loop."""

import logging
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from lipdata.disk.files import PARTIAL_SUFFIX, holds_files
from lipdata.store.dataset import Dataset
from lipdata.store.lease import Lease
from lipdata.store.metadata import WORK_FOLDER
from lipmodels.distributed import Ranks, joined
from lipmodels.nets.model import LipReader
from lipmodels.nets.registry import build
from lipmodels.recipes import load_recipe
from lipmodels.recipes.files import DEFAULT_RECIPE
from lipmodels.results import Epoch, RunError, best_epoch
from lipmodels.runs import CLIPS_FILE, Run, is_run
from lipmodels.training.job import Job, StopSignals
from lipmodels.training.plan import Plan, Request, clips_of, plan_run, recall_run
from lipmodels.training.pretrained import Pretrained
from lipmodels.training.trainer import Trainer

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "effnetv2-t"
_LEASE_LAPSES_SECONDS = 120


@dataclass(frozen=True)
class TrainingResult:
    run: str
    train_clips: int
    validation_clips: int
    validation: str
    """How those were chosen."""
    speaker_dependent: bool
    best: Epoch
    """The epoch whose weights the run keeps."""
    history: list[Epoch]


def train(
    dataset: str | Path,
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
    **settings: Any,
) -> TrainingResult:
    """Train `model` into the folder `run`, or resume it. Every rank of a job makes this call.

    `settings` change the recipe or the model, as in `epochs=12, stem_pool=True`.
    """
    folder, job = Path(run), job or Job()
    pretrained = Pretrained(Path(init)) if init else None
    model = model or (pretrained.run.model if pretrained else DEFAULT_MODEL)
    chosen = load_recipe(recipe, model, settings)
    if pretrained:
        chosen = pretrained.inherited_by(chosen, model, settings)
    request = Request(model, chosen, pretrained, split_name, allow_leaks, title)
    with joined(device) as ranks, ExitStack() as held:
        with ranks.together():
            data = Dataset(dataset)
            plan = _claim(folder, data, request, held) if ranks.leads else None
        plan = plan or recall_run(folder, data, request)
        logger.info(
            "Training %s on %d clips (%s). Validation: %d clips, %s.",
            *(model, len(plan.train), ranks, len(plan.validation), plan.run.validation),
        )
        if pretrained:
            logger.info("Its model settings and normalisation come from %s.", init)
        history = _fit(folder, plan, _network(plan.run, pretrained), job, ranks)
    return TrainingResult(
        str(folder),
        len(plan.train),
        len(plan.validation),
        plan.run.validation,
        plan.run.speaker_dependent,
        best_epoch(history),
        history,
    )


def _claim(folder: Path, data: Dataset, request: Request, held: ExitStack) -> Plan:
    """Nothing is written until the request has proved sound."""
    new = None
    if not is_run(folder):
        if holds_files(folder, besides=(WORK_FOLDER, CLIPS_FILE)):
            raise RunError(f"{folder} exists and is not a run. Name a new or empty folder.")
        new = plan_run(data, request)
        if request.init:
            _network(new.run, request.init)
    (folder / WORK_FOLDER).mkdir(parents=True, exist_ok=True)
    requeued = "SLURM_RESTART_COUNT" in os.environ  # its earlier self may have died with its node
    held.enter_context(Lease(folder / WORK_FOLDER, "train", None, requeued * _LEASE_LAPSES_SECONDS))
    for unfinished in folder.glob(f".*{PARTIAL_SUFFIX}"):
        unfinished.unlink()
    if new is None or is_run(folder):
        return recall_run(folder, data, request)
    clips_of(new, request.init).save(folder)
    new.run.save(folder)
    return new


def _fit(folder: Path, plan: Plan, network: LipReader, job: Job, ranks: Ranks) -> list[Epoch]:
    try:
        with StopSignals() as signals:
            return Trainer(folder, plan, network, job, ranks).fit(signals)
    except torch.OutOfMemoryError as error:
        raise RunError(
            f"{ranks.device} ran out of memory. Run it again with --accumulate "
            f"{2 * job.accumulate}, which takes the same batches in smaller passes."
        ) from error


def _network(run: Run, pretrained: Pretrained | None) -> LipReader:
    torch.manual_seed(run.recipe.seed)
    network = build(run.config, len(run.labels))
    if pretrained:
        pretrained.load_into(network, run.labels)
    return network
