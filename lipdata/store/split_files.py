"""`splits/`: a Parquet file for each named split, and a note of which one is current.

These files hold clip ids and no names or paths, so erasing a speaker need not touch them.
"""

import hashlib
import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Final, Literal

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from lipdata.disk.files import replacing, write_json
from lipdata.disk.locations import is_remote
from lipdata.errors import DatasetError, quoted
from lipdata.store.checksummed_json import intact_copy
from lipdata.store.metadata import METADATA_FILE, read_metadata
from lipdata.store.reviews import SET_ASIDE

SPLITS_FOLDER = "splits"
DECLARED: Final = "declared"
"""The name of the split that the source itself gave."""
CORRECTED: Final = "corrected"
"""The name and scheme of a split that follows the source's, but gives each person one side."""
SIDES = ("train", "val", "test")
Way = Literal["speaker", "clip", "span"]
Scheme = Literal["ratios", "folds", "leave_one_out", "imported", "declared", "corrected"]
MAX_FOLDS = 1000
NAME = re.compile(r"[^\W_][\w-]{0,63}")
SCHEMA = pa.schema({"id": pa.string(), "part": pa.string(), "group": pa.int32()})
"""`part` is a side, a fold's number, or null for a clip that is left out on purpose.
Clips of one `group` count as one speaker's."""

_VERSION_KEY, _VERSION = "lipdata_split", 1
_CURRENT_FILE = "current.json"
_USUAL_NAMES = ("default", "folds", "loso", "imported")
_DAMAGE = (OSError, ValueError, KeyError, TypeError, msgspec.MsgspecError, pa.ArrowException)


@dataclass(frozen=True)
class Provenance:
    """How a split came about."""

    scheme: Scheme
    by: Way = "speaker"
    """What it keeps whole: each `speaker`, each `clip` with its recording, or each `span`."""
    ratios: tuple[Annotated[float, msgspec.Meta(gt=0)], ...] = ()
    folds: Annotated[int, msgspec.Meta(ge=0)] = 0
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    frozen: bool = False
    balance: str | None = None
    """A roster attribute that each part gets its share of."""

    @property
    def is_given(self) -> bool:
        """Whether a table or the source gave the sides, so that lipdata has no rule for others."""
        return self.scheme in ("imported", DECLARED, CORRECTED)

    def __str__(self) -> str:
        seeded = f" by {self.by}, seed {self.seed}"
        seeded += f", balancing {self.balance}" if self.balance else ""
        words = {
            "ratios": ":".join(f"{ratio:g}" for ratio in self.ratios) + seeded,
            "folds": f"{self.folds} folds{seeded}",
            "leave_one_out": "leave one speaker out",
            DECLARED: "the source's own",
            CORRECTED: "the source's own, with each person on one side",
        }
        return words.get(self.scheme, self.scheme) + (", frozen" if self.frozen else "")


class SplitFile:
    """A split as it was when read. `table` is decoded at first use."""

    def __init__(self, dataset: Path, name: str) -> None:
        self.name, self._dataset = name, dataset
        self._path = split_path(dataset, name)
        self._data = self._path.read_bytes()

    @cached_property
    def provenance(self) -> Provenance:
        try:
            stored = json.loads(pq.read_schema(pa.BufferReader(self._data)).metadata[b"lipdata"])
            if stored[_VERSION_KEY] > _VERSION:
                raise DatasetError(f"{self._path} is from a newer lipdata. Upgrade lipdata.")
            return msgspec.convert(stored, Provenance)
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
        """The names under which it can be opened: its own, or one for each fold."""
        folds = range(1, self.provenance.folds + 1)
        return [f"{self.name}.{fold}" for fold in folds] or [self.name]

    def rows_for(self, ids: pa.ChunkedArray) -> pa.Table:
        """A row for each id, all null where the split does not list it."""
        return self.table.take(pc.index_in(ids, self.table["id"]))

    def _damaged(self) -> DatasetError:
        return DatasetError(
            f"{self._path} is damaged. Restore it from a copy, or run "
            f"`lipdata split {quoted(self._dataset)} --drop {quoted(self.name)}` and split again."
        )


class SplitChoice:
    """The split that a name stands for. None stands for the dataset's current one."""

    def __init__(self, dataset: Path, name: str | None) -> None:
        if name is None and (missing := missing_current(dataset)):
            raise DatasetError(
                f"{split_path(dataset, missing)}: {missing_remedy(dataset, missing)}"
            )
        self._asked = name or current_name(dataset)
        stem, dot, fold = self._asked.partition(".")
        is_stored = stem != DECLARED and stem in stored_names(dataset, stem)
        self.file = SplitFile(dataset, stem) if is_stored else None
        exists = self.file and (not dot or self._asked in self.file.names)
        if not exists and self._asked != DECLARED:
            known = ", ".join([DECLARED, *openable_names(dataset)])
            raise DatasetError(f"{dataset} has no split named {self._asked!r}. It has: {known}.")
        self.stem, self._fold = stem, fold or "1"

    @property
    def name(self) -> str:
        has_folds = self.file and self.file.provenance.folds
        return f"{self.stem}.{self._fold}" if has_folds else self.stem

    def sides(self, read: Callable[[str], pa.ChunkedArray]) -> pa.ChunkedArray:
        """The side of each take. `read` gives a column of the index."""
        sides, verdicts = self._sides(read), read("review")
        if verdicts.null_count == len(verdicts):
            return sides
        return pc.if_else(pc.equal(verdicts, SET_ASIDE).fill_null(False), SET_ASIDE, sides)

    def _sides(self, read: Callable[[str], pa.ChunkedArray]) -> pa.ChunkedArray:
        if self.file is None:
            return _completed(read("declared"))
        rows = self.file.rows_for(read("id"))
        if self.file.provenance.folds:
            return pc.if_else(pc.equal(rows["part"], self._fold), "test", "train")
        return rows["part"]


