"""`vocab`, `record`, `coverage` and `segment`."""

from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lipdata import settings

from . import shared
from .serving import serve, server_options
from .shared import PATH, show

if TYPE_CHECKING:
    from lipdata.sittings.coverage import Coverage
    from lipdata.store.words import Word
    from lipdata.vocabulary.lookalikes import Pair

_VOCABULARY = "NAME|FILE|DATASET"
_takes_option = click.option(
    "--takes", type=click.IntRange(1, 10_000), default=10, show_default=True, help="Of each word."
)
_words_option = click.option(
    "--vocab", "vocabulary", metavar=_VOCABULARY, help="[default: the dataset's words]"
)


@click.group(invoke_without_command=True)
@shared.json_option
@click.pass_context
def vocab(context: click.Context, as_json: bool) -> None:
    """List words, add them, and check them for look-alikes. Alone, it lists databox20."""
    if context.invoked_subcommand is None:
        context.invoke(list_words, as_json=as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@vocab.command("list")
@click.argument("vocabulary", default="databox20", metavar=f"[{_VOCABULARY}]")
@shared.json_option
def list_words(vocabulary: str, as_json: bool) -> None:
    """Show each word with its class number, pinyin and English."""
    from lipdata.vocabulary import read_vocabulary

    _show_words(read_vocabulary(vocabulary), vocabulary, as_json)


@vocab.command()
@click.argument("file", type=PATH)
@click.argument("words", nargs=-1, required=True, metavar="WORD[=PINYIN[=ENGLISH]]...")
@click.option("--from", "start_from", metavar=_VOCABULARY, help="What a new FILE starts with.")
@shared.json_option
def add(file: Path, words: tuple[str, ...], start_from: str | None, as_json: bool) -> None:
    """Append words to a .csv FILE, or correct their pinyin or English. Class numbers stay."""
    from lipdata.vocabulary import read_vocabulary
    from lipdata.vocabulary.editing import add_words
    from lipdata.vocabulary.lookalikes import rank_pairs

    added = add_words(file, words, start_from)
    _show_words(added, file, as_json)
    for pair in rank_pairs(added, read_vocabulary(file)):
        click.echo(f"On the lips, {pair.first} and {pair.second} are {pair.verdict}.", err=True)


def _show_words(words: list["Word"], vocabulary: str | Path, as_json: bool) -> None:
    from lipdata.vocabulary.lists import class_numbers

    numbers = class_numbers(vocabulary)
    lines = (
        f"{numbers.get(word.label, '-'):>4}  "
        + "  ".join(filter(None, [word.label, word.pinyin, word.english]))
        + "  (optional)" * word.optional
        for word in words
    )
    show([{"class_number": numbers.get(w.label), **asdict(w)} for w in words], as_json, *lines)


@vocab.command()
@click.argument("words", nargs=-1, metavar="[WORD[=PINYIN]]...")
@click.option("--vocab", "vocabulary", default="databox20", show_default=True, metavar=_VOCABULARY)
@click.option(
    "--top",
    type=click.IntRange(0, 1000),
    default=5,
    show_default=True,
    help="Show at least this many pairs.",
)
@shared.json_option
def check(words: tuple[str, ...], vocabulary: str, top: int, as_json: bool) -> None:
    """Rank pairs by how alike they look on the lips. Exits 1 if two look identical.

    WORDS are compared with each other and with the vocabulary; with none, it is compared with
    itself.
    """
    from lipdata.vocabulary.lookalikes import check_words

    pairs = check_words(words, vocabulary, top)
    show(pairs, as_json, *map(_pair_line, pairs), "" if pairs else "No words look alike.")
    if any(pair.verdict == "identical" for pair in pairs):
        raise click.ClickException("Lips cannot tell identical words apart. Keep one of each pair.")


def _pair_line(pair: "Pair") -> str:
    reasons = pair.reason.replace("; ", "\n      ")
    return f"{pair.distance:.2f}  {pair.first} {pair.second}  {pair.verdict}\n      {reasons}"


@click.command()
@click.argument("dataset", type=PATH)
@_words_option
@_takes_option
@click.option("--recordings", type=PATH, help="For the videos.  [default: DATASET-recordings]")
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
    help="How many, or who.  [default: the dataset's]",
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
        count = write_prompts(plan, prompts, options["seed"], overwrite)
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


@click.command()
@click.argument("video", type=PATH)
@click.option("--prompts", type=PATH, help="The words that were said, in order.")
@click.option("--speaker", metavar="NAME", help="[default: the prompt list's]")
@click.option("-o", "--output", "manifest", type=PATH, help="[default: VIDEO.takes.csv]")
@click.option("--start", callback=_time, default="0", metavar="TIME", help="Skip what is before.")
@click.option("--end", callback=_time, metavar="TIME", help="Skip what is after: 83.5 or 1:23.5.")
@click.option("--lips-only", is_flag=True, help="Ignore the sound.")
@click.option("--landmarker", type=click.Choice(settings.LANDMARKERS), help="[default: dlib]")
@click.option("--review", is_flag=True, help="Write the review page even if all agrees.")
@shared.overwrite_option
@shared.json_option
def segment(video: Path, as_json: bool, **options: Any) -> None:
    """Find the takes in a long recording. With --prompts, write a manifest for `prepare`.

    If takes and prompts disagree, it writes a review page and a draft instead, and exits 1.
    """
    if not options["prompts"] and (options["manifest"] or options["review"]):
        raise click.UsageError("--output and --review need --prompts.")
    from lipdata.sittings.review import clock, explain
    from lipdata.sittings.segmenting import segment

    sitting = segment(video, **options)
    takes = sitting.takes
    lines = (
        f"{number:>4}  {clock(take.start)}  {clock(take.end)}  {take.label or ''}".rstrip()
        for number, take in enumerate(takes, 1)
    )
    show(takes, as_json, *lines)
    by_lips = " from the lips alone" if takes and takes[0].found_by == "lips" else ""
    click.echo(f"Found {len(takes)} takes{by_lips}.", err=True)
    if sitting.divergences:
        starts = [take.start for take in takes]
        places = [f"  {explain(found, starts, sitting.prompts)}" for found in sitting.divergences]
        raise click.ClickException(
            f"The {len(takes)} takes do not fit the {len(sitting.prompts)} prompts, so no manifest "
            "was written.\n" + "\n".join(places) + f"\nOpen {sitting.review}, check the words and "
            f"save the manifest; or fill in the label column of {sitting.draft}."
        )
    for path in filter(None, (sitting.manifest, sitting.review)):
        click.echo(f"Wrote {path}.", err=True)


COMMANDS: tuple[click.Command, ...] = (vocab, record, coverage, segment)
