"""The changes that `prepare` does not make unasked."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow.compute as pc

from lipdata.errors import LargeChangeError, QuestionError, SharedSpeakersError, listing
from lipdata.prepare.changes import Change, Kind
from lipdata.prepare.comparison import Comparison, Status
from lipdata.store import index
from lipdata.store.summary import tally
from lipdata.store.transaction import Transaction


def open_questions(
    transaction: Transaction, comparison: Comparison, same_speakers: bool, yes: bool
) -> Iterator[QuestionError]:
    """Those that the user has not answered yet. Call it before the comparison is applied."""
    if not same_speakers and (names := _reused_names(transaction, comparison)):
        source = comparison.source
        yield SharedSpeakersError(str(Path(source.place, source.listing.manifest or "")), names)
    if not yes and (concerns := list(_concerns(transaction, comparison))):
        yield LargeChangeError(concerns, list(map(str, comparison.changes)))


def _reused_names(transaction: Transaction, comparison: Comparison) -> list[str]:
    """The names of new takes' speakers that only other folders or manifests have used."""
    recordings = comparison.source.listing.recordings
    names = {recordings[n].speaker for n in comparison.having(Status.NEW)}
    names -= {None}
    arriving = Counter(row["speaker"] for row in comparison.rows.values())
    rows = transaction.where("speaker", names, ["speaker", "folder", "manifest", "shard"])
    manifest = comparison.source.listing.manifest
    is_listed_here = (
        pc.field("manifest") == manifest if manifest else pc.field("manifest").is_null()
    )
    ours = set(
        tally(rows.filter((pc.field("folder") == comparison.folder) & is_listed_here)["speaker"])
    )
    # A later version of a manifest lists some of the same takes, and so means the same people.
    ours |= {
        row["speaker"] for row in comparison.rows.values() if row["folder"] == comparison.folder
    }
    held = tally(rows.filter(index.IS_STORED)["speaker"])
    # If most of a person's takes have moved here, the name is theirs.
    return sorted(name for name in held.keys() - ours if 2 * arriving[name] <= held[name])


def _concerns(transaction: Transaction, comparison: Comparison) -> Iterator[str]:
    changes = comparison.changes
    losses = _losses(transaction, changes, Kind.WORD, "label")
    if words := comparison.emptied_words + [word for word, lost, held in losses if lost == held]:
        yield f"leave no clip of the word {listing(words)}"
    for name, lost, held in _losses(transaction, changes, Kind.SPEAKER, "speaker"):
        share = "all" if lost == held else f"{lost} of the {held}"
        yield f"give {share} clips of {name} to someone else"
    recordings = comparison.source.listing.recordings
    labels = set(filter(None, (recordings[n].label for n in comparison.having(Status.NEW))))
    if names := sorted(filter(transaction.roster.find, labels - set(transaction.metadata.labels))):
        yield f"make words of the speakers {listing(names)}"
    corrected = {
        recordings[n].label
        for n, row in comparison.rows.items()
        if row["id"] in transaction.edits.labels
    }
    if (doubtful := labels & corrected) and (emptied := doubtful - transaction.distinct("label")):
        yield f"bring back the word {listing(sorted(emptied))}, all of whose clips were corrected"
    if erased := sum(change.kind == Kind.WITHDRAWN for change in changes):
        yield f"erase {erased} clips"


def _losses(
    transaction: Transaction, changes: list[Change], kind: Kind, column: str
) -> Iterator[tuple[str, int, int]]:
    """Each word or speaker that loses takes, with how many, and how many it has."""
    lost = Counter(change.old for change in changes if change.kind == kind and change.old)
    held = tally(transaction.where(column, lost, [column, "crc32"]).filter(index.IS_TAKE)[column])
    return ((name, count, held[name]) for name, count in sorted(lost.items()))
