"""`lipdata prepare` against baselines A and B, in one run. See docs/benchmarks.md.

python benchmarks/prepare_speed.py DATA_FOLDER
"""

import sys
import tempfile
from pathlib import Path
from statistics import mean, median

import av
from measuring import LIPDATA, MEDIAPIPE_PYTHON, linked_copies, measure, row

SAMPLE, ROUNDS = 40, 3
"""The baselines get so many clips. Ours is far quicker, and gets ten times as many."""


def prepare(videos, count, scratch, workers, *options):
    with tempfile.TemporaryDirectory(dir=scratch) as temporary:
        source, dataset = linked_copies(videos, Path(temporary), count), Path(temporary + "-out")
        command = LIPDATA, "prepare", source, dataset, "--workers", workers, *options
        return measure(*command, cores=workers)


def each_clip(videos, count, scratch, workers, *options, clock="cpu_seconds"):
    """Start-up is the same for a short run and a long one, so their difference leaves it out."""
    few = len(videos) // 20
    small, large = (prepare(videos, n, scratch, workers, *options) for n in (few, few + count))
    return (getattr(large, clock) - getattr(small, clock)) / count


def baseline(name, python, videos, scratch):
    def frames(video):
        with av.open(video) as container:
            return container.streams.video[0].frames

    sample = videos[:: len(videos) // SAMPLE][:SAMPLE]
    command = python, Path(__file__).with_name("baselines.py"), name, scratch, *sample
    return float(measure(*command, cores=1).output) * mean(map(frames, sample))


def against_baselines(corpus, videos, scratch):
    many = 10 * SAMPLE
    spread = videos[:: max(1, len(videos) // many)]
    contenders = {
        "baseline A": lambda: baseline("A", sys.executable, videos, scratch),
        "baseline B": lambda: baseline("B", MEDIAPIPE_PYTHON, videos, scratch),
        "webdataset": lambda: each_clip(spread, many, scratch, 1),
        "hdf5": lambda: each_clip(spread, many, scratch, 1, "--format", "hdf5"),
        "mesh": lambda: each_clip(videos[::5], 3 * SAMPLE, scratch, 1, "--landmarker", "mesh"),
    }
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(ROUNDS)]
    cost = {name: median(timed[name] for timed in rounds) for name in contenders}
    for name, seconds in cost.items():
        row(f"{corpus}: {name}, CPU ms a clip", f"{seconds * 1e3:.1f}")
    for name, target in (("webdataset", 8), ("hdf5", 8), ("mesh", 2)):
        ratio = median(timed["baseline B"] / timed[name] for timed in rounds)
        row(f"{corpus}: {name} against baseline B", f"{ratio:.1f}x", f"{target}x", ratio >= target)


def scaling(videos, scratch):
    one, two = (each_clip(videos, 640, scratch, workers, clock="seconds") for workers in (1, 2))
    row("two workers against one", f"{one / two:.2f}x", "1.8x", one / two >= 1.8)
    for count in (640, 6400):
        peak = prepare(videos, count, scratch, 2).megabytes
        row(f"largest process, {count} clips", f"{peak:.0f} MB", "400 MB", peak < 400)


def main(folder, scratch):
    grid = sorted(folder.glob("lrw-layout/*/*/*.mp4"))
    news = sorted(folder.glob("news/*/*"))[1::2]  # The code was tuned on the other half.
    prepare(grid, 1, scratch, 1)  # It fills the caches.
    against_baselines("news", news, scratch)
    against_baselines("GRID", grid, scratch)
    scaling(grid, scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
