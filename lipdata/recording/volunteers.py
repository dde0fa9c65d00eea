"""Choosing a volunteer from the roster, or adding one, and noting their consent."""

from datetime import date
from pathlib import Path

from lipdata.pages.server import PageError
from lipdata.sources.names import tidy
from lipdata.speakers.roster import Person, Roster
from lipdata.speakers.withdrawals import Withdrawn
from lipdata.store.edits import Edits
from lipdata.store.metadata import read_metadata
from lipdata.store.writer import Writer

_CONSENT = "consent"
"""The roster's column. It holds the date, unless the lab has written something else there."""
_NO_CONSENT = ("", "no", "n", "false", "0", "否")
_LONGEST_CODE = 40


def withdrawn_from(dataset: Path) -> Withdrawn:
    return Withdrawn(Edits.read(dataset).withdrawals, Roster(read_metadata(dataset).people))


def consent_of(person: Person) -> str | None:
    noted = person.attributes.get(_consent_column(list(person.attributes)), "")
    return None if noted.casefold() in _NO_CONSENT else noted


def enrol_volunteer(dataset: Path, name: str, is_new: bool) -> str:
    """Note that they consent. Returns their code."""
    name = tidy(name)
    is_plain = name.isprintable() and any(map(str.isalnum, name)) and len(name) <= _LONGEST_CODE
    if is_new and not is_plain:
        raise PageError("refused.bad_code", most=_LONGEST_CODE)
    known = Roster(read_metadata(dataset).people).find(name)
    if known and not is_new and known.is_confirmed and consent_of(known):
        return known.code
    with Writer(dataset) as writer, writer.transaction() as transaction:
        roster = transaction.roster
        if transaction.withdrawn.includes(name):
            raise PageError("refused.withdrawn", name=name)
        if is_new and (namesake := roster.find(name)):
            raise PageError("refused.listed", name=namesake.code)
        if not is_new and not roster.find(name):
            raise PageError("refused.not_listed", name=name)
        person = roster.enrol(name)
        person.is_confirmed = True
        column = _consent_column(roster.attribute_names())
        person.attributes[column] = consent_of(person) or date.today().isoformat()
        return person.code


def _consent_column(columns: list[str]) -> str:
    return next((name for name in columns if name.casefold() == _CONSENT), _CONSENT)
