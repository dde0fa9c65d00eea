"""Options that the commands for models share."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from .shared import PATH, device_option, json_option, show, split_name_option

_TRY_AGAIN = 75
"""EX_TEMPFAIL: the exit status after a signal, on which a batch script requeues its job."""
_NUMBER_OR_RANGE = re.compile(r"(\d{1,4})(?:-(\d{1,4}))?")


def parsed_numbers(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    """Parse numbers and ranges: `0-2,4` gives 0, 1, 2 and 4."""
    if text is None:
        return None
    numbers: list[int] = []
    for part in text.split(","):
        match = _NUMBER_OR_RANGE.fullmatch(part.strip())
        if not match or not (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise click.BadParameter(f"Write numbers or ranges, as in 0-2,4, not {text!r}.")
        numbers += span
    return numbers


def parsed_settings(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> Any:
    if not texts:
        return {}
    from lipmodels.recipes.files import parse_settings

    try:
        return parse_settings(texts)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def import_from_here() -> None:
    """Search the current folder for imports last, so that no file here hides a package."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _model_named(_context: click.Context, _option: click.Parameter, name: str | None) -> Any:
    if name and ":" in name:
        import_from_here()
    return name


def model_option(meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--model", metavar="NAME", callback=_model_named, help=meaning)


copy_option = click.option(
    "--copy-to",
    type=PATH,
    metavar="FOLDER",
    help="Read from a copy of the shards on each node's own disk, deleted at the end.",
)
own_code_option = model_option("The package.module:build of a run of your own model.")


def training_options(command: Callable[..., None]) -> Callable[..., None]:
    recipes = "  [default: the recipe's]"
    options = (
        click.option("--recipe", metavar="NAME|FILE", help="See `lipdata recipe`."),
        click.option("--epochs", type=click.IntRange(1), help=recipes),
        click.option(
            "--batch-size", type=click.IntRange(2), help=f"Clips in a step, over all GPUs.{recipes}"
        ),
        click.option(
            "--learning-rate",
            type=click.FloatRange(0, min_open=True),
            help=f"The peak rate.{recipes}",
        ),
        click.option(
            "--set",
            "settings",
            metavar="NAME=VALUE",
            multiple=True,
            callback=parsed_settings,
            help="Any setting of the recipe or the model. Repeatable.",
        ),
        click.option(
            "--exclude-flag",
            "exclude_flags",
            metavar="FLAG",
            multiple=True,
            help="Do not train on clips with this flag, or with `any`. Repeatable.",
        ),
        click.option("--init", type=PATH, metavar="RUN", help="Fine-tune from this run."),
        click.option(
            "--freeze",
            is_flag=True,
            default=None,
            help="Do not train the stem and backbone of --init.",
        ),
        split_name_option,
        click.option("--allow-leaks", is_flag=True, help="Train even if the split leaks."),
        device_option,
        copy_option,
        click.option(
            "--accumulate",
            type=click.IntRange(1, 4096),
            default=1,
            help="Take each batch in this many passes, to save memory.",
        ),
        click.option(
            "--precision",
            type=click.Choice(["bfloat16", "float16", "float32"]),
            help="[default: 16 bits where that is faster]",
        ),
        click.option("--compile", is_flag=True, help="Use torch.compile, which is slow to start."),
        click.option("--tensorboard", is_flag=True, help="Also log to RUN/tensorboard."),
        click.option(
            "--checkpoint-seconds",
            type=click.FloatRange(0),
            default=300,
            show_default=True,
            help="The time between checkpoints within an epoch.",
        ),
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


@contextmanager
def training_arguments(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The options as arguments of `train` or `run_experiment`."""
    from lipmodels.training import Interrupted, Job

    options["keep_freed_memory"] = True  # No other program shares this process.
    job = Job(**{name: options.pop(name) for name in Job.__dataclass_fields__})
    settings = options.pop("settings")
    given = {name: value for name, value in options.items() if value not in (None, ())}
    try:
        yield settings | given | {"job": job}
    except Interrupted as stop:
        click.echo(stop, err=True)
        raise SystemExit(_TRY_AGAIN) from stop


def show_once(result: Any, as_json: bool, *lines: str) -> None:
    from lipmodels.launchers import launch_of

    if launch_of().rank == 0:
        show(result, as_json, *lines)
