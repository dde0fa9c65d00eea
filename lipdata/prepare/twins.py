"""`--landmarks-from`: a twin holds its original's takes at another crop size, and follows it."""

import copy
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.disk.filenames import printable
from lipdata.errors import DatasetError, Reason
from lipdata.settings import CropSettings
from lipdata.speakers.roster import Roster
from lipdata.speakers.withdrawals import Withdrawn
from lipdata.store import index
from lipdata.store.index_file import read_snapshot
from lipdata.store.source_files import find_source
from lipdata.store.transaction import Transaction


def check_reusable(original: Path, theirs: CropSettings, crop: CropSettings) -> None:
    tracked = replace(theirs, size=crop.size, margin=crop.margin)
    if changed := tracked.differences(crop):
        raise DatasetError(f"Only size and margin may differ from {original}, whose {changed}.")


def follow_original(twin: Transaction, folder: Path) -> list[str]:
    """Take over the original's folders, people, edits and takes. Returns its labels."""
    original = Transaction(folder, *read_snapshot(folder, index.SCHEMA.names))
    original.catch_up([])
    ours, theirs = twin.metadata, original.metadata
    if any(one.key != other.key for one, other in zip(ours.folders, theirs.folders, strict=False)):
        raise DatasetError(f"{twin.folder} has other sources than {folder}. Name a new dataset.")
    ours.audio |= theirs.audio and not ours.folders
    ours.folders += [
        replace(found, audio=found.audio and ours.audio)
        for found in theirs.folders[len(ours.folders) :]
    ]
    ours.twin_of = printable(str(folder.resolve()))
    ours.spellings |= theirs.spellings
    if not ours.shards:
        ours.add_labels(theirs.labels)
    spans = {key: review.span for key, review in twin.edits.reviews.items()}
    moved = [key for key, review in original.edits.reviews.items() if review.span != spans.get(key)]
    original.edits.adopt(twin.edits)  # The original's corrections win.
    twin.edits = original.edits
    _follow_people(twin, original)
    _await_takes(twin, original)
    _follow_vanished_takes(twin, original)
    twin.update({key: {"retry": True} for key in moved})
    twin.apply_edits()
    gone = list(filter(twin.withdrawn.includes, twin.distinct("speaker")))
    twin.erase(twin.where("speaker", gone, ["id"])[0].to_pylist(), withdrawn=True)
    twin.follow_roster()
    return theirs.labels


def follow_class_numbers(twin: Transaction, theirs: list[str], listed: list[str]) -> None:
    """The original's classes come first, and then the words that only the twin has met so far."""
    ours, labels = twin.metadata.labels, list(theirs)
    if ours == theirs:
        return
    wanted = {*twin.distinct("label"), *listed} - set(theirs)
    for number, (own, original) in enumerate(zip(ours, theirs, strict=False)):
        if own in wanted and original not in ours:  # The twin has seen it renamed first.
            labels[number] = own
    twin.renumber(list(dict.fromkeys([*labels, *filter(wanted.__contains__, ours)])))


def _follow_people(twin: Transaction, original: Transaction) -> None:
    roster = twin.roster
    left = Withdrawn([one for one in twin.edits.withdrawals if not one.admitted_as], Roster([]))
    people = [copy.deepcopy(found) for found in original.roster if not left.includes(found.code)]
    known = [found for found in roster if any(map(original.roster.find, found.spellings))]
    roster.drop(known + [found for found in roster if left.includes(found.code)])
    for person in people:
        roster.add(person)
    for own in known:
        for person in filter(None, map(roster.find, own.spellings)):
            for name in own.spellings:
                if not roster.find(name):
                    roster.add_alias(person, name)


def _await_takes(twin: Transaction, original: Transaction) -> None:
    """The original's takes are listed as `lost` until they are cropped, so that none is missed."""
    theirs, ours = original.read(), twin.read(["id", "crc32", *index.CONTENT_COLUMNS])
    theirs, ours = (rows.filter(index.IS_TAKE) for rows in (theirs, ours))
    waiting = theirs.filter(pc.invert(pc.is_in(theirs["id"], ours["id"])))
    if not len(waiting := waiting.filter(~index.is_in("id", twin.edits.removed))):
        return
    # The twin stored these first, under other ids. The splits need the original's ids.
    alike = ours.filter(index.matching(ours, waiting.select(index.CONTENT_COLUMNS)))
    twin.drop(alike.filter(pc.invert(pc.is_in(alike["id"], theirs["id"])))["id"].to_pylist())
    detail = "The original holds it, but its video was not found. Run `lipdata prepare` on that."
    for name, value in {"shard": None, "reason": Reason.LOST.value, "detail": detail}.items():
        column = pa.repeat(pa.scalar(value, pa.string()), len(waiting))
        waiting = waiting.set_column(index.SCHEMA.get_field_index(name), name, column)
    twin.add_rows(waiting)
    labels = set(waiting["label"].unique().to_pylist())
    twin.metadata.add_labels(label for label in original.metadata.labels if label in labels)


def _follow_vanished_takes(twin: Transaction, original: Transaction) -> None:
    """A take whose file is gone gets the original's names. The others follow the source."""
    columns = ("id", *index.CORRECTABLE, "manifest", "size", "modified", "content")
    ours, theirs = twin.read(columns), original.read(columns)
    compared = ["id", "folder", "source", "label", "speaker", "declared"]
    differing = ours.filter(pc.invert(index.matching(ours, theirs.select(compared)))).to_pylist()
    gone = [row["id"] for row in differing if not find_source(twin.metadata, row)]
    rows = original.where("id", gone, columns).to_pylist()
    twin.update({row.pop("id"): row for row in rows})
    twin.metadata.add_labels(row["label"] for row in rows if row["label"])
