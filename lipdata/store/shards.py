"""The interface that each shard format implements."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from lipdata.store.samples import Sample


class Location(NamedTuple):
    """Where a sample's frames lie in its shard. They are plain bytes in every format."""

    offset: int
    bytes: int


class ShardWriter(Protocol):
    def add(self, sample: Sample) -> Location: ...

    def close(self) -> None: ...


class ShardReader(Protocol):
    """Both methods raise `DamagedSampleError` or `OSError`, and nothing else, for a bad file."""

    def read(self, clip_id: str, location: Location) -> Sample: ...

    def scan(self) -> Iterator[tuple[Sample, Location]]:
        """Every sample that can be found without an index, passing over damage."""

    def close(self) -> None: ...


SUFFIXES = {"webdataset": ".tar", "hdf5": ".h5"}


def create_shard(path: Path, shard_format: str) -> ShardWriter:
    if shard_format == "hdf5":
        from lipdata.store.hdf5_shards import Hdf5Writer  # h5py is slow to import

        return Hdf5Writer(path)
    from lipdata.store.tar_shards import TarWriter

    return TarWriter(path)


def open_shard(path: Path) -> ShardReader:
    if path.suffix == SUFFIXES["hdf5"]:
        from lipdata.store.hdf5_shards import Hdf5Reader

        return Hdf5Reader(path)
    from lipdata.store.tar_shards import TarReader

    return TarReader(path)
