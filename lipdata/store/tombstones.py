"""What is kept of a removed clip: enough to keep it out, and nothing of whose it was."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple


class Tombstone(NamedTuple):
    material: str | None
    """A digest of the source's content. If that is unread, empty or kept, only the id counts."""
    start: float | None
    end: float | None
    withdrawn: bool
    """It was removed for its speaker, so it stays out however it is cut, and out of a merge."""

    @classmethod
    def of(
        cls, content: str | None, start: float | None, end: float | None, withdrawn: bool
    ) -> "Tombstone":
        return cls(content and _material(content), start, end, withdrawn)

    def covers(self, start: float | None, end: float | None) -> bool:
        is_span = (self.start, self.end) != (None, None)
        if is_span and not self.withdrawn:  # a bad cut may be made again, better
            return (start, end) == (self.start, self.end)
        return max(start or 0, self.start or 0) < min(end or math.inf, self.end or math.inf)


class Tombstones:
    def __init__(self, traces: Mapping[str, Tombstone]) -> None:
        self.ids = frozenset(traces)
        self._by_material: defaultdict[str | None, list[Tombstone]] = defaultdict(list)
        for trace in traces.values():
            self._by_material[trace.material].append(trace)

    def covers(self, content: str, start: float | None, end: float | None) -> bool:
        """Whether this material was removed, under any name."""
        traces = self._by_material.get(_material(content), ()) if self.ids else ()
        return any(trace.covers(start, end) for trace in traces)


def _material(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:20]
