"""The time and memory of listing a source, for each input. See docs/benchmarks.md.

python benchmarks/listing.py DATA_FOLDER [INPUTS]

It takes the folder as the other benchmarks do, and reads nothing from it. The files are empty.
"""

import os
import sys
import tempfile
from pathlib import Path

from measuring import measure, row

LINKS_PER_FILE = 50_000
LAYOUTS = {
    "LRW": lambda n: f"ABSOLUTE{n % 50}/train/ABSOLUTE{n % 50}_{n // 50:05}.mp4",
    "WORD/s1_01.mp4": lambda n: f"word{n % 100}/s{n // 100 % 50}_{n // 5000:02}.mp4",
    "WORD/20260312_张三_01.mp4": lambda n: (
        f"word{n % 100}/2026031{n // 5000 % 10}_张{chr(0x5000 + n // 100 % 50)}_{n // 5000:02}.mp4"
    ),
}
LIST = """
import pathlib, resource, sys, time
from lipdata.sources import list_source
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
before, started = peak(), time.process_time()
count = len(list_source(pathlib.Path(sys.argv[1])).recordings)
print((time.process_time() - started) / count * 1e6, (peak() - before) / count)
"""


def build(scratch, name_of, inputs):
    for number in range(inputs):
        empty = scratch / f"empty-{number // LINKS_PER_FILE}"
        empty.touch()
        path = scratch / "videos" / name_of(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(empty, path)
    return scratch / "videos"


if __name__ == "__main__":
    inputs = int(sys.argv[2]) if len(sys.argv) > 2 else 270_000
    for layout, name_of in LAYOUTS.items():
        with tempfile.TemporaryDirectory() as temporary:
            source = build(Path(temporary), name_of, inputs)
            micros, size = map(float, measure(sys.executable, "-c", LIST, source).output.split())
        target = ("280 bytes", size < 280) if layout == "LRW" else ()
        row(f"Listing {inputs:,} inputs, {layout}", f"{micros:.1f} µs, {size:.0f} bytes", *target)
