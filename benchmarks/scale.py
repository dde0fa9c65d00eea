"""A synthetic index of LRW's size, and of ten times that. See docs/benchmarks.md.

python benchmarks/scale.py DATA_FOLDER [CLIPS...]

It takes the folder as the other benchmarks do, and reads nothing from it.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from measuring import LIPDATA, measure, row

import lipdata
from lipdata.store import index
from lipdata.store.metadata import StoredFile
from lipdata.store.shards import LOCATION_COLUMNS
from lipdata.store.writer import Writer
from lipdata.synthetic import talking_face, write_video

LRW_CLIPS, WORDS, SHARD_CLIPS, LINKS_PER_FILE = 540_000, 500, 1000, 50_000
OPEN = """
import sys, time, lipdata, psutil
started = time.perf_counter()
len(lipdata.open(sys.argv[1]))
print(time.perf_counter() - started, psutil.Process().memory_info().rss / 1e6)
"""


def synthetic_rows(model, numbers, source, chance):
    """Index rows like `model`, for files that are hard links to an empty one."""
    names = [f"W{n % WORDS}/train/W{n % WORDS}_{n:07d}.mp4" for n in numbers]
    empty = source.parent / f"empty-{numbers[0]}"
    empty.touch()
    for name in names:
        os.link(empty, source / name)
    count, quality = len(names), model["quality"][0].as_py()
    fingerprint = model["motion"][0].as_py()
    measures = [(chance.random(count) * (value or 0)).round(4) for value in quality.values()]
    columns = {
        "id": [chance.bytes(10).hex() for _ in names],
        "content": [chance.bytes(32).hex() for _ in names],
        "motion": [fingerprint[:1] + chance.bytes(len(fingerprint) - 1) for _ in names],
        "source": names,
        "label": [name.partition("/")[0] for name in names],
        "order": list(map(index.shuffle_key, names)),
        "size": np.zeros(count, int),
        "modified": np.full(count, empty.stat().st_mtime_ns),
        "crc32": chance.integers(0, 2**32, count),
        **{name: np.array(numbers) % SHARD_CLIPS * 246_784 for name in LOCATION_COLUMNS[::2]},
        "shard": [shard_name(number // SHARD_CLIPS) for number in numbers],
        "quality": pa.StructArray.from_arrays(measures, list(quality)),
    }
    table = model.take(np.zeros(count, int))
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names}).cast(
        index.SCHEMA
    )


def shard_name(number):
    return f"train-0000-{number:07d}-00000000.tar"


def build(scratch, clips):
    source, dataset = scratch / "lrw", scratch / "dataset"
    video = write_video(source / "W0/train/W0_99999999.mp4", talking_face("ma"))
    lipdata.prepare_dataset(source, dataset)
    for word in range(1, WORDS):
        (source / f"W{word}/train").mkdir(parents=True)
    chance = np.random.default_rng(0)
    with Writer(dataset) as writer, writer.transaction() as transaction:
        parts = (range(n, min(n + LINKS_PER_FILE, clips)) for n in range(0, clips, LINKS_PER_FILE))
        model = transaction.read()
        rows = (synthetic_rows(model, part, source, chance) for part in parts)
        transaction.replace_rows(pa.concat_tables([model, *rows]))
        transaction.metadata.add_labels(f"W{word}" for word in range(WORDS))
        transaction.metadata.shards += [
            StoredFile(shard_name(n), SHARD_CLIPS, 0, "") for n in range(clips // SHARD_CLIPS)
        ]
    return source, dataset, video


def figures(scratch, clips):
    source, dataset, video = build(scratch, clips)
    seconds, megabytes = map(float, measure(sys.executable, "-c", OPEN, dataset).output.split())
    found = {
        "lipdata.open, with its imports": (seconds, megabytes, 1),
        "lipdata info": (*measure(LIPDATA, "info", dataset)[:2], 2),
        "prepare --dry-run": (*measure(LIPDATA, "prepare", source, dataset, "--dry-run")[:2], None),
        "prepare with nothing new": (*measure(LIPDATA, "prepare", source, dataset)[:2], 30),
    }
    before = set(lipdata.open(dataset).metadata.shards)
    for number in range(100):
        shutil.copy(video, video.with_name(f"W0_9{number:07d}.mp4"))
    found["prepare, adding 100 clips"] = (*measure(LIPDATA, "prepare", source, dataset)[:2], None)
    rewritten = len(before - set(lipdata.open(dataset).metadata.shards))
    row(f"{clips:,} clips: old shards rewritten by adding 100", rewritten, "0", rewritten == 0)
    return found


if __name__ == "__main__":
    for size in map(int, sys.argv[2:] or [16_000, LRW_CLIPS]):
        with tempfile.TemporaryDirectory() as temporary:
            for what, (seconds, megabytes, limit) in figures(Path(temporary), size).items():
                target = (f"{limit} s", seconds < limit) if limit and size == LRW_CLIPS else ()
                row(f"{size:,} clips: {what}", f"{seconds:.2f} s, {megabytes:.0f} MB", *target)
