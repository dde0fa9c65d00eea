"""Start-up, and each dataset command beside its Python function. See docs/benchmarks.md.

python benchmarks/commands.py DATA_FOLDER
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from measuring import LIPDATA, linked_copies, measure, row

import lipdata
from lipdata import Selection
from lipdata.store.summary import summarise

SIZES = (80, 800)


def start_up(one_clip, scratch):
    def seconds(*command):
        def run():
            subprocess.run(command, capture_output=True, check=True)

        return min(timeit.repeat(run, lambda: shutil.rmtree(scratch, True), number=1, repeat=7))

    ratio = seconds(LIPDATA, "--help") / seconds(sys.executable, "-c", "import numpy")
    row("lipdata --help", f"{ratio:.2f}x importing NumPy", "1x", ratio <= 1)
    taken = seconds(LIPDATA, "prepare", one_clip, scratch)
    row("prepare of one clip, start-up included", f"{taken:.2f} s", "0.7 s", taken < 0.7)


def doors(videos, dataset, output):
    """Each command's arguments, and the same job from Python."""
    by_clip = lipdata.SplitOptions(by="clip")
    first = lipdata.open(dataset)[0].id
    return {
        "prepare, nothing new": (
            ["prepare", videos],
            [],
            lambda d: lipdata.prepare_dataset(videos, d),
        ),
        "info": (["info"], [], lambda d: summarise(lipdata.open(d))),
        "split": (["split"], ["--by", "clip"], lambda d: lipdata.make_split(d, by_clip)),
        "validate": (["validate"], [], lipdata.validate),
        "report": (["report"], [], lipdata.write_report),
        "verify": (["verify"], [], lipdata.verify),
        "convert": (["convert"], [output], lambda d: lipdata.convert(d, output)),
        "merge": (
            ["merge", dataset],
            [output, "--same-speakers"],
            lambda d: lipdata.merge([dataset, d], output, same_speakers=True),
        ),
        "relabel": (
            ["relabel"],
            ["--clip", first, "--to-label", "other"],
            lambda d: lipdata.relabel(d, Selection(clips=[first]), label="other"),
        ),
        "remove": (
            ["remove"],
            ["--clip", first, "--yes"],
            lambda d: lipdata.remove(d, Selection(clips=[first])),
        ),
    }


def timed(videos, scratch):
    dataset, copy, output = (scratch / name for name in ("dataset", "copy", "output"))
    lipdata.prepare_dataset(videos, dataset)

    def fresh():
        for folder in (copy, output):
            shutil.rmtree(folder, ignore_errors=True)
        return shutil.copytree(dataset, copy, copy_function=os.link)  # no file is changed in place

    for name, (before, after, call) in doors(videos, dataset, output).items():
        command = measure(LIPDATA, *before, fresh(), *after).seconds
        call(fresh())  # its imports
        fresh()
        started = time.perf_counter()
        call(copy)
        yield name, f"{command:.2f} s ({time.perf_counter() - started:.2f} s)"


def main(digits, scratch):
    videos = sorted(digits.glob("*/*.mp4"))
    start_up(linked_copies(videos, scratch / "one", 1), scratch / "one-dataset")
    figures = []
    for size in SIZES:
        for video in videos[:: len(videos) // size]:
            link = scratch / f"{size}/videos" / video.relative_to(digits)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(video.resolve())
        figures.append(dict(timed(scratch / f"{size}/videos", scratch / str(size))))
    for name in figures[0]:
        row(
            f"{name}: command (function), {SIZES[0]} and {SIZES[1]} clips",
            "; ".join(f[name] for f in figures),
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1], "digits"), Path(temporary))
