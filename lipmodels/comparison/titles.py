"""Naming rows. Those that share a name are told apart by the settings in which they differ."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from lipmodels.comparison.entries import Entry

_MOST_DIFFERENCES = 3


def titles(firsts: Sequence[Entry]) -> list[str]:
    """A title for each row, given one entry of each."""
    names = [_name(entry) for entry in firsts]
    settings = [_settings(entry) for entry in firsts]
    told = []
    for name, own in zip(names, settings, strict=True):
        namesakes = [other for same, other in zip(names, settings, strict=True) if same == name]
        differing = [key for key in own if any(other.get(key) != own[key] for other in namesakes)]
        shown = ", ".join(f"{key}={own[key]}" for key in differing[:_MOST_DIFFERENCES])
        told.append(f"{name} ({shown})" if shown else name)
    return [
        f"{title} [{entry.folder.resolve().name}]" if told.count(title) > 1 else title
        for title, entry in zip(told, firsts, strict=True)
    ]


def _name(entry: Entry) -> str:
    marks = {"with word boundaries": entry.run.word_boundaries, "unfinished": not entry.is_finished}
    name = entry.run.title or entry.run.model
    return ", ".join([name, *(mark for mark, applies in marks.items() if applies)])


def _settings(entry: Entry) -> dict[str, Any]:
    run = entry.run
    recipe = asdict(run.recipe)
    del recipe["seed"], recipe["model_changes"]  # The model's settings include those changes.
    customised = {name: run.customised.get(name) for name in ("subset", "transform", "loss")}
    origin = {"init": run.init, "split": entry.split_family, "dataset": run.dataset_fingerprint[:6]}
    return (
        {"model": run.model} | run.model_settings | recipe | asdict(run.crop) | customised | origin
    )
