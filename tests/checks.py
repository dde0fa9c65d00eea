"""Comparing datasets."""

import json
import zlib

import lipdata
from lipdata.store.edits import Edits


def contents(folder):
    """Everything about a dataset's clips and rejections, in order, as plain values."""
    data = lipdata.open(folder)
    clips = [
        (
            *(clip.id, clip.source, clip.label, clip.class_number, clip.speaker, clip.split),
            *(clip.start, clip.word, clip.length, clip.flags, clip.quality, clip.extra),
            *(zlib.crc32(array) for array in (clip.frames, clip.landmarks, clip.times)),
        )
        for clip in data
    ]
    return clips, data.rejected


def shards(folder):
    return sorted((folder / "shards").iterdir())


def all_bytes(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip(path, position, bit=1):
    data = bytearray(path.read_bytes())
    data[position] ^= bit
    path.write_bytes(data)


def everything_stored(folder):
    """`contents`, and what format 2 adds to it, as JSON would give them back."""
    clips, rejected = contents(folder)
    data, edits = lipdata.open(folder).with_set_aside(), Edits.read(folder)
    stored = {
        "clips": clips,
        "rejected": rejected,
        "labels": data.labels,
        "fingerprint": data.fingerprint,
        "audio": {clip.id: None if clip.audio is None else zlib.crc32(clip.audio) for clip in data},
        "sides": dict(zip(data.column("id"), data.column("split"), strict=True)),
        "people": {one.code: [one.aliases, one.attributes] for one in data.roster},
        "reviews": {key: [one.verdict, one.span] for key, one in edits.reviews.items()},
        "removed": sorted(edits.removed),
    }
    return json.loads(json.dumps(stored, default=vars))
