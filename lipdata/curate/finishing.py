"""The last step of every command that changes a dataset, and of its rerun after a kill."""

import re
from collections.abc import Iterator
from pathlib import Path

from lipdata.disk.files import delete
from lipdata.splits.update import update_splits
from lipdata.store.edits import Edits
from lipdata.store.rewriting import rewrite_shards
from lipdata.store.transaction import Transaction
from lipdata.store.writer import Writer

_CLIP_ID = re.compile(rb'"([0-9a-f]{20})"')


def finish(writer: Writer, original: Path | None = None, for_new_split: bool = False) -> None:
    """Update the splits, and make the roster, the pages and the shards agree with the index.

    `original` is the dataset whose splits a twin follows.
    """
    with writer.transaction() as transaction:
        _forget_unused(transaction)
    with writer.transaction() as transaction:  # Tasks of one job share the writer, but not this.
        update_splits(transaction, original)
        for page in pages_of_erased_clips(writer.folder, transaction.edits):
            delete(page)
    rewrite_shards(writer, for_new_split)


def pages_in(dataset: Path) -> list[Path]:
    from lipdata.pages.writing import is_page  # It loads Jinja, which few commands need.

    return list(filter(is_page, dataset.rglob("*.htm*")))


def pages_of_erased_clips(dataset: Path, edits: Edits) -> Iterator[Path]:
    for page in pages_in(dataset) if edits.removed else ():
        if any(found.decode() in edits.removed for found in _CLIP_ID.findall(page.read_bytes())):
            yield page


def _forget_unused(transaction: Transaction) -> None:
    """Forget misread speakers, and paths that may name someone who has withdrawn."""
    metadata, roster = transaction.metadata, transaction.roster
    if metadata.pending:
        return
    speaking = transaction.distinct("speaker")
    roster.drop(
        [found for found in roster if found.code not in speaking and not found.is_confirmed]
    )
    used = transaction.distinct("folder") if transaction.edits.removed else None
    for number, folder in enumerate(metadata.folders):
        if used is not None and number not in used:
            folder.forget_path()
