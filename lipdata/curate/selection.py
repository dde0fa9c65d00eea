"""Naming clips by speaker, label, id or source."""

import difflib
import operator
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.errors import DatasetError, LipdataError
from lipdata.sources.names import tidy
from lipdata.speakers.roster import Person, Roster
from lipdata.store import index
from lipdata.store.edits import request_digest
from lipdata.store.transaction import Transaction
from lipdata.tables.reading import Columns, read_table

_NAMES_COMPARED = 20_000
_LIST_COLUMNS = Columns({"id": ("clip", "clip id")}, required=("id",))


@dataclass(frozen=True)
class Selection:
    """Clips that match every kind given: these speakers saying these labels, say."""

    speakers: Sequence[str] = ()
    labels: Sequence[str] = ()
    clips: Sequence[str] = ()
    """Ids, or sources as `clip.source` gives them."""

    def __post_init__(self) -> None:
        if not (self.speakers or self.labels or self.clips):
            raise LipdataError("Name the clips with --speaker, --label or --clip.")
        if any(isinstance(names, str) for names in (self.speakers, self.labels, self.clips)):
            raise TypeError("A selection takes lists of names, such as speakers=['s1'].")

    @property
    def is_whole_speakers(self) -> bool:
        return not (self.labels or self.clips)

    def people(self, roster: Roster) -> list[Person]:
        """The selected speakers that the roster has, each once."""
        found = filter(None, (roster.find(tidy(name)) for name in self.speakers))
        return list({person.code: person for person in found}.values())

    def digest(self, *action: str | None) -> str:
        return request_digest(*astuple(self), *action)

    def rows(self, table: pa.Table, roster: Roster) -> pa.Table:
        """Raises `DatasetError` for a name that matches nothing, since it may be a typo."""
        for columns, names in self._kinds(roster).items():
            if columns == ("speaker",):
                codes = pa.table(
                    {"speaker": pa.array([found.code for found in roster], pa.string())}
                )
                _check_names(codes, [roster.code(tidy(name)) for name in self.speakers])
            else:
                _check_names(table.select(columns), names)
        rows = table.filter(self._condition(roster))
        if not len(rows) and not self.is_whole_speakers:
            raise DatasetError("No clip matches all of those at once. Give fewer options.")
        return rows

    def rows_to_change(self, transaction: Transaction, request: str) -> pa.Table:
        """As `rows`. A `request` that was made before may match nothing, having done its work."""
        table = transaction.read(["id", "source", "label", "speaker", "shard"])
        if request in transaction.edits.requests:
            return table.filter(self._condition(transaction.roster))
        rows = self.rows(table, transaction.roster)
        transaction.edits.requests.append(request)
        return rows

    def _condition(self, roster: Roster) -> pc.Expression:
        return reduce(operator.and_, (_any_of(*kind) for kind in self._kinds(roster).items()))

    def _kinds(self, roster: Roster) -> dict[tuple[str, ...], list[str]]:
        spellings = [name for person in self.people(roster) for name in person.spellings]
        paths = [name.replace("\\", "/") for name in self.clips]
        kinds: dict[tuple[str, ...], list[str]] = {
            ("speaker",): spellings or list(self.speakers),
            ("label",): [tidy(name) for name in self.labels],
            ("source", "id"): paths,
        }
        return {columns: names for columns, names in kinds.items() if names}


def read_clip_list(path: str | Path) -> list[str]:
    """The `id` column of a table, such as the list that the report lets staff download."""
    rows = read_table(Path(path), _LIST_COLUMNS)
    for row in rows:
        if row.problem or "id" not in row.cells:
            raise LipdataError(f"{path}, row {row.number}: {row.problem or 'its id is empty'}.")
    if not rows:
        raise LipdataError(f"{path} lists no clips. Add a row for each.")
    return [row.cells["id"] for row in rows]


def _any_of(columns: Sequence[str], names: list[str]) -> pc.Expression:
    return reduce(operator.or_, (index.is_in(column, names) for column in columns))


def _check_names(table: pa.Table, names: list[str]) -> None:
    matched = table.filter(_any_of(table.column_names, names))
    found = {name for column in matched.columns for name in column.unique().to_pylist()}
    for name in names:
        if name not in found:
            known = table[0].drop_null().unique()[:_NAMES_COMPARED].to_pylist()
            close = [other for other in known if other.casefold() == name.casefold()]
            close = close or difflib.get_close_matches(name, known)
            hint = (
                f"Did you mean {' or '.join(map(repr, close))}?" if close else "See `lipdata info`."
            )
            raise DatasetError(
                f"No clip has the {' or '.join(table.column_names)} {name!r}. {hint}"
            )
