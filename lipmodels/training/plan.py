"""Starting a run, or recognising the one that a folder already holds."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from lipdata.errors import DatasetError, quoted
from lipdata.store.dataset import Dataset
from lipdata.vocabulary import captions
from lipmodels.boundaries import with_boundaries
from lipmodels.inputs import Normalisation
from lipmodels.nets.config import ModelConfig
from lipmodels.nets.custom import Builder
from lipmodels.nets.registry import model_config
from lipmodels.recipes import Recipe, RecipeError
from lipmodels.recipes.settings import RECIPE_SETTINGS, TRAINING_AIDS
from lipmodels.results import RunError
from lipmodels.runs import Run, RunClips, clips_digest, stored_settings
from lipmodels.training.holdout import choose_parts
from lipmodels.training.pretrained import Pretrained

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What the user asked to be trained."""

    model: str
    recipe: Recipe
    init: Pretrained | None
    split_name: str | None
    allow_leaks: bool
    title: str | None
    builder: Builder | None
    """The builder of a user's own network, or None for one of ours."""
    customised: dict[str, str]
    given: frozenset[str]
    """The settings that were named beside the recipe."""


class Plan(NamedTuple):
    run: Run
    train: Dataset
    validation: Dataset


def plan_run(data: Dataset, request: Request) -> Plan:
    recipe, init = request.recipe, request.init
    config = _config(request)
    _require_fit(data, request)
    parts = choose_parts(data, recipe, request.allow_leaks, init.learnt() if init else set())
    if config and config.word_boundaries:
        parts = parts._replace(
            train=with_boundaries(parts.train), validation=with_boundaries(parts.validation)
        )
    _report_misfits(parts.train, request)
    used = {*parts.train.column("label"), *parts.validation.column("label")}
    labels = [label for label in data.labels if label in used]
    inherits = init and init.run.normalisation.kind == recipe.normalisation
    run = Run(
        model=request.model,
        config=config,
        labels=labels,
        crop=data.crop,
        normalisation=init.run.normalisation
        if init and inherits
        else Normalisation.of(recipe.normalisation, parts.train),
        recipe=recipe,
        dataset_fingerprint=data.fingerprint,
        validation=parts.method,
        title=request.title or request.model,
        captions=captions(labels, data.metadata.vocabulary),
        split_name=data.split_name,
        speaker_dependent=parts.speaker_dependent,
        leaks=parts.leaks,
        init=str(init.folder) if init else None,
        init_weights=init.digest if init else None,
        customised=request.customised,
        terms=init.run.terms if init else None,
        taught_by_sound=bool(config and recipe.sound_weight and parts.train.has_audio.any()),
    )
    return Plan(run, parts.train, parts.validation)


def _config(request: Request) -> ModelConfig | None:
    if request.builder:
        return None
    base = (request.init and request.init.config_for(request.recipe)) or model_config(request.model)
    return base.changed(**request.recipe.model_changes)


def _require_fit(data: Dataset, request: Request) -> None:
    if len(set(data.column("label"))) < 2:
        raise DatasetError(f"{data.path} has clips of fewer than two words. Prepare more words.")
    if request.recipe.freeze and not request.init:
        raise RecipeError("--freeze would keep a random stem and trunk. Add --init RUN.")
    if (size := request.recipe.crop_size) not in (0, data.crop.size):
        raise RecipeError(
            f"The recipe is for crops of {size} pixels, and {data.path} has {data.crop.size}. "
            f"Prepare it with --size {size}, or add --set crop_size={data.crop.size}."
        )


def _report_misfits(train: Dataset, request: Request) -> None:
    recipe = request.recipe
    if len(train) < recipe.least_clips:
        logger.warning(
            "The recipe is meant for %d training clips or more, and may not learn from %d. "
            "The default recipe is made for small datasets.",
            *(recipe.least_clips, len(train)),
        )
    if len(train) < recipe.batch_size:
        logger.warning("A batch has %d clips, not the recipe's %d.", len(train), recipe.batch_size)
    if recipe.expects_init and not request.init:
        logger.warning("The recipe is meant for --init. From scratch it may not learn at all.")


def clips_of(plan: Plan, init: Pretrained | None = None) -> RunClips:
    train, validation = (
        dict(zip(part.column("id"), part.footprints(), strict=True)) for part in plan[1:]
    )
    fingerprint = clips_digest(plan.train) + clips_digest(plan.validation)
    return RunClips(train, validation, fingerprint, sorted(init.learnt()) if init else [])


def recall_run(folder: Path, data: Dataset, request: Request) -> Plan:
    """The folder's run with its original clips. Raises unless it is the same experiment."""
    run, clips = Run.read(folder), RunClips.read(folder)
    if run.imported:
        raise RunError(
            f"{folder} holds imported weights. To fine-tune them, name a new folder and add "
            f"--init {quoted(folder)}."
        )
    stored = run.customised | _identity(run.model, run.recipe, run.init_weights, run.split_name)
    asked = request.customised | _identity(
        request.model,
        request.recipe,
        request.init.digest if request.init else None,
        request.split_name or run.split_name,
    )
    excused = _newer_settings(folder, request.recipe) - request.given
    for name in stored | asked:
        if asked.get(name) != stored.get(name) and name not in excused:
            raise RunError(
                f"{folder} holds another experiment: its {name} is {stored.get(name, 'unset')}, "
                f"not {asked.get(name, 'unset')}. Repeat its command to resume it, or name a new "
                "folder."
            )
    positions = {clip_id: position for position, clip_id in enumerate(data.column("id"))}
    train, validation = (
        data.take([positions[clip] for clip in ids if clip in positions])
        for ids in (clips.train, clips.validation)
    )
    plan = Plan(run, train, validation)
    if clips_of(plan) != replace(clips, pretrained=[]):
        raise RunError(
            f"{folder} was trained on clips that {data.path} lacks, or has since relabelled. "
            "Name a new folder."
        )
    if run.taught_by_sound and not train.has_audio.any():
        raise RunError(
            f"{folder} learns from sound, which {data.path} no longer has. Add it with "
            "`lipdata prepare --audio`, or name a new folder."
        )
    if request.split_name is None and data.split_name != run.split_name:
        logger.warning(
            "The dataset's current split is %s, but this run keeps the clips that it started "
            "with. To train under that split, name a new folder.",
            data.split_name,
        )
    return plan


def _newer_settings(folder: Path, recipe: Recipe) -> set[str]:
    """What our recipes have gained since this run began. It resumes without them."""
    newer = set(RECIPE_SETTINGS) - stored_settings(folder)
    if recipe.as_published and "as_published" in newer:
        newer |= {"normalisation", *TRAINING_AIDS}
    return newer


def _identity(model: str, recipe: Recipe, init: str | None, split: str | None) -> dict[str, Any]:
    settings = asdict(recipe)
    changes = settings.pop("model_changes")
    start = f"the weights {init[:12]}" if init else "random weights"
    return {"model": model, "start": start, "split": split, **settings, **changes}
