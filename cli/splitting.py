"""`split` and `validate`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import lipdata
from lipdata import splits
from lipdata.errors import LipdataError

from . import shared
from .shared import PATH, listed, show

if TYPE_CHECKING:
    from lipdata.splits.overview import Overview
    from lipdata.validation.findings import Validation

_FINDINGS_OF_A_KIND = 20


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
@click.option("--freeze", is_flag=True, help="Fix the split for good.")
@click.option("--redo", is_flag=True, help="Replace a split of that name, unless it is frozen.")
@click.option("--import", "imported", type=PATH, help="Take the split from a table.")
@click.option("--export", type=PATH, help="Write the split to a CSV or XLSX table, by clip id.")
@click.option("--pseudonyms", is_flag=True, help="With --export, add a pseudonym for each speaker.")
@shared.overwrite_option
@click.option("--use", metavar="NAME", help="Make that split or fold the current one.")
@click.option("--drop", metavar="NAME", help="Delete that split.")
@click.option("--yes", "-y", is_flag=True, help="With --drop, agree to delete a frozen split.")
@click.option("--list", "listing", is_flag=True, help="Describe the dataset's splits.")
@shared.json_option
def split(
    dataset: Path,
    name: str | None,
    groups: Path | None,
    freeze: bool,
    redo: bool,
    imported: Path | None,
    export: Path | None,
    pseudonyms: bool,
    overwrite: bool,
    use: str | None,
    drop: str | None,
    yes: bool,
    listing: bool,
    as_json: bool,
    **dividing: Any,
) -> None:
    """Divide DATASET into train, val and test, with each speaker on one side.

    The split becomes the current one, which every command then uses. Run again, this brings it up
    to date.
    """
    try:
        options = splits.SplitOptions(**dividing)
    except LipdataError as error:
        raise click.UsageError(str(error)) from error
    changes = bool(options != splits.SplitOptions() or groups or freeze or redo or imported)
    if (alone := sum(map(bool, (use, listing, drop)))) and (alone > 1 or changes or name or export):
        raise click.UsageError("--use, --drop and --list take no other option.")
    if yes and not drop:
        raise click.UsageError("--yes goes with --drop.")
    if imported and (groups or options != splits.SplitOptions(by=options.by)):
        raise click.UsageError("An imported split is divided as its table says.")
    if pseudonyms and not export:
        raise click.UsageError("--pseudonyms goes with --export.")
    if listing:
        _list(dataset, as_json)
        return
    if drop:
        current = shared.asking(splits.drop_split, dataset, drop, yes=yes)
        message = f"Dropped {drop}. The current split is {current or 'none'}."
        show({"dropped": drop, "current": current}, as_json, message)
        return
    if export:
        from lipdata.tables.writing import check_output

        check_output(export, overwrite)
    if use:
        result = splits.use_split(dataset, use)
    elif imported:
        result = splits.import_split(
            dataset, imported, name=name, by=options.by, freeze=freeze, redo=redo
        )
    elif export and not changes and lipdata.open(dataset, name).split_name:
        result = splits.describe_split(lipdata.open(dataset, name))
    else:
        result = splits.make_split(
            dataset, options, name=name, groups=groups, freeze=freeze, redo=redo
        )
    if export:
        rows = splits.export_split(
            dataset, export, split_name=result.name, pseudonyms=pseudonyms, overwrite=overwrite
        )
        click.echo(f"Wrote {rows} clips to {export}.", err=True)
    show(result, as_json, *_overview_lines(result))


def _list(dataset: Path, as_json: bool) -> None:
    found = splits.describe_splits(lipdata.open(dataset))
    lines = [line for overview in found for line in _overview_lines(overview)]
    show(found, as_json, *lines or [f"{dataset} has no split. Make one with `lipdata split`."])


def _overview_lines(overview: "Overview") -> Iterator[str]:
    dependent = ", speaker-dependent" if overview.speaker_dependent else ""
    current = "  [current]" if overview.is_current else ""
    yield f"Split {overview.name}: {overview.provenance}{dependent}{current}"
    width = max((len(part.name) for part in overview.parts), default=0)
    for part in overview.parts:
        who = ", ".join(part.speakers) if part.speakers[:7] == part.speakers else ""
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
        raise click.UsageError("--groups goes with --faces.")
    result = lipdata.validate(dataset, **options)
    show(result, as_json, *_validation_lines(result))
    if result.leaks:
        raise click.exceptions.Exit(1)


def _validation_lines(result: "Validation") -> Iterator[str]:
    for kind, is_leak in dict.fromkeys((found.kind, found.is_leak) for found in result.findings):
        alike = [f for f in result.findings if (f.kind, f.is_leak) == (kind, is_leak)]
        yield f"{'LEAK' if is_leak else 'Warning'} [{kind}]"
        yield from listed([finding.message for finding in alike], _FINDINGS_OF_A_KIND)
        yield from (f"  To mend: {remedy}" for remedy in dict.fromkeys(f.remedy for f in alike))
    yield f"Checked: {', '.join(result.checked)}."
    yield from (f"Not checked: {skipped}." for skipped in result.not_checked)
    leaks = sum(finding.is_leak for finding in result.findings)
    subject = f"Split {result.split_name}" if result.split_name else "No split"
    official = " (the corpus's own)" if result.official else ""
    yield f"{subject}{official}. Leaks found: {leaks}. Warnings: {len(result.findings) - leaks}."


COMMANDS = (split, validate)
