"""Joining a source to a dataset: its folder, and one spelling for each word and speaker."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.errors import Reason, SharedSpeakersError
from lipdata.prepare import source_folders
from lipdata.sources import Listing, SourceOptions, list_source
from lipdata.sources.names import folded, respelt
from lipdata.store import index
from lipdata.store.metadata import SourceFolder
from lipdata.store.words import Word
from lipdata.store.writer import Transaction
from lipdata.vocabulary import resolve
from lipdata.vocabulary.spellings import reconcile

logger = logging.getLogger(__name__)

_LISTING_REASONS = (Reason.BAD_ROW, Reason.NO_LABEL, Reason.MISSING, Reason.INACCESSIBLE)


@dataclass
class Source:
    """A folder or manifest, how it is read, and what that gives."""

    path: Path
    reading: SourceOptions
    vocabulary: list[Word]
    listing: Listing

    @classmethod
    def read(cls, path: Path, reading: SourceOptions, vocabulary: list[Word]) -> Self:
        listing = list_source(path, reading, vocabulary)
        if vocabulary:
            listing.adopt_labels(resolve(listing.labels(), vocabulary))
        return cls(path, reading, vocabulary, listing)


def enrol(
    transaction: Transaction, source: Source, known: pa.Table, same_speakers: bool
) -> tuple[int, Listing]:
    """Record the source's folder and words. Returns the folder's number and the final listing.

    `known` holds the index rows by which a folder is recognised.
    """
    folders = transaction.metadata.folders
    number, root = source_folders.locate(folders, known, source.listing)
    if number is None:
        number = len(folders)
        folders.append(SourceFolder("", 1 + max((other.key for other in folders), default=-1)))
    folder, name = folders[number], source_folders.reading_key(source.path, root)
    inherited = _prefix_of(folder) if root != source.listing.root else {}
    reading = source_folders.filled_in(source.reading, folder.readings.get(name, inherited))
    if reading != source.reading:
        source = Source.read(source.path, reading, source.vocabulary)
    listing = source.listing
    if root != listing.root:
        listing.recordings, listing.root = source_folders.seen_from(root, listing), root
    folder.path, folder.corpus = source_folders.hint(root), listing.corpus or folder.corpus
    folder.readings[name] = {option: value for option, value in asdict(reading).items() if value}
    _agree_on_speakers(known, listing, number, same_speakers)
    _agree_on_words(transaction, source)
    _forget_mended(transaction, listing, number)
    return number, listing


def _prefix_of(folder: SourceFolder) -> dict[str, str | None]:
    """The speakers' prefix, if the folder has always been read with the same one."""
    prefixes = {options.get("speaker_prefix") for options in folder.readings.values()}
    return {"speaker_prefix": prefixes.pop()} if len(prefixes) == 1 else {}


def _agree_on_speakers(known: pa.Table, listing: Listing, folder: int, same: bool) -> None:
    clips = known.select(["shard", "folder", "speaker"]).filter(index.IS_STORED)
    everyone, own = (
        set(rows["speaker"].drop_null().unique().to_pylist())
        for rows in (clips, clips.filter(pc.field("folder") == folder))
    )
    spellings = respelt(sorted(listing.speakers()), sorted(everyone), folded)
    listing.adopt_speakers(_reported(spellings, "speaker"))
    others = everyone - own
    newcomers = [found for found in listing.recordings if found.speaker in others]
    if newcomers and not same:
        # Clips that were given to someone else with `relabel` have been decided on.
        stored = known.select(["folder", "source"]).filter(pc.field("folder") == folder)["source"]
        decided = set(stored.to_pylist())
        if shared := {found.speaker or "" for found in newcomers if found.source not in decided}:
            raise SharedSpeakersError(str(listing.root), sorted(shared))


def _agree_on_words(transaction: Transaction, source: Source) -> None:
    metadata, listing = transaction.metadata, source.listing
    if source.vocabulary:
        if metadata.vocabulary != source.vocabulary:
            _adopt_vocabulary(transaction, source.vocabulary)
        metadata.add_labels(word.label for word in source.vocabulary if not word.optional)
    else:
        listing.adopt_labels(_reported(respelt(listing.labels(), metadata.labels), "word"))
    metadata.add_labels(listing.labels())


def _adopt_vocabulary(transaction: Transaction, words: list[Word]) -> None:
    """Classes that the dataset has take the vocabulary's spelling, and keep their numbers."""
    labels = transaction.metadata.labels
    in_use = set(transaction.table["label"].unique().to_pylist())
    meant, transaction.metadata.vocabulary = reconcile(filter(in_use.__contains__, labels), words)
    changed = {old: new for old, new in _reported(meant, "word").items() if old != new}
    for old, new in changed.items():
        if new not in labels:
            labels[labels.index(old)] = new
    rows = transaction.table.select(["id", "label"]).filter(index.is_in("label", changed))
    transaction.edits.labels |= {
        clip: changed[old] for clip, old in index.tuples(rows, ("id", "label"))
    }


def _reported(spellings: dict[str, str], kind: str) -> dict[str, str]:
    if changed := [
        f"{name!r} as {chosen!r}" for name, chosen in spellings.items() if name != chosen
    ]:
        logger.warning("Each %s has one spelling, so this reads %s.", kind, ", ".join(changed[:20]))
    return spellings


def _forget_mended(transaction: Transaction, listing: Listing, folder: int) -> None:
    """Drop complaints about rows and paths that the source no longer lists."""
    complaints = transaction.table.filter(
        index.is_in("reason", _LISTING_REASONS) & (pc.field("folder") == folder)
    )
    if len(complaints):
        listed = {recording.slot for recording in listing.recordings}
        rows = index.tuples(complaints, ("manifest", *index.SLOT))
        transaction.drop_rejections(
            {row[1:] for row in rows if row[0] == listing.manifest and row[2:] not in listed}
        )
