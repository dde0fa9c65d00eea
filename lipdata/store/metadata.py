"""`dataset.json`: the one file that says what a dataset holds. Replacing it is the commit."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from lipdata.errors import DatasetError, LipdataError
from lipdata.settings import FORMATS, CropSettings
from lipdata.store import checksummed_json
from lipdata.store.words import Word

FORMAT_VERSION = checksummed_json.FORMAT_VERSION
METADATA_FILE = "dataset.json"
SHARDS_FOLDER = "shards"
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


@dataclass
class DatasetMetadata:
    crop: CropSettings
    format: str = "webdataset"
    compressed: bool = False
    labels: list[str] = field(default_factory=list)
    """A label's position is its class number. Labels are only ever appended."""
    vocabulary: list[Word] = field(default_factory=list)
    """The words that sources may name. Empty accepts any."""
    fingerprint: str = ""
    commit: int = 0
    copy_of: str | None = None
    """Identifies the `convert` or `merge` that made it, so that the same one can resume."""
    unfinished: bool = False
    """That `convert` or `merge` has not completed."""
    folders: list[SourceFolder] = field(default_factory=list)
    index: StoredFile | None = None
    shards: list[StoredFile] = field(default_factory=list)

    def add_labels(self, labels: Iterable[str]) -> None:
        self.labels = list(dict.fromkeys([*self.labels, *labels]))

    def class_numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}

    def save(self, folder: Path) -> None:
        checksummed_json.write(folder / METADATA_FILE, asdict(self))


def is_dataset(folder: Path) -> bool:
    return (folder / METADATA_FILE).is_file()


def read_metadata(folder: Path) -> DatasetMetadata:
    path = folder / METADATA_FILE
    if not checksummed_json.was_written(path):
        raise DatasetError(
            f"{folder} is not a dataset: it has no {METADATA_FILE}. "
            "Check the order of the arguments, or make one with `lipdata prepare SOURCE DATASET`."
        )
    fields = checksummed_json.read(path)
    try:
        return _parse(fields)
    except (ValueError, KeyError, TypeError, LipdataError) as error:
        raise checksummed_json.DamagedFileError(path) from error


def _parse(fields: dict[str, Any]) -> DatasetMetadata:
    fields["crop"] = CropSettings(**fields["crop"])
    fields["vocabulary"] = [Word(**word) for word in fields["vocabulary"]]
    fields["folders"] = [SourceFolder(**folder) for folder in fields["folders"]]
    fields["shards"] = [stored_file(shard, SHARD_NAME) for shard in fields["shards"]]
    fields["index"] = fields["index"] and stored_file(fields["index"], INDEX_NAME)
    if fields["format"] not in FORMATS:
        raise ValueError(f"unknown format {fields['format']}")
    return DatasetMetadata(**fields)


def stored_file(fields: dict[str, Any], name_rule: re.Pattern[str]) -> StoredFile:
    """A name that fits the rule cannot lead outside the dataset's folder."""
    if not name_rule.fullmatch(fields["name"]):
        raise ValueError(f"{fields['name']} is not the name of a file of a dataset")
    return StoredFile(**fields)
