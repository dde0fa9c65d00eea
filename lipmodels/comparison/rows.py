"""A row of the comparison: one model and recipe, over its seeds or folds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import TypeVar

import numpy as np

from lipdata.progress import progress_bar
from lipmodels.comparison.entries import Entry
from lipmodels.comparison.titles import titles
from lipmodels.nets import cost
from lipmodels.results import best_epoch

_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None
    """The sample standard deviation; None for a single run."""


@dataclass(frozen=True)
class ResultRow:
    """Accuracies are from 0 to 1."""

    title: str
    model: str
    runs: list[str]
    seeds: list[int]
    accuracy: Spread | None
    top5: Spread | None
    clips: int | None
    """Scored in each run, on average. These three are None until the runs are evaluated."""
    validation_accuracy: Spread | None
    """At the best epoch."""
    parameters: int
    macs: int
    latency: float | None
    """Seconds. This and the multiply-accumulates are for one clip of the run's crop settings."""
    words: dict[str, Spread]
    """Accuracy by the word's caption."""
    dropped: dict[int, Spread]
    """Accuracy by the number of frames deleted, where every run has it."""


def spread(values: Sequence[float]) -> Spread:
    return Spread(fmean(values), float(np.std(values, ddof=1)) if len(values) > 1 else None)


def spreads(pairs: Iterable[tuple[_Key, float]], least: int = 1) -> dict[_Key, Spread]:
    """For each key that has at least `least` values."""
    values = defaultdict(list)
    for key, value in pairs:
        values[key].append(value)
    return {key: spread(found) for key, found in values.items() if len(found) >= least}


def make_rows(groups: Sequence[list[Entry]], latency: bool) -> list[ResultRow]:
    timed, rows = cache(cost.latency), []  # rows of one model then show one latency
    with progress_bar(len(groups), "Measuring", "model", transient=True) as bar:
        for title, entries in zip(titles([group[0] for group in groups]), groups, strict=True):
            run = entries[0].run
            model = run.config, len(run.labels), run.crop.size, run.crop.frames or cost.FRAMES
            rows.append(_row(title, entries, cost.cost(*model), timed(*model) if latency else None))
            bar.update()
    return rows


def _row(title: str, entries: list[Entry], price: cost.Cost, latency: float | None) -> ResultRow:
    run = entries[0].run
    scored = [entry.evaluation for entry in entries if entry.evaluation]
    best = [best_epoch(entry.history).validation_accuracy for entry in entries if entry.history]
    words = spreads((word.name, word.accuracy) for one in scored for word in one.words)
    dropped = ((drop.frames, drop.accuracy) for one in scored for drop in one.dropped)
    return ResultRow(
        title=title,
        model=run.model,
        runs=[str(entry.folder) for entry in entries],
        seeds=[entry.run.recipe.seed for entry in entries],
        accuracy=spread([one.accuracy for one in scored]) if scored else None,
        top5=spread([one.top5 for one in scored]) if scored else None,
        clips=round(fmean(one.clips for one in scored)) if scored else None,
        validation_accuracy=spread(best) if best else None,
        parameters=price.parameters,
        macs=price.macs,
        latency=latency,
        words={run.captions.get(label, label): accuracy for label, accuracy in words.items()},
        dropped=spreads(dropped, least=len(scored)),
    )
