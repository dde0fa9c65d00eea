"""`split` and `validate`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import lipdata

from . import shared
from .shared import PATH, listed, show

if TYPE_CHECKING:
    from lipdata.splits.overview import Overview
    from lipdata.validation.findings import Validation

_FINDINGS_OF_A_KIND = 20
_SPEAKERS_NAMED = 7


def _ratios(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else tuple(map(float, re.split("[:：/,]", text)))
    except ValueError:
        raise click.BadParameter("Write them as 8:2 or 8:1:1.") from None


@click.command()
@click.argument("dataset", type=PATH)
@click.option(
    "--name",
    "--split-name",
    metavar="NAME",
    help="The split's name.  [default: default, folds, loso or imported]",
)
@click.option(
    "--ratios",
    metavar="A:B[:C]",
    callback=_ratios,
    help="train:test or train:val:test.  [default: 8:1:1]",
)
@click.option("--folds", type=int, metavar="K", help="K folds, named NAME.1 to NAME.K.")
@click.option(
    "--leave-one-speaker-out", "leave_one_out", is_flag=True, help="A fold for each speaker."
)
@click.option(
    "--by",
    type=click.Choice(["speaker", "clip", "span"]),
    help="What stays on one side: a speaker; a clip, with its copies and the rest of its "
    "recording; or only clips that share frames.  [default: speaker]",
)
@click.option("--seed", type=int, help="Another seed gives another split.  [default: 0]")
@click.option(
    "--balance", metavar="COLUMN", help="Also balance a column of the roster, such as sex."
)
@click.option("--groups", type=PATH, help="A table of clips that count as one speaker's.")
@click.option("--freeze", is_flag=True, help="Keep the split from ever changing.")
@click.option("--redo", is_flag=True, help="Replace a split of that name, unless it is frozen.")
@click.option("--import", "imported", type=PATH, help="Take the split from a table.")
@click.option("--export", type=PATH, help="Write the split to a CSV or XLSX table, by clip id.")
@click.option("--pseudonyms", is_flag=True, help="With --export, add a pseudonym for each speaker.")
@shared.overwrite_option
@click.option("--use", metavar="NAME", help="Make that split or fold the current one.")
@click.option("--drop", metavar="NAME", help="Delete that split.")
@click.option("--yes", "-y", is_flag=True, help="With --drop, agree to delete a frozen split.")
@click.option("--list", "list_all", is_flag=True, help="Describe the dataset's splits.")
@shared.json_option
def split(dataset: Path, as_json: bool, **options: Any) -> None:
    """Divide DATASET into train, val and test, with each speaker on one side.

    The split becomes the current one, which every command then uses. If the split exists
    already, it is brought up to date.
    """
    from lipdata.splits.request import Dropped, SplitRequest

    def run(**answers: bool) -> "Overview | list[Overview] | Dropped":
        return SplitRequest.of(options | answers).run(dataset)

    result = shared.asking(run)
    if isinstance(result, Dropped):
        lines = [f"Dropped {result.dropped}. The current split is {result.current or 'none'}."]
    else:
        overviews = result if isinstance(result, list) else [result]
        lines = [line for overview in overviews for line in _overview_lines(overview)]
    show(result, as_json, *lines or [f"{dataset} has no split. Make one with `lipdata split`."])


def _overview_lines(overview: "Overview") -> Iterator[str]:
    dependent = ", speaker-dependent" if overview.speaker_dependent else ""
    current = "  [current]" if overview.is_current else ""
    yield f"Split {overview.name}: {overview.provenance}{dependent}{current}"
    width = max((len(part.name) for part in overview.parts), default=0)
    for part in overview.parts:
        who = ", ".join(part.speakers) if len(part.speakers) <= _SPEAKERS_NAMED else ""
        who = who or f"{len(part.speakers) or 'unknown'} speakers"
        yield f"  {part.name:{width}} {part.clips:7} clips {part.words:4} words   {who}"
    yield from overview.notes


@click.command()
@click.argument("dataset", type=PATH)
@shared.split_name_option
@click.option("--against", type=PATH, help="Another dataset, with which it should share nothing.")
@click.option("--faces", is_flag=True, help="Also compare the faces in the source videos.")
@click.option(
    "--groups", type=PATH, help="With --faces, write the people found to a table for `split`."
)
@shared.overwrite_option
@click.option("--quick", is_flag=True, help="Only the checks that `train` makes.")
@shared.json_option
def validate(dataset: Path, as_json: bool, **options: Any) -> None:
    """Check DATASET's split for leaks and other flaws. Exits 1 on a leak."""
    if options["groups"] and not options["faces"]:
        raise click.UsageError("--groups applies only with --faces.")
    result = lipdata.validate(dataset, **options)
    show(result, as_json, *_validation_lines(result))
    if result.leaks:
        raise click.exceptions.Exit(1)


def _validation_lines(result: "Validation") -> Iterator[str]:
    for kind, is_leak in dict.fromkeys((found.kind, found.is_leak) for found in result.findings):
        alike = [f for f in result.findings if (f.kind, f.is_leak) == (kind, is_leak)]
        yield f"{'LEAK' if is_leak else 'Warning'} [{kind}]"
        yield from listed([finding.message for finding in alike], _FINDINGS_OF_A_KIND)
        yield from (f"  To fix: {remedy}" for remedy in dict.fromkeys(f.remedy for f in alike))
    yield f"Checked: {', '.join(result.checked)}."
    yield from (f"Not checked: {skipped}." for skipped in result.not_checked)
    leaks = sum(finding.is_leak for finding in result.findings)
    subject = f"Split {result.split_name}" if result.split_name else "No split"
    official = " (the corpus's own)" if result.official else ""
    yield f"{subject}{official}. Leaks found: {leaks}. Warnings: {len(result.findings) - leaks}."


COMMANDS = (split, validate)
