"""A clip as a shard holds it: a JSON record and a few arrays, the same bytes in every format."""

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lipdata.clip import Camera, Clip
from lipdata.dedup.fingerprint import fingerprint_of
from lipdata.store.compression import compress, decompress

Record = dict[str, Any]
Parts = dict[str, NDArray[Any]]
"""A sample as stored, by the names in `PARTS`. Compressed arrays and the record are flat bytes."""

_DTYPES = {"frames": "u1", "landmarks": "<f4", "times": "<f8", "filled": "?", "audio": "<i2"}
ARRAYS = tuple(_DTYPES)
PARTS = (*ARRAYS, "record")
OPTIONAL_PARTS = ("audio",)
COMPRESSED = ("frames", "landmarks")
_RECORD_FIELDS = tuple(own.name for own in fields(Clip) if own.name not in ARRAYS)


class DamagedSampleError(Exception):
    """Stored bytes are not what was written. Callers know the shard and say what to do."""


class Origin(NamedTuple):
    """What a clip was made from, beyond its path and span."""

    folder: int
    """Position in the metadata's `folders`."""
    content: str
    """SHA-256 of the source."""


@dataclass(frozen=True)
class Sample:
    record: Record
    arrays: dict[str, NDArray[Any]]
    encoded: Parts = field(default_factory=dict)
    """The record and the compressed arrays as they were read, so that a copy need not redo them."""

    @classmethod
    def of(cls, clip: Clip, origin: Origin) -> "Sample":
        record = {name: getattr(clip, name) for name in _RECORD_FIELDS}
        record |= origin._asdict() | {"camera": clip.camera._asdict(), "shape": clip.frames.shape}
        sample = cls(record | {"crc32": {}}, {})
        return sample.with_arrays(**{name: getattr(clip, name) for name in ARRAYS})

    @classmethod
    def from_parts(
        cls, parts: Mapping[str, NDArray[Any]], compressed: bool, packed: bool = False
    ) -> "Sample":
        """Decode and check. Only the bytes of each part matter, not its shape or type.

        `packed` leaves the compressed arrays as they are, unchecked, and good only for copying.
        """
        record = _decode_record(parts["record"].tobytes())
        shape, checksums = record["shape"], record["crc32"]
        if missing := checksums.keys() - parts.keys():
            raise DamagedSampleError(f"its {min(missing)} part is missing")
        encoded = {name: parts[name] for name in COMPRESSED if compressed}
        skipped = encoded if packed and "motion" in record else ()
        arrays = {
            name: unpack(name, parts[name], shape, checksum, compressed)
            for name, checksum in checksums.items()
            if name not in skipped
        }
        return cls(record, arrays, encoded | {"record": parts["record"]})

    def parts(self, compressed: bool) -> Parts:
        names = (*COMPRESSED, "record") if compressed else ("record",)
        return self.arrays | {name: self._encode(name) for name in names}

    def _encode(self, name: str) -> NDArray[Any]:
        if name in self.encoded:
            return self.encoded[name]
        if name == "record":
            return np.frombuffer(_encode_record(self.record), np.uint8)
        block = _block(name, self.record["shape"])
        return compress(self.arrays[name].view(np.uint8).reshape(block))

    def with_fields(self, **changed: Any) -> "Sample":
        if changed.items() <= self.record.items():
            return self
        encoded = {name: part for name, part in self.encoded.items() if name != "record"}
        return Sample(self.record | changed, self.arrays, encoded)

    def with_arrays(self, **changed: NDArray[Any] | None) -> "Sample":
        """None takes that array out."""
        arrays, checksums = dict(self.arrays), dict(self.record["crc32"])
        for name, array in changed.items():
            if array is None:
                arrays.pop(name, None)
                checksums.pop(name, None)
            else:
                arrays[name] = np.ascontiguousarray(array, _DTYPES[name])
                checksums[name] = zlib.crc32(arrays[name].data)
        encoded = {name: part for name, part in self.encoded.items() if name not in changed}
        return Sample(self.record, arrays, encoded).with_fields(crc32=checksums)

    def fingerprinted(self, margin: int) -> "Sample":
        """With the motion fingerprint in its record, where a rebuilt index finds it."""
        if "motion" in self.record:
            return self
        frames, landmarks = self.arrays["frames"], self.arrays["landmarks"]
        motion = fingerprint_of(frames, landmarks, self.record["length"], margin)
        return self.with_fields(motion=motion.hex())

    def clip(self) -> Clip:
        values = {name: self.record[name] for name in _RECORD_FIELDS if name in self.record}
        values["camera"] = Camera(**values["camera"])
        values["flags"] = tuple(values["flags"])
        values["word"] = values["word"] and tuple(values["word"])
        values.update(self.arrays)
        return Clip(**values)


def unpack(
    name: str, stored: NDArray[Any], shape: Sequence[int], crc32: int, compressed: bool
) -> NDArray[Any]:
    """One array from its stored bytes. `shape` is that of the clip's frames."""
    try:
        data = (
            decompress(stored, _block(name, shape)) if compressed and name in COMPRESSED else stored
        )
    except ValueError as error:
        raise DamagedSampleError(f"its {name} cannot be decompressed") from error
    if zlib.crc32(data.data) != crc32:
        raise DamagedSampleError(f"the checksum of its {name} is wrong")
    inner = {"frames": shape[1:], "landmarks": (68, 2)}.get(name, ())
    return data.reshape(-1).view(_DTYPES[name]).reshape(-1, *inner)


def _block(name: str, shape: Sequence[int]) -> tuple[int, int, int]:
    """How an array's bytes are laid out for compression: landmarks are one row a frame."""
    return (shape[0], shape[1], shape[2]) if name == "frames" else (shape[0], 1, 68 * 2 * 4)


def clip_id(origin: Origin, source: str, start: float | None, end: float | None) -> str:
    return _digest([*origin, source, start, end])


def footprint(content: str | None, start: float | None, end: float | None) -> str:
    """Recognises the same material under any name, and says nothing about whose it is."""
    return _digest([content, start, end])


def _digest(values: list[Any]) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:20]


def _encode_record(record: Record) -> bytes:
    """JSON that ends in a checksum of itself, so that a flipped bit cannot change a label."""
    body = json.dumps(record, ensure_ascii=False).encode()[:-1]
    return body + b', "seal": %d}' % zlib.crc32(body)


def _decode_record(text: bytes) -> Record:
    body, _, seal = text.rpartition(b', "seal": ')
    if seal != b"%d}" % zlib.crc32(body):
        raise DamagedSampleError("its record does not match its checksum")
    return json.loads(body + b"}")
