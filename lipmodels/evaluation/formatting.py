"""An evaluation as text for a terminal, and as tables for a spreadsheet."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from lipdata.store.dataset import Dataset
from lipdata.tables.writing import Cell, check_output, write_table
from lipmodels.evaluation.scoring import Scores
from lipmodels.results import Evaluation, Group

_TABLES = ("words", "speakers", "confusion", "dropped")
_MOST_ROWS = 25
_MOST_CONFUSIONS = 5


def describe(result: Evaluation, captions: Mapping[str, str]) -> str:
    def caption(word: str) -> str:
        return captions.get(word, word)

    lines = summary(result)
    if result.calibration_error is not None:
        remedy = "" if result.calibrated else " The run is not calibrated; see `lipdata calibrate`."
        lines.append(f"Expected calibration error {result.calibration_error:.3f}.{remedy}")
    sections = {
        "Frames dropped": [f"{drop.accuracy:7.1%}  {drop.frames}" for drop in result.dropped],
        "Words": _rows(result.words, captions),
        "Speakers": _rows(result.speakers, {}),
        "Most confused": [
            f"{mistake.clips:7}  {caption(mistake.word)} taken for {caption(mistake.taken_for)}"
            for mistake in result.confused[:_MOST_CONFUSIONS]
        ],
    }
    for heading, rows in sections.items():
        lines += ["", f"{heading}:", *rows] if rows else []
    return "\n".join(lines)


def summary(result: Evaluation) -> list[str]:
    dependent = ", speaker-dependent" if result.speaker_dependent else ""
    told = ", with word boundaries" if result.word_boundaries else ""
    name = "Validation accuracy" if result.split == "val" else "Accuracy"
    intervals = f"95% interval {_range(result.interval)}"
    if result.speaker_interval:
        intervals = (
            f"95% interval {_range(result.speaker_interval)} over {len(result.speakers)} speakers, "
            f"or {_range(result.interval)} over clips"
        )
    return [
        f"{name} {result.accuracy:.1%} on {result.clips} clips ({result.chosen}{dependent}{told}); "
        f"{intervals}.",
        f"Top-5 {result.top5:.1%}; 95% interval {_range(result.top5_interval)}. "
        f"Scored {result.clips} of {result.inputs} inputs.",
        *_caveats(result),
    ]


def _range(interval: tuple[float, float]) -> str:
    return "{:.1%} to {:.1%}".format(*interval)


def _caveats(result: Evaluation) -> list[str]:
    named = sum(speaker.clips for speaker in result.speakers)
    unnamed = result.clips - named if result.speaker_interval else 0
    counts = {
        "were trained on, so this score is too high for unseen clips": result.trained_on,
        "are validation clips, which the run was tuned on": result.validated_on,
        "name no speaker, so the interval over speakers leaves them out": unnamed,
        "more have words that the run does not know, and were not scored": result.unknown_words,
        "more have no known word boundaries, and were not scored": result.unknown_boundaries,
        "more were rejected by `prepare`, and were not scored": result.rejected,
    }
    leaks = [f"  The run's split leaks: {', '.join(result.leaks)}."] if result.leaks else []
    return [f"  {count} {caveat}." for caveat, count in counts.items() if count] + leaks


def _rows(groups: list[Group], captions: Mapping[str, str]) -> list[str]:
    """The least accurate come first. A name ends its line, so its width does not matter."""
    rows = [
        f"{group.accuracy:7.1%} of {group.clips:<5} {captions.get(group.name, group.name)}"
        for group in sorted(groups, key=lambda group: group.accuracy)
    ]
    more = [f"  and {len(rows) - _MOST_ROWS} more; --tables has all"] * (len(rows) > _MOST_ROWS)
    return rows[:_MOST_ROWS] + more


def table_paths(folder: Path, overwrite: bool = False) -> list[Path]:
    """The tables' paths. It raises if one of them exists and `overwrite` is not set."""
    paths = [folder / f"{name}.csv" for name in _TABLES]
    for path in paths:
        check_output(path, overwrite)
    return paths


def write_tables(result: Evaluation, folder: Path, overwrite: bool = False) -> None:
    words, speakers, confusion, dropped = table_paths(folder, overwrite)
    for path, kind, groups in (
        (words, "word", result.words),
        (speakers, "speaker", result.speakers),
    ):
        rows = [(group.name, group.clips, group.accuracy) for group in groups]
        write_table(path, (kind, "clips", "accuracy"), rows, overwrite)
    matrix: list[list[Cell]] = [
        [word, *row] for word, row in zip(result.labels, result.confusion, strict=True)
    ]
    write_table(confusion, ("word \\ taken for", *result.labels), matrix, overwrite)
    drops = [(drop.frames, drop.accuracy) for drop in result.dropped]
    write_table(dropped, ("frames dropped", "accuracy"), drops, overwrite)


def write_clips(data: Dataset, scores: Scores, labels: Sequence[str], path: Path) -> None:
    """Write a row for each clip, with the predicted word and every word's probability."""
    facts = "id", "source", "speaker", "label"
    header = [*facts, "predicted", "probability", *(f"p({label})" for label in labels)]
    clips = zip(*map(data.column, facts), strict=True)
    chances = ([float(f"{p:.6g}") for p in row.tolist()] for row in scores.probabilities)
    rows = (
        [*clip, labels[best], row[best], *row]
        for clip, best, row in zip(clips, scores.predicted, chances, strict=True)
    )
    write_table(path, header, rows, overwrite=True)
