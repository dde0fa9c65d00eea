"""Erasing clips for good, as when a volunteer withdraws consent."""

import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

import pyarrow as pa

from lipdata.errors import DatasetError, Reason
from lipdata.report.pages import is_page
from lipdata.selection import Selection
from lipdata.store import index
from lipdata.store.erased import Trace
from lipdata.store.rewriting import scrub
from lipdata.store.summary import tally
from lipdata.store.writer import Draft, Writer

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
        with writer.transaction() as draft:
            rows = _selected(draft, selection, request)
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
            draft.edits.remove(_traces(rows, withdrawn=bool(selection.speakers)), request)
        for report in filter(is_page, writer.folder.iterdir()):
            report.unlink()
        if lost := scrub(writer):
            logger.warning(
                "%d other clips in those shards were damaged. `prepare` will redo them.", len(lost)
            )
    return removal


def _traces(rows: pa.Table, withdrawn: bool) -> dict[str, Trace]:
    """All empty files have the same content, so theirs recognises nothing."""
    columns = ("id", "reason", "content", "start", "end")
    return {
        clip_id: Trace.of(None if reason == Reason.EMPTY else content, start, end, withdrawn)
        for clip_id, reason, content, start, end in index.tuples(rows, columns)
    }


def _selected(draft: Draft, selection: Selection, request: str) -> pa.Table:
    try:
        return selection.rows(draft.table)
    except DatasetError:
        if request not in draft.edits.requests:
            raise
    # The same command again, perhaps after it was killed: some or all of its names are gone.
    return draft.table.filter(selection.condition())
