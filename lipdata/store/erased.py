"""What is kept of a removed clip: enough to keep it out, and nothing of whose it was."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple


class Trace(NamedTuple):
    material: str | None
    """A digest of the source's content. None if that was unread or empty: only the id counts."""
    start: float | None
    end: float | None
    any_cut: bool
    """Spans that overlap this one are kept out too, and not just the same span."""

    @classmethod
    def of(
        cls, content: str | None, start: float | None, end: float | None, withdrawn: bool
    ) -> "Trace":
        """A badly cut span may be cut again. A person who has `withdrawn` stays out."""
        whole = start is None and end is None
        return cls(content and _material(content), start, end, withdrawn or whole)

    def covers(self, start: float | None, end: float | None) -> bool:
        if not self.any_cut:
            return (start, end) == (self.start, self.end)
        return max(start or 0, self.start or 0) < min(end or math.inf, self.end or math.inf)


class Erased:
    def __init__(self, traces: Mapping[str, Trace]) -> None:
        self.ids = frozenset(traces)
        self._by_material: defaultdict[str | None, list[Trace]] = defaultdict(list)
        for trace in traces.values():
            self._by_material[trace.material].append(trace)

    def covers(self, content: str, start: float | None, end: float | None) -> bool:
        """Whether this material was removed, under any name."""
        traces = self._by_material.get(_material(content), ()) if self.ids else ()
        return any(trace.covers(start, end) for trace in traces)


def _material(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:20]
