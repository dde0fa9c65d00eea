"""`speakers`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import lipdata

from . import shared
from .shared import PATH, show

if TYPE_CHECKING:
    from lipdata.curate.roster_tables import Speaker


@click.command()
@click.argument("dataset", type=PATH)
@click.option(
    "--import",
    "imported",
    type=PATH,
    help="A table with a row for each person: `speaker`, `aliases` and any other columns.",
)
@click.option("--export", type=PATH, help="Write the roster to a CSV or XLSX table.")
@click.option(
    "--admit", metavar="NAME", multiple=True, help="Accept someone again who had withdrawn."
)
@shared.encoding_option
@shared.overwrite_option
@click.option("--yes", "-y", is_flag=True, help="Agree to separate names that are one person now.")
@shared.json_option
def speakers(
    dataset: Path,
    imported: Path | None,
    export: Path | None,
    admit: tuple[str, ...],
    encoding: str | None,
    overwrite: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Show or change DATASET's roster: each person's code, aliases and attributes."""
    if (encoding or yes) and not imported:
        raise click.UsageError(f"--{'yes' if yes else 'encoding'} applies only with --import.")
    if overwrite and not export:
        raise click.UsageError("--overwrite applies only with --export.")
    if admit:
        lipdata.admit_speakers(dataset, admit)
    if imported:
        shared.asking(lipdata.import_speakers, dataset, imported, encoding=encoding, yes=yes)
    if export:
        count = lipdata.export_speakers(dataset, export, overwrite)
        click.echo(f"Wrote {count} people to {export}.", err=True)
    people = lipdata.list_speakers(dataset)
    width = max((len(person.speaker) for person in people), default=0)
    lines = [f"{found.speaker:{width}} {found.clips:6} clips  {_about(found)}" for found in people]
    show(people, as_json, *map(str.rstrip, lines or ["No speaker is known."]))


def _about(person: "Speaker") -> str:
    facts = [
        f"also {', '.join(person.aliases)}" * bool(person.aliases),
        f"may be {', '.join(person.may_be)}" * bool(person.may_be),
        *(f"{name}: {value}" for name, value in person.attributes.items()),
    ]
    return "; ".join(filter(None, facts))


COMMANDS = (speakers,)
