"""Joining a source to a dataset: as a folder it knows, one that has moved, or a second one."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import pyarrow.compute as pc

from lipdata.errors import Reason, SharedSpeakersError
from lipdata.filenames import content_files, printable
from lipdata.files import sha256
from lipdata.sources import Listing, SourceOptions, list_source
from lipdata.sources.names import respelt
from lipdata.store import index
from lipdata.store.description import Description, SourceFolder, is_dataset, read_description
from lipdata.store.writer import Draft

_FILES_COMPARED = 15
_LISTING_REASONS = (Reason.BAD_ROW, Reason.NO_LABEL, Reason.MISSING, Reason.INACCESSIBLE)


def remembered_reading(dataset: Path, source: Path, reading: SourceOptions) -> SourceOptions:
    """`reading`, with what it leaves open taken from the last `prepare` of the same place."""
    if not is_dataset(dataset):
        return reading
    description = read_description(dataset)
    return _recalled(
        reading, description, _folder_at(description, source.parent if source.is_file() else source)
    )


def enrol(
    draft: Draft, source: Path, listing: Listing, reading: SourceOptions, same_speakers: bool
) -> tuple[int, Listing]:
    """Record the source's folder and words. Returns the folder's number and the final listing."""
    description = draft.description
    folder = _folder_at(description, listing.root)
    if folder is None:
        folder = _moved_folder(draft, listing)
        if (before := _recalled(reading, description, folder)) != reading:
            reading, listing = before, list_source(source, before)
    if folder is None:
        if not same_speakers:
            _check_speakers(draft, listing)
        folder = len(description.folders)
    given = {name: value for name, value in asdict(reading).items() if value}
    description.folders[folder : folder + 1] = [SourceFolder(_hint(listing.root), given)]
    listing.adopt_labels(respelt(listing.labels(), description.labels))
    description.add_labels(listing.labels())
    _forget_mended(draft, listing, folder)
    return folder, listing


def _folder_at(description: Description, root: Path) -> int | None:
    paths = [folder.path for folder in description.folders]
    return paths.index(_hint(root)) if _hint(root) in paths else None


def _moved_folder(draft: Draft, listing: Listing) -> int | None:
    """The known folder whose files, where they share a path with these, mostly share content."""
    paths = {recording.source: recording.path for recording in listing.recordings}
    shared = draft.table.select(["folder", "source", "content"]).drop_null()
    shared = shared.filter(index.is_in("source", paths))
    for number in range(len(draft.description.folders)):
        rows = shared.filter(index.is_in("folder", [number]))
        sources = sorted(rows["source"].unique().to_pylist())
        sample = sources[:: 1 + len(sources) // _FILES_COMPARED]
        known = set(index.tuples(rows.filter(index.is_in("source", sample)), ("source", "content")))
        matches = 0
        for source in sample:
            with suppress(OSError):
                matches += (source, sha256(*content_files(Path(paths[source])))) in known
        if 2 * matches > len(sample):
            return number
    return None


def _recalled(
    options: SourceOptions, description: Description, number: int | None
) -> SourceOptions:
    """Fill in what was not given from the last `prepare` of the same folder."""
    if number is None:
        return options
    before = description.folders[number].options
    return replace(
        options,
        **{name: before.get(name) for name, value in asdict(options).items() if value is None},
    )


def _hint(root: Path) -> str:
    return printable(str(root.resolve()))


def _check_speakers(draft: Draft, listing: Listing) -> None:
    known = draft.table.select(["shard", "speaker"]).filter(index.IS_STORED)["speaker"].unique()
    if shared := listing.speakers() & set(known.to_pylist()):
        raise SharedSpeakersError(str(listing.root), sorted(shared))


def _forget_mended(draft: Draft, listing: Listing, folder: int) -> None:
    """Drop complaints about rows and paths that the source no longer lists."""
    complaints = draft.table.filter(
        index.is_in("reason", _LISTING_REASONS) & (pc.field("folder") == folder)
    )
    if len(complaints):
        listed = {recording.slot for recording in listing.recordings}
        rows = index.tuples(complaints, ("manifest", *index.SLOT))
        draft.drop_rejections(
            {row[1:] for row in rows if row[0] == listing.manifest and row[2:] not in listed}
        )
