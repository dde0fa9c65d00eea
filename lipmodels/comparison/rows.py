"""A row of the comparison: one model and recipe, over its seeds or folds."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar

import numpy as np

from lipdata.progress import progress_bar
from lipmodels.comparison.entries import Entry, speakers_of
from lipmodels.comparison.titles import titles
from lipmodels.intervals import Interval, speaker_interval
from lipmodels.nets import cost
from lipmodels.results import RunError
from lipmodels.runs import RUN_FILE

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
    word_boundaries: bool
    """The model was told which frames hold the word."""
    runs: list[str]
    seeds: list[int]
    accuracy: Spread | None
    top5: Spread | None
    clips: int | None
    """The mean number of clips that a run scored. It and the accuracies are None until the runs are
    evaluated."""
    speakers: int | None
    """How many named people were scored, over all of the runs."""
    speaker_interval: Interval | None
    """The 95% interval of `accuracy` over those people, if there are two or more."""
    validation_accuracy: Spread | None
    """It is that of the epoch whose weights were kept."""
    parameters: int
    macs: int
    latency: float | None
    """In seconds. Like `macs`, it is for one clip with the run's crop settings."""
    words: dict[str, Spread]
    """Accuracy by the word's caption."""
    dropped: dict[int, Spread]
    """Accuracy by the number of frames deleted, where every run has it."""


def spread(values: Sequence[float]) -> Spread:
    return Spread(fmean(values), float(np.std(values, ddof=1)) if len(values) > 1 else None)


def spreads(pairs: Iterable[tuple[_Key, float]], least: int = 1) -> dict[_Key, Spread]:
    """The spread of each key's values, for the keys that have at least `least` of them."""
    values = defaultdict(list)
    for key, value in pairs:
        values[key].append(value)
    return {key: spread(found) for key, found in values.items() if len(found) >= least}


def make_rows(groups: Sequence[list[Entry]], latency: bool) -> list[ResultRow]:
    timed: dict[Hashable, float] = {}  # Rows of one model must show one latency.
    rows = []
    with progress_bar(len(groups), "Measuring", "model", transient=True) as bar:
        for title, entries in zip(titles([group[0] for group in groups]), groups, strict=True):
            run = entries[0].run
            task = len(run.labels), *run.clip_shape
            model = run.config or run.model, *task
            if latency and model not in timed and (builder := run.builder()):
                timed[model] = cost.latency(builder, *task)
            price = cost.cost(run.config, *task) if run.config else run.cost
            if price is None:
                raise RunError(f"{entries[0].folder / RUN_FILE} is damaged. Restore it.")
            rows.append(_row(title, entries, price, timed.get(model)))
            bar.update()
    return rows


def _row(title: str, entries: list[Entry], price: cost.Cost, latency: float | None) -> ResultRow:
    run = entries[0].run
    scored = [entry.evaluation for entry in entries if entry.evaluation]
    kept = [run.recipe.kept_epoch(entry.history) for entry in entries if entry.history]
    words = spreads((word.name, word.accuracy) for one in scored for word in one.words)
    dropped = ((drop.frames, drop.accuracy) for one in scored for drop in one.dropped)
    speakers = speakers_of(entries)
    distinct_clips = sum({one.fingerprint: one.clips for one in scored}.values())
    return ResultRow(
        title=title,
        model=run.model,
        word_boundaries=run.word_boundaries,
        runs=[str(entry.folder) for entry in entries],
        seeds=[entry.run.recipe.seed for entry in entries],
        accuracy=spread([one.accuracy for one in scored]) if scored else None,
        top5=spread([one.top5 for one in scored]) if scored else None,
        clips=round(fmean(one.clips for one in scored)) if scored else None,
        speakers=len(speakers) or None,
        speaker_interval=speaker_interval(speakers, distinct_clips),
        validation_accuracy=spread([one.validation_accuracy for one in kept]) if kept else None,
        parameters=price.parameters,
        macs=price.macs,
        latency=latency,
        words={run.captions.get(label, label): accuracy for label, accuracy in words.items()},
        dropped=spreads(dropped, least=len(scored)),
    )
