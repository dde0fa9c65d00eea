"""What is installed, whether it works, and what to do about the rest."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import metadata

import loky
import psutil

from lipdata.faces import downloads

_REINSTALL = "Install lipdata again."
_PATIENCE = 300
_GPUS = """
import torch
names = [torch.cuda.get_device_name(n) for n in range(torch.cuda.device_count())]
if torch.backends.mps.is_available():
    names.append("Apple (--device mps)")
if not names:
    raise SystemExit(f"none that torch {torch.__version__} can use")
print(", ".join(names))
"""
_LANDMARKER = """
from lipdata.faces import downloads, landmarkers
downloads.check_dlib_model(downloads.dlib_model())
landmarkers.load_landmarker("dlib")
print(downloads.dlib_model())
"""


@dataclass(frozen=True)
class Part:
    name: str
    works: bool
    detail: str
    needed_for: str | None = None
    """None if everything needs it."""
    remedy: str = ""

    def __str__(self) -> str:
        if self.works:
            return f"ok       {self.name}: {self.detail}"
        state, use = ("optional", f" For {self.needed_for}:") if self.needed_for else ("BROKEN", "")
        return f"{state:8} {self.name}: {self.detail.rstrip('.')}.{use} {self.remedy}".rstrip()


@dataclass(frozen=True)
class _Probe:
    """Code that prints what it found, or fails. It runs apart, since a broken library may crash."""

    name: str
    code: str
    needed_for: str | None = None
    remedy: str = _REINSTALL

    def run(self) -> Part:
        try:
            ended = subprocess.run(
                [sys.executable, "-P", "-c", self.code],
                env=os.environ | {"PYTHONIOENCODING": "utf-8", "ORT_DISABLE_TELEMETRY": "1"},
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_PATIENCE,
            )
        except subprocess.TimeoutExpired:
            return Part(self.name, False, "it hangs", self.needed_for, self.remedy)
        if ended.returncode == 0:
            return Part(self.name, True, ended.stdout.strip(), self.needed_for)
        cause = ended.stderr.strip().rpartition("\n")[2] or f"it crashed ({ended.returncode})"
        return Part(
            self.name, False, re.sub(r"^[\w.]+Error: ", "", cause), self.needed_for, self.remedy
        )


def _library(module: str, needed_for: str | None = None, extra: str | None = None) -> _Probe:
    remedy = f"pip install '.[{extra}]'" if extra else _REINSTALL
    return _Probe(module, f"import {module}; print({module}.__version__)", needed_for, remedy)


def _probes() -> Iterator[_Probe]:
    yield from map(_library, ("av", "cv2", "dlib", "h5py", "numba", "numpy", "pyarrow"))
    yield _library("torch", "train, evaluate and predict", "train")
    yield _library("onnxruntime", "predict from an .onnx file", "onnx")
    yield _library("onnx", "export", "export")
    yield _library("ray", "--executor ray", "ray")
    yield _library("face_alignment", "--landmarker fan", "fan")
    yield _Probe("GPU", _GPUS, "faster training", "see docs/install.md on CUDA.")


def _models() -> Iterator[Part]:
    if downloads.on_disk(downloads.DLIB_FILE):
        yield _Probe("landmark model", _LANDMARKER, remedy="").run()
    else:
        remedy = f"Run `lipdata fetch`, or {_by_hand(downloads.DLIB_URL)}"
        yield Part("landmark model", False, "not fetched yet", remedy=remedy)
    for name, file, url, use in (
        ("face model", downloads.RECOGNITION_FILE, downloads.RECOGNITION_URL, "validate --faces"),
        ("FAN weights", downloads.FAN_FILE, downloads.FAN_URL, "--landmarker fan"),
    ):
        path = downloads.on_disk(file)
        remedy = "" if path else f"it is fetched at first use, or {_by_hand(url)}"
        yield Part(name, bool(path), str(path or "not fetched yet"), use, remedy)


def _by_hand(url: str) -> str:
    folder = os.environ.get(downloads.MODELS_VARIABLE) or downloads.cache_folder()
    return f"{'unpack' if url.endswith('.bz2') else 'save'} {url} into {folder}."


def examine() -> list[Part]:
    """It downloads nothing."""
    system = (
        f"Python {platform.python_version()} on {platform.platform(terse=True)}, "
        f"{loky.cpu_count()} cores, {psutil.virtual_memory().available / 2**30:.0f} GiB free"
    )
    with ThreadPoolExecutor(min(4, loky.cpu_count())) as pool:
        probed = list(pool.map(_Probe.run, _probes()))
    return [Part("lipdata", True, f"{metadata.version('lipdata')}, {system}"), *probed, *_models()]
