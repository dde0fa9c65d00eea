"""`dataset.json`: the one file that says what a dataset holds. Replacing it is the commit."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lipdata.disk.locations import is_remote, located
from lipdata.errors import DatasetError, LipdataError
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


@dataclass(frozen=True)
class StoredFile:
    """A shard or the index. `count` is its samples or rows."""

    name: str
    count: int
    bytes: int
    sha256: str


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
    format: str = "webdataset"
    compressed: bool = False
    audio: bool = False
    """Clips may have sound, and a new source folder's is stored unless the user declines."""
    labels: list[str] = field(default_factory=list)
    """A label's position is its class number. Labels are only ever appended."""
    vocabulary: list[Word] = field(default_factory=list)
    """The words that sources may name. Empty accepts any."""
    spellings: dict[str, str] = field(default_factory=dict)
    """Other names that sources have been seen to use for a label."""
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
    """By source."""
    twin_of: str | None = None
    """The dataset whose landmarks, edits and splits this one follows, at another crop size."""
    folders: list[SourceFolder] = field(default_factory=list)
    index: StoredFile | None = None
    shard_folder: str = SHARDS_FOLDER
    shards: list[StoredFile] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    """The names in `splits/`, for readers at a web server that does not list folders."""
    version: int = FORMAT_VERSION
    """Of the format that it was read in."""

    def add_labels(self, labels: Iterable[str]) -> None:
        self.labels = list(dict.fromkeys([*self.labels, *labels]))

    def class_numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}

    def save(self, folder: Path) -> None:
        content = asdict(self)
        del content["version"]
        checksummed_json.write(folder / METADATA_FILE, content)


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
    """Of a shard that is finished but not committed."""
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
    version, fields = checksummed_json.read(path)
    try:
        return _parse(fields | {"version": version})
    except (ValueError, KeyError, TypeError, LipdataError) as error:
        raise checksummed_json.DamagedFileError(path) from error


def _parse(fields: dict[str, Any]) -> DatasetMetadata:
    fields["crop"] = CropSettings(**fields["crop"])
    fields["vocabulary"] = [Word(**word) for word in fields["vocabulary"]]
    fields["folders"] = [SourceFolder(**folder) for folder in fields["folders"]]
    fields["shards"] = [stored_file(shard, SHARD_NAME) for shard in fields["shards"]]
    fields["index"] = fields["index"] and stored_file(fields["index"], INDEX_NAME)
    fields["people"] = [Person(**person) for person in fields.get("people", ())]
    fields["pending"] = {key: PendingRun(**run) for key, run in fields.get("pending", {}).items()}
    metadata = DatasetMetadata(**fields)
    if metadata.format not in FORMATS or metadata.shard_folder not in SHARD_FOLDERS:
        raise ValueError("unknown format or folder of shards")
    return metadata


def stored_file(fields: dict[str, Any], name_rule: re.Pattern[str]) -> StoredFile:
    """A name that fits the rule cannot lead outside the dataset's folder."""
    if not name_rule.fullmatch(fields["name"]):
        raise ValueError(f"{fields['name']} is not the name of a file of a dataset")
    return StoredFile(**fields)
