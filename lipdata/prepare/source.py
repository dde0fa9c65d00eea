"""Reading a source as the dataset read it before, wherever it now lies."""

import hashlib
import os
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lipdata.disk.checksums import checksum, file_state
from lipdata.disk.filenames import printable
from lipdata.prepare.inputs import Inputs
from lipdata.sources import Listing, Recording, SourceOptions, list_source
from lipdata.sources.manifest import relative_source
from lipdata.speakers.roster import Roster
from lipdata.store import index
from lipdata.store.index_file import Index
from lipdata.store.metadata import DatasetMetadata, SourceFolder
from lipdata.store.samples import Record
from lipdata.store.words import Word

LOCATING_COLUMNS = ("folder", "source", "content", "size", "speaker")
_FILES_SAMPLED, _ROWS_SAMPLED = 25, 5000
_REMEMBERED = ("layout", "pattern", "fps", "speaker_prefix")
"""A table's encoding is not among them, since it changes whenever the table is saved."""


@dataclass
class Source:
    listing: Listing
    """Its sources start at the root of the dataset's folder."""
    reading: SourceOptions
    key: str
    """Of this folder or manifest among the `readings` of the dataset's folder."""
    folder: int | None
    """Its position in the dataset's folders. None if it is new."""
    subfolder: str = ""
    """Only the recordings under this path are listed."""

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.listing.recordings)

    @property
    def place(self) -> str:
        return _place(self.listing.root)

    @property
    def remembered(self) -> dict[str, Any]:
        return {name: value for name in _REMEMBERED if (value := getattr(self.reading, name))}

    def covers(self, row: Record) -> bool:
        """Whether a row of its folder would be listed, were the take still there."""
        return row["manifest"] == self.listing.manifest and row["source"].startswith(self.subfolder)


