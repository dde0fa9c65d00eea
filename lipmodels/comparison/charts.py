"""The geometry of the page's charts. `charts.html` draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

_TICKS = 8
_MARGIN = 0.04
"""Of the axis, so that no point lies on the frame."""


class Point(NamedTuple):
    x: float
    y: float
    deviation: float = 0


class Series(NamedTuple):
    row: int
    """Which row of the table, from 0."""
    points: list[Point]
    dashed: bool = False


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    ticks: list[float]
    logarithmic: bool = False

    def share(self, value: float) -> float:
        """Where `value` lies along the axis, from 0 to 1."""
        ends = (self.low, self.high, value)
        low, high, at = map(math.log, ends) if self.logarithmic else ends
        return _MARGIN + (1 - 2 * _MARGIN) * (at - low) / (high - low)


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: list[Series]
    scatter: bool


def chart(
    title: str, x_name: str, y_name: str, series: Sequence[Series], scatter: bool = False
) -> Chart | None:
    """Lines over whole numbers, or a `scatter` over a logarithmic axis. None if it is empty."""
    drawn = [
        one._replace(points=points)
        for one in series
        if (points := [point for point in one.points if math.isfinite(sum(point))])
    ]
    if not drawn:
        return None
    points = [point for one in drawn for point in one.points]
    xs = [point.x for point in points]
    ys = [point.y + side * point.deviation for point in points for side in (-1, 1)]
    x = _logarithmic(x_name, xs) if scatter else _linear(x_name, xs, least_step=1)
    return Chart(title, x, _linear(y_name, ys), drawn, scatter)


def _round_numbers(low: float, high: float) -> list[float]:
    """1, 2, 5, 10, 20 and so on, from at most `low` to at least `high`."""
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 1)
    return [digit * 10.0**power for power in powers for digit in (1, 2, 5)]


def _linear(name: str, values: Sequence[float], least_step: float = 0) -> Axis:
    low, high = min(values), max(values)
    if math.isclose(low, high):
        low, high = max(0, low - 1), high + 1
    rough = max((high - low) / _TICKS, least_step)
    step = next(step for step in _round_numbers(rough, rough) if step >= rough)
    multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return Axis(name, low, high, [multiple * step for multiple in multiples])


def _logarithmic(name: str, values: Sequence[float]) -> Axis:
    numbers = _round_numbers(min(values), max(values))
    low = max(number for number in numbers if number < min(values))
    high = min(number for number in numbers if number > max(values))
    return Axis(name, low, high, [number for number in numbers if low <= number <= high], True)
