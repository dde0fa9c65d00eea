"""The clips that a new run trains and validates on, once its split has passed the quick checks."""

import logging
from typing import NamedTuple

from lipdata.errors import DatasetError, quoted
from lipdata.splits import hold_out
from lipdata.store.dataset import Dataset
from lipdata.validation.findings import Validation
from lipdata.validation.run import validate
from lipmodels.recipes import Recipe
from lipmodels.recipes.settings import ANY_FLAG

logger = logging.getLogger(__name__)

_LEAKS_SHOWN = 3


class Parts(NamedTuple):
    train: Dataset
    validation: Dataset
    method: str
    speaker_dependent: bool
    leaks: list[str]


def choose_parts(data: Dataset, recipe: Recipe, allow_leaks: bool, learnt: set[str]) -> Parts:
    """`learnt` holds the footprints of the clips that the starting weights were trained on."""
    checked = validate(data, quick=True) if data.splits else None
    leaks = _accepted_leaks(data, checked, allow_leaks) if checked else []
    held = hold_out(data, recipe.seed, learnt)
    if learnt and (known := sum(mark in learnt for mark in held.validation.footprints())):
        logger.warning(
            "%d validation clips trained the --init run, so the validation score is too high.",
            known,
        )
    dependent = held.speaker_dependent or bool(checked and checked.speaker_dependent)
    label = ", speaker-dependent" if dependent and "speaker-dependent" not in held.method else ""
    train = _without_flags(held.train, recipe.exclude_flags)
    return Parts(train, held.validation, held.method + label, dependent, leaks)


def _accepted_leaks(data: Dataset, checked: Validation, allow_leaks: bool) -> list[str]:
    leaks = [finding for finding in checked.findings if finding.is_leak]
    if not leaks:
        return []
    shown = "".join(f"\n  {leak.message}" for leak in leaks[:_LEAKS_SHOWN])
    command = f"`lipdata validate {quoted(data.path)} --split-name {quoted(data.split_name)}`"
    if not (checked.official or allow_leaks):
        raise DatasetError(
            f"The split of {data.path} leaks, so its scores would be too high:{shown}\n"
            f"{leaks[0].remedy} {command} lists all {len(leaks)}; --allow-leaks trains regardless."
        )
    whose = "The corpus's official split" if checked.official else "The split"
    logger.warning("%s leaks; see %s.%s", whose, command, shown)
    return sorted({leak.kind for leak in leaks})


def _without_flags(train: Dataset, excluded: list[str]) -> Dataset:
    if not excluded:
        return train
    clean = train.take(
        [
            position
            for position, flags in enumerate(train.column("flags"))
            if not any(flag in excluded or ANY_FLAG in excluded for flag in flags)
        ]
    )
    if lost := sorted(set(train.column("label")) - set(clean.column("label"))):
        raise DatasetError(
            f"Leaving out the flags {', '.join(excluded)} leaves no training clip of "
            f"{', '.join(lost[:10])}. Exclude fewer flags."
        )
    logger.info("Leaving out %d flagged training clips.", len(train) - len(clean))
    return clean
