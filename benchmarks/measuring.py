"""Running a command under a stopwatch, and printing figures beside their targets."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

LIPDATA = Path(sys.executable).with_name("lipdata")
MEDIAPIPE_PYTHON = Path(__file__).parents[1] / ".venv-mediapipe/bin/python"
"""Baseline B's own environment, which `make bench` creates."""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """Peak resident memory of the largest of its processes."""
    output: str
    cpu_seconds: float
    """Of all its processes together."""


def _children_cpu_seconds():
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def measure(*command, cores=None):
    """`cores` confines the command and its children to that many, on systems that can."""
    allowed = psutil.Process().cpu_affinity() if hasattr(psutil.Process, "cpu_affinity") else None
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, cpu_before = time.perf_counter(), _children_cpu_seconds()
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors)
        if cores and allowed:
            process.cpu_affinity(allowed[:cores])
        peak = 0
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, *(member.memory_info().rss for member in family))
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{errors.read()}")
        return Measured(seconds, peak / 1e6, output.read(), _children_cpu_seconds() - cpu_before)


def row(what, figure, target="", met=None):
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"| {what} | {figure} | {target} | {verdict} |", flush=True)


def linked_copies(videos, folder, count):
    """A class folder of `count` links to `videos`, taken in turn."""
    (folder / "word").mkdir(parents=True)
    for number in range(count):
        video = videos[number % len(videos)].resolve()
        (folder / "word" / f"{number}{video.suffix}").symlink_to(video)
    return folder
