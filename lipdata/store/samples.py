"""A clip as a shard holds it: a JSON record and four arrays, the same in every format."""

import hashlib
import json
import zlib
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipdata.arrays import Pixels
from lipdata.clip import Camera, Clip

ARRAYS = ("frames", "landmarks", "times", "filled")
Record = dict[str, Any]


class DamagedSampleError(Exception):
    """Stored bytes are not what was written. Callers know the shard and say what to do."""


class Origin(NamedTuple):
    """What a clip was made from, beyond its path and span."""

    folder: int
    """Position in the description's `folders`."""
    content: str
    """SHA-256 of the source."""


@dataclass(frozen=True)
class Sample:
    record: Record
    arrays: dict[str, NDArray[Any]]
    """`frames` is flat bytes when the sample is compressed."""

    @classmethod
    def of(cls, clip: Clip, origin: Origin) -> "Sample":
        arrays = {name: np.ascontiguousarray(getattr(clip, name)) for name in ARRAYS}
        record = {f.name: getattr(clip, f.name) for f in fields(clip) if f.name not in ARRAYS}
        record |= origin._asdict() | {"camera": clip.camera._asdict(), "shape": clip.frames.shape}
        record["crc32"] = {name: zlib.crc32(array.data) for name, array in arrays.items()}
        return cls(record, arrays)

    @property
    def is_compressed(self) -> bool:
        return self.arrays["frames"].ndim == 1

    def stored(self, compressed: bool) -> "Sample":
        """The same sample with its frames compressed, or not."""
        if compressed == self.is_compressed:
            return self
        frames = self.arrays["frames"]
        frames = compress(frames) if compressed else decompress(frames, self.record["shape"])
        return replace(self, arrays=self.arrays | {"frames": frames})

    def checked(self) -> "Sample":
        """Uncompressed, and with every array matching its checksum."""
        plain = self.stored(compressed=False)
        for name, array in plain.arrays.items():
            check_crc(array, self.record["crc32"][name])
        frames = self.record["shape"][0]
        expected = [tuple(self.record["shape"]), (frames, 68, 2), (frames,), (frames,)]
        layouts = [(plain.arrays[name].shape, plain.arrays[name].dtype) for name in ARRAYS]
        if layouts != list(zip(expected, ("u1", "<f4", "<f8", "?"), strict=True)):
            raise DamagedSampleError("an array has the wrong shape or type")
        return plain

    def with_fields(self, **changed: Any) -> "Sample":
        return replace(self, record=self.record | changed)

    def clip(self) -> Clip:
        values = {f.name: self.record[f.name] for f in fields(Clip) if f.name not in ARRAYS}
        values["camera"] = Camera(**values["camera"])
        values["flags"] = tuple(values["flags"])
        values["word"] = values["word"] and tuple(values["word"])
        return Clip(**values, **self.arrays)


def clip_id(origin: Origin, source: str, start: float | None, end: float | None) -> str:
    return hashlib.sha256(json.dumps([*origin, source, start, end]).encode()).hexdigest()[:20]


def footprint(content: str, start: float | None, end: float | None) -> str:
    """Recognises removed material under any name, and says nothing about whose it was."""
    return hashlib.sha256(json.dumps([content, start, end]).encode()).hexdigest()[:20]


def encode_record(record: Record) -> bytes:
    """JSON that ends in a checksum of itself, so that a flipped bit cannot change a label."""
    body = json.dumps(record, ensure_ascii=False).encode()[:-1]
    return body + b', "seal": %d}' % zlib.crc32(body)


def decode_record(text: bytes) -> Record:
    body, _, seal = text.rpartition(b', "seal": ')
    if seal != b"%d}" % zlib.crc32(body):
        raise DamagedSampleError("its record does not match its checksum")
    return json.loads(body + b"}")


def check_crc(array: NDArray[Any], expected: int) -> None:
    if zlib.crc32(np.ascontiguousarray(array).data) != expected:
        raise DamagedSampleError("its data does not match its checksum")


def compress(frames: Pixels) -> Pixels:
    """Zstandard on differences between frames and then between rows, modulo 256."""
    import pyarrow  # workers that do not compress never load it

    zero = np.uint8(0)
    differences = np.diff(np.diff(frames, axis=0, prepend=zero), axis=1, prepend=zero)
    return np.frombuffer(pyarrow.Codec("zstd", 1).compress(differences, asbytes=True), np.uint8)


def decompress(packed: Pixels, shape: tuple[int, int, int]) -> Pixels:
    import pyarrow

    try:
        unpacked = pyarrow.decompress(packed, shape[0] * shape[1] * shape[2], "zstd")
    except OSError as error:
        raise DamagedSampleError("its frames cannot be decompressed") from error
    differences = np.frombuffer(unpacked, np.uint8).reshape(shape)
    # Whole contiguous slabs at a time: np.cumsum is ten times slower on bytes.
    by_row = _running_sum(differences.swapaxes(0, 1).copy())
    return _running_sum(by_row.swapaxes(0, 1).copy())


def _running_sum(slabs: Pixels) -> Pixels:
    previous, *rest = slabs.reshape(len(slabs), -1)
    for slab in rest:
        previous = np.add(previous, slab, slab)
    return slabs
