"""`train`, `recipe`, `evaluate`, `experiment` and `demo`."""

from pathlib import Path
from typing import Any

import click

from lipdata.errors import quoted

from .model_options import (
    copy_option,
    import_from_here,
    model_option,
    own_code_option,
    parsed_numbers,
    show_once,
    training_arguments,
    training_options,
)
from .shared import PATH, device_option, json_option, overwrite_option, show


@click.command()
@click.argument("dataset", type=PATH)
@click.argument("run", type=PATH)
@model_option(
    "One of `lipdata models`, or package.module:build.  "
    "[default: that of --init, or by the dataset's size]"
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="[default: 0]")
@training_options
def train(dataset: Path, run: Path, as_json: bool, **options: Any) -> None:
    """Train a model on DATASET into the folder RUN. The same command resumes.

    Under torchrun or srun, the ranks train one model together.
    """
    import lipmodels

    with training_arguments(options) as arguments:
        result = lipmodels.train(dataset, run, **arguments)
    show_once(
        result,
        as_json,
        f"Kept epoch {result.best.epoch} in {run}: {result.best.validation_accuracy:.1%} on "
        f"{result.validation_clips} validation clips ({result.validation}).",
    )


@click.command()
@click.argument("name", required=False)
@json_option
def recipe(name: str | None, as_json: bool) -> None:
    """List the recipes and experiments, or print the file of one, to copy and change."""
    from lipmodels.experiments import EXPERIMENTS
    from lipmodels.recipes import RECIPES

    shelves = {"recipes": RECIPES.summaries(), "experiments": EXPERIMENTS.summaries()}
    if name:
        text = (EXPERIMENTS if name in shelves["experiments"] else RECIPES).text(name)
        show({"name": name, "text": text}, as_json, text.rstrip())
        return
    lines = []
    for kind, files in shelves.items():
        lines += [f"{kind.title()}:", *(f"  {own:<20}{about}" for own, about in files.items())]
    show(shelves, as_json, *lines)


@click.command()
@click.argument("run", type=PATH)
@click.argument("dataset", type=PATH)
@click.option("--split", default="test", show_default=True, help="train, val, test or all.")
@click.option(
    "--split-name",
    metavar="NAME",
    help="Which of the dataset's splits.  [default: the one RUN trained under, or the current]",
)
@click.option(
    "--drop-frames",
    metavar="0-4",
    callback=parsed_numbers,
    help="Also score with so many random frames deleted from each clip.",
)
@click.option(
    "--tables", type=PATH, metavar="FOLDER", help="Write the tables into this folder, as CSV."
)
@click.option(
    "--clips",
    type=PATH,
    metavar="FILE",
    help="Write each clip's word and probabilities to this CSV or .xlsx file.",
)
@own_code_option
@overwrite_option
@device_option
@copy_option
@json_option
def evaluate(
    run: Path, dataset: Path, tables: Path | None, overwrite: bool, as_json: bool, **options: Any
) -> None:
    """Score RUN on the test side of DATASET.

    If DATASET has no split, the clips that RUN never saw are scored. If there are none, its
    validation clips are, and the result is stored as a validation score.
    """
    import lipmodels
    from lipmodels.evaluation.formatting import describe
    from lipmodels.runs import Run

    given = {name: value for name, value in options.items() if value is not None}
    result = lipmodels.evaluate(run, dataset, tables=tables, overwrite=overwrite, **given)
    show_once(result, as_json, describe(result, Run.read(run).captions))


@click.command()
@click.argument("name")
@click.argument("dataset", type=PATH)
@click.argument("folder", type=PATH)
@model_option("Use this model, or package.module:build, in every row.  [default: the file's]")
@click.option("--seeds", metavar="0-2", callback=parsed_numbers, help="[default: the file's]")
@click.option("--row", "rows", metavar="NAME", multiple=True, help="Only this row. Repeatable.")
@click.option("--list", "only_list", is_flag=True, help="Only list the runs, by task index.")
@click.option("--task-index", type=click.IntRange(0), help="[default: from a SLURM array]")
@click.option("--num-tasks", type=click.IntRange(1), help="[default: from a SLURM array]")
@training_options
def experiment(
    name: str, dataset: Path, folder: Path, only_list: bool, as_json: bool, **options: Any
) -> None:
    """Train and score each row of the experiment NAME, or of a file, into FOLDER.

    `lipdata recipe` lists the names. The same command resumes. With --split-name naming a set of
    folds, such as loso, every fold is trained.
    """
    import lipmodels

    import_from_here()  # a row may name package.module:build
    with training_arguments(options) as arguments:
        trials = lipmodels.run_experiment(name, dataset, folder, only_list=only_list, **arguments)
    following = "" if only_list else f"For the table and curves: lipdata compare {quoted(folder)}"
    show_once(trials, as_json, *map(str, trials), following)


@click.command()
@click.argument("folder", type=PATH)
@click.option("--videos", type=PATH, help="Your own recordings.  [default: synthetic clips]")
@json_option
def demo(folder: Path, videos: Path | None, as_json: bool) -> None:
    """Prepare, train briefly, evaluate and predict, with the results in FOLDER."""
    from lipmodels.demo import run_demo
    from lipmodels.evaluation.formatting import summary

    result = run_demo(folder, videos)
    show(
        result,
        as_json,
        f"\nPrepared {result.prepared.clips} {'synthetic ' * result.synthetic}clips "
        f"({result.prepared.rejected} rejected) and trained for {result.epochs} epochs.",
        *summary(result.evaluation),
        *(f"  {prediction}" for prediction in result.predictions),
        f"\nVideos:  {result.videos}\nDataset: {result.dataset}",
        f"Report:  {result.report}\nRun:     {result.run}",
        "\nThis was only a short trial. For your own videos, laid out as WORD/take.mp4:",
        "  make demo VIDEOS=path/to/videos",
        "or in full, with the environment active:",
        "  lipdata prepare path/to/videos dataset",
        "  lipdata train dataset run",
    )


COMMANDS = (train, recipe, evaluate, experiment, demo)
