"""`lipdata prepare` against baselines A and B, in one run. See docs/benchmarks.md.

python benchmarks/prepare_speed.py DATA_FOLDER
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import LIPDATA, MEDIAPIPE_PYTHON, linked_copies, measure, row

FRAMES, FEW, MANY, ROUNDS = 29, 40, 640, 3


def prepare(source, scratch, workers, *options):
    with tempfile.TemporaryDirectory(dir=scratch) as dataset:
        return measure(
            LIPDATA, "prepare", source, dataset, "--workers", workers, *options, cores=workers
        )


def main(folder, scratch):
    videos = sorted(Path(folder, "lrw-layout").rglob("*.mp4"))
    few, many, most = (linked_copies(videos, scratch / str(n), n) for n in (FEW, MANY, 10 * MANY))

    def baseline(name, python):
        script = Path(__file__).with_name("baselines.py")
        return float(measure(python, script, name, scratch, *videos[:FEW], cores=1).output)

    def ours(*options):
        """Start-up is the same for both runs, so the difference leaves it out."""
        small, large = (prepare(source, scratch, *options).seconds for source in (few, many))
        return (large - small) / (MANY - FEW) / FRAMES

    prepare(few, scratch, 1)
    contenders = {
        "baseline A": lambda: baseline("A", sys.executable),
        "baseline B": lambda: baseline("B", MEDIAPIPE_PYTHON),
        "webdataset": lambda: ours(1),
        "hdf5": lambda: ours(1, "--format", "hdf5"),
        "two workers": lambda: ours(2),
    }
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(ROUNDS)]
    cost = {name: median(timed[name] for timed in rounds) for name in contenders}
    for name, seconds in cost.items():
        row(f"{name}, ms a frame", f"{seconds * 1e3:.2f}")
    for name in ("webdataset", "hdf5"):
        ratio = min(cost["baseline A"], cost["baseline B"]) / cost[name]
        row(f"{name} against the faster baseline", f"{ratio:.1f}x", "5x", ratio >= 5)
    gain = cost["webdataset"] / cost["two workers"]
    row("two workers against one", f"{gain:.2f}x", "1.8x", gain >= 1.8)
    for source in (many, most):
        peak = prepare(source, scratch, 2).megabytes
        row(f"largest process, {source.name} clips", f"{peak:.0f} MB", "400 MB", peak < 400)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
