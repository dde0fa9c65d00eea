"""Which of a dataset's source folders a source is: a known one, a moved one, or a new one."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.disk.filenames import content_files, printable
from lipdata.disk.files import sha256
from lipdata.sources import Listing, Recording, SourceOptions
from lipdata.sources.manifest import relative_source
from lipdata.store import index
from lipdata.store.metadata import SourceFolder

_FILES_COMPARED = 15


def hint(path: Path) -> str:
    return printable(str(path.resolve()))


def remembered(reading: SourceOptions, folders: list[SourceFolder], source: Path) -> SourceOptions:
    """`reading`, with what it leaves open taken from the last `prepare` of the same place."""
    for folder in reversed(folders):
        if (options := folder.readings.get(reading_key(source, Path(folder.path)))) is not None:
            return filled_in(reading, options)
    return reading


def reading_key(source: Path, root: Path) -> str:
    """Of a source among the `readings` of its folder. A digest, since a path may name a person."""
    place = source.resolve() if source.is_dir() else source.parent.resolve() / source.name
    return hashlib.sha256(relative_source(place, root.resolve()).encode()).hexdigest()[:12]


def filled_in(reading: SourceOptions, before: dict[str, Any]) -> SourceOptions:
    left_open = [name for name, value in asdict(reading).items() if value is None]
    return replace(reading, **{name: before.get(name) for name in left_open})


def locate(
    folders: list[SourceFolder], table: pa.Table, listing: Listing
) -> tuple[int | None, Path]:
    """The source's position in `folders`, if it is there, and the folder where its paths start."""
    rows = table.select(["folder", "source", "content", "size", "speaker"])
    held = [rows.filter(index.is_in("folder", [number])) for number in range(len(folders))]
    for number, folder in reversed(list(enumerate(folders))):
        if folder.path == hint(listing.root) and not _is_other_disk(held[number], listing):
            return number, listing.root
    for number, folder in enumerate(folders):
        if _has_same_content(held[number], listing.recordings):
            return number, listing.root
        # The same files by other paths: a manifest has moved, or a parent folder is named.
        if folder.path != hint(listing.root) and os.path.isdir(folder.path):
            root = Path(folder.path)
            if _has_same_content(held[number], seen_from(root, listing)):
                return number, root
    return None, listing.root


def seen_from(root: Path, listing: Listing) -> list[Recording]:
    """The recordings, with sources that start at `root`."""
    old, new = listing.root.resolve(), root.resolve()
    return [
        replace(found, source=relative_source(old / found.source, new)) if found.path else found
        for found in listing.recordings
    ]


def _compared(
    rows: pa.Table, recordings: list[Recording], column: str
) -> Iterator[tuple[Path, set[Any]]]:
    """A few of the files that `rows` also name, each with its values in `column`."""
    paths = {recording.source: recording.path for recording in recordings}
    shared = rows.filter(index.is_in("source", paths) & pc.field("content").is_valid())
    sources = shared["source"].unique().sort()
    sample = sources[:: 1 + len(sources) // _FILES_COMPARED].to_pylist()
    shared = shared.filter(index.is_in("source", sample))
    for source in sample:
        values = shared.filter(index.is_in("source", [source]))[column]
        yield Path(paths[source]), set(values.to_pylist())


def _has_same_content(rows: pa.Table, recordings: list[Recording]) -> bool:
    """Whether files that share a path with `rows` mostly share their content too."""
    compared, matches = list(_compared(rows, recordings, "content")), 0
    for path, contents in compared:
        with suppress(OSError):
            matches += sha256(*content_files(path)) in contents
    return 2 * matches > len(compared)


def _is_other_disk(rows: pa.Table, listing: Listing) -> bool:
    """Whether the place holds other people's files under the old names, as a card reader does.

    One person may record everything again. Several do not, down to the last file.
    """
    if len(listing.speakers() & set(rows["speaker"].unique().to_pylist())) < 2:
        return False
    unchanged = []
    for path, sizes in _compared(rows, listing.recordings, "size"):
        with suppress(OSError):
            size = sum(file.stat().st_size for file in content_files(path))
            unchanged.append(size in sizes or None in sizes)
    return len(unchanged) > 3 and not any(unchanged)
