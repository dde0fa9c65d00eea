"""WebDataset shards: a tar in which each clip is consecutive members that share a key."""

import io
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipdata.store.samples import ARRAYS, DamagedSampleError, Sample, decode_record, encode_record
from lipdata.store.shards import Location

_BLOCK = tarfile.BLOCKSIZE
_NPY_HEADER = 128
"""NumPy pads the header of each array that is stored here to this length."""
_FRAMES, _PACKED_FRAMES = "npy", "zst"
_MEMBERS = 6
_MAX_MEMBER_BYTES = 2**28


class TarWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=2**20)

    def add(self, sample: Sample) -> Location:
        key, frames = sample.record["id"], sample.arrays["frames"]
        offset = self._file.tell() + _BLOCK
        if sample.is_compressed:
            self._add_member(f"{key}.{_PACKED_FRAMES}", frames.tobytes())
        else:
            self._add_member(f"{key}.{_FRAMES}", _npy(frames))
            offset += _NPY_HEADER
        self._add_member(f"{key}.cls", b"%d" % sample.record["class_number"])
        self._add_member(f"{key}.json", encode_record(sample.record))
        for name in ARRAYS[1:]:
            self._add_member(f"{key}.{name}.npy", _npy(sample.arrays[name]))
        return Location(offset, frames.nbytes)

    def _add_member(self, name: str, data: bytes) -> None:
        header = tarfile.TarInfo(name)  # its time stays zero, so that equal clips give equal bytes
        header.size = len(data)
        self._file.writelines(
            [header.tobuf(tarfile.USTAR_FORMAT), data, bytes(-len(data) % _BLOCK)]
        )

    def close(self) -> None:
        with self._file:
            self._file.write(bytes(2 * _BLOCK))


def _npy(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


class TarReader:
    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")

    def read(self, clip_id: str, location: Location) -> Sample:
        return self._sample_at((location.offset // _BLOCK - 1) * _BLOCK)[0]

    def scan(self) -> Iterator[tuple[Sample, Location]]:
        position, end = 0, self._file.seek(0, io.SEEK_END)
        while position < end:
            start, position = position, position + _BLOCK
            with suppress(DamagedSampleError):
                found = self._sample_at(start)
                position = self._file.tell()
                yield found

    def _sample_at(self, position: int) -> tuple[Sample, Location]:
        self._file.seek(position)
        try:
            members = dict(self._member() for _ in range(_MEMBERS))
            first = next(iter(members))
            if first not in (_FRAMES, _PACKED_FRAMES):
                raise DamagedSampleError("its frames are missing")
            record = decode_record(members["json"])
            if int(members["cls"]) != record["class_number"]:
                raise DamagedSampleError("its class number is not its record's")
            arrays = {name: _array(members[f"{name}.npy"]) for name in ARRAYS[1:]}
            packed = first == _PACKED_FRAMES
            frames = np.frombuffer(members[first], np.uint8) if packed else _array(members[first])
        except (tarfile.TarError, KeyError, ValueError) as error:
            raise DamagedSampleError("its members are cut short or garbled") from error
        location = Location(position + _BLOCK + (0 if packed else _NPY_HEADER), frames.nbytes)
        return Sample(record, {"frames": frames, **arrays}), location

    def _member(self) -> tuple[str, bytes]:
        header = tarfile.TarInfo.frombuf(self._file.read(_BLOCK), "utf-8", "replace")
        if not 0 <= header.size <= _MAX_MEMBER_BYTES:
            raise DamagedSampleError("a member has an impossible size")
        data = self._file.read(header.size)
        self._file.seek(-header.size % _BLOCK, io.SEEK_CUR)
        return header.name.partition(".")[2], data

    def close(self) -> None:
        self._file.close()


def _array(member: bytes) -> NDArray[Any]:
    try:
        return np.lib.format.read_array(io.BytesIO(member), allow_pickle=False)
    except Exception as error:  # NumPy parses the header as Python, which fails in many ways
        raise DamagedSampleError("an array's header is garbled") from error