def _completed(declared: pa.ChunkedArray) -> pa.ChunkedArray:
    """A source that marks only the clips it holds out means the rest for training."""
    marked = set(declared.unique().drop_null().to_pylist())
    return declared.fill_null("train") if marked and marked <= {"val", "test"} else declared


def split_path(dataset: Path, name: str) -> Path:
    return dataset / SPLITS_FOLDER / f"{name}.parquet"


def stored_names(dataset: Path, *likely: str) -> list[str]:
    """The names of the splits that have a file.

    If a server lists no files, the names in `dataset.json` are tried. Format 1 has none there, so
    the current split, the usual names and those that are `likely` are tried instead.
    """
    names = {path.stem for path in (dataset / SPLITS_FOLDER).glob("*.parquet")}
    if not names and is_remote(dataset):
        described = read_metadata(intact_copy(dataset / METADATA_FILE).parent).splits
        guesses = (name.partition(".")[0] for name in (current_name(dataset), *likely))
        tried = filter(NAME.fullmatch, {*(described or _USUAL_NAMES), *guesses} - {DECLARED})
        names = {name for name in tried if split_path(dataset, name).exists()}
    return sorted(filter(NAME.fullmatch, names - {DECLARED}))


def unused_name(name: str, taken: Collection[str]) -> str:
    """`name`, or else the first of `name-2`, `name-3`, ... that is free, whatever its case."""
    names = chain([name], (f"{name[:60]}-{number}" for number in count(2)))
    return next(free for free in names if free.casefold() not in map(str.casefold, taken))


def stored_splits(dataset: Path, *likely: str) -> list[SplitFile]:
    return [SplitFile(dataset, name) for name in stored_names(dataset, *likely)]


def fingerprint(dataset: Path, clips_fingerprint: str) -> str:
    """A fingerprint of the clips and of every split. Which split is current does not count."""
    if not (files := stored_splits(dataset)):
        return clips_fingerprint
    digest = hashlib.sha256(clips_fingerprint.encode())
    for file in files:
        with suppress(DatasetError):  # `verify` reports a damaged one.
            text = pa.BufferOutputStream()
            pyarrow.csv.write_csv(file.table.select(["id", "part"]).drop_null(), text)
            digest.update(text.getvalue())
    return digest.hexdigest()[:16]


def frozen_ids(dataset: Path) -> set[str]:
    """The clips that have a side in some frozen split."""
    files = stored_splits(dataset)
    tables = (
        file.table.drop_columns("group").drop_null() for file in files if file.provenance.frozen
    )
    return {clip for table in tables for clip in table["id"].to_pylist()}


def openable_names(dataset: Path, *likely: str) -> list[str]:
    return [name for file in stored_splits(dataset, *likely) for name in file.names]


def has_current(dataset: Path) -> bool:
    """Whether a current split has ever been chosen."""
    return (dataset / SPLITS_FOLDER / _CURRENT_FILE).exists()


def current_name(dataset: Path) -> str:
    path = dataset / SPLITS_FOLDER / _CURRENT_FILE
    if not has_current(dataset):
        return DECLARED
    try:
        return msgspec.convert(json.loads(path.read_bytes())["current"], str)
    except _DAMAGE as error:
        raise DatasetError(
            f"{path} is damaged. Delete it, then run `lipdata split {quoted(dataset)} --use NAME`."
        ) from error


def missing_current(dataset: Path) -> str | None:
    """The name of the current split, if its file is gone."""
    stem = current_name(dataset).partition(".")[0]
    return None if stem == DECLARED or stem in stored_names(dataset) else stem


def missing_remedy(dataset: Path, name: str) -> str:
    return (
        "It is the current split, and is missing. Restore it from a copy, or run "
        f"`lipdata split {quoted(dataset)} --drop {quoted(name)}`."
    )


def make_current(dataset: Path, name: str) -> None:
    """The caller must hold the dataset's `Writer`, as for `write_split`."""
    (dataset / SPLITS_FOLDER).mkdir(exist_ok=True)
    write_json(dataset / SPLITS_FOLDER / _CURRENT_FILE, {_VERSION_KEY: _VERSION, "current": name})


def write_split(dataset: Path, name: str, provenance: Provenance, table: pa.Table) -> None:
    notes = {"lipdata": json.dumps({_VERSION_KEY: _VERSION, **asdict(provenance)})}
    table = table.select(SCHEMA.names).cast(SCHEMA).sort_by("id").replace_schema_metadata(notes)
    (dataset / SPLITS_FOLDER).mkdir(exist_ok=True)
    with replacing(split_path(dataset, name)) as scratch:
        pq.write_table(table, scratch, compression="zstd", write_page_checksum=True)
