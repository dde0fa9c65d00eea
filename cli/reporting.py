"""`report`, `review` and `compare`."""

from pathlib import Path
from typing import Any

import click

from . import serving, shared
from .shared import PATH, show

_source_option = click.option(
    "--source",
    "sources",
    type=PATH,
    multiple=True,
    help="The folder of the videos, if it has moved; may be repeated.",
)


@click.command()
@click.argument("dataset", type=PATH)
@click.option("-o", "--output", type=PATH, help="The page.  [default: DATASET/report.html]")
@shared.split_name_option
@shared.selection_options
@_source_option
@click.option(
    "--landmark-frames",
    type=click.IntRange(0, 100),
    default=24,
    show_default=True,
    help="Source frames to draw landmarks on. They show whole faces.",
)
@shared.json_option
def report(dataset: Path, output: Path | None, as_json: bool, **options: Any) -> None:
    """Write one HTML page about DATASET that works offline.

    --speaker, --label, --clip and --list narrow the clips that it lists and plays.
    """
    from lipdata.report.overview import write_report

    own = {name: options[name] for name in ("split_name", "sources", "landmark_frames")}
    written = write_report(dataset, output, selection=shared.selection(options), **own)
    show(written, as_json, str(written))


@click.command()
@click.argument("dataset", type=PATH)
@click.option("--copies", is_flag=True, help="Begin with the clips that may be copies.")
@click.option(
    "--suspects",
    type=PATH,
    help="Begin with the clips in this JSON file, as `audit` writes it.",
)
@shared.selection_options
@_source_option
@serving.server_options
def review(dataset: Path, no_browser: bool, **options: Any) -> None:
    """Accept, correct or set aside the doubtful clips of DATASET, in a browser.

    It begins with the flagged clips, or with those that --speaker, --label, --clip and --list name.
    """
    from lipdata.review.server import ReviewServer

    own = {name: options[name] for name in ("copies", "suspects", "sources", "port")}
    serving.serve(ReviewServer(dataset, selection=shared.selection(options), **own), no_browser)


@click.command()
@click.argument("runs", metavar="RUN...", type=PATH, nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    "outputs",
    type=PATH,
    multiple=True,
    default=["comparison.html"],
    show_default=True,
    help="An .html, .csv, .xlsx or .tex file; may be repeated.",
)
@click.option(
    "--table",
    type=click.Choice(["models", "words", "dropped-frames", "pairs"]),
    default="models",
    show_default=True,
    help="Which table to print, and to write as CSV, XLSX or LaTeX. The page has them all.",
)
@click.option(
    "--split",
    metavar="SIDE",
    help="Compare the stored evaluations of this side.  [default: test]",
)
@click.option(
    "--latency/--no-latency", default=True, help="Time each model on one core of this machine."
)
@shared.overwrite_option
@shared.json_option
def compare(
    runs: tuple[Path, ...], outputs: tuple[Path, ...], as_json: bool, **options: Any
) -> None:
    """Compare runs' accuracy, cost and curves, with the spread over seeds.

    A RUN may also be a folder of runs.
    """
    import lipmodels

    comparison = lipmodels.compare(runs, outputs, **options)
    show(comparison, as_json, comparison.text(options["table"]))


COMMANDS = (report, review, compare)
