"""The geometry of the page's charts. `charts.html` draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

WIDTH, HEIGHT = 320, 200
_KEY_SPACING = 19
_REACH = 4
"""How many spacings a key may move each way."""
_FAR_OUTSIDE = 100
"""How far outside the plot a point may be drawn, in heights of the plot."""
_TICKS = 8
_MARGIN = 0.04
"""The share of an axis that is added to it, so that no point lies on the frame."""


class Point(NamedTuple):
    x: float
    y: float
    deviation: float = 0


class Series(NamedTuple):
    row: int
    """The row of the table, counted from 0."""
    points: list[Point]
    dashed: bool = False


class Key(NamedTuple):
    """A row's number in a circle. If it had to move aside, a line joins it to its point."""

    row: int
    point: complex
    place: complex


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

    def place(self, x: float, y: float) -> complex:
        """A point's position from the plot's top left corner. It is limited, because browsers drop
        a line that strays very far."""
        height = min(max(self.y.share(y), -_FAR_OUTSIDE), _FAR_OUTSIDE)
        return complex(WIDTH * self.x.share(x), HEIGHT * (1 - height))

    @property
    def rows_off_chart(self) -> list[int]:
        highest = ((one.row, max(point.y for point in one.points)) for one in self.series)
        return sorted({row for row, y in highest if y > self.y.high})

    @property
    def keys(self) -> list[Key]:
        """A key for each row, at the end of its line. The keys of rows that tie lie side by
        side."""
        keys: dict[int, Key] = {}
        for one in sorted(self.series, key=lambda one: one.dashed):
            if one.row not in keys:
                visible = [point for point in one.points if point.y <= self.y.high] or one.points
                end = self.place(visible[-1].x, min(visible[-1].y, self.y.high))
                taken = [key.place for key in keys.values()]
                keys[one.row] = Key(one.row, end, _free_place(end, taken))
        return list(keys.values())


def chart(
    title: str,
    x_name: str,
    y_name: str,
    series: Sequence[Series],
    scatter: bool = False,
    ceiling: float = math.inf,
) -> Chart | None:
    """Lines over whole numbers, or a `scatter` over a logarithmic axis. None if it is empty.

    Values above `ceiling` run off the chart, so that they do not flatten the rest.
    """
    drawn = [
        one._replace(points=points)
        for one in series
        if (points := [point for point in one.points if math.isfinite(sum(point))])
    ]
    if not drawn:
        return None
    points = [point for one in drawn for point in one.points]
    xs = [point.x for point in points]
    within = [point for point in points if point.y + point.deviation <= ceiling] or points
    ys = [max(0, point.y + side * point.deviation) for point in within for side in (-1, 1)]
    x = _logarithmic(x_name, xs) if scatter else _linear(x_name, xs, least_step=1)
    return Chart(title, x, _linear(y_name, ys), drawn, scatter)


def _free_place(wanted: complex, taken: Sequence[complex]) -> complex:
    """A place inside the plot at which a key covers no other. It keeps its height if it can."""
    steps = sorted(product(range(-_REACH, _REACH + 1), repeat=2), key=lambda s: [*map(abs, s)])
    places = (wanted - _KEY_SPACING * complex(across, up) for up, across in steps)
    free = (
        place
        for place in places
        if 0 <= place.real <= WIDTH
        and 0 <= place.imag <= HEIGHT
        and all(abs(place - other) > _KEY_SPACING - 1 for other in taken)
    )
    return next(free, wanted)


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
