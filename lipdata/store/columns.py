"""Single values from the index, without decoding more of it than is asked for."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lipdata.store.index_file import Index
from lipdata.store.samples import Record
from lipdata.store.shards import Extent
from lipdata.store.split_files import SplitChoice

Numbers = NDArray[np.integer[Any]]


class IndexColumns:
    """The index columns that reading clips needs, each decoded at first use."""

    def __init__(self, index: Index, choice: SplitChoice) -> None:
        self.index = index
        self.choice = choice
        self._numbers: dict[str, Numbers] = {}
        self._texts: dict[str, tuple[Numbers, list[str | None]]] = {}

    def numbers(self, name: str) -> Numbers:
        if name not in self._numbers:
            self._numbers[name] = self.index.read([name])[0].fill_null(0).to_numpy()
        return self._numbers[name]

    def texts(self, name: str) -> tuple[Numbers, list[str | None]]:
        """Each row's position in a list of the distinct values, whose last entry is None."""
        if name not in self._texts:
            whole = self.sides if name == "split" else self.index.read([name], compact=True)[0]
            column = whole.dictionary_encode().combine_chunks()
            values = [*column.dictionary.to_pylist(), None]
            self._texts[name] = column.indices.fill_null(len(values) - 1).to_numpy(), values
        return self._texts[name]

    def text(self, name: str, row: int) -> str | None:
        codes, values = self.texts(name)
        return values[codes[row]]

    def extent(self, part: str, row: int) -> Extent:
        return Extent(
            self.numbers(f"{part}_offset").item(row), self.numbers(f"{part}_bytes").item(row)
        )

    @property
    def is_stored(self) -> NDArray[np.bool_]:
        codes, shards = self.texts("shard")
        return codes != len(shards) - 1

    @cached_property
    def ids(self) -> pa.ChunkedArray:
        return self.index.read(["id"])[0]

    @cached_property
    def sides(self) -> pa.ChunkedArray:
        """The `split` column, as the chosen split has it."""
        return self.choice.sides(lambda name: self.index.read([name])[0])

    @cached_property
    def corrections(self) -> dict[int, Record]:
        """By row, the present values of the clips whose shards have not been rewritten yet."""
        rows = np.flatnonzero(self.index.read(["stale"])[0].to_numpy())
        values = self.index.read(["folder", "source", "extra"]).take(rows) if len(rows) else None
        return {
            row: own | {"extra": dict(own["extra"] or ())}
            for row, own in zip(rows.tolist(), values.to_pylist() if values else (), strict=True)
        }
