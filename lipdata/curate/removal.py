"""Erasing clips for good, as when a volunteer withdraws consent."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.curate.finishing import finish, pages_in
from lipdata.curate.selection import Selection
from lipdata.disk.files import delete
from lipdata.sources.names import tidy
from lipdata.speakers.roster import Person, Roster
from lipdata.speakers.withdrawals import Withdrawal, Withdrawn
from lipdata.store import index
from lipdata.store.summary import tally
from lipdata.store.transaction import Transaction
from lipdata.store.writer import Writer

logger = logging.getLogger(__name__)
_COLUMNS = (
    "id",
    "source",
    "label",
    "speaker",
    "shard",
    "crc32",
    "detail",
    "extra",
    "content",
    "start",
    "end",
)


@dataclass(frozen=True)
class Removal:
    clips: int
    rejections: int
    """Records of rejected inputs, which go too."""
    speakers: dict[str, int]
    labels: dict[str, int]
    sources: list[str]
    withdrawn: list[str]
    """The people whose later recordings will be rejected too."""


def remove(
    dataset: str | Path, selection: Selection, confirm: Callable[[Removal], bool] | None = None
) -> Removal | None:
    """Erase the selected clips' pixels, sound, landmarks and names. None if `confirm` declines.

    The clips leave the index at once, and then each shard that held one is rewritten.
    """
    with Writer(Path(dataset)) as writer:
        with writer.transaction() as transaction:
            ids = selection.rows_to_change(transaction, selection.digest())["id"].to_pylist()
            rows = transaction.where("id", ids, _COLUMNS)
            people = selection.people(transaction.roster)
            leaving = people if selection.is_whole_speakers else []
            if selection.is_whole_speakers:  # Release 0.1 erased these, and kept no withdrawal.
                roster, withdrawn = transaction.roster, transaction.withdrawn
                unknown = (tidy(name) for name in selection.speakers if not roster.find(tidy(name)))
                leaving = [
                    *leaving,
                    *(Person(name) for name in unknown if not withdrawn.includes(name)),
                ]
            if selection.speakers:
                rows = transaction.where("id", _with_related(transaction, rows, leaving), _COLUMNS)
            removal = _describe(rows, leaving)
            if (len(rows) or leaving) and confirm and not confirm(removal):
                return None
            transaction.erase(rows["id"].to_pylist(), withdrawn=bool(selection.speakers))
            for person in people:
                # They stay on the roster, or their erased takes would look like a withdrawal.
                person.is_confirmed = True
            for person in leaving:
                _warn_of_sound_alikes(transaction.roster, person, leaving)
                transaction.withdraw(person)
        for page in pages_in(writer.folder):
            delete(page)
        finish(writer)
    return removal


def _describe(rows: pa.Table, leaving: list[Person]) -> Removal:
    clips = rows.filter(index.IS_STORED)
    return Removal(
        len(clips),
        len(rows) - len(clips),
        tally(clips["speaker"]),
        tally(clips["label"]),
        sorted(clips["source"].to_pylist()),
        [person.code for person in leaving],
    )


def _with_related(transaction: Transaction, rows: pa.Table, leaving: list[Person]) -> set[str]:
    """A copy of a person's clip shows them, and a rejection without a speaker may name them."""
    ids, clips = set(rows["id"].to_pylist()), rows.filter(index.IS_STORED)
    alike = transaction.where("content", clips["content"].unique().to_pylist(), _COLUMNS)
    ids.update(
        alike.filter(index.matching(alike, clips.select(index.CONTENT_COLUMNS)))["id"].to_pylist()
    )
    if not leaving:
        return ids
    others = Roster([person for person in transaction.roster if person not in leaving])
    gone = Withdrawn([Withdrawal.of(person.spellings) for person in leaving], others)
    videos = set(clips["content"].to_pylist())
    for row in transaction.read(_COLUMNS).filter(pc.field("speaker").is_null()).to_pylist():
        is_named = gone.are_named_in(
            row["source"], row["label"], row["detail"], dict(row["extra"] or ())
        )
        if not index.is_take(row) and (is_named or row["content"] in videos):
            ids.add(row["id"])
        elif is_named and row["id"] not in ids:
            logger.warning("%s has no speaker, but its path names them. Check it.", row["source"])
    return ids


def _warn_of_sound_alikes(roster: Roster, person: Person, leaving: list[Person]) -> None:
    """Erasing cannot be undone, so it does not guess that zhangsan is 张三."""
    for pair in roster.sound_alikes():
        for other in pair if person in pair else ():
            if other not in leaving:
                logger.warning(
                    "The dataset also has %s. If that is the same person, remove it too.",
                    other.code,
                )
