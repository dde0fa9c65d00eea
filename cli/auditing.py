"""`audit`."""

from pathlib import Path
from typing import Any

import click

from lipdata.errors import quoted

from .model_options import show_once
from .shared import PATH, device_option, json_option, overwrite_option

_SHOWN = 20


@click.command()
@click.argument("dataset", type=PATH)
@click.argument("file", type=PATH, required=False)
@click.option("--top", type=click.IntRange(1), metavar="N", help="Print only the first N clips.")
@click.option(
    "--epochs", type=click.IntRange(1), help="Of each model.  [default: by the dataset's size]"
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@overwrite_option
@device_option
@json_option
def audit(dataset: Path, file: Path | None, top: int | None, as_json: bool, **options: Any) -> None:
    """Rank the clips of DATASET by how likely their word is to be wrong.

    Each clip is read by a model that has not trained on it. Its sound, if that is stored, is
    compared with its speaker's other takes. The dataset is not changed. FILE gets the list as
    JSON, for `review --suspects`.
    """
    import lipmodels

    suspects = lipmodels.audit(dataset, file, job=lipmodels.Job(keep_freed_memory=True), **options)
    disputed = sum(suspect.score > 0 for suspect in suspects)
    show_once(
        suspects[:top],
        as_json,
        f"Another word is likelier for {disputed} of {len(suspects)} clips. The most doubtful:",
        "Score  Clip: its word -> the likeliest other",
        *map(str, suspects[: top or _SHOWN]),
        f"Watch and correct them: lipdata review {quoted(dataset)} --suspects {quoted(file)}"
        if file
        else "Name a FILE after the dataset to save the list for `lipdata review --suspects`.",
    )
