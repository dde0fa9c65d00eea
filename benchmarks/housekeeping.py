"""Renaming, splitting and correcting a lab's dataset. See docs/benchmarks.md.

python benchmarks/housekeeping.py DATA_FOLDER [SPEAKERS...]
"""

import sys
import tempfile
from pathlib import Path

from measuring import LIPDATA, measure, row


def record(data, videos, speakers):
    """Each speaker is a copy of one in AVLetters. A byte after the end makes its content new."""
    for path in sorted(data.glob("avletters/*/*/*.mp4")):
        letter, original, name = path.parts[-3:]
        for number in range(int(original[1:]), speakers + 1, 10):
            copy = videos / letter / f"s{number}" / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes() + bytes(number))


def rename_everything(videos):
    for folder in sorted(videos.glob("*/*")):
        folder.rename(folder.with_name(folder.name.replace("s", "p")))
    for number, folder in enumerate(sorted(videos.iterdir())):
        folder.rename(folder.with_name(f"{number:02d}_{folder.name}"))


def figures(data, scratch, speakers):
    videos, dataset = scratch / "videos", scratch / "dataset"
    prepare = "prepare", videos, dataset, "--precropped", "--layout", "word/speaker", "--workers", 1
    record(data, videos, speakers)
    yield "prepare", measure(LIPDATA, *prepare)
    yield "split", measure(LIPDATA, "split", dataset)
    rename_everything(videos)
    yield "prepare --dry-run, everything renamed", measure(LIPDATA, *prepare, "--dry-run")
    yield "prepare, everything renamed", measure(LIPDATA, *prepare)
    yield "speakers --export", measure(LIPDATA, "speakers", dataset, "--export", scratch / "r.csv")
    yield "speakers --import", measure(LIPDATA, "speakers", dataset, "--import", scratch / "r.csv")
    one_clip = "--clip", "00_A/p1/take1.mp4", "--to-label", "B"
    yield "relabel a clip", measure(LIPDATA, "relabel", dataset, *one_clip)
    yield "remove a speaker", measure(LIPDATA, "remove", dataset, "--speaker", "p2", "--yes")


if __name__ == "__main__":
    for count in map(int, sys.argv[2:] or [10, 100]):
        with tempfile.TemporaryDirectory() as temporary:
            for what, run in figures(Path(sys.argv[1]), Path(temporary), count):
                row(f"{78 * count:,} clips: {what}", f"{run.seconds:.1f} s, {run.megabytes:.0f} MB")
