"""HDF5 shards: a group for each clip, named by its id, in the order written.

They are opened through a Python file. HDF5 then takes no lock (locks fail on NFS), does not clash
with the user's own handles, and reports a full disk as an ordinary OSError.
"""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from lipdata.store.samples import OPTIONAL_PARTS, PARTS, DamagedSampleError, Parts, Sample
from lipdata.store.shards import Extent, Location

_NAMES = {part: "json" if part == "record" else part for part in PARTS}
_UNDATED = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
_UNDATED.set_obj_track_times(False)  # Equal clips then give equal bytes.
_GROUP = h5py.h5p.create(h5py.h5p.GROUP_CREATE)
_GROUP.set_obj_track_times(False)
_GROUP.set_link_creation_order(h5py.h5p.CRT_ORDER_TRACKED)  # Such a group needs no B-tree.


class _Writer:
    def __init__(self, path: Path) -> None:
        with ExitStack() as cleanup:
            file = cleanup.enter_context(path.open("w+b"))
            self._file = cleanup.enter_context(h5py.File(file, "w", track_order=True))
            self._cleanup = cleanup.pop_all()

    def add(self, key: str, class_number: int, parts: Parts) -> Location:
        """By h5py's low-level calls, which take a third of the time of its usual ones."""
        group = h5py.h5g.create(self._file.id, key.encode(), gcpl=_GROUP)
        number = np.array(class_number, "<i8")
        kind, space = _layout(number.dtype, ())
        h5py.h5a.create(group, b"cls", kind, space).write(number, kind)
        values = parts | {"record": np.array(parts["record"].tobytes())}  # h5dump then shows text.
        return {part: _write(group, _NAMES[part], values[part]) for part in PARTS if part in parts}

    def close(self) -> None:
        self._cleanup.close()


create = _Writer


def _write(group: h5py.h5g.GroupID, name: str, array: NDArray[Any]) -> Extent:
    kind, space = _layout(array.dtype, array.shape)
    stored = h5py.h5d.create(group, name.encode(), kind, space, _UNDATED)
    stored.write(space, space, np.asarray(array, order="C"), kind)
    return Extent(stored.get_offset(), array.nbytes)


@lru_cache(maxsize=256)
def _layout(dtype: np.dtype[Any], shape: tuple[int, ...]) -> tuple[Any, Any]:
    return h5py.h5t.py_create(dtype, logical=True), h5py.h5s.create_simple(shape)


def scan(path: Path) -> Iterator[tuple[Sample, Location]]:
    with path.open("rb") as file, suppress(DamagedSampleError), ExitStack() as cleanup:
        with _garbled():
            shard = cleanup.enter_context(h5py.File(file, "r"))
            keys = list(shard)
        for key in keys:
            with suppress(DamagedSampleError):
                yield _read_sample(shard, key)


def _read_sample(shard: h5py.File, key: str) -> tuple[Sample, Location]:
    with _garbled():
        group = _own(shard, key)
        held = (part for part in PARTS if part not in OPTIONAL_PARTS or _NAMES[part] in group)
        stored = {part: _own(group, _NAMES[part]) for part in held}
        location = {part: _extent(array) for part, array in stored.items()}
        parts = {part: np.asarray(array[()]) for part, array in stored.items()}
        parts["record"] = np.frombuffer(parts["record"].tobytes(), np.uint8)
        return Sample.from_parts(parts, compressed=parts["frames"].ndim == 1), location


def _own(group: h5py.Group, name: str) -> h5py.Group | h5py.Dataset:
    """HDF5 links can name other files. A shard's never do."""
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise DamagedSampleError(f"its {name} is missing")
    return group[name]


def _extent(array: h5py.Dataset) -> Extent:
    if (offset := array.id.get_offset()) is None:  # It is chunked, or in another file.
        raise DamagedSampleError(f"{array.name} is not one run of bytes")
    return Extent(offset, array.nbytes)


@contextmanager
def _garbled() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # h5py raises many kinds of error for one cause.
        if getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise  # The disk has failed, and the file may be intact.
        raise DamagedSampleError("its HDF5 structure is garbled") from error
