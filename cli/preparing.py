"""`prepare` and `info`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import lipdata
from lipdata import settings
from lipdata.disk.locations import local
from lipdata.errors import quoted

from . import shared
from .shared import PATH, counts, listed, show

if TYPE_CHECKING:
    from lipdata.prepare.outcome import Outcome, Preview


def _frames(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> str | int | None:
    if text is None or text.lower() == "all":
        return text and "all"
    if not (text.isdecimal() and 1 <= int(text) <= settings.MAX_FRAMES):
        raise click.BadParameter(f"give a number from 1 to {settings.MAX_FRAMES}, or `all`.")
    return int(text)


@click.command()
@click.argument("source", type=PATH)
@click.argument("dataset", type=PATH)
@click.option("--size", type=click.Choice(settings.SIZES), help="Side of the crop.  [default: 88]")
@click.option(
    "--margin",
    type=click.IntRange(0, settings.MAX_MARGIN),
    metavar="PX",
    help="Extra pixels on each side.  [default: 0]",
)
@click.option(
    "--frames", callback=_frames, metavar="N|all", help="Frames around the word.  [default: 29]"
)
@click.option("--landmarker", type=click.Choice(settings.LANDMARKERS), help="[default: dlib]")
@click.option(
    "--precropped", is_flag=True, default=None, help="The videos are mouth crops already."
)
@click.option(
    "--format", "shard_format", type=click.Choice(settings.FORMATS), help="[default: webdataset]"
)
@shared.compress_option
@click.option(
    "--audio/--no-audio",
    default=None,
    help="Store each clip's sound, which helps training. A voice identifies a person.",
)
@click.option(
    "--layout",
    type=click.Choice(settings.LAYOUTS, case_sensitive=False),
    help="[default: recognised]",
)
@click.option(
    "--vocab",
    metavar="NAME|FILE",
    help="The words that folders may name: databox20, or a list of your own.",
)
@click.option(
    "--pattern", help="Where file names hold the speaker or word, as in '{speaker}-{label}-*'."
)
@click.option(
    "--fps", type=click.FloatRange(1, 1000), help="Rate of folders of images.  [default: 25]"
)
@click.option(
    "--speaker-prefix",
    help="Put this before the source's speaker names, to keep them apart from others.",
)
@shared.same_speakers_option
@shared.encoding_option
@click.option(
    "--dry-run", is_flag=True, help="Show how files are read and what would change; write nothing."
)
@click.option(
    "--yes",
    "-y",
    is_flag=True,
    help="Agree to changes that empty a word, reassign a speaker's clips or erase clips.",
)
@click.option(
    "--landmarks-from",
    type=PATH,
    metavar="DATASET",
    help="Reuse that dataset's tracking for another size or margin.",
)
@shared.workers_option
@click.option("--executor", type=click.Choice(["local", "ray"]), default="local", show_default=True)
@click.option("--ray-address", help="A running Ray cluster.  [default: start a local one]")
@click.option(
    "--task-index",
    type=click.IntRange(0),
    help="This task of an array, from 0.  [default: SLURM's]",
)
@click.option("--num-tasks", type=click.IntRange(1), help="Tasks in the array.  [default: SLURM's]")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Reject a file that takes longer.  [default: by file size]",
)
@click.option("--strict", is_flag=True, help="Exit 1 if any input is rejected.")
@shared.json_option
def prepare(source: Path, dataset: Path, as_json: bool, **options: Any) -> None:
    """Crop the mouths in SOURCE, a folder or a manifest, into DATASET.

    Run it again to follow what is new, renamed or corrected. Options that are left out
    keep the dataset's values.
    """
    if _will_need_a_worker(dataset, options):
        from lipdata.prepare.local_workers import early_worker

        click.get_current_context().with_resource(early_worker())
    from lipdata.prepare.options import array_task

    names = ("size", "margin", "frames", "landmarker", "precropped")
    given = {
        name: None if options[name] == "all" else options[name]
        for name in names
        if options[name] is not None
    }
    names = ("layout", "pattern", "fps", "speaker_prefix", "encoding")
    request = {
        "reading": lipdata.SourceOptions(**{name: options[name] for name in names}),
        "storage": lipdata.Storage(options["shard_format"], options["compress"], options["audio"]),
        "vocabulary": options["vocab"],
        **{name: options[name] for name in ("same_speakers", "yes", "landmarks_from")},
    }
    if options["dry_run"]:
        _show_preview(lipdata.preview_changes(source, dataset, given, **request), as_json)
        return
    task_index, num_tasks = array_task(options["task_index"], options["num_tasks"])
    execution = lipdata.Execution(
        options["workers"],
        options["executor"],
        options["ray_address"],
        task_index,
        num_tasks,
        options["timeout"],
    )
    outcome = shared.asking(
        lipdata.prepare_dataset, source, dataset, given, execution=execution, **request
    )
    show_outcome(outcome, dataset, as_json)
    if options["strict"] and outcome.rejected:
        raise click.ClickException(f"{outcome.rejected} inputs were rejected, and --strict is on.")


def _will_need_a_worker(dataset: Path, options: dict[str, Any]) -> bool:
    is_local = options["executor"] == "local" and not options["ray_address"]
    is_new = not (options["dry_run"] or local(dataset).exists())
    return is_local and options["workers"] != 0 and is_new


def _show_preview(preview: "Preview", as_json: bool) -> None:
    show(
        preview,
        as_json,
        "Read as:",
        *(f"  {reading}" for reading in preview.readings),
        "Changes:" if preview.changes else "No changes.",
        *(f"  {change}" for change in preview.changes),
        "Rejected:" * bool(preview.rejections),
        *(f"  {rejection}" for rejection in preview.rejections),
        *(f"It would ask: {question}" for question in preview.questions),
        f"{preview.to_gain_audio} stored clips would gain their sound, where they have any."
        * bool(preview.to_gain_audio),
        f"Of {preview.inputs} inputs, {preview.to_crop} would be cropped, {preview.unchanged} are "
        f"cropped already, {preview.rejected} are rejected and {preview.removed} were removed. "
        "Nothing was written.",
    )


def show_outcome(outcome: "Outcome", dataset: Path, as_json: bool) -> None:
    audio = outcome.audio
    show(
        outcome,
        as_json,
        f"Stored    {outcome.stored}",
        f"Unchanged {outcome.unchanged}" * bool(outcome.unchanged),
        f"Changes   {len(outcome.changes)} to stored clips:" * bool(outcome.changes),
        *listed([str(change) for change in outcome.changes], 20),
        f"Removed   {outcome.removed} earlier, and left out" * bool(outcome.removed),
        f"Flagged   {outcome.flagged}" + f": {counts(outcome.flags)}" * bool(outcome.flags),
        f"Rejected  {outcome.rejected}" + f": {counts(outcome.reasons)}" * bool(outcome.reasons),
        *listed([str(rejection) for rejection in outcome.rejections]),
        f"Retakes   {len(outcome.retakes)}. Their earlier takes stay until `remove --clip ID`:"
        * bool(outcome.retakes),
        *listed(outcome.retakes),
        f"Copies    {len(outcome.copies)}, stored also under another name:" * bool(outcome.copies),
        *listed(outcome.copies),
        f"Sound     added to {audio.added} stored clips" * bool(audio.added),
        f"No sound  for {len(audio.failed)} stored clips, whose files or rows cannot be read:"
        * bool(audio.failed),
        *listed(audio.failed),
        f"{dataset} holds {outcome.clips} clips"
        + f", {audio.clips} with sound" * bool(audio.clips)
        + ".",
        f"Look at them with: lipdata report {quoted(dataset)}",
    )
    if audio.is_available:
        click.echo(
            "These videos have sound, from which a model learns to read lips better. If the "
            "speakers agree to have their voices stored, run this again with --audio.",
            err=True,
        )
    if outcome.looks_precropped:
        click.echo(
            "Most videos show no upright, whole face. If they are mouth crops, add --precropped. "
            "If they play sideways or upside down, turn them in a video editor.",
            err=True,
        )
    if outcome.is_barren:
        raise click.ClickException(
            f"No clip was stored: all inputs were rejected ({counts(outcome.reasons)})."
        )


@click.command()
@click.argument("dataset", type=PATH)
@click.option("--rejected", is_flag=True, help="List each rejected input instead, with its reason.")
@click.option("--flagged", is_flag=True, help="List each flagged clip instead, with its flags.")
@shared.json_option
def info(dataset: Path, rejected: bool, flagged: bool, as_json: bool) -> None:
    """Show what DATASET holds."""
    from lipdata.store.summary import flagged_clips, open_to_inspect, summarise

    data = open_to_inspect(dataset)
    if rejected or flagged:
        entries = [*(data.rejected if rejected else []), *(flagged_clips(data) if flagged else [])]
        show(entries, as_json, *map(str, entries or ["None."]))
        return
    summary = summarise(data)
    show(
        summary,
        as_json,
        f"Clips       {summary.clips} in {summary.shards} {'compressed ' * summary.compressed}"
        f"{summary.format} shards, {summary.bytes / 1e6:.1f} MB",
        f"Crops       {data.crop}",
        "Sound       "
        + (f"{summary.clips_with_audio} clips" if summary.clips_with_audio else "not stored"),
        f"Words       {len(summary.labels)}: {counts(summary.labels)}",
        f"Speakers    {len(summary.speakers)}: {counts(summary.speakers) or 'unknown'}",
        f"Splits      {counts(summary.splits) or 'none'}"
        + f" ({summary.split_name})" * bool(summary.split_name),
        f"Flagged     {summary.flagged}" + f": {counts(summary.flags)}" * bool(summary.flags),
        f"Rejected    {summary.rejected}" + f": {counts(summary.reasons)}" * bool(summary.reasons),
        f"Set aside   {summary.set_aside}" * bool(summary.set_aside),
        f"Fingerprint {summary.fingerprint}",
        "Incomplete:" * bool(summary.problems),
        *listed([str(problem) for problem in summary.problems]),
    )


COMMANDS = (prepare, info)
