"""`models`, `import-weights`, `calibrate`, `predict`, `embed` and `export`."""

from pathlib import Path
from typing import Any

import click

from lipdata.settings import MAX_FRAMES, SIZES

from .model_options import own_code_option, parsed_settings, show_once
from .shared import PATH, device_option, json_option, overwrite_option, show, split_name_option


@click.command()
@click.argument("names", nargs=-1)
@click.option(
    "--set",
    "changes",
    multiple=True,
    callback=parsed_settings,
    metavar="NAME=VALUE",
    help="A variant, such as stem_pool=true.",
)
@click.option("--classes", type=click.IntRange(1, 10**6), help="[default: the paper's]")
@click.option("--size", type=click.Choice(SIZES), help="The crop's size.  [default: the paper's]")
@click.option("--frames", type=click.IntRange(1, MAX_FRAMES), default=29, show_default=True)
@click.option("--latency", "timed", is_flag=True, help="Also time one clip on one core.")
@json_option
def models(names: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """List the models, or NAMES, with parameters and multiply-accumulates for one clip."""
    from lipmodels.nets.overview import list_models

    found = list_models(names, **options)
    heading = f"{'Model':23} Classes  Frames  Size  Parameters    GMACs"
    show(
        found,
        as_json,
        heading + "  Latency, ms" * options["timed"],
        *(
            f"{model.name:23} {model.classes:7} {model.frames:7} {model.size:5} "
            f"{model.parameters:11,} {model.macs / 1e9:8.4f}"
            + ("" if model.latency is None else f" {model.latency * 1e3:12.1f}")
            for model in found
        ),
    )


@click.command()
@click.argument("run", type=PATH)
@click.argument("videos", nargs=-1, required=True, type=click.Path())
@click.option(
    "--top-k",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="How many words to show for each video.",
)
@own_code_option
@device_option
@json_option
def predict(run: Path, videos: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Read the words in raw VIDEOS, in folders of them, or in a dataset's clips.

    RUN is a run's folder, or an exported .onnx file, which needs no torch. Each answer says
    whether it is confident. The exit status is 1 if any video is unusable.
    """
    from lipmodels.prediction import Predictor

    predictions = Predictor(run, **options).each(videos)
    show(predictions, as_json, *map(str, predictions))
    if failed := [prediction for prediction in predictions if prediction.error]:
        raise click.ClickException(
            f"{len(failed)} of {len(predictions)} videos gave no word; the first is {failed[0]}"
        )


@click.command()
@click.argument("run", type=PATH)
@click.argument("file", metavar="FILE.onnx", type=PATH)
@click.option("--int8", is_flag=True, help="Quantise it, if that loses under a point of accuracy.")
@click.option(
    "--dataset", type=PATH, help="With --int8, the run's dataset.  [default: where it was trained]"
)
@own_code_option
@overwrite_option
@json_option
def export(run: Path, file: Path, as_json: bool, **options: Any) -> None:
    """Write RUN's model, labels and crop settings as one ONNX file, checked against torch."""
    from lipmodels.export import export_onnx

    result = export_onnx(run, file, **options)
    show(
        result,
        as_json,
        f"Wrote {file}: {result.model}, {len(result.labels)} words, {result.bytes / 1e6:.1f} MB. "
        + str(result.int8 or f"Its logits are within {result.largest_difference:.1g} of torch's."),
        "" if result.calibrated else "The run is not calibrated; see `lipdata calibrate`.",
    )


@click.command()
@click.argument("run", type=PATH)
@click.argument("dataset", type=PATH)
@own_code_option
@device_option
@json_option
def calibrate(run: Path, dataset: Path, as_json: bool, **options: Any) -> None:
    """Calibrate an imported or older RUN on DATASET, so that `predict` can be confident.

    `train` does this by itself when it finishes.
    """
    from lipmodels.calibration.run import calibrate

    result = calibrate(run, dataset, **options)
    show_once(result, as_json, f"Calibrated {run} on {result.clips} validation clips.")


@click.command()
@click.argument("run", type=PATH)
@click.argument("dataset", type=PATH)
@click.argument("file", metavar="FILE.npz", type=PATH)
@click.option("--split", default="all", show_default=True, help="train, val, test or all.")
@split_name_option
@own_code_option
@overwrite_option
@device_option
@json_option
def embed(run: Path, dataset: Path, file: Path, as_json: bool, **options: Any) -> None:
    """Write the features that RUN's classifier reads, for each clip of DATASET."""
    import lipmodels

    result = lipmodels.embed(run, dataset, file, **options)
    show_once(result, as_json, f"Wrote {file}: {result.features} features of {result.clips} clips.")


@click.command("import-weights")
@click.argument("file", type=PATH)
@click.argument("run", type=PATH)
@click.option(
    "--labels",
    type=PATH,
    metavar="FILE",
    required=True,
    help="The checkpoint's words in class order, one on each line.",
)
@click.option(
    "--activation",
    type=click.Choice(["silu", "relu"]),
    default="silu",
    show_default=True,
    help="The activation of a network without PReLU, which its tensors do not reveal.",
)
@json_option
def import_weights(file: Path, run: Path, labels: Path, activation: str, as_json: bool) -> None:
    """Make the folder RUN from a checkpoint FILE of the field's TCN trainer.

    FILE is read as tensors only. The published ones are for non-commercial use.
    """
    import lipmodels

    result = lipmodels.import_weights(file, run, labels, activation=activation)
    changes = ", ".join(f"{name}={value}" for name, value in result.settings.items())
    show(
        result,
        as_json,
        f"Wrote {run}: {result.model}{f' ({changes})' if changes else ''}, "
        f"{result.parameters:,} parameters, {result.classes} words.",
        result.terms,
    )


COMMANDS = (models, import_weights, calibrate, predict, embed, export)
