"""A split as numbers: the part that each clip of a dataset is in."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lipdata.arrays import Mask
from lipdata.errors import quoted
from lipdata.splits.clips import NONE, Clips
from lipdata.store.columns import Numbers
from lipdata.store.split_files import DECLARED, SCHEMA, SIDES, Provenance, SplitFile


@dataclass
class Assignment:
    provenance: Provenance
    parts: Numbers
    """Positions in `names`, or `NONE`."""
    groups: Numbers
    """Speaker groups that the user gave, or `NONE`."""
    listed: Mask
    """The clips that the split's file knows of, with a part or without."""
    absent: pa.Table
    """The file's rows for clips that the dataset does not hold."""
    name: str = DECLARED
    sides: tuple[str, ...] = SIDES
    """A manifest may name more than the usual three."""

    @classmethod
    def blank(cls, provenance: Provenance, count: int) -> "Assignment":
        parts, groups = np.full((2, count), NONE)
        return cls(provenance, parts, groups, np.zeros(count, bool), SCHEMA.empty_table())

    @classmethod
    def read(cls, file: SplitFile, clips: Clips) -> "Assignment":
        ids = clips.column("id")
        rows = file.rows_for(ids)
        sides = _folds(file.provenance) or _sides(rows["part"])
        return cls(
            file.provenance,
            _positions(rows["part"], sides),
            rows["group"].fill_null(NONE).to_numpy().astype(np.int64),
            rows["id"].is_valid().to_numpy(),
            file.table.filter(pc.invert(pc.is_in(file.table["id"], ids))),
            file.name,
            sides,
        )

    @classmethod
    def in_use(cls, clips: Clips) -> "Assignment":
        """The split that the dataset is open under; for a fold, the set of all its folds."""
        choice = clips.datasets[0].split_choice
        if choice.file:
            return cls.read(choice.file, clips)
        declared = cls.blank(Provenance(DECLARED), len(clips))
        column = clips.read("split")
        declared.sides = _sides(column)
        declared.parts = _positions(column, declared.sides)
        return declared

    @property
    def names(self) -> list[str]:
        """The parts' names, as messages give them."""
        return [f"fold {number}" for number in _folds(self.provenance)] or list(self.sides)

    @property
    def is_fixed(self) -> bool:
        """Whether lipdata neither moves its clips nor chooses sides for new speakers."""
        return self.provenance.frozen or self.provenance.is_given

    def remedy(self, dataset: Path) -> str:
        """The sentence that tells the user how to fix a leak."""
        command = f"lipdata split {quoted(dataset)} --name"
        if self.is_fixed:
            return f"Make a split that does not leak with `{command} NEW`."
        return f"Run `{command} {quoted(self.name)}`, which moves them to one side."

    def is_official(self, clips: Clips) -> bool:
        """Whether it is a public corpus's own split, on which published scores were measured."""
        if self.provenance.scheme != DECLARED:
            return False
        used = np.unique(clips.read("folder").to_numpy()[self.parts != NONE])
        folders = clips.datasets[0].metadata.folders
        return len(used) > 0 and all(folders[number].corpus for number in used)

    def table(self, clips: Clips) -> pa.Table:
        """The file's rows. Absent clips stay, so that one which returns keeps its side."""
        parts = pa.array(_folds(self.provenance) or self.sides).take(_nullable(self.parts))
        present = pa.table([clips.column("id"), parts, _nullable(self.groups)], SCHEMA.names)
        return pa.concat_tables([present.cast(SCHEMA), self.absent])


def _folds(provenance: Provenance) -> tuple[str, ...]:
    return tuple(str(fold + 1) for fold in range(provenance.folds))


def _sides(column: pa.ChunkedArray) -> tuple[str, ...]:
    return *SIDES, *sorted({*column.unique().drop_null().to_pylist()} - {*SIDES})


def expected_parts(provenance: Provenance) -> list[int]:
    """The parts that the split is meant to fill. Two ratios are for `train` and `test`."""
    if provenance.folds:
        return list(range(provenance.folds))
    return {2: [0, 2], 3: [0, 1, 2]}.get(len(provenance.ratios), [0])


def _positions(column: pa.ChunkedArray, names: tuple[str, ...]) -> Numbers:
    return pc.index_in(column, pa.array(names)).fill_null(NONE).to_numpy().astype(np.int64)


def _nullable(codes: Numbers) -> pa.Array:
    return pa.array(codes, mask=codes == NONE)
