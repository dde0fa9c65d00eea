"""`splits/`: a Parquet file for each named split, and a note of which one is current.

These files hold clip ids and no names or paths, so erasing a speaker need not touch them.
"""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lipdata.disk.files import replacing, write_json
from lipdata.errors import DatasetError

SPLITS_FOLDER = "splits"
DECLARED = "declared"
"""The name of the split that the source itself gave."""
SIDES = ("train", "val", "test")
WAYS = ("speaker", "clip", "span")
MAX_FOLDS = 1000
NAME = re.compile(r"[^\W_][\w-]{0,63}")
SCHEMA = pa.schema({"id": pa.string(), "part": pa.string(), "group": pa.int32()})
"""`part` is a side, a fold's number, or null for a clip that is left out on purpose.
Clips of one `group` count as one speaker's."""

_VERSION_KEY, _VERSION = "lipdata_split", 1
_CURRENT_FILE = "current.json"
_DAMAGE = (OSError, ValueError, KeyError, TypeError, pa.ArrowException)


@dataclass(frozen=True)
class Provenance:
    """How a split came about."""

    scheme: str
    """`ratios`, `folds`, `leave_one_out`, `imported` or `declared`."""
    by: str = "speaker"
    """What it keeps whole: each `speaker`, each `clip` with its recording, or each `span`."""
    ratios: tuple[float, ...] = ()
    folds: int = 0
    seed: int = 0
    frozen: bool = False

    def __str__(self) -> str:
        seeded = f" by {self.by}, seed {self.seed}"
        words = {
            "ratios": ":".join(f"{ratio:g}" for ratio in self.ratios) + seeded,
            "folds": f"{self.folds} folds{seeded}",
            "leave_one_out": "leave one speaker out",
            DECLARED: "the source's own",
        }
        return words.get(self.scheme, self.scheme) + (", frozen" if self.frozen else "")


class SplitFile:
    """A split as it was when read. `table` is decoded at first use."""

    def __init__(self, dataset: Path, name: str) -> None:
        self.name = name
        self._path = dataset / SPLITS_FOLDER / f"{name}.parquet"
        self._data = self._path.read_bytes()

    @cached_property
    def provenance(self) -> Provenance:
        try:
            stored = json.loads(pq.read_schema(pa.BufferReader(self._data)).metadata[b"lipdata"])
            if stored[_VERSION_KEY] > _VERSION:
                raise DatasetError(f"{self._path} is from a newer lipdata. Upgrade lipdata.")
            stored["ratios"] = tuple(stored["ratios"])
            return Provenance(**{field.name: stored[field.name] for field in fields(Provenance)})
        except _DAMAGE as error:
            raise self._damaged() from error

    @cached_property
    def table(self) -> pa.Table:
        try:
            file = pq.ParquetFile(pa.BufferReader(self._data), page_checksum_verification=True)
            return file.read(SCHEMA.names, use_threads=False).cast(SCHEMA)
        except _DAMAGE as error:
            raise self._damaged() from error

    @property
    def names(self) -> list[str]:
        """What it can be opened as: itself, or each of its folds."""
        folds = range(1, self.provenance.folds + 1)
        return [f"{self.name}.{fold}" for fold in folds] or [self.name]

    def rows_for(self, ids: pa.ChunkedArray) -> pa.Table:
        """A row for each id, all null where the split does not list it."""
        return self.table.take(pc.index_in(ids, self.table["id"]))

    def _damaged(self) -> DatasetError:
        return DatasetError(
            f"{self._path} is damaged. Restore it from a copy, or delete it and split again."
        )


class SplitChoice:
    """The split that a name stands for. None stands for the dataset's current one."""

    def __init__(self, dataset: Path, name: str | None) -> None:
        self._asked = name or current_name(dataset)
        stem, dot, fold = self._asked.partition(".")
        self.file = SplitFile(dataset, stem) if stem in stored_names(dataset) else None
        exists = self.file and (not dot or self._asked in self.file.names)
        if not exists and self._asked != DECLARED:
            known = ", ".join([DECLARED, *openable_names(dataset)])
            raise DatasetError(f"{dataset} has no split named {self._asked!r}. It has: {known}.")
        self.stem, self._fold = stem, fold or "1"

    @property
    def name(self) -> str:
        has_folds = self.file and self.file.provenance.folds
        return f"{self.stem}.{self._fold}" if has_folds else self.stem

    def sides(
        self, ids: Callable[[], pa.ChunkedArray], in_shards: pa.ChunkedArray
    ) -> pa.ChunkedArray:
        """The side of each clip, given the one that its shard records."""
        if self.file is None:
            return _completed(in_shards)
        rows = self.file.rows_for(ids())
        if self.stem == DECLARED:  # a copy whose shards are cut by another split
            return _completed(pc.if_else(rows["id"].is_valid(), rows["part"], in_shards))
        if self.file.provenance.folds:
            return pc.if_else(pc.equal(rows["part"], self._fold), "test", "train")
        return rows["part"]


def _completed(declared: pa.ChunkedArray) -> pa.ChunkedArray:
    """A source that marks only the clips it holds out means the rest for training."""
    marked = set(declared.unique().drop_null().to_pylist())
    return declared.fill_null("train") if marked and marked <= {"val", "test"} else declared


def stored_names(dataset: Path) -> list[str]:
    paths = (dataset / SPLITS_FOLDER).glob("*.parquet")
    return sorted(path.stem for path in paths if NAME.fullmatch(path.stem))


def frozen_ids(dataset: Path) -> set[str]:
    """The clips that have a side in some frozen split."""
    files = (SplitFile(dataset, name) for name in stored_names(dataset))
    tables = (
        file.table.drop_columns("group").drop_null() for file in files if file.provenance.frozen
    )
    return {clip for table in tables for clip in table["id"].to_pylist()}


def openable_names(dataset: Path) -> list[str]:
    """Of the made and imported splits."""
    files = (SplitFile(dataset, name) for name in stored_names(dataset) if name != DECLARED)
    return [name for file in files for name in file.names]


def current_name(dataset: Path) -> str:
    """Deleting the current split's file makes the declared one current again."""
    path = dataset / SPLITS_FOLDER / _CURRENT_FILE
    if not path.exists():
        return DECLARED
    try:
        name = str(json.loads(path.read_bytes())["current"])
    except _DAMAGE as error:
        raise DatasetError(
            f"{path} is damaged. Delete it, then run `lipdata split {dataset} --use NAME`."
        ) from error
    return name if name.partition(".")[0] in stored_names(dataset) else DECLARED


def make_current(dataset: Path, name: str) -> None:
    """For the holder of the dataset's `Writer`, as is `write_split`."""
    (dataset / SPLITS_FOLDER).mkdir(exist_ok=True)
    write_json(dataset / SPLITS_FOLDER / _CURRENT_FILE, {_VERSION_KEY: _VERSION, "current": name})


def write_split(dataset: Path, name: str, provenance: Provenance, table: pa.Table) -> None:
    notes = {"lipdata": json.dumps({_VERSION_KEY: _VERSION, **asdict(provenance)})}
    table = table.select(SCHEMA.names).cast(SCHEMA).sort_by("id").replace_schema_metadata(notes)
    (dataset / SPLITS_FOLDER).mkdir(exist_ok=True)
    with replacing(dataset / SPLITS_FOLDER / f"{name}.parquet") as scratch:
        pq.write_table(table, scratch, compression="zstd", write_page_checksum=True)
