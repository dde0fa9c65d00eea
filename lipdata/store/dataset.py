"""Reading a dataset.

data = lipdata.open("dataset")
for clip in data.split("train"):
    clip.frames, clip.label
"""

import copy
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lipdata.arrays import Mask, Pixels
from lipdata.clip import Audio, Clip, Rejection
from lipdata.disk.locations import located
from lipdata.errors import DatasetError
from lipdata.speakers.roster import Roster
from lipdata.store.clip_reader import ClipReader
from lipdata.store.columns import IndexColumns, Numbers
from lipdata.store.index import (
    CONTENT_COLUMNS,
    FINGERPRINTED,
    IS_STORED,
    REJECTION,
    fingerprint,
    rejections,
    tuples,
)
from lipdata.store.index_file import HELD_COLUMNS, read_snapshot
from lipdata.store.remedies import repair_remedy
from lipdata.store.reviews import SET_ASIDE
from lipdata.store.samples import Record, Sample, footprint
from lipdata.store.split_files import DECLARED, SplitChoice, openable_names
from lipdata.store.status import Problem, is_under_review, left_over, missing_split, unfinished_work

logger = logging.getLogger(__name__)


class Dataset(Sequence[Clip]):
    """The clips as they were when it was opened. It holds no file open, so it can be pickled
    and shared between threads and processes."""

    def __init__(
        self, folder: str | Path, split_name: str | None = None, warn: bool = True
    ) -> None:
        """`warn` logs what is incomplete or left over. Commands that are mending it pass False."""
        self.path = located(folder).absolute()
        self.metadata, self._index = read_snapshot(self.path)
        self.crop = self.metadata.crop
        self.labels = self.metadata.labels
        """By class number."""
        self.fingerprint = self.metadata.fingerprint
        self._class_numbers = self.metadata.class_numbers()
        self._columns = IndexColumns(self._index, SplitChoice(self.path, split_name))
        if not {*self._columns.texts("shard")[1][:-1]} <= {
            shard.name for shard in self.metadata.shards
        }:
            raise DatasetError(
                f"The index of {self.path} names shards that are not the dataset's. "
                f"{repair_remedy(self.path)}"
            )
        self._stored = self._columns.is_stored
        codes, verdicts = self._columns.texts("review")
        is_aside = np.array([verdict == SET_ASIDE for verdict in verdicts])[codes]
        self._rows = np.flatnonzero(self._stored & ~is_aside)
        self._reader = ClipReader(self.path, self.metadata, self._columns)
        if warn and (problems := self.problems):
            logger.warning(
                "%s is incomplete:%s", self.path, "".join(f"\n  {p}" for p in problems[:5])
            )

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, position: int) -> Clip: ...
    @overload
    def __getitem__(self, position: slice) -> "Dataset": ...
    def __getitem__(self, position: int | slice) -> "Clip | Dataset":
        if isinstance(position, slice):
            return self.take(np.arange(len(self))[position])
        return self.sample(position).clip()

    def __iter__(self) -> Iterator[Clip]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return f"<Dataset {self.path}: {len(self)} clips, {self.crop}>"

    @property
    def problems(self) -> list[Problem]:
        """What is incomplete or left over. `lipdata.verify` also reads the shards."""
        found = [*unfinished_work(self.path, self.metadata), *missing_split(self.path)]
        if is_under_review(self.metadata):
            return found
        found += left_over(self.path, self.metadata)
        is_erasing = self._stored.sum() != sum(shard.count for shard in self.metadata.shards)
        if is_erasing or (self.metadata.version > 1 and self._columns.corrections):
            detail = f"Some still hold erased or outdated clips. {repair_remedy(self.path)}"
            found.append(Problem("stale_shard", self.metadata.shard_folder, detail))
        return found

    @property
    def roster(self) -> Roster:
        """The people, with their aliases and attributes. Changing it changes nothing stored."""
        roster = Roster(copy.deepcopy(self.metadata.people))
        roster.enrol_all(filter(None, self._columns.texts("speaker")[1]))
        return roster

    def take(self, positions: Sequence[int] | Numbers) -> "Dataset":
        """The clips at these positions, in this order."""
        part = copy.copy(self)
        part._rows = self._rows[np.asarray(positions, np.intp)]
        return part

    def with_set_aside(self) -> "Dataset":
        """All of the dataset's clips, and also those whose side is `set_aside`."""
        whole = copy.copy(self)
        whole._rows = np.flatnonzero(self._stored)
        return whole

    def using(self, split_name: str | None) -> "Dataset":
        """The same clips under another of `split_names`. None is the dataset's current split."""
        other = copy.copy(self)
        other._columns = IndexColumns(self._index, SplitChoice(self.path, split_name))
        return other

    @property
    def split_choice(self) -> SplitChoice:
        return self._columns.choice

    @property
    def split_name(self) -> str | None:
        """The split in use; None if none was made and the source declared none."""
        name = self.split_choice.name
        is_blank = name == DECLARED and {*self._columns.texts("split")[1]} <= {None, SET_ASIDE}
        return None if is_blank else name

    @property
    def split_names(self) -> list[str]:
        declared = [DECLARED] if self.using(DECLARED).split_name else []
        return declared + openable_names(self.path)

    @property
    def splits(self) -> list[str]:
        """The sides that hold clips, of `train`, `val` and `test`."""
        codes, names = self._columns.texts("split")
        return sorted(filter(None, (names[code] for code in np.unique(codes[self._rows]))))

    def split(self, name: str) -> "Dataset":
        if name not in self.splits:
            known = f"its splits are {', '.join(self.splits)}" if self.splits else "it has none"
            raise DatasetError(f"{self.path} has no split called {name!r}; {known}.")
        codes, names = self._columns.texts("split")
        return self.take(np.flatnonzero(codes[self._rows] == names.index(name)))

    def table(self, *columns: str) -> pa.Table:
        """Columns of the index, with a row for each clip. No shard is read."""
        table = self._index.read([name for name in columns if name != "motion"] or ["id"])
        if "split" in columns:
            table = table.set_column(
                table.column_names.index("split"), "split", self._columns.sides
            )
        if "motion" in columns:
            table = table.append_column("motion", self._motion()).select(list(columns))
        return table.take(self._rows)

    def _motion(self) -> pa.ChunkedArray:
        """Read from the disk when asked for. A later index serves too, as clips do not change."""
        metadata, index = read_snapshot(self.path, ("id", "motion"))
        ids, motion = index.read(["id", "motion"]).columns
        if metadata.index == self.metadata.index:
            return motion
        return motion.take(pc.index_in(self._columns.ids, ids))

    def column(self, name: str) -> list[Any]:
        return self.table(name)[0].to_pylist()

    def footprints(self) -> list[str]:
        """For each clip, a mark of its source's content and span; the same in any dataset."""
        return [
            footprint(*material)
            for material in tuples(self.table(*CONTENT_COLUMNS), CONTENT_COLUMNS)
        ]

    def digest(self) -> str:
        """A fingerprint of just these clips, with their sides in the split in use."""
        columns = (name if name != "declared" else "split" for name in FINGERPRINTED)
        return fingerprint(self.table(*columns).rename_columns(FINGERPRINTED), self.crop)

    @property
    def rejected(self) -> list[Rejection]:
        """The whole dataset's inputs that gave no clip."""
        return rejections(self._index.read(REJECTION))

    def rejected_rows(self) -> list[Record]:
        """The same, as rows of the index."""
        parts = self._index.batches(HELD_COLUMNS)
        return [row for part in parts for row in part.filter(~IS_STORED).to_pylist()]

    def frames(self, position: int) -> Pixels:
        """One clip's frames alone, in a single read. This is what training calls."""
        return self._reader.frames(self._rows.item(position))

    @property
    def has_audio(self) -> Mask:
        """For each clip, whether its sound is stored. No shard is read."""
        return self._columns.numbers("audio_bytes")[self._rows] > 0

    def audio(self, position: int) -> Audio | None:
        """One clip's sound alone, in a single read."""
        return self._reader.audio(self._rows.item(position))

    def sample(self, position: int, packed: bool = False) -> Sample:
        """A clip in its stored form, checked, with the label, speaker and side of its index row.

        `packed` is for copying from a shard that has been checked: see `Sample.from_parts`.
        """
        row = self._rows.item(position)
        sample = self._reader.sample(row, packed)
        names = {name: self._columns.text(name, row) for name in ("label", "speaker", "split")}
        number = self._class_numbers[names["label"] or ""]
        corrected = self._columns.corrections.get(row, {})
        return sample.with_fields(**names, **corrected, class_number=number)

    @contextmanager
    def copied_to(self, folder: str | Path | None) -> Iterator["Dataset"]:
        """The same clips, read from copies of their shards in `folder`. None copies nothing.

        Processes that name the same folder share the copies, and the last to leave deletes them.
        """
        if folder is None:
            yield self
            return
        from lipdata.store.local_copies import copied_shards  # Its locks load psutil.

        codes, shards = self._columns.texts("shard")
        needed = {shards[code] or "" for code in np.unique(codes[self._rows])}
        with copied_shards(self.path, self.metadata, needed, folder) as copies:
            near = copy.copy(self)
            near._reader = copy.copy(self._reader)
            near._reader.copies = str(copies)
            yield near


def open(dataset: str | Path, split_name: str | None = None) -> Dataset:
    """Open a dataset folder or URL for reading, under its current split or the one named."""
    return Dataset(dataset, split_name)
