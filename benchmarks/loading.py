"""The loader against the field's, and augmentation against a training step.

python benchmarks/loading.py DATA_FOLDER
"""

import io
import random
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import torch
from measuring import row
from stepping import learner_for

import lipdata
from lipmodels.loading import Loader
from lipmodels.recipes import RECIPES
from lipmodels.training.augmentation import Augmentation
from lipmodels.training.sampling import Sampler

BATCH = 32
CPU = torch.device("cpu")
LATENCY = 0.010
MANY_CLIPS = 540_000


def usual_epoch(files):
    """Baseline C: load, scale, crop, flip and normalise each clip, then stack a batch."""
    files = random.sample(files, len(files))
    for start in range(0, len(files), BATCH):
        clips = []
        for file in files[start : start + BATCH]:
            y, x = random.randrange(9), random.randrange(9)
            clip = (np.load(file)["data"].astype(np.float32) / 255)[:, y : y + 88, x : x + 88]
            clips.append(((clip[..., ::-1] if random.random() < 0.5 else clip) - 0.421) / 0.165)
        torch.from_numpy(np.stack(clips))


def our_epoch(loader, number=0, steps=None):
    epoch = Sampler(len(loader), BATCH, seed=0).epoch(number)[:steps]
    for _ in loader.load(passes[0].positions for passes in epoch):
        pass


def cpu_seconds(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def loading(data, scratch):
    lipdata.export_npz(data.path, scratch / "npz")
    files = list(scratch.glob("npz/*/*/*.npz"))
    for shard_format in ("webdataset", "hdf5"):
        copy = lipdata.convert(data.path, scratch / shard_format, lipdata.Storage(shard_format))
        loader = Loader(copy, copy.labels, CPU)
        rounds = [
            (cpu_seconds(usual_epoch, files), cpu_seconds(our_epoch, loader)) for _ in range(4)
        ]
        theirs, ours = np.min(rounds, axis=0) * 1000 / len(data)
        figure = f"{theirs / ours:.1f}x ({ours:.3f} against {theirs:.2f} ms a clip)"
        row(f"{shard_format} to a batch, against baseline C", figure, "8x", theirs / ours >= 8)


class DistantFile(io.FileIO):
    """As on a busy file server, opening and reading each wait for a round trip."""

    def __init__(self, path):
        time.sleep(LATENCY)
        super().__init__(path)

    def readinto(self, buffer):
        time.sleep(LATENCY)
        return super().readinto(buffer)


def slow_storage(data):
    many = data.take(np.arange(8000) % len(data))
    loader, seconds = Loader(many, many.labels, CPU), []
    with patch("lipdata.store.extents.FileIO", DistantFile):
        for epoch in range(3):
            started = time.perf_counter()
            our_epoch(loader, epoch)
            seconds.append(time.perf_counter() - started)
    rate = len(many) / np.median(seconds)
    row(
        "loader with 10 ms added to every open and read",
        f"{rate:,.0f} clips/s",
        "3,000",
        rate >= 3000,
    )


def memory(data):
    """The clips are repeated, so this measures the loader and not the dataset's index."""
    many = data.take(np.arange(MANY_CLIPS) % len(data))
    loader, megabytes = Loader(many, many.labels, CPU), []
    for epoch in range(8):
        our_epoch(loader, epoch, steps=500)
        megabytes.append(psutil.Process().memory_info().rss / 1e6)
    growth = max(megabytes[4:]) - max(megabytes[:4])
    what = f"loader memory at {MANY_CLIPS:,} clips: growth over 8 epochs, cut to 16,000 clips each"
    row(what, f"{growth:+.0f} MB", "flat", growth < 50)


def augmentation(data):
    """With the cheapest model, where it weighs most."""
    batch = next(Loader(data, data.labels, CPU).load([np.arange(16)]))
    for recipe in RECIPES.summaries():
        run, step = learner_for(data, "shufflenet-0.5-cbam", recipe, CPU)
        augment = Augmentation(run.recipe, run.crop, run.normalisation)
        rounds = [(cpu_seconds(augment, batch), cpu_seconds(step, batch)) for _ in range(4)]
        part, whole = np.min(rounds, axis=0)
        what = f"augmentation in a CPU step of `shufflenet-0.5-cbam`, recipe `{recipe}`"
        row(what, f"{part / whole:.1%}", "10%", part / whole < 0.1)


def main(videos, scratch):
    torch.set_num_threads(1)
    lipdata.prepare_dataset(videos / "digits", scratch / "data", lipdata.CropSettings(margin=4))
    data = lipdata.open(scratch / "data")
    loading(data, scratch)
    slow_storage(data)
    memory(data)
    augmentation(data)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
