"""`verify`, `convert`, `merge`, `remove` and `relabel`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import lipdata
from lipdata import settings
from lipdata.disk.locations import local
from lipdata.errors import listing

from . import shared
from .preparing import show_outcome
from .shared import PATH, counts, listed, show

if TYPE_CHECKING:
    from lipdata.curate.removal import Removal
    from lipdata.store.dataset import Dataset

_shard_clips_option = click.option(
    "--shard-clips",
    type=click.IntRange(1, 4096),
    help="Clips in a shard.  [default: 256 MiB of them]",
)
_audio_option = click.option(
    "--audio/--no-audio", default=None, help="Keep the clips' sound, or drop it.  [default: keep]"
)


def _selection(names: dict[str, Any]) -> "lipdata.Selection":
    if selection := shared.selection(names):
        return selection
    raise click.UsageError("Name the clips with --speaker, --label, --clip or --list.")


@click.command()
@click.argument("dataset", type=PATH)
@click.option(
    "--repair", is_flag=True, help="Recover every intact clip, and delete leftover files."
)
@click.option("--abandon", is_flag=True, help="Repair, and give up any unfinished `prepare`.")
@shared.json_option
def verify(dataset: Path, repair: bool, abandon: bool, as_json: bool) -> None:
    """Check every byte of DATASET. Exits 1 if anything is damaged, incomplete or left over."""
    problems = lipdata.verify(local(dataset) if repair or abandon else dataset)
    lines = [line for found in problems for line in (str(found), *listed(found.sources))]
    if repair or abandon:
        lipdata.repair(dataset, abandon)
    if repaired := bool(problems and (repair or abandon)):
        lines.append(
            f"Repaired: {len(lipdata.open(dataset))} clips. "
            "Run `lipdata prepare` again to redo any that were lost."
        )
    show(
        {"ok": not problems, "repaired": repaired, "problems": problems},
        as_json,
        *(lines or [f"{dataset} is intact."]),
    )
    if problems and not repaired:
        raise click.ClickException(
            f"{dataset} is damaged or incomplete. Restore those files, or add --repair."
        )


@click.command()
@click.argument("source", type=PATH)
@click.argument("output", type=PATH)
@click.option(
    "--format",
    "shard_format",
    type=click.Choice([*settings.FORMATS, "npz"]),
    help="[default: the source's]",
)
@shared.compress_option
@_audio_option
@_shard_clips_option
@shared.split_name_option
@shared.workers_option
@shared.json_option
def convert(
    source: Path, output: Path, shard_format: str | None, as_json: bool, **options: Any
) -> None:
    """Copy SOURCE into full, shuffled shards, or into the TCN trainer's .npz layout.

    SOURCE is a dataset, or a folder in that layout to import.
    """
    from lipdata.curate.conversions import Conversion

    result = Conversion(shard_format, **options).run(source, output)
    if isinstance(result, int):
        show({"clips": result}, as_json, f"Wrote {result} clips and labels.txt to {output}.")
    elif isinstance(result, lipdata.Dataset):
        _show_copy(result, as_json)
    else:
        show_outcome(result, output, as_json)


@click.command()
@click.argument("datasets", type=PATH, nargs=-1, required=True)
@click.argument("output", type=PATH)
@click.option(
    "--format", "shard_format", type=click.Choice(settings.FORMATS), help="[default: the first's]"
)
@shared.compress_option
@_audio_option
@_shard_clips_option
@click.option(
    "--speaker-prefix",
    multiple=True,
    help="Put this before a dataset's speaker names. Give one for each dataset after the first.",
)
@shared.same_speakers_option
@shared.json_option
def merge(datasets: tuple[Path, ...], output: Path, as_json: bool, **options: Any) -> None:
    """Join DATASETS that have the same crop settings into a new one, OUTPUT."""
    merged = shared.asking(
        lipdata.merge,
        datasets,
        output,
        lipdata.Storage(options["shard_format"], options["compress"], options["audio"]),
        speaker_prefixes=options["speaker_prefix"],
        same_speakers=options["same_speakers"],
        shard_clips=options["shard_clips"],
    )
    _show_copy(merged, as_json)


def _show_copy(data: "Dataset", as_json: bool) -> None:
    from lipdata.store.summary import summarise

    summary = summarise(data)
    show(
        summary,
        as_json,
        f"{data.path} holds {summary.clips} clips in {summary.shards} shards, "
        f"{summary.bytes / 1e6:.1f} MB.",
    )


@click.command()
@click.argument("dataset", type=PATH)
@shared.selection_options
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@shared.json_option
def remove(dataset: Path, yes: bool, as_json: bool, **names: Any) -> None:
    """Erase clips from DATASET for good. `prepare` does not bring them back."""

    def confirm(removal: "Removal") -> bool:
        lines = [
            f"This erases {removal.clips} clips and {removal.rejections} records of rejected "
            "inputs.",
            f"Speakers: {counts(removal.speakers) or 'unknown'}",
            f"Words: {counts(removal.labels)}",
        ]
        if removal.withdrawn:
            lines.append(f"Later recordings of {listing(removal.withdrawn)} will be rejected.")
        click.echo("\n".join(lines + listed(removal.sources)), err=True)
        return yes or click.confirm("Erase them? (--yes skips this question)", abort=True, err=True)

    if removal := lipdata.remove(dataset, _selection(names), confirm):
        message = "Source videos and copies of the dataset are untouched."
        show(removal, as_json, f"Erased {removal.clips} clips. {message}")


@click.command()
@click.argument("dataset", type=PATH)
@shared.selection_options
@click.option("--to-label", help="Their right word.")
@click.option("--to-speaker", help="Their right speaker; '' for unknown.")
@shared.json_option
def relabel(
    dataset: Path, to_label: str | None, to_speaker: str | None, as_json: bool, **names: Any
) -> None:
    """Correct the word or the speaker of clips in DATASET."""
    clips = lipdata.relabel(dataset, _selection(names), label=to_label, speaker=to_speaker)
    show({"clips": clips}, as_json, f"Corrected {clips} clips.")


COMMANDS = (verify, convert, merge, remove, relabel)
