"""What splitting and validating need to know of each clip, as arrays of small numbers."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lipdata.arrays import Floats
from lipdata.speakers.attributes import attribute_groups
from lipdata.speakers.roster import Roster
from lipdata.store.columns import Numbers
from lipdata.store.dataset import Dataset

NONE = -1
"""The code of a missing value."""


class Coded(NamedTuple):
    """A column of text. A clip's value is `names[code]`."""

    codes: Numbers
    names: list[str]

    @classmethod
    def of(cls, column: pa.ChunkedArray | pa.Array) -> "Coded":
        encoded = pa.chunked_array(column).combine_chunks().dictionary_encode()
        codes = encoded.indices.fill_null(NONE).to_numpy().astype(np.int64)
        return cls(codes, encoded.dictionary.to_pylist())

    def merged(self, key: Callable[[str], str]) -> "Coded":
        """The same column, with one code for all names that have the same key."""
        keys = Coded.of(pa.array(map(key, self.names), pa.string()))
        return Coded(np.append(keys.codes, NONE)[self.codes], keys.names)

    def among(self, rows: Numbers) -> list[str]:
        """The distinct values of these clips."""
        return sorted(self.names[code] for code in np.unique(self.codes[rows]) if code != NONE)


class Clips:
    """The clips of one dataset, or of several end to end. A row is a position among them."""

    def __init__(self, *datasets: Dataset) -> None:
        self.datasets = datasets
        self._columns: dict[str, pa.ChunkedArray] = {}

    def __len__(self) -> int:
        return sum(map(len, self.datasets))

    def read(self, name: str) -> pa.ChunkedArray:
        return pa.concat_tables(data.table(name) for data in self.datasets)[0]

    def column(self, name: str) -> pa.ChunkedArray:
        """As `read`, but kept for the next call."""
        if name not in self._columns:
            self._columns[name] = self.read(name)
        return self._columns[name]

    def values(self, name: str, rows: Iterable[int] | Numbers) -> list[str]:
        return self.column(name).take(np.fromiter(rows, np.int64)).to_pylist()

    def titles(self, rows: Numbers) -> list[str]:
        """Names for a message. A clip that is part of a video also gets its time and id."""
        named = zip(
            self.values("source", rows), self.span[0][rows], self.values("id", rows), strict=True
        )
        return [
            source if np.isnan(start) else f"{source} at {start:g} s (id {clip})"
            for source, start, clip in named
        ]

    def locate(self, row: int) -> tuple[Dataset, int]:
        for data in self.datasets:
            if row < len(data):
                return data, row
            row -= len(data)
        raise IndexError(row)

    @cached_property
    def label(self) -> Coded:
        return Coded.of(self.read("label"))

    @cached_property
    def speaker(self) -> Coded:
        return Coded.of(self.read("speaker"))

    @cached_property
    def person(self) -> Numbers:
        """The speaker, however the name is spelt. People who may be one person count as one."""
        keys = self.roster.side_keys()
        return self.speaker.merged(lambda name: keys[self.roster.code(name)]).codes

    @cached_property
    def roster(self) -> Roster:
        """The first dataset's roster. Other datasets' people are added, or joined by name."""
        roster = self.datasets[0].roster
        for person in (found for data in self.datasets[1:] for found in data.roster):
            known = next(filter(None, map(roster.find, person.spellings)), None)
            for name in person.spellings if known else ():
                roster.add_alias(known or person, name)
            if known is None:
                roster.add(person)
        return roster

    def attribute(self, name: str) -> Numbers:
        """A code for each clip's value of a roster attribute. Having none is a value too."""
        groups = attribute_groups(self.roster, name)
        return self.speaker.merged(lambda speaker: groups[self.roster.code(speaker)]).codes + 1

    @cached_property
    def recording(self) -> Numbers:
        """A code for the source file's content, whatever the file is called."""
        return Coded.of(self.read("content")).codes

    @cached_property
    def span(self) -> tuple[Floats, Floats]:
        """The start and end that the source gave, in seconds; NaN for a whole video."""
        return self.read("start").to_numpy(), self.read("end").to_numpy()
