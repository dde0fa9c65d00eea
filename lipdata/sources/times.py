"""The columns of a manifest that time its clips, and the times in them."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from lipdata.errors import SourceError
from lipdata.tables.reading import Row

ELAN_TIME = re.compile(r"(Begin Time|End Time|Duration) - (.+)", re.IGNORECASE)
_ELAN_FORMATS = ("ss.msec", "hh:mm:ss.ms", "msec")
_DURATION = re.compile(
    r"(duration|dur|length|时长)\s*([(（_](s|sec|seconds|秒)[)）]?)?", re.IGNORECASE
)
_TIME = re.compile(
    r"(?:(?:(\d+):)?(\d+):)?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})? ?(?:s|sec|秒)?", re.IGNORECASE
)
_THOUSANDS = re.compile(r"(?<=\d)(?:,(?=\d{3}\.\d)|\.(?=\d{3},\d)|[ '’](?=\d{3}(?!\d)))")
"""A thousands separator, matched only where it cannot be the decimal mark."""
_BOUND_HEADING = re.compile(
    r"start|begin|end(?![a-z]{4})|endtime|endframe|开始|结束", re.IGNORECASE
)
_TIME_HEADING = re.compile(
    r"time|start|begin|onset|offset|dur|frame|时间|时刻|时长|开始|结束|起|止|帧"
    r"|(?<![a-z])(end|stop|finish|from|to|until|in|out|length|[tx]_?(min|max)|t[012]?|m?s|secs?|seconds)"
    r"(?![a-z])",
    re.IGNORECASE,
)
_UNKNOWN = ("n/a", "#n/a", "null", "unknown", "-", "?", "未知")
_ROWS_SAMPLED = 100


def is_unknown(cell: str) -> bool:
    return cell.lower() in _UNKNOWN or cell in ("", "nan", "NaN")  # Nan is a person's name.


def seconds(text: str) -> float:
    """Read `83.5`, `83,5`, `1:23.5` or `0:01:23.5`."""
    plain = unicodedata.normalize("NFKC", text).removeprefix("'")
    match = _TIME.fullmatch(plain) or _TIME.fullmatch(_THOUSANDS.sub("", plain))
    if match is None:
        raise ValueError(f"{text!r} is not a time such as 83.5 or 1:23.5")
    hours, minutes, rest, exponent = match.groups()
    value = float(rest.replace(",", ".") + (exponent or ""))
    return round(3600 * int(hours or 0) + 60 * int(minutes or 0) + value, 6)


def is_time(text: str) -> bool:
    return _TIME.fullmatch(text) is not None


class TimeColumns(NamedTuple):
    """The names of a table's columns of times, where it has them."""

    start: str | None
    end: str | None
    duration: str | None

    @classmethod
    def of(cls, path: Path, names: set[str]) -> Self:
        start = "start" if "start" in names else _elan_column("Begin Time", names)
        end = "end" if "end" in names else _elan_column("End Time", names)
        unread = sorted(filter(_BOUND_HEADING.match, names))
        if len(unread) > 1 and not (start or end):  # such as start_ms and end_ms
            raise SourceError(
                f"{path} has the columns {' and '.join(unread)}. If they time the clips, give them "
                "in seconds and call them start and end. If not, rename them."
            )
        duration = next(filter(_DURATION.fullmatch, sorted(names)), _elan_column("Duration", names))
        offset = next((name for name in names if name.lower() == "offset"), None)
        if start:
            end = end or offset
        elif duration:  # Speech toolkits call the start `offset`.
            start = offset
        return cls(start, end, duration if start and not end else None)

    def take_span(self, cells: dict[str, str]) -> tuple[float | None, float | None]:
        """Takes the times out of `cells`. Raises `ValueError`."""
        shown_end = cells.get(self.end or "")
        start, end, duration = (_take_time(cells, name) for name in self)
        if duration is not None:
            end = round((start or 0) + duration, 6)
        if self.start and (self.end or self.duration) and (start is None) != (end is None):
            raise ValueError("it gives only one of start and end")
        if end is not None and end <= (start or 0):
            raise ValueError(f"its end, {shown_end or end}, is not after its start")
        return start, end


def _elan_column(bound: str, names: set[str]) -> str | None:
    """ELAN writes each time in as many formats as were ticked."""
    found = {name.casefold(): name for name in names}
    wanted = (f"{bound} - {form}".casefold() for form in _ELAN_FORMATS)
    return next((found[name] for name in wanted if name in found), None)


def _take_time(cells: dict[str, str], name: str | None) -> float | None:
    if name is None or is_unknown(text := cells.pop(name, "")):
        return None
    return round(seconds(text) / 1000, 6) if name.lower().endswith("- msec") else seconds(text)


def unused_times(rows: Sequence[Row], names: set[str]) -> list[str]:
    """Those of the columns that look like times, by their heading or by a colon in their cells."""
    sample = rows[:: 1 + len(rows) // _ROWS_SAMPLED]

    def holds_times(name: str) -> bool:
        cells = [row.cells[name] for row in sample if name in row.cells]
        is_named = _TIME_HEADING.search(name) is not None
        times = [cell for cell in cells if is_time(cell) and (is_named or ":" in cell)]
        return 2 * len(times) > len(cells)

    return sorted(filter(holds_times, names))
