"""Options and printing that several commands share."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import click

import lipdata
from lipdata.disk.locations import is_remote, located
from lipdata.errors import QuestionError

_Result = TypeVar("_Result")


class _Path(click.Path):
    """A local path. A dataset may also be a URL, which commands that write to it refuse."""

    _DATASETS = ("dataset", "datasets", "source", "against")

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        place = located(value)
        if is_remote(place) and param and param.name in self._DATASETS:
            return place
        return super().convert(Path(place), param, ctx)


PATH = _Path(path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
compress_option = click.option(
    "--compress/--no-compress",
    default=None,
    help="Store frames losslessly in about a third of the space.",
)
same_speakers_option = click.option(
    "--same-speakers", is_flag=True, help="A speaker's name that two sources use is one person."
)
split_name_option = click.option(
    "--split-name",
    metavar="NAME",
    help="Which of the dataset's splits to use.  [default: its current one]",
)
device_option = click.option(
    "--device", help="cpu, cuda or cuda:N.  [default: a GPU if there is one]"
)
encoding_option = click.option(
    "--encoding",
    help="The encoding of a table that is not UTF-8, UTF-16 or GBK, such as cp1252 or cp949.",
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
workers_option = click.option(
    "--workers",
    type=click.IntRange(0, 1024),
    help="How many worker processes. With 0, none is started.  [default: all cores allowed]",
)


def show(result: Any, as_json: bool, *lines: str) -> None:
    """Print `result` as JSON, or else those of `lines` that are not empty."""
    click.echo(
        json.dumps(result, default=asdict, indent=1) if as_json else "\n".join(filter(None, lines))
    )


def counts(tally: Mapping[str, int], most: int = 20) -> str:
    shown = [f"{name} {count}" for name, count in list(tally.items())[:most]]
    return ", ".join(shown) + (f" and {len(tally) - most} more" if len(tally) > most else "")


def listed(names: list[str], most: int = 10) -> list[str]:
    more = [f"and {len(names) - most} more (--json lists all)"] if len(names) > most else []
    return [f"  {name}" for name in names[:most] + more]


def asking(function: Callable[..., _Result], *arguments: Any, **options: Any) -> _Result:
    """Call `function`. If it has a question and there is a terminal, ask, and call it again."""
    while True:
        try:
            return function(*arguments, **options)
        except QuestionError as error:
            if not sys.stdin.isatty():
                raise
            if not click.confirm(f"{error.situation}\n{error.question}", err=True):
                raise click.ClickException(error.remedy) from error
            options[error.answer] = True


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option(
        "--list", "clip_list", type=PATH, help="A table of clips' ids, as the report saves it."
    )(command)
    for name, meaning in (
        ("clip", "A clip's id or source"),
        ("label", "A word"),
        ("speaker", "A speaker"),
    ):
        command = click.option(
            f"--{name}", f"{name}s", multiple=True, help=f"{meaning}; may be repeated."
        )(command)
    return command


def selection(options: dict[str, Any]) -> "lipdata.Selection | None":
    """The clips that the options of `selection_options` name, or None if none was given."""
    from lipdata.curate.selection import read_clip_list

    listed = read_clip_list(options["clip_list"]) if options["clip_list"] else []
    names = options["speakers"], options["labels"], [*options["clips"], *listed]
    return lipdata.Selection(*names) if any(names) else None
