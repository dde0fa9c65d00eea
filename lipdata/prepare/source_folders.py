"""Telling a folder that has moved from a second one that reuses its file names."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from lipdata.filenames import content_files, printable
from lipdata.files import sha256
from lipdata.sources import Listing, SourceOptions
from lipdata.store import index
from lipdata.store.description import Description, SourceFolder
from lipdata.store.writer import Draft

_FILES_COMPARED = 15


def folder_at(description: Description, root: Path) -> int | None:
    paths = [folder.path for folder in description.folders]
    return paths.index(_hint(root)) if _hint(root) in paths else None


def moved_folder(draft: Draft, listing: Listing) -> int | None:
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


def recalled(options: SourceOptions, description: Description, number: int | None) -> SourceOptions:
    """Fill in what was not given from the last `prepare` of the same folder."""
    if number is None:
        return options
    before = description.folders[number].options
    return replace(
        options,
        **{name: before.get(name) for name, value in asdict(options).items() if value is None},
    )


def remember(
    description: Description, number: int | None, root: Path, options: SourceOptions
) -> int:
    folder = SourceFolder(
        _hint(root), {name: value for name, value in asdict(options).items() if value}
    )
    number = len(description.folders) if number is None else number
    description.folders[number : number + 1] = [folder]
    return number


def _hint(root: Path) -> str:
    return printable(str(root.resolve()))
