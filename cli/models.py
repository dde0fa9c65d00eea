"""`train`, `evaluate`, `predict` and `demo`."""

from pathlib import Path
from typing import Any

import click

from .shared import PATH, json_option, show

_device_option = click.option(
    "--device", help="cpu, cuda or cuda:N.  [default: a GPU if there is one]"
)


@click.command()
@click.argument("dataset", type=PATH)
@click.argument("run", type=PATH)
@click.option("--model", default="effnetv2-t", show_default=True, help="Or shufflenet-0.5-cbam.")
@click.option("--epochs", type=click.IntRange(1), help="[default: 30]")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="[default: 0]")
@click.option("--batch-size", type=click.IntRange(2), help="[default: 16]")
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, min_open=True),
    help="The peak.  [default: the model's]",
)
@_device_option
@json_option
def train(dataset: Path, run: Path, model: str, as_json: bool, **options: Any) -> None:
    """Train a model on DATASET into the folder RUN. The same command resumes."""
    import lipmodels

    given = {name: value for name, value in options.items() if value is not None}
    result = lipmodels.train(dataset, run, model, **given)
    show(
        result,
        as_json,
        f"Kept epoch {result.best.epoch} in {run}: {result.best.validation_accuracy:.1%} on "
        f"{result.validation_clips} validation clips ({result.validation}).",
    )


@click.command()
@click.argument("run", type=PATH)
@click.argument("dataset", type=PATH)
@click.option("--split", default="test", show_default=True, help="A split's name, or `all`.")
@_device_option
@json_option
def evaluate(run: Path, dataset: Path, split: str, device: str | None, as_json: bool) -> None:
    """Score RUN on DATASET. If that has no splits, on the clips that RUN did not train on."""
    import lipmodels

    result = lipmodels.evaluate(run, dataset, split, device=device)
    show(result, as_json, str(result))


@click.command()
@click.argument("folder", type=PATH)
@click.option("--videos", type=PATH, help="Your own recordings.  [default: synthetic clips]")
@json_option
def demo(folder: Path, videos: Path | None, as_json: bool) -> None:
    """Prepare, train briefly, evaluate and predict, with the results in FOLDER."""
    from lipmodels.demo import run_demo

    result = run_demo(folder, videos)
    show(
        result,
        as_json,
        f"\nPrepared {result.prepared.clips} {'synthetic ' * result.synthetic}clips "
        f"({result.prepared.rejected} rejected) and trained for {result.epochs} epochs.",
        str(result.evaluation),
        *(f"  {prediction}" for prediction in result.predictions),
        f"\nVideos:  {result.videos}\nDataset: {result.dataset}\nRun:     {result.run}",
        "\nThis training is only a taste. For your own videos, laid out as WORD/take.mp4:",
        "  make demo VIDEOS=path/to/videos",
        "or in full, with the environment active:",
        "  lipdata prepare path/to/videos dataset",
        "  lipdata train dataset run --model effnetv2-t",
    )


COMMANDS = (train, evaluate, demo)
