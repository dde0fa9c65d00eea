"""Erasing clips for good, as when a volunteer withdraws consent."""

import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.curate.selection import Selection
from lipdata.errors import DatasetError, Reason
from lipdata.pages.writing import is_page
from lipdata.sources.names import speaker_key
from lipdata.store import index
from lipdata.store.rewriting import scrub
from lipdata.store.summary import tally
from lipdata.store.tombstones import Tombstone
from lipdata.store.writer import Transaction, Writer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Removal:
    clips: int
    rejections: int
    """Records of rejected inputs, which go too."""
    speakers: dict[str, int]
    labels: dict[str, int]
    sources: list[str]


def remove(
    dataset: str | Path, selection: Selection, confirm: Callable[[Removal], bool] | None = None
) -> Removal | None:
    """Erase the selected clips' pixels, landmarks and names. None if `confirm` declines.

    The clips leave the index at once, and then each shard that held one is rewritten.
    """
    request = hashlib.sha256(json.dumps(astuple(selection)).encode()).hexdigest()[:12]
    with Writer(Path(dataset)) as writer:
        with writer.transaction() as transaction:
            rows = _selected(transaction, selection, request)
            if selection.speakers:
                rows = _with_copies(rows, transaction.table)
            clips = rows.filter(index.IS_STORED)
            sources = sorted(clips["source"].to_pylist())
            removal = Removal(
                len(clips),
                len(rows) - len(clips),
                tally(clips["speaker"]),
                tally(clips["label"]),
                sources,
            )
            if len(rows) and confirm and not confirm(removal):
                return None
            transaction.edits.remove(
                _traces(rows, transaction.table, bool(selection.speakers)), request
            )
        for report in filter(is_page, writer.folder.rglob("*.htm*")):
            report.unlink()
        _warn_of_other_spellings(transaction.table, selection)
        if lost := scrub(writer):
            logger.warning(
                "%d other clips in those shards were damaged. `prepare` will redo them.", len(lost)
            )
    return removal


def _with_copies(rows: pa.Table, table: pa.Table) -> pa.Table:
    """A copy of a person's clip shows that person, whatever it is called."""
    is_copy = index.matching(table, rows.filter(index.IS_STORED).select(index.CONTENT_COLUMNS))
    return table.filter(pc.or_(is_copy, pc.is_in(table["id"], rows["id"])))


def _traces(rows: pa.Table, table: pa.Table, withdrawn: bool) -> dict[str, Tombstone]:
    """Content marks a clip, unless all empty files share it or a copy of it stays."""
    staying = table.select(["id", "shard", *index.CONTENT_COLUMNS]).filter(
        index.IS_STORED & ~index.is_in("id", rows["id"].to_pylist())
    )
    has_twin = index.matching(rows, staying.select(index.CONTENT_COLUMNS)).to_pylist()
    columns = index.tuples(rows, ("id", "reason", *index.CONTENT_COLUMNS))
    return {
        clip_id: Tombstone.of(
            None if twin or reason == Reason.EMPTY else content, start, end, withdrawn
        )
        for (clip_id, reason, content, start, end), twin in zip(columns, has_twin, strict=True)
    }


def _warn_of_other_spellings(table: pa.Table, selection: Selection) -> None:
    """Erasing cannot be undone, so it does not guess that `S031` is `s31`."""
    keys = set(map(speaker_key, selection.speakers))
    for name in table["speaker"].drop_null().unique().to_pylist():
        if speaker_key(name) in keys and name not in selection.speakers:
            logger.warning(
                "The dataset also has %s. If that is the same person, remove it too.", name
            )


def _selected(transaction: Transaction, selection: Selection, request: str) -> pa.Table:
    try:
        return selection.rows(transaction.table)
    except DatasetError:
        if request not in transaction.edits.requests:
            raise
    # The same command again, perhaps after it was killed: some or all of its names are gone.
    return transaction.table.filter(selection.condition())
