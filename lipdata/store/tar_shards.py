"""WebDataset shards: a tar in which each clip is consecutive members that share a key."""

import io
import tarfile
import wave
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from lipdata.clip import AUDIO_RATE
from lipdata.store.samples import (
    COMPRESSED,
    OPTIONAL_PARTS,
    PARTS,
    DamagedSampleError,
    Parts,
    Sample,
)
from lipdata.store.shards import Extent, Location

_BLOCK = tarfile.BLOCKSIZE
_HEADER_BYTES = {"npy": 128, "wav": 44}
"""By a member's extension. NumPy pads the header of each array that is stored here to 128."""
_MAX_MEMBER_BYTES = 2**28
_SIZE, _CHECKSUM = slice(124, 135), slice(148, 154)
_BLANK_HEADER = tarfile.TarInfo().tobuf(tarfile.USTAR_FORMAT)
"""Its time is zero, so that equal clips give equal bytes."""
_BLANK_CHECKSUM = int(_BLANK_HEADER[_CHECKSUM], 8)


def _extension(part: str, compressed: bool) -> str:
    if part in ("record", "audio"):
        return "json" if part == "record" else "wav"
    encoding = "zst" if compressed and part in COMPRESSED else "npy"
    return encoding if part == "frames" else f"{part}.{encoding}"


@lru_cache(maxsize=256)
def _file_header(extension: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    """What makes an array's bytes a file that stock readers open."""
    file = io.BytesIO()
    if extension == "wav":
        with wave.open(file, "wb") as writer:
            writer.setparams((1, dtype.itemsize, AUDIO_RATE, 0, "NONE", ""))
            writer.writeframes(np.zeros(shape, dtype).data)
    elif extension.endswith("npy"):
        fields = {"descr": dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, fields)
    return file.getvalue()[: _HEADER_BYTES.get(extension[-3:], 0)]


def _tar_header(name: bytes, size: int) -> bytearray:
    """A blank header with three fields filled in. `tarfile` takes far longer to build one."""
    header = bytearray(_BLANK_HEADER)
    header[: len(name)] = name
    header[_SIZE] = digits = b"%011o" % size
    header[_CHECKSUM] = b"%06o" % (_BLANK_CHECKSUM + sum(name) + sum(digits) - sum(b"0" * 11))
    return header


class _Writer:
    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=2**16)
        self._position = 0

    def add(self, key: str, class_number: int, parts: Parts) -> Location:
        location = {}
        for part in filter(parts.__contains__, PARTS):
            array, extension = parts[part], _extension(part, compressed=parts["frames"].ndim == 1)
            header = _file_header(extension, array.dtype, array.shape)
            location[part] = Extent(self._position + _BLOCK + len(header), array.nbytes)
            self._add_member(f"{key}.{extension}", header, array.data.cast("B"))
        self._add_member(f"{key}.cls", b"", b"%d" % class_number)
        return location

    def _add_member(self, name: str, header: bytes, data: bytes | memoryview) -> None:
        size = len(header) + len(data)
        padding = bytes(-size % _BLOCK)
        self._file.writelines([_tar_header(name.encode(), size), header, data, padding])
        self._position += _BLOCK + size + len(padding)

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
        extension, size = header.name.partition(".")[2], header.size
        compressed |= extension == "zst"
        if part in OPTIONAL_PARTS and extension != _extension(part, compressed):
            file.seek(-_BLOCK, io.SEEK_CUR)
            continue
        skipped = _HEADER_BYTES.get(extension[-3:], 0)
        if extension != _extension(part, compressed) or not skipped <= size <= _MAX_MEMBER_BYTES:
            raise DamagedSampleError(f"its {part} member is missing")
        location[part] = Extent(file.seek(skipped, io.SEEK_CUR), size - skipped)
        parts[part] = np.frombuffer(file.read(size - skipped), np.uint8)
        file.seek(-size % _BLOCK, io.SEEK_CUR)
    return Sample.from_parts(parts, compressed), location
