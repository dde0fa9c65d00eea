"""Training and scoring every row of an experiment, here or shared among a job array."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from lipdata.disk.locations import local
from lipdata.prepare.options import Execution, array_task
from lipdata.store.dataset import Dataset
from lipmodels.distributed import joined
from lipmodels.evaluation.run import checked_drops, evaluate
from lipmodels.experiments.files import Arm, read_experiment
from lipmodels.recipes import RECIPES
from lipmodels.results import RunError
from lipmodels.runs import is_run
from lipmodels.setting_types import require_known
from lipmodels.training import Job, train

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """One run of an experiment."""

    index: int
    row: str
    seed: int
    run: str
    split_name: str | None = None
    accuracy: float | None = None
    chosen: str | None = None
    """Once the run is scored, these hold its accuracy and say which clips were scored."""

    def __str__(self) -> str:
        score = "" if self.accuracy is None else f": {self.accuracy:.1%} on {self.chosen}"
        return f"{self.index:3} {self.run}{score}"


def run_experiment(
    experiment: str | Path,
    dataset: str | Path,
    folder: str | Path,
    *,
    init: str | Path | None = None,
    split_name: str | None = None,
    allow_leaks: bool = False,
    rows: Sequence[str] = (),
    task_index: int | None = None,
    num_tasks: int | None = None,
    only_list: bool = False,
    device: str | None = None,
    job: Job | None = None,
    **settings: Any,
) -> list[Trial]:
    """Train and score this task's runs, into `folder/ROW-seedN`. The same call resumes.

    Where `split_name` names a set of folds, each row and seed is trained on every fold.
    `init` is a run, or the folder of an experiment with a row named for each model.
    `settings` override the file's, as in `recipe="default", seeds=[0, 1], epochs=12`.
    """
    task_index, num_tasks = array_task(task_index, num_tasks)
    task = Execution(task_index=task_index, num_tasks=num_tasks)
    arms = _arms(experiment, rows, settings)
    folds = _folds(dataset, split_name)
    trials = _trials(arms, local(folder), folds or [split_name], name_splits=bool(folds))
    own = trials[task.task_index :: task.num_tasks]
    if only_list:
        return [trial for _, trial in own]
    starts = [_start(Path(init), arm.model) if init else None for arm, _ in own]
    data, copy_to = (
        Dataset(dataset, folds[0] if folds else split_name),
        job.copy_to if job and own else None,
    )
    drops = [checked_drops(arm.drop_frames, data.crop.frames) for arm, _ in own]
    finished: list[Trial] = []
    with joined(device), data.copied_to(copy_to):  # One copy serves all the runs.
        for (arm, trial), start, drop_frames in zip(own, starts, drops, strict=True):
            logger.info("Run %d of %d: %s", len(finished) + 1, len(own), trial.run)
            train(
                dataset,
                trial.run,
                arm.model,
                recipe=arm.recipe,
                init=start,
                split_name=trial.split_name,
                allow_leaks=allow_leaks,
                title=arm.name,
                device=device,
                job=job,
                seed=trial.seed,
                **arm.settings,
            )
            scored = evaluate(
                trial.run,
                dataset,
                drop_frames=drop_frames,
                model=arm.model,
                device=device,
                copy_to=copy_to,
            )
            finished.append(replace(trial, accuracy=scored.accuracy, chosen=scored.chosen))
    return finished


def _arms(name: str | Path, rows: Sequence[str], settings: dict[str, Any]) -> list[Arm]:
    # This path is relative to the current folder, not to the experiment's file.
    if "recipe" in settings:
        settings = settings | {"recipe": RECIPES.find(settings["recipe"]).absolute()}
    arms = read_experiment(name, settings)
    for row in rows:
        require_known(row, [arm.name for arm in arms], "row")
    return [arm for arm in arms if arm.name in rows or not rows]


def _folds(dataset: str | Path, split_name: str | None) -> list[str]:
    """Empty unless the name is that of a set of folds."""
    names = Dataset(dataset).split_names if split_name else []
    return [] if split_name in names else [own for own in names if own.startswith(f"{split_name}.")]


def _trials(
    arms: list[Arm], folder: Path, splits: Sequence[str | None], name_splits: bool
) -> list[tuple[Arm, Trial]]:
    trials: list[tuple[Arm, Trial]] = []
    for arm in arms:
        for seed, split in product(arm.seeds, splits):
            run = folder / f"{arm.name}{f'-{split}' * name_splits}-seed{seed}"
            trials.append((arm, Trial(len(trials), arm.name, seed, str(run), split)))
    return trials


def _start(init: Path, model: str) -> Path:
    for run in (init, init / f"{model}-seed0"):
        if is_run(run):
            return run
    raise RunError(
        f"Neither {init} nor {run} is a run. Make those with `lipdata experiment pretraining`."
    )
