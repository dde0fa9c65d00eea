"""Which charts the page shows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from lipmodels.comparison.charts import Chart, Point, Series, chart
from lipmodels.comparison.entries import Entry
from lipmodels.comparison.rows import ResultRow, Spread, spreads

_DIVERGED = 2
"""A loss this far above that of a uniform guess means that the run has diverged."""
_COSTS: dict[str, tuple[str, Callable[[ResultRow], float | None]]] = {
    "Computation": ("GMACs for a clip", lambda row: row.macs / 1e9),
    "Size": ("Parameters (M)", lambda row: row.parameters / 1e6),
    "Latency": ("ms for a clip", lambda row: row.latency and row.latency * 1e3),
}


def curves(groups: Sequence[list[Entry]]) -> Iterator[Chart | None]:
    def series(metric: str, scale: float) -> list[Series]:
        return [
            Series(row, _points(_by_epoch(group, f"{side}_{metric}"), scale), side == "train")
            for side in ("train", "validation")
            for row, group in enumerate(groups)
        ]

    guessing = math.log(max(len(group[0].run.labels) for group in groups))
    yield chart("Accuracy", "Epoch", "Accuracy (%)", series("accuracy", 100))
    yield chart("Loss", "Epoch", "Cross-entropy", series("loss", 1), ceiling=guessing + _DIVERGED)


def against_cost(rows: Sequence[ResultRow]) -> Iterator[Chart | None]:
    """Charts of accuracy against cost. Evaluations and validation scores never share one."""
    is_evaluated = any(row.accuracy for row in rows)
    scores = [row.accuracy if is_evaluated else row.validation_accuracy for row in rows]
    unit = "Accuracy (%)" if is_evaluated else "Validation accuracy (%)"
    for title, (name, cost_of) in _COSTS.items():
        series = [
            Series(number, [_point(cost, score, 100)])
            for number, (cost, score) in enumerate(zip(map(cost_of, rows), scores, strict=True))
            if cost and score
        ]
        yield chart(title, name, unit, series, scatter=True)


def dropped_frames(rows: Sequence[ResultRow]) -> Chart | None:
    series = [Series(number, _points(row.dropped, 100)) for number, row in enumerate(rows)]
    return chart("Accuracy", "Frames dropped", "Accuracy (%)", series)


def _by_epoch(group: list[Entry], metric: str) -> dict[int, Spread]:
    return spreads((one.epoch, getattr(one, metric)) for entry in group for one in entry.history)


def _points(values: Mapping[int, Spread], scale: float) -> list[Point]:
    return [_point(x, values[x], scale) for x in sorted(values)]


def _point(x: float, y: Spread, scale: float) -> Point:
    return Point(x, scale * y.mean, scale * (y.deviation or 0))
