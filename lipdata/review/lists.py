"""The lists of clips that a reviewer can go through."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.report.ranking import by_doubt
from lipdata.review.copies import Copies, CopySearch
from lipdata.review.snapshot import Snapshot
from lipdata.review.suspects import Suspect
from lipdata.store.index import is_in
from lipdata.store.reviews import SET_ASIDE
from lipdata.store.samples import Record

NAMES = ("flagged", "suspects", "copies", "all", "set_aside", "decided")
_COLUMNS = ("id", "label", "speaker", "flags", "review", "crc32")
_BY_FILE = [("source", "ascending"), ("start", "ascending")]
_IS_ASIDE = is_in("review", [SET_ASIDE])


def _has_verdict(row: Record) -> bool:
    return row["review"] is not None


class _Listed(NamedTuple):
    table: pa.Table
    is_done: Callable[[Record], bool] = _has_verdict
    obstacle: str | None = None
    """Why the list may be incomplete."""
    goes_on: bool = False


@dataclass(frozen=True)
class Lists:
    chosen: Collection[str] | None
    """The ids to which every list is narrowed. They are fixed, so a corrected clip stays."""
    suspects: Mapping[str, Suspect]
    copies: CopySearch

    def get(self, name: str, snapshot: Snapshot) -> dict[str, Any] | None:
        """None if the list is not ready yet. A clip that is `done` is offered only on request."""
        if (listed := self._listed(name, snapshot)) is None:
            return None
        table = listed.table
        if self.chosen is not None:
            table = table.filter(is_in("id", self.chosen))
        rows = [row | {"done": listed.is_done(row)} for row in table.select(_COLUMNS).to_pylist()]
        return {"clips": rows, "obstacle": listed.obstacle, "goes_on": listed.goes_on}

    def _listed(self, name: str, snapshot: Snapshot) -> _Listed | None:
        table = snapshot.table
        match name:
            case "flagged":
                worst_first = table.take(
                    by_doubt(snapshot.data.table("flags", "review", "quality"))
                )
                return _Listed(worst_first.filter(pc.list_value_length(pc.field("flags")) > 0))
            case "suspects":
                return _Listed(_with_ids(table, self.suspects), self._is_cleared)
            case "copies":
                found = self.copies.result()
                return None if found is None else _copies(table, found)
            case "set_aside":
                return _Listed(table.filter(_IS_ASIDE).sort_by(_BY_FILE), lambda _: False)
            case "decided":
                return _Listed(_with_ids(table, _newest_first(snapshot)), lambda _: False)
        return _Listed(table.sort_by(_BY_FILE))

    def _is_cleared(self, row: Record) -> bool:
        return _has_verdict(row) or row["label"] != self.suspects[row["id"]].label


def _copies(table: pa.Table, found: Copies) -> _Listed:
    table = _with_ids(table, found.others)
    in_use = set(table.filter(~_IS_ASIDE)["id"].to_pylist())

    def is_done(row: Record) -> bool:
        return _has_verdict(row) or in_use.isdisjoint(found.others[row["id"]])

    return _Listed(table, is_done, found.obstacle, found.goes_on)


def _with_ids(table: pa.Table, ids: Iterable[str]) -> pa.Table:
    """In the order of `ids`, without those that the dataset no longer has."""
    return table.take(pc.index_in(pa.array(list(ids), pa.string()), table["id"]).drop_null())


def _newest_first(snapshot: Snapshot) -> list[str]:
    times = {key: own.history[-1]["time"] for key, own in snapshot.reviews.items() if own.history}
    return sorted(times, key=times.__getitem__, reverse=True)
