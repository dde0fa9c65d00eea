"""`train`, `recipe`, `evaluate`, `experiment` and `demo`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from .shared import PATH, device_option, json_option, overwrite_option, show, split_name_option

_TRY_AGAIN = 75
"""EX_TEMPFAIL: the exit status after a signal, on which a batch script requeues its job."""
_NUMBER_OR_RANGE = re.compile(r"(\d{1,4})(?:-(\d{1,4}))?")


def _numbers(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    """`0-2,4` is 0, 1, 2 and 4."""
    if text is None:
        return None
    numbers: list[int] = []
    for part in text.split(","):
        match = _NUMBER_OR_RANGE.fullmatch(part.strip())
        if not match or not (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise click.BadParameter(f"Write numbers or ranges, as in 0-2,4, not {text!r}.")
        numbers += span
    return numbers


def parsed_settings(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> Any:
    if not texts:
        return {}
    from lipmodels.recipes.files import parse_settings

    try:
        return parse_settings(texts)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def _training_options(command: Callable[..., None]) -> Callable[..., None]:
    recipes = "  [default: the recipe's]"
    options = (
        click.option("--recipe", metavar="NAME|FILE", help="See `lipdata recipe`."),
        click.option("--epochs", type=click.IntRange(1), help=recipes),
        click.option("--batch-size", type=click.IntRange(2), help=f"Over all ranks.{recipes}"),
        click.option(
            "--learning-rate", type=click.FloatRange(0, min_open=True), help=f"The peak.{recipes}"
        ),
        click.option(
            "--set",
            "settings",
            metavar="NAME=VALUE",
            multiple=True,
            callback=parsed_settings,
            help="Any setting of the recipe or the model. Repeatable.",
        ),
        click.option(
            "--exclude-flag",
            "exclude_flags",
            metavar="FLAG",
            multiple=True,
            help="Do not train on clips with this flag, or with `any`. Repeatable.",
        ),
        click.option("--init", type=PATH, metavar="RUN", help="Fine-tune from this run."),
        split_name_option,
        click.option("--allow-leaks", is_flag=True, help="Train though the split leaks."),
        device_option,
        click.option(
            "--accumulate",
            type=click.IntRange(1, 4096),
            default=1,
            help="Take each batch in this many passes, to save memory.",
        ),
        click.option(
            "--precision",
            type=click.Choice(["bfloat16", "float16", "float32"]),
            help="[default: 16 bits on a GPU, 32 on a CPU]",
        ),
        click.option("--compile", is_flag=True, help="Use torch.compile, which is slow to start."),
        click.option("--tensorboard", is_flag=True, help="Also log to RUN/tensorboard."),
        click.option(
            "--checkpoint-seconds",
            type=click.FloatRange(0),
            default=300,
            show_default=True,
            help="Between checkpoints within an epoch.",
        ),
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


@contextmanager
def _training(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The options as arguments of `train` or `run_experiment`."""
    from lipmodels.training import Interrupted, Job

    job = Job(**{name: options.pop(name) for name in Job.__dataclass_fields__})
    settings = options.pop("settings")
    given = {name: value for name, value in options.items() if value not in (None, ())}
    try:
        yield settings | given | {"job": job}
    except Interrupted as stop:
        click.echo(stop, err=True)
        raise SystemExit(_TRY_AGAIN) from stop


def _show_once(result: Any, as_json: bool, *lines: str) -> None:
    from lipmodels.distributed import launch_of

    if launch_of().rank == 0:
        show(result, as_json, *lines)


@click.command()
@click.argument("dataset", type=PATH)
@click.argument("run", type=PATH)
@click.option("--model", help="See `lipdata models`.  [default: that of --init, or effnetv2-t]")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="[default: 0]")
@_training_options
def train(dataset: Path, run: Path, as_json: bool, **options: Any) -> None:
    """Train a model on DATASET into the folder RUN. The same command resumes.

    Under torchrun or srun, the ranks train one model together.
    """
    import lipmodels

    with _training(options) as arguments:
        result = lipmodels.train(dataset, run, **arguments)
    _show_once(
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
    callback=_numbers,
    help="Also score with so many random frames deleted from each clip.",
)
@click.option("--tables", type=PATH, metavar="FOLDER", help="Write the tables there, as CSV.")
@overwrite_option
@device_option
@json_option
def evaluate(
    run: Path, dataset: Path, tables: Path | None, overwrite: bool, as_json: bool, **options: Any
) -> None:
    """Score RUN on DATASET. If that has no splits, on the clips that RUN did not train on."""
    import lipmodels
    from lipmodels.evaluation.formatting import describe
    from lipmodels.runs import Run

    given = {name: value for name, value in options.items() if value is not None}
    result = lipmodels.evaluate(run, dataset, tables=tables, overwrite=overwrite, **given)
    _show_once(result, as_json, describe(result, Run.read(run).captions))


@click.command()
@click.argument("name")
@click.argument("dataset", type=PATH)
@click.argument("folder", type=PATH)
@click.option("--seeds", metavar="0-2", callback=_numbers, help="[default: the file's]")
@click.option("--list", "only_list", is_flag=True, help="Only list the runs, by task index.")
@click.option("--task-index", type=click.IntRange(0), help="[default: from a SLURM array]")
@click.option("--num-tasks", type=click.IntRange(1), help="[default: from a SLURM array]")
@_training_options
def experiment(
    name: str, dataset: Path, folder: Path, only_list: bool, as_json: bool, **options: Any
) -> None:
    """Train and score each row of the experiment NAME, or of a file, into FOLDER.

    `lipdata recipe` lists the names. The same command resumes.
    """
    import lipmodels

    with _training(options) as arguments:
        trials = lipmodels.run_experiment(name, dataset, folder, only_list=only_list, **arguments)
    following = "" if only_list else f"For the table and curves: lipdata compare {folder}"
    _show_once(trials, as_json, *map(str, trials), following)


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
        "\nThis training is only a taste. For your own videos, laid out as WORD/take.mp4:",
        "  make demo VIDEOS=path/to/videos",
        "or in full, with the environment active:",
        "  lipdata prepare path/to/videos dataset",
        "  lipdata train dataset run --model effnetv2-t",
    )


COMMANDS = (train, recipe, evaluate, experiment, demo)
