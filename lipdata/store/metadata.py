"""`dataset.json`: the one file that says what a dataset holds. Replacing it is the commit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from lipdata.disk.locations import is_remote, located
from lipdata.errors import DatasetError
from lipdata.settings import FORMATS, CropSettings
from lipdata.speakers.roster import Person
from lipdata.store import checksummed_json
from lipdata.store.reviews import SET_ASIDE
from lipdata.store.tombstones import content_digest
from lipdata.store.words import Word

FORMAT_VERSION = checksummed_json.FORMAT_VERSION
METADATA_FILE = "dataset.json"
SHARDS_FOLDER = "shards"
MIXED_FOLDER = "mixed-shards"
"""Takes the place of `shards` while their sides are not those of the current split."""
SHARD_FOLDERS = (SHARDS_FOLDER, MIXED_FOLDER)
WORK_FOLDER = ".work"
"""Writers' leases and uncommitted shards. Readers never look in it."""
SHARD_NAME = re.compile(r"[a-z0-9_-]+-[0-9a-f]{8}\.(tar|h5)")
INDEX_NAME = re.compile(r"index-\d+\.parquet")


def _matching(*patterns: str) -> Meta:
    return Meta(pattern=f"^({'|'.join(patterns)})\\Z")


@dataclass(frozen=True)
class StoredFile:
    """A shard. `count` is its samples. A name that fits cannot lead out of the dataset's folder."""

    name: Annotated[str, _matching(SHARD_NAME.pattern)]
    count: int
    bytes: int
    sha256: str


@dataclass(frozen=True)
class IndexFile(StoredFile):
    """`count` is its rows."""

    name: Annotated[str, _matching(INDEX_NAME.pattern)]


@dataclass
class SourceFolder:
    """A folder that was prepared. `path` is only a hint: the folder may have moved."""

    path: str
    key: int
    """Goes into its clips' ids. Unlike its position in the list, a `merge` keeps it."""
    corpus: str | None = None
    """The public corpus that it was recognised as, such as `lrw`."""
    readings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The options of each source that was prepared from it, by a digest of its path from it."""
    path_digest: str | None = None
    """Stands in for `path` once all of its takes are erased, since a path may name a person."""
    audio: bool = False
    """`prepare` stores the sound of its clips."""
    last_changed: dict[str, int] = field(default_factory=dict)
    """By the keys of `readings`, the latest inode change time that `prepare` saw in a source."""

    def is_at(self, path: str) -> bool:
        return self.path == path or self.path_digest == content_digest(path)

    def forget_path(self) -> None:
        if self.path:
            self.path, self.path_digest = "", content_digest(self.path)


@dataclass
class PendingRun:
    """A `prepare` that has begun and not finished."""

    folder: int
    tasks: int
    waiting: list[int]
    """The tasks that still have work."""


@dataclass
class DatasetMetadata:
    crop: CropSettings
    format: Annotated[str, _matching(*FORMATS)] = "webdataset"
    compressed: bool = False
    audio: bool = False
    """Clips may have sound, and a new source folder's is stored unless the user declines."""
    labels: list[str] = field(default_factory=list)
    """A label's position is its class number."""
    vocabulary: list[Word] = field(default_factory=list)
    """The words that sources may name. Empty accepts any."""
    spellings: dict[str, str] = field(default_factory=dict)
    """Other names that sources have been seen to use for a label."""
    partly_renamed: dict[str, str] = field(default_factory=dict)
    """The new names of words that one source folder has renamed and another has not yet."""
    people: list[Person] = field(default_factory=list)
    """The roster."""
    fingerprint: str = ""
    clips_fingerprint: str = ""
    """The fingerprint without the splits that were made or imported."""
    commit: int = 0
    copy_of: str | None = None
    """Identifies the `convert` or `merge` that made it, so that the same one can resume."""
    unfinished: bool = False
    """That `convert` or `merge` has not completed."""
    pending: dict[str, PendingRun] = field(default_factory=dict)
    """The unfinished runs of `prepare`, by source."""
    decided_at: float | None = None
    """When a reviewer last made a decision that the shards do not show yet."""
    twin_of: str | None = None
    """The dataset whose landmarks, edits and splits this one follows, at another crop size."""
    folders: list[SourceFolder] = field(default_factory=list)
    index: IndexFile | None = None
    shard_folder: Annotated[str, _matching(*SHARD_FOLDERS)] = SHARDS_FOLDER
    shards: list[StoredFile] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    """The names in `splits/`, for readers at a web server that does not list folders."""
    version: int = FORMAT_VERSION
    """The format version of the file that it was read from."""

    def add_labels(self, labels: Iterable[str]) -> None:
        self.labels = list(dict.fromkeys([*self.labels, *labels]))

    def class_numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}

    def save(self, folder: Path) -> None:
        checksummed_json.write(folder / METADATA_FILE, self)


def shard_folder(dataset: Path, metadata: DatasetMetadata) -> Path:
    """The folder is renamed just before the commit that says so, and a kill may come between."""
    if is_remote(dataset):  # Servers have no sure way to say that a folder exists.
        return dataset / metadata.shard_folder
    places = (dataset / name for name in (metadata.shard_folder, *SHARD_FOLDERS))
    return next(filter(Path.exists, places), dataset / metadata.shard_folder)


def shard_path(dataset: Path, metadata: DatasetMetadata, name: str) -> Path:
    return shard_folder(dataset, metadata) / shard_place(name)


def shard_place(name: str) -> str:
    """Clips that are set aside lie one folder down, where stock readers do not look."""
    return f"{SET_ASIDE}/{name}" if name.startswith(f"{SET_ASIDE}-") else name


def waiting_path(dataset: Path, name: str) -> Path:
    """Where a shard lies that is finished but not committed."""
    return dataset / WORK_FOLDER / name


def is_dataset(folder: Path) -> bool:
    return (folder / METADATA_FILE).is_file()


def read_metadata(folder: Path) -> DatasetMetadata:
    path = located(folder) / METADATA_FILE
    if not checksummed_json.was_written(path):
        raise DatasetError(
            f"{folder} is not a dataset: it has no {METADATA_FILE}. "
            "Check the order of the arguments, or make one with `lipdata prepare SOURCE DATASET`."
        )
    return checksummed_json.read_as(path, DatasetMetadata)
