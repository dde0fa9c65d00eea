"""HDF5 shards: a group for each clip, named by its id, in the order written."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np

from lipdata.store.samples import ARRAYS, DamagedSampleError, Sample, decode_record, encode_record
from lipdata.store.shards import Location


class _Hdf5File:
    """Through a Python file, HDF5 takes no lock (they fail on NFS), does not clash with the
    user's own handles, and reports a full disk as an ordinary OSError."""

    def __init__(self, path: Path, writing: bool) -> None:
        with ExitStack() as cleanup:
            file = cleanup.enter_context(path.open("w+b" if writing else "rb"))
            self._file = cleanup.enter_context(
                h5py.File(file, "w" if writing else "r", track_order=True)
            )
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self._cleanup.close()


class Hdf5Writer(_Hdf5File):
    def __init__(self, path: Path) -> None:
        super().__init__(path, writing=True)

    def add(self, sample: Sample) -> Location:
        group = self._file.create_group(sample.record["id"])
        group.attrs["cls"] = sample.record["class_number"]
        group.create_dataset("json", data=np.bytes_(encode_record(sample.record)))
        stored = {name: group.create_dataset(name, data=sample.arrays[name]) for name in ARRAYS}
        return _location(stored["frames"])


class Hdf5Reader(_Hdf5File):
    def __init__(self, path: Path) -> None:
        with _garbled():
            super().__init__(path, writing=False)

    def read(self, clip_id: str, location: Location) -> Sample:
        return self._sample(clip_id)[0]

    def scan(self) -> Iterator[tuple[Sample, Location]]:
        with _garbled():
            keys = list(self._file)
        for key in keys:
            with suppress(DamagedSampleError):
                yield self._sample(key)

    def _sample(self, key: str) -> tuple[Sample, Location]:
        with _garbled():
            group = _own(self._file, key)
            stored = {name: _own(group, name) for name in ("json", *ARRAYS)}
            if any(array.id.get_offset() is None for array in stored.values()):
                raise DamagedSampleError("its arrays are not stored in the shard as written")
            record = decode_record(bytes(stored["json"][()]))
            if group.attrs["cls"] != record["class_number"]:
                raise DamagedSampleError("its class number is not its record's")
            arrays = {name: stored[name][()] for name in ARRAYS}
            return Sample(record, arrays), _location(stored["frames"])


def _own(group: h5py.Group, name: str) -> h5py.Group | h5py.Dataset:
    """HDF5 links can name other files. A shard's never do."""
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise DamagedSampleError(f"its {name} is missing")
    return group[name]


def _location(frames: h5py.Dataset) -> Location:
    return Location(frames.id.get_offset(), frames.nbytes)


@contextmanager
def _garbled() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # HDF5 maps its errors onto half of Python's
        if getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise  # the disk's error, not the file's
        raise DamagedSampleError("its HDF5 structure is garbled") from error
