"""The interface that each shard format implements.

Every format keeps each part of a sample as one run of plain bytes, and the index records where.
So reading a clip needs no format's library, and costs the same in all of them.
"""

from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from lipdata.store.samples import PARTS, Parts, Sample

SUFFIXES = {"webdataset": ".tar", "hdf5": ".h5"}
_MODULES = {".tar": "lipdata.store.tar_shards", ".h5": "lipdata.store.hdf5_shards"}
LOCATION_COLUMNS = tuple(f"{part}_{what}" for part in PARTS for what in ("offset", "bytes"))


class Extent(NamedTuple):
    offset: int
    bytes: int


Location = dict[str, Extent]
"""Where each of the parts that a sample has lies in its shard."""


def location_columns(location: Location) -> dict[str, int | None]:
    numbers = (number for part in PARTS for number in location.get(part, (None, None)))
    return dict(zip(LOCATION_COLUMNS, numbers, strict=True))


def location_of(numbers: Sequence[int | None]) -> Location:
    """From the values of `LOCATION_COLUMNS`."""
    extents = zip(PARTS, numbers[::2], numbers[1::2], strict=True)
    return {part: Extent(offset or 0, size) for part, offset, size in extents if size}


class ShardWriter(Protocol):
    def add(self, key: str, class_number: int, parts: Parts) -> Location: ...

    def close(self) -> None: ...


class ShardFormat(Protocol):
    def create(self, path: Path) -> ShardWriter: ...

    def scan(self, path: Path) -> Iterator[tuple[Sample, Location]]:
        """Every undamaged sample that can be found without an index."""


def shard_format(suffix: str) -> ShardFormat:
    """Imported on demand, since h5py is slow to load."""
    return cast(ShardFormat, import_module(_MODULES[suffix]))


def intact_samples(path: Path) -> Iterator[tuple[Sample, Location]]:
    """The samples of a shard that are undamaged; none if it is missing."""
    if path.exists():
        yield from shard_format(path.suffix).scan(path)
