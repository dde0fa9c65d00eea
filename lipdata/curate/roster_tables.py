"""`speakers`: the roster, to and from a table with the columns `speaker`, `aliases` and others."""

import logging
import re
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lipdata.curate.finishing import finish
from lipdata.errors import LargeChangeError, LipdataError, SourceError
from lipdata.sources.names import tidy
from lipdata.speakers.roster import Person, Roster
from lipdata.store.dataset import Dataset
from lipdata.store.split_files import DECLARED
from lipdata.store.transaction import Transaction
from lipdata.store.writer import Writer
from lipdata.tables.reading import Columns
from lipdata.tables.writing import write_table
from lipdata.vocabulary.columns import read_column

logger = logging.getLogger(__name__)

_UNDECIDED = "may be"
_COLUMNS = Columns(
    {
        "speaker": ("code", "speaker id", "volunteer", "subject", "说话人", "志愿者", "编号"),
        "aliases": ("alias", "also called", "别名"),
        _UNDECIDED: (),
    },
    required=("speaker",),
)
_SEPARATOR = re.compile("[;；,，、|\n\t]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_TOTALS = ("total", "sum", "合计", "总计")


@dataclass(frozen=True)
class Speaker:
    speaker: str
    aliases: list[str]
    attributes: dict[str, str]
    may_be: list[str]
    """People whose names sound alike, and who share a side until the roster decides."""
    clips: int


class _Entry(NamedTuple):
    names: list[str]
    """The code, and then the aliases."""
    may_be: list[str]
    attributes: dict[str, str]


def list_speakers(dataset: str | Path) -> list[Speaker]:
    data = Dataset(dataset, DECLARED)
    roster, clips = data.roster, Counter[str]()
    for name, count in Counter(filter(None, data.column("speaker"))).items():
        clips[roster.code(name)] += count
    alike: dict[str, list[str]] = {person.code: [] for person in roster}
    for one, other in roster.sound_alikes():
        alike[one.code].append(other.code)
        alike[other.code].append(one.code)
    return [
        Speaker(found.code, found.aliases, found.attributes, alike[found.code], clips[found.code])
        for found in roster
    ]


def export_speakers(dataset: str | Path, table: str | Path, overwrite: bool = False) -> int:
    """Write the roster as CSV or XLSX. Returns the number of people."""
    people = list_speakers(dataset)
    cells = [
        {"speaker": found.speaker, "aliases": "; ".join(found.aliases)}
        | ({_UNDECIDED: "; ".join(found.may_be)} if found.may_be else {})
        | found.attributes
        for found in people
    ]
    header = list(dict.fromkeys(["speaker", "aliases", *(name for row in cells for name in row)]))
    write_table(
        Path(table),
        header,
        ([row.get(name) or None for name in header] for row in cells),
        overwrite,
    )
    return len(people)


def import_speakers(
    dataset: str | Path, table: str | Path, *, encoding: str | None = None, yes: bool = False
) -> list[Speaker]:
    """Each row is one person. People that the table leaves out stay as they are.

    `yes` agrees to separate names that the dataset takes for one person.
    """
    entries = _read(Path(table), encoding)
    with Writer(Path(dataset)) as writer:
        with writer.transaction() as transaction:
            withdrawn = transaction.withdrawn
            staying = [entry for entry in entries if not any(map(withdrawn.includes, entry.names))]
            if left_out := len(entries) - len(staying):
                logger.warning("%d rows are left out, since those people have withdrawn.", left_out)
            if (separated := _separate(transaction.roster, staying)) and not yes:
                raise LargeChangeError(separated)
            _apply(transaction, staying)
        finish(writer)
    return list_speakers(dataset)


def admit_speakers(dataset: str | Path, names: Iterable[str]) -> list[Speaker]:
    """Accept new recordings of people who had withdrawn. What was erased stays erased."""
    with Writer(Path(dataset)) as writer:
        with writer.transaction() as transaction:
            for name in map(tidy, names):
                if not (transaction.withdrawn.includes(name) or transaction.roster.find(name)):
                    raise LipdataError(f"Nobody called {name!r} has withdrawn. Check the spelling.")
                transaction.admit(name)
        finish(writer)
    return list_speakers(dataset)


def _read(table: Path, encoding: str | None) -> list[_Entry]:
    entries, rows_of = [], dict[str, int]()
    for row in read_column(table, _COLUMNS, encoding):
        cells = dict(row.cells)
        names = [tidy(cells.pop("speaker")), *_names(cells.pop("aliases", ""))]
        if names[0].casefold().rstrip(":：") in _TOTALS or not any(map(str.isalnum, names[0])):
            continue
        for name in names:
            if _CONTROL.search(name):
                raise SourceError(
                    f"{table}, {row.place}: {name!r} holds an invisible character. Delete it."
                )
            if rows_of.setdefault(name, row.number) != row.number:
                raise SourceError(
                    f"{table} has {name} in rows {rows_of[name]} and {row.number}. "
                    "Give each person one row."
                )
        entries.append(_Entry(list(dict.fromkeys(names)), _names(cells.pop(_UNDECIDED, "")), cells))
    return entries


def _names(cell: str) -> list[str]:
    return list(filter(None, map(tidy, _SEPARATOR.split(cell))))


def _separate(roster: Roster, entries: list[_Entry]) -> list[str]:
    """Where several rows mean one person, the row with their code keeps them.

    Returns a sentence for each alias that the others take away.
    """
    names = [(name, entry) for entry in entries for name in entry.names]
    names.sort(key=lambda pair: (not roster.lists(pair[0]), roster.code(pair[0]) != pair[0]))
    owners: dict[str, _Entry] = {}
    separated = []
    for name, entry in names:
        person = roster.find(name)
        if person and owners.setdefault(person.code, entry) is not entry:
            if name in person.aliases:
                separated.append(f"make {name} a different person from {person.code}")
                roster.drop_alias(person, name)
            owners[roster.add(Person(name)).code] = entry
    return separated


def _person(roster: Roster, entry: _Entry, taken: Container[str]) -> Person:
    """Join the people that a row names. `taken` has the codes of earlier rows."""
    known = {found.code: found for found in filter(None, map(roster.find, entry.names))}
    person, *others = [known[code] for code in known if code not in taken] or [
        roster.add(Person(entry.names[0]))
    ]
    for other in others:
        roster.join(person, other)
    is_new_code = person.code in entry.names[1:] or roster.find(entry.names[0]) is not person
    for name in entry.names:
        roster.add_alias(person, name)
    if is_new_code:
        roster.rename(person, entry.names[0])
    return person


def _apply(transaction: Transaction, entries: list[_Entry]) -> None:
    roster = transaction.roster
    spelt = {name.casefold(): name for name in roster.attribute_names()}
    given = (name for entry in entries for name in entry.attributes)
    columns = {name: spelt.get(name.casefold(), name) for name in given}
    undecided: dict[str, list[str]] = {}
    for entry in entries:
        person = _person(roster, entry, undecided.keys())
        kept = {
            name: value for name, value in person.attributes.items() if name not in columns.values()
        }
        person.attributes = kept | {
            columns[name]: value for name, value in entry.attributes.items()
        }
        person.is_confirmed, undecided[person.code] = True, entry.may_be
    transaction.follow_roster()
    for one, other in roster.sound_alikes():
        codes = {one.code, other.code}
        if codes <= undecided.keys() and not any(
            roster.code(name) in codes for code in codes for name in undecided[code]
        ):
            one.differs_from.append(other.code)
            logger.info("%s and %s have a row each, so they are two people.", one.code, other.code)
