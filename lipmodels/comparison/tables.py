"""The comparison's tables, before they take a format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lipmodels.comparison.pairs import Pair
from lipmodels.comparison.rows import ResultRow, Spread

Value = Spread | float | str | None
MISSING = "-"


class Column(NamedTuple):
    name: str
    values: Sequence[Value]
    """A `Spread` is an accuracy from 0 to 1, and is shown in per cent."""
    decimals: int = 2

    @property
    def is_text(self) -> bool:
        return any(isinstance(value, str) for value in self.values)

    @property
    def is_score(self) -> bool:
        return any(isinstance(value, Spread) for value in self.values)

    def texts(self) -> list[str]:
        return [self._text(value) for value in self.values]

    def _text(self, value: Value) -> str:
        if isinstance(value, Spread):
            numbers = (value.mean, value.deviation)
            return " ± ".join(self._text(100 * number) for number in numbers if number is not None)
        if value is None or isinstance(value, str):
            return MISSING if value is None else value
        return f"{value:.{self.decimals}f}"


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[Column]
    is_by_model: bool = True
    """Whether it has a line for each row of the comparison."""

    def with_scores_first(self) -> "Table":
        """The same table, with the accuracies directly after each row's number and name."""
        names, figures = self.columns[:2], self.columns[2:]
        scores_first = sorted(figures, key=lambda column: not column.is_score)
        return replace(self, columns=names + scores_first) if self.is_by_model else self

    def lines(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.texts() for column in self.columns), strict=True))


def tables(rows: Sequence[ResultRow], pairs: Sequence[Pair]) -> dict[str, Table]:
    """The tables for which the runs have figures, by name."""
    found = {"models": _models(rows)}
    if words := list(dict.fromkeys(word for row in rows for word in row.words)):
        scores = [Column(row.title, [row.words.get(word) for word in words], 1) for row in rows]
        found["words"] = Table("Accuracy by word (%)", [Column("Word", words), *scores], False)
    if counts := sorted({count for row in rows for count in row.dropped}):
        scores = [Column(f"{n} dropped", [row.dropped.get(n) for row in rows], 1) for n in counts]
        found["dropped-frames"] = Table("Accuracy with frames dropped (%)", _names(rows) + scores)
    if pairs:
        found["pairs"] = _pairs(rows, pairs)
    return found


def _pairs(rows: Sequence[ResultRow], pairs: Sequence[Pair]) -> Table:
    columns = [
        Column("A", [rows[pair.first - 1].title for pair in pairs]),
        Column("B", [rows[pair.second - 1].title for pair in pairs]),
        Column("Clips", [pair.clips for pair in pairs], 0),
        Column("A - B (points)", [100 * pair.difference for pair in pairs]),
        Column("A better", [pair.first_better for pair in pairs], 0),
        Column("B better", [pair.second_better for pair in pairs], 0),
        Column("p", [pair.p_value for pair in pairs], 4),
        Column("Over", [pair.unit for pair in pairs]),
    ]
    return Table("Paired tests", columns, False)


def _names(rows: Sequence[ResultRow]) -> list[Column]:
    return [Column("#", range(1, len(rows) + 1), 0), Column("Model", [row.title for row in rows])]


def _bound(row: ResultRow, side: int) -> float | None:
    return 100 * row.speaker_interval[side] if row.speaker_interval else None


def _models(rows: Sequence[ResultRow]) -> Table:
    columns = [
        *_names(rows),
        Column("Runs", [len(row.runs) for row in rows], 0),
        Column("Clips", [row.clips for row in rows], 0),
        Column("Accuracy (%)", [row.accuracy for row in rows]),
        Column("Speakers", [row.speakers for row in rows], 0),
        Column("95% from", [_bound(row, 0) for row in rows], 1),
        Column("95% to", [_bound(row, 1) for row in rows], 1),
        Column("Top-5 (%)", [row.top5 for row in rows]),
        Column("Validation (%)", [row.validation_accuracy for row in rows]),
        Column("Parameters (M)", [row.parameters / 1e6 for row in rows]),
        Column("GMACs", [row.macs / 1e9 for row in rows]),
        Column("Latency (ms)", [row.latency and row.latency * 1e3 for row in rows], 1),
    ]
    filled = [column for column in columns if any(value is not None for value in column.values)]
    return Table("Accuracy and cost", filled)
