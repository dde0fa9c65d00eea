"""Starting a run, or recognising the one that a folder already holds."""

from dataclasses import asdict
from pathlib import Path

from lipdata.errors import DatasetError
from lipdata.store.dataset import Dataset
from lipmodels.holdout import Parts, choose_parts
from lipmodels.inputs import Normalisation
from lipmodels.nets.registry import model_config
from lipmodels.recipe import Recipe
from lipmodels.runs import Run, RunClips, RunError


def plan_run(data: Dataset, model: str, recipe: Recipe) -> tuple[Run, Parts]:
    config = model_config(model, **recipe.model_changes)
    if len(set(data.column("label"))) < 2:
        raise DatasetError(f"{data.path} has clips of fewer than two words. Prepare more words.")
    parts = choose_parts(data, recipe.seed)
    used = {*parts.train.column("label"), *parts.validation.column("label")}
    labels = [label for label in data.labels if label in used]
    normalisation = Normalisation.of(recipe.normalisation, parts.train)
    return Run(
        model, config, labels, data.crop, normalisation, recipe, data.fingerprint, parts.method
    ), parts


def clips_of(parts: Parts) -> RunClips:
    train, validation = (
        dict(zip(part.column("id"), part.footprints(), strict=True)) for part in parts[:2]
    )
    return RunClips(train, validation, parts.train.digest() + parts.validation.digest())


def recall_run(folder: Path, data: Dataset, model: str, recipe: Recipe) -> tuple[Run, Parts]:
    """The folder's run with its original clips. Raises unless it is the same experiment."""
    run, clips = Run.read(folder), RunClips.read(folder)
    stored, asked = {"model": run.model, **asdict(run.recipe)}, {"model": model, **asdict(recipe)}
    if changed := [name for name in asked if asked[name] != stored[name]]:
        name = changed[0]
        raise RunError(
            f"{folder} holds another experiment: its {name} is {stored[name]}, not {asked[name]}. "
            "Repeat its command to resume it, or name a new folder."
        )
    positions = {clip_id: position for position, clip_id in enumerate(data.column("id"))}
    train, validation = (
        data.take([positions[i] for i in ids if i in positions])
        for ids in (clips.train, clips.validation)
    )
    parts = Parts(train, validation, run.validation)
    if clips_of(parts) != clips:
        raise RunError(
            f"{folder} was trained on clips that {data.path} lacks, or has since relabelled. "
            "Name a new folder."
        )
    return run, parts
