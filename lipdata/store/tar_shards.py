"""WebDataset shards: a tar in which each clip is consecutive members that share a key."""

import io
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from lipdata.store.samples import COMPRESSED, PARTS, DamagedSampleError, Parts, Sample
from lipdata.store.shards import Extent, Location

_BLOCK = tarfile.BLOCKSIZE
_NPY_HEADER = 128
"""NumPy pads the header of each array that is stored here to this length."""
_MAX_MEMBER_BYTES = 2**28


def _extension(part: str, compressed: bool) -> str:
    if part == "record":
        return "json"
    encoding = "zst" if compressed and part in COMPRESSED else "npy"
    return encoding if part == "frames" else f"{part}.{encoding}"


class _Writer:
    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=2**20)

    def add(self, key: str, class_number: int, parts: Parts) -> Location:
        location = {}
        for part in PARTS:
            array, extension = parts[part], _extension(part, compressed=parts["frames"].ndim == 1)
            content = io.BytesIO()
            if extension.endswith("npy"):
                np.lib.format.write_array_header_1_0(
                    content, np.lib.format.header_data_from_array_1_0(array)
                )
            location[part] = Extent(self._file.tell() + _BLOCK + content.tell(), array.nbytes)
            self._add_member(f"{key}.{extension}", content.getvalue() + array.tobytes())
        self._add_member(f"{key}.cls", b"%d" % class_number)
        return location

    def _add_member(self, name: str, data: bytes) -> None:
        header = tarfile.TarInfo(name)  # its time stays zero, so that equal clips give equal bytes
        header.size = len(data)
        self._file.writelines(
            [header.tobuf(tarfile.USTAR_FORMAT), data, bytes(-len(data) % _BLOCK)]
        )

    def close(self) -> None:
        with self._file:
            self._file.write(bytes(2 * _BLOCK))


create = _Writer


def scan(path: Path) -> Iterator[tuple[Sample, Location]]:
    """After damage it tries each following block, since a header's size cannot be trusted."""
    with path.open("rb") as file:
        position, end = 0, file.seek(0, io.SEEK_END)
        while position < end:
            file.seek(position)
            position += _BLOCK
            with suppress(DamagedSampleError, tarfile.TarError):
                found = _read_sample(file)
                position = file.tell()
                yield found


def _read_sample(file: BinaryIO) -> tuple[Sample, Location]:
    parts, location, compressed = {}, {}, False
    for part in PARTS:
        header = tarfile.TarInfo.frombuf(file.read(_BLOCK), "utf-8", "replace")
        extension = header.name.partition(".")[2]
        compressed |= extension == "zst"
        skipped = _NPY_HEADER if extension.endswith("npy") else 0
        if (
            extension != _extension(part, compressed)
            or not skipped <= header.size <= _MAX_MEMBER_BYTES
        ):
            raise DamagedSampleError(f"its {part} member is missing")
        location[part] = Extent(file.seek(skipped, io.SEEK_CUR), header.size - skipped)
        parts[part] = np.frombuffer(file.read(header.size - skipped), np.uint8)
        file.seek(-header.size % _BLOCK, io.SEEK_CUR)
    return Sample.from_parts(parts, compressed), location
