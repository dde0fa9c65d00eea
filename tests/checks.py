"""Comparing datasets."""

import zlib

import lipdata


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