class SourceReader:
    """Finds which of a dataset's folders a source is: a known one, a moved one or a part of one."""

    def __init__(self, metadata: DatasetMetadata, rows: Index, vocabulary: list[Word]) -> None:
        self._metadata, self._rows, self._vocabulary = metadata, rows, vocabulary
        self._folders = list(enumerate(metadata.folders))[::-1]
        self._samples: dict[int, list[Record]] = {}

    def read(self, path: Path, asked: SourceOptions) -> Source:
        root = path if path.is_dir() else path.parent
        here = [number for number, folder in self._folders if folder.is_at(_place(root))]
        if not any(map(self._sample, here)) and (part := self._as_subfolder(path, asked)):
            return part
        for number in here:
            if not self._is_other_disk(number, root):
                return self._read_in(number, root, path, asked)
        new = self._read_in(None, root, path, asked)
        for number, folder in self._folders:
            if new.listing.manifest and self._lists_files_of(number, new.listing):
                return self._read_in(number, Path(folder.path), path, asked, previous=new)
            if self._has_moved_to(number, new):
                return self._read_in(number, root, path, asked, previous=new)
        return new

    def _read_in(
        self,
        number: int | None,
        root: Path,
        path: Path,
        asked: SourceOptions,
        previous: Source | None = None,
    ) -> Source:
        key, before = _reading_key(path, root), {}
        if number is not None:
            folder = self._metadata.folders[number]
            before = folder.readings.get(key, {})
            if previous and not (
                key in folder.readings
                and self._is_laid_out_alike(number, previous.listing.recordings)
            ):
                before = _shared_prefix(folder)
        left_open = [name for name in _REMEMBERED if getattr(asked, name) is None]
        reading = replace(asked, **{name: before.get(name) for name in left_open})
        if previous and (previous.reading, previous.listing.root) == (reading, root):
            previous.folder = number
            return previous
        listing = list_source(
            path, reading, self._vocabulary, self._metadata.labels, self._names, self._files_of
        )
        if listing.root != root:
            _start_at(root, listing)
        return Source(listing, reading, key, number)

    @cached_property
    def _names(self) -> set[str]:
        names = {name for person in self._metadata.people for name in person.spellings}
        return names or set(self._rows.read(["speaker"])[0].unique().drop_null().to_pylist())

    def _files_of(self, speaker: str) -> list[str]:
        code = Roster(self._metadata.people).code(speaker)
        return self._files.filter(pc.field("speaker") == code)["source"].to_pylist()

    @cached_property
    def _files(self) -> pa.Table:
        return self._rows.read(["speaker", "source"])

    def _sample(self, number: int) -> list[Record]:
        """A row for each of a few of a folder's files. The index is shuffled, so the first do."""
        if number not in self._samples:
            wanted = (pc.field("folder") == number) & pc.field("content").is_valid()
            rows: dict[str, Record] = {}
            for part in self._rows.batches(LOCATING_COLUMNS):
                for row in part.filter(wanted)[:_ROWS_SAMPLED].to_pylist():
                    rows.setdefault(row["source"], row)
                if len(rows) >= _FILES_SAMPLED:
                    break
            self._samples[number] = list(rows.values())[:_FILES_SAMPLED]
        return self._samples[number]

    def _holds(self, number: int, condition: pc.Expression) -> bool:
        wanted = (pc.field("folder") == number) & condition
        return any(len(part.filter(wanted)) for part in self._rows.batches(["folder", "source"]))

    def _as_subfolder(self, path: Path, asked: SourceOptions) -> Source | None:
        """On its own, `WORD/SPEAKER/` would make words of the speakers. So read the whole."""
        places = path.parent.resolve() / path.name, path.resolve()  # The folder may be a link.
        for number, folder in self._folders if path.is_dir() else ():
            root = Path(folder.path)
            before = folder.readings.get(_reading_key(root, root))
            place = next((place for place in places if root in place.parents), None)
            if before is None or place is None or not folder.path:
                continue
            prefix = relative_source(place, root) + "/"
            is_known = self._holds(number, pc.starts_with(pc.field("source"), prefix))
            given = {name: value for name, value in asdict(asked).items() if value}
            if not (is_known or given.items() <= before.items()):
                continue
            whole = self._read_in(number, root, root, SourceOptions())
            inside = [
                found for found in whole.listing.recordings if found.source.startswith(prefix)
            ]
            if inside and (is_known or self._is_laid_out_alike(number, inside)):
                whole.listing.recordings, whole.subfolder = inside, prefix
                whole.listing.notes.append(f"It is a part of {root}, and is read as that is.")
                return whole
        return None

    def _is_laid_out_alike(self, number: int, recordings: list[Recording]) -> bool:
        depths = {row["source"].count("/") for row in self._sample(number)}
        return any(found.source.count("/") in depths for found in recordings)

    def _is_other_disk(self, number: int, root: Path) -> bool:
        """Whether the place holds other people's files under the old names, as a card reader does.

        One person may record everything again. Several do not, down to the last file.
        """
        states = [(row, file_state(root / row["source"])) for row in self._sample(number)]
        present = [row for row, state in states if any(state)]
        sizes = {row["size"] for row in present}
        is_known = None in sizes or any(state.size in sizes for _, state in states)
        speakers = {row["speaker"] for row in present} - {None}
        return len(present) > 3 and len(speakers) > 1 and not is_known

    def _lists_files_of(self, number: int, listing: Listing) -> bool:
        """Whether a manifest in a new place names files where the folder has them."""
        root = self._metadata.folders[number].path
        sample = listing.recordings[:: 1 + len(listing.recordings) // _ROWS_SAMPLED]
        paths = (Path(os.path.realpath(found.path)) for found in sample if found.path)
        sources = [relative_source(path, Path(root)) for path in paths]
        return bool(root) and self._holds(number, index.is_in("source", sources))

    def _has_moved_to(self, number: int, source: Source) -> bool:
        """Whether most of the folder's files are in the source, under their old names or others."""
        sample, inputs = self._sample(number), source.inputs
        by_size = defaultdict(list)
        for position in inputs.with_sizes(row["size"] for row in sample):
            by_size[inputs.state(position).size].append(position)
        found = sum(
            checksum(source.listing.root / row["source"]) == row["content"]
            or row["content"] in map(inputs.content, by_size[row["size"]])
            for row in sample
        )
        return 2 * found > len(sample)


def _place(path: Path) -> str:
    return printable(str(path.resolve()))


def _reading_key(path: Path, root: Path) -> str:
    """A digest, since a path may name a person."""
    place = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return hashlib.sha256(relative_source(place, root.resolve()).encode()).hexdigest()[:12]


def _shared_prefix(folder: SourceFolder) -> dict[str, Any]:
    """The speakers' prefix, if the folder has always been read with the same one."""
    prefixes = {options.get("speaker_prefix") for options in folder.readings.values()}
    return {"speaker_prefix": prefixes.pop()} if len(prefixes) == 1 else {}


def _start_at(root: Path, listing: Listing) -> None:
    old, new = listing.root.resolve(), root.resolve()
    listing.root = root
    listing.recordings = [
        replace(found, source=relative_source(old / found.source, new)) if found.path else found
        for found in listing.recordings
    ]
