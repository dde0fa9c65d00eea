"""`record`, `coverage` and `segment`."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lipdata import settings

from . import shared
from .serving import serve, server_options
from .shared import PATH, show
from .vocabulary import VOCABULARY, vocab

if TYPE_CHECKING:
    from lipdata.sittings.coverage import Coverage
    from lipdata.sittings.take_tables import Take

_takes_option = click.option(
    "--takes",
    type=click.IntRange(1, 10_000),
    default=10,
    show_default=True,
    help="Takes of each word.",
)
_words_option = click.option(
    "--vocab", "vocabulary", metavar=VOCABULARY, help="[default: the dataset's words]"
)


@click.command()
@click.argument("dataset", type=PATH)
@_words_option
@_takes_option
@click.option(
    "--recordings", type=PATH, help="The folder for the videos.  [default: DATASET-recordings]"
)
@click.option("--audio/--no-audio", default=None, help="Also store the sound in the dataset.")
@shared.workers_option
@server_options
def record(dataset: Path, no_browser: bool, **options: Any) -> None:
    """Record volunteers in the browser, into a new or an existing dataset."""
    from lipdata.recording import record

    serve(record(dataset, **options), no_browser)


def _speakers(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> int | Path | list[str] | None:
    if text is None:
        return None
    if text.isdecimal() and not text.startswith("0"):
        return int(text)
    is_file = Path(text).suffix.lower() in (".txt", ".csv", ".tsv", ".xlsx")
    return Path(text) if is_file else text.replace("，", ",").split(",")


@click.command()
@click.argument("dataset", type=PATH, required=False)
@_words_option
@click.option(
    "--speakers",
    callback=_speakers,
    metavar="N|A,B,...|FILE",
    help="How many speakers, or their names.  [default: the dataset's]",
)
@click.option("--speaker", metavar="NAME", help="Only this volunteer, who may be new.")
@_takes_option
@click.option("-o", "--output", type=PATH, help="Write what is missing as .xlsx or .csv.")
@click.option("--prompts", type=PATH, help="Write the prompt list for --speaker's next sitting.")
@click.option("--seed", default=0, show_default=True, help="Orders the prompts.")
@shared.overwrite_option
@shared.json_option
def coverage(dataset: Path | None, speaker: str | None, as_json: bool, **options: Any) -> None:
    """List who still has to record what. Before the first sitting, leave DATASET out."""
    from lipdata.sittings.coverage import coverage
    from lipdata.sittings.prompts import write_prompts

    output, prompts, overwrite = options["output"], options["prompts"], options["overwrite"]
    if not (dataset or options["vocabulary"]):
        raise click.UsageError("Name a DATASET, or give the words with --vocab.")
    if prompts and not speaker:
        raise click.UsageError("--prompts needs --speaker.")
    speakers = [speaker] if speaker else options["speakers"]
    plan = coverage(dataset, options["vocabulary"], speakers, options["takes"])
    if output:
        plan.save(output, overwrite)
        click.echo(f"Wrote {output}.", err=True)
    if prompts:
        count = write_prompts(plan, prompts, options["seed"], overwrite, dataset)
        message = f"Wrote {count} prompts to {prompts}." if count else "There is nothing to prompt."
        click.echo(message, err=True)
    show(plan, as_json, *_coverage_lines(plan))


def _coverage_lines(plan: "Coverage") -> list[str]:
    lines = [
        f"Plan: {len(plan.speakers) + plan.speakers_to_find} speakers x {len(plan.words)} words x "
        f"{plan.takes} takes. Recorded {plan.planned - plan.missing:,}, missing {plan.missing:,}."
    ]
    for speaker, group in groupby(plan.gaps, lambda gap: gap.speaker):
        gaps = list(group)
        owed = ", ".join(
            f"{gap.word} {gap.missing}" + f" ({gap.rejected} rejected)" * bool(gap.rejected)
            for gap in gaps
        )
        everything = len(gaps) == len(plan.words) and not any(g.stored + g.rejected for g in gaps)
        lines.append(f"  {speaker}: {'everything' if everything else owed}")
    remarks = {
        "Speakers still to find": plan.speakers_to_find,
        "Clips that count for nobody, as their speaker is unknown": plan.unknown_speaker,
        "Clips of other speakers or words": plan.outside_plan,
    }
    return lines + [f"{remark}: {count:,}" for remark, count in remarks.items() if count]


def _time(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    from lipdata.sources.manifest import seconds

    try:
        return None if text is None else seconds(text)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from error


def _numbers(_context: click.Context, _option: click.Parameter, texts: list[str]) -> list[int]:
    numbers = " ".join(texts).replace("，", " ").replace(",", " ").split()
    if not all(map(str.isdecimal, numbers)):
        raise click.BadParameter("Give prompts' numbers, as in 12,40.")
    return list(map(int, numbers))


@click.command()
@click.argument("video", type=PATH)
@click.option("--prompts", type=PATH, help="The words in order, or the log of `record`.")
@click.option(
    "--dataset",
    type=PATH,
    help="A dataset with takes to compare with.  [default: the prompt list's]",
)
@click.option(
    "--repeated",
    multiple=True,
    callback=_numbers,
    metavar="N,...",
    help="Prompts that were said again.",
)
@click.option(
    "--skipped",
    multiple=True,
    callback=_numbers,
    metavar="N,...",
    help="Prompts that were not said.",
)
@click.option(
    "--in-order", is_flag=True, help="Vouch that all other prompts were said once, in order."
)
@click.option("--speaker", metavar="NAME", help="[default: the prompt list's]")
@click.option("-o", "--output", "manifest", type=PATH, help="[default: VIDEO.takes.csv]")
@click.option(
    "--start", callback=_time, default="0", metavar="TIME", help="Skip the video before this time."
)
@click.option(
    "--end",
    callback=_time,
    metavar="TIME",
    help="Skip the video after this time, such as 83.5 or 1:23.5.",
)
@click.option("--lips-only", is_flag=True, help="Ignore the sound.")
@click.option("--landmarker", type=click.Choice(settings.LANDMARKERS), help="[default: dlib]")
@click.option(
    "--review", is_flag=True, help="Write the review page even if every take is confirmed."
)
@shared.overwrite_option
@shared.json_option
def segment(video: Path, as_json: bool, **options: Any) -> None:
    """Find the takes in a long recording. With --prompts, write a manifest for `prepare`.

    A take whose word cannot be confirmed is named and left out. If the order as a whole is in
    doubt, it writes a review page and a draft instead of the manifest, and exits 1.
    """
    about_words = "manifest", "review", "dataset", "repeated", "skipped", "in_order"
    if not options["prompts"] and any(map(options.get, about_words)):
        raise click.UsageError("Those options need --prompts.")
    from lipdata.sittings.explanations import clock
    from lipdata.sittings.segmenting import segment

    sitting = segment(video, **options)
    takes = sitting.takes
    lines = (
        f"{number:>4}  {clock(take.start)}  {clock(take.end)}  {_word(take)}".rstrip()
        for number, take in enumerate(takes, 1)
    )
    show(takes, as_json, *lines)
    by_lips = " from the lips alone" if takes and takes[0].found_by == "lips" else ""
    click.echo(f"Found {len(takes)} takes{by_lips}.", err=True)
    for note in sitting.notes:
        click.echo(f"  {note.text}", err=True)
    if sitting.draft:
        raise click.ClickException(
            f"The words are not sure, so no manifest was written.\nOpen {sitting.review}, check "
            f"the words and save the manifest; or fill in the label column of {sitting.draft}.\n"
            "If you followed a printed list, you may instead name the slips with --repeated and "
            "--skipped, or vouch with --in-order that there was none."
        )
    for path in filter(None, (sitting.manifest, sitting.review)):
        click.echo(f"Wrote {path}.", err=True)
    if sitting.doubts:
        click.echo(
            "To use the takes that were left out, check them on the review page and save its "
            "manifest. Otherwise `coverage` asks for their words again.",
            err=True,
        )


def _word(take: "Take") -> str:
    return take.label or (f"({take.guess}?)" if take.guess else "")


COMMANDS: tuple[click.Command, ...] = (vocab, record, coverage, segment)
