"""`convert` between formats against `cp` followed by `sha256sum`. See docs/benchmarks.md.

python benchmarks/converting.py DATASET [ROUNDS]

Both sides are whole commands, start-up included, and read from the page cache. The best round
counts. Only `convert` waits for the disk.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import LIPDATA, row

import lipdata

COPY_AND_HASH = 'cp -r "$0" "$1" && find "$1" -type f -exec sha256sum {} +'


def clocks():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return np.array([time.perf_counter(), usage.ru_utime + usage.ru_stime])


def seconds(output, *command):
    """On the wall clock, and of CPU time."""
    shutil.rmtree(output, ignore_errors=True)
    started = clocks()
    subprocess.run(command, check=True, capture_output=True)
    return clocks() - started


def compare(dataset, scratch, rounds):
    source = lipdata.open(dataset)
    held, compressed = source.metadata.format, source.metadata.compressed
    wanted, output = "hdf5" if held == "webdataset" else "webdataset", scratch / "output"
    commands = (
        ("sh", "-c", COPY_AND_HASH, dataset, output),
        (LIPDATA, "convert", dataset, output, "--format", wanted),
    )
    times = [[seconds(output, *command) for command in commands] for _ in range(rounds)]
    baseline, ours = np.min(times, axis=0)
    for clock, name in enumerate(("wall clock", "CPU")):
        ratio = ours[clock] / baseline[clock]
        row(
            f"{len(source)} clips, {'compressed ' * compressed}{held} to {wanted}, {name}",
            f"{ours[clock]:.2f} s against {baseline[clock]:.2f} s, {ratio:.2f}x",
            "1.5x",
            ratio <= 1.5,
        )
    return output.rename(scratch / f"{wanted}-{compressed}")


def main(dataset, scratch, rounds):
    packed = lipdata.convert(dataset, scratch / "packed", lipdata.Storage(compress=True)).path
    for source in (dataset, packed):
        compare(compare(source, scratch, rounds), scratch, rounds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary), int(sys.argv[2]) if sys.argv[2:] else 5)
