"""`report` on a dataset of Databox's size: 80 speakers, 20 words, 10 takes. See docs/report.md.

python benchmarks/report.py DATA [SPEAKERS]

Each clip is a real GRID crop with its frames in a new order, so that it compresses as real clips
do. So many look alike that the search for copies uses all the time it is allowed. A clip's source
is a link to the real video. This needs 4 GB of disk.
"""

import json
import sys
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from measuring import LIPDATA, measure, row

import lipdata
from lipdata.store.metadata import DatasetMetadata, SourceFolder
from lipdata.store.receipts import ShardBuilder
from lipdata.store.samples import Origin, Sample
from lipdata.store.writer import Writer
from lipdata.vocabulary import read_vocabulary

SPEAKERS, TAKES = 80, 10


def speakers_clips(speaker, models, labels, chance):
    """Each with the real clip that it is made of."""
    for (number, label), take in product(enumerate(labels), range(TAKES)):
        model = models[chance.integers(len(models))]
        clip = replace(
            model,
            frames=chance.permutation(model.frames),
            id=chance.bytes(10).hex(),
            label=label,
            class_number=number,
            speaker=f"s{speaker + 1}",
            split={0: "test", 1: "val"}.get(speaker % 10, "train"),
            source=f"{label}/s{speaker + 1}_{take:02d}.mpg",
        )
        yield clip, model


def build(grid, scratch, speakers):
    dataset, videos, chance = scratch / "dataset", scratch / "videos", np.random.default_rng(0)
    lipdata.prepare_dataset(grid, scratch / "grid")
    real = list(lipdata.open(scratch / "grid"))
    faces = sorted({clip.speaker for clip in real})
    labels = [word.label for word in read_vocabulary("databox20") if not word.optional]
    for label in labels:
        (videos / label).mkdir(parents=True)
    new = DatasetMetadata(
        lipdata.CropSettings(), labels=labels, folders=[SourceFolder(str(videos), 0)]
    )
    with Writer(dataset, new) as writer, writer.transaction() as transaction:
        for number in range(speakers):
            models = [clip for clip in real if clip.speaker == faces[number % len(faces)]]
            with ShardBuilder(dataset, new, f"clips-{number:04d}") as shard:
                for clip, model in speakers_clips(number, models, labels, chance):
                    (videos / clip.source).symlink_to((grid / model.source).resolve())
                    state = (videos / clip.source).stat()
                    sample = Sample.of(clip, Origin(0, chance.bytes(32).hex()))
                    shard.add(sample, {"size": state.st_size, "modified": state.st_mtime_ns})
                transaction.add(shard.finish())
    return dataset


def figures(dataset):
    run, reading = (
        measure(LIPDATA, "report", dataset, "--json"),
        measure(LIPDATA, "verify", dataset),
    )
    page = json.loads(run.output)
    what, megabytes = f"report, {page['clips']:,} clips", page["bytes"] / 1e6
    row(f"{what}: time", f"{run.seconds:.1f} s, {run.megabytes:.0f} MB", "20 s", run.seconds < 20)
    row(f"{what}: time against verify", f"{run.seconds / reading.seconds:.2f}x")
    shown = f"{page['playing']} clips playing, {page['source_frames']} source frames"
    row(f"{what}: page", f"{megabytes:.1f} MB, {shown}", "25 MB", megabytes < 25)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        count = int(sys.argv[2]) if sys.argv[2:] else SPEAKERS
        figures(build(Path(sys.argv[1]) / "grid", Path(temporary), count))
