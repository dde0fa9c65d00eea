"""`relabel`: correcting the word or the speaker of stored clips."""

from pathlib import Path

from lipdata.curate.finishing import finish
from lipdata.curate.selection import Selection
from lipdata.errors import DatasetError, LipdataError, quoted
from lipdata.sources.names import respelt, tidy
from lipdata.store import index
from lipdata.store.metadata import DatasetMetadata
from lipdata.store.transaction import Transaction
from lipdata.store.writer import Writer
from lipdata.vocabulary import resolve


def relabel(
    dataset: str | Path,
    selection: Selection,
    *,
    label: str | None = None,
    speaker: str | None = None,
) -> int:
    """Give the selected clips a label, a speaker (empty for unknown) or both. Returns how many.

    If whole speakers are selected, their names become aliases of `speaker`.
    """
    if label is None and speaker is None:
        raise LipdataError("Say what to change with --to-label or --to-speaker.")
    name = tidy(speaker or "")
    with Writer(Path(dataset)) as writer:
        with writer.transaction() as transaction:
            request = selection.digest("relabel", label, speaker)
            rows = selection.rows_to_change(transaction, request)
            ids = rows["id"].to_pylist()
            if label is not None:
                transaction.correct("label", ids, spelling_of(label, transaction.metadata))
            if name and selection.is_whole_speakers:
                _join(transaction, selection, name)
            elif speaker is not None:
                transaction.correct("speaker", ids, speaker_code(name, transaction))
        finish(writer)
    return len(rows.filter(index.IS_STORED))


def speaker_code(name: str, transaction: Transaction) -> str | None:
    """The code for a typed name, which joins the roster if it is new. None if it is empty."""
    if not (name := tidy(name)):
        return None
    _check_not_withdrawn(name, transaction)
    return transaction.roster.enrol(name).code


def _check_not_withdrawn(name: str, transaction: Transaction) -> None:
    if transaction.withdrawn.includes(name):
        raise DatasetError(
            f"{name} has withdrawn. Erase those clips with `lipdata remove`, or first run "
            f"`lipdata speakers {quoted(transaction.folder)} --admit {quoted(name)}`."
        )


def spelling_of(label: str, metadata: DatasetMetadata) -> str:
    """A typed word as the dataset spells it."""
    if not (label := tidy(label)):
        raise LipdataError("A label cannot be empty. To take clips out, use `lipdata remove`.")
    label = metadata.spellings.get(label, label)
    if metadata.vocabulary:
        return resolve([label], metadata.vocabulary)[label]
    return respelt([label], metadata.labels)[label]


def _join(transaction: Transaction, selection: Selection, name: str) -> None:
    _check_not_withdrawn(name, transaction)
    roster = transaction.roster
    people, target = selection.people(roster), roster.find(name)
    if target and target not in people and name in target.aliases:
        raise DatasetError(
            f"{name} is an alias of {target.code}. To join them, give --to-speaker "
            f"{quoted(target.code)}. To free the name, correct the roster with `lipdata speakers`."
        )
    if target is None or target in people:
        target = target or people[0]
        roster.rename(target, name)
    target.is_confirmed = True
    for person in people:
        if person is not target:
            roster.join(target, person)
    transaction.follow_roster()
