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

from lipdata.errors import install_advice
from lipdata.faces import downloads
from lipdata.faces.landmarkers import usable_landmarker
from lipdata.faces.model_files import DLIB_RECOGNITION, ModelFile
from lipdata.faces.registry import DEFAULT_LANDMARKER, LANDMARKERS

_REINSTALL = "Install lipdata again, in a new virtual environment."
_PATIENCE_SECONDS = 300
_GPUS = """
import torch
names = [torch.cuda.get_device_name(n) for n in range(torch.cuda.device_count())]
if torch.backends.mps.is_available():
    names.append("Apple (--device mps)")
if not names:
    raise SystemExit(f"none that torch {torch.__version__} can use")
print(", ".join(names))
"""
_MODEL = """
from lipdata.faces import downloads, landmarkers, model_files
path = downloads.verified(model_files.{file!r})
if {runs_as!r}:
    landmarkers.load_landmarker({runs_as!r})
    landmarkers.load_detector({runs_as!r})
print(path)
"""


@dataclass(frozen=True)
class Part:
    name: str
    works: bool
    detail: str
    needed_for: str | None = None
    """What fails without it, or None if `prepare` itself needs it."""
    remedy: str = ""

    def __str__(self) -> str:
        if self.works:
            return f"ok       {self.name}: {self.detail}"
        state, use = ("optional", f" For {self.needed_for}:") if self.needed_for else ("BROKEN", "")
        return f"{state:8} {self.name}: {self.detail.rstrip('.')}.{use} {self.remedy}".rstrip()


@dataclass(frozen=True)
class _Probe:
    """Code that prints what it found. It gets its own process, as a broken library may crash."""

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
                timeout=_PATIENCE_SECONDS,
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
    remedy = install_advice(extra) if extra else _REINSTALL
    return _Probe(module, f"import {module}; print({module}.__version__)", needed_for, remedy)


def _probes() -> Iterator[_Probe]:
    yield from map(_library, ("av", "cv2", "dlib", "h5py", "numba", "numpy", "pyarrow"))
    yield _library("torch", "train, evaluate and predict", "train")
    yield _library("onnxruntime", "predict from an .onnx file", "onnx")
    yield _library("onnx", "export", "export")
    yield _library("ray", "--executor ray", "ray")
    yield _library("face_alignment", "--landmarker fan", "fan")
    yield _Probe("GPU", _GPUS, "faster training", "See the section on CUDA in docs/install.md.")


def _models() -> Iterator[_Probe | Part]:
    """Any one landmarker is enough, so the default's files are needed only without another."""
    needed, default = usable_landmarker(), LANDMARKERS[DEFAULT_LANDMARKER]
    for name, spec in LANDMARKERS.items():
        use = f"--landmarker {name}"
        if name == default.fallback:
            use = f"turned or covered faces, and {use}"
        command = "lipdata fetch" + (f" --landmarker {name}" if name != DEFAULT_LANDMARKER else "")
        runs_as = name if all(map(downloads.on_disk, spec.files)) else None
        for file in spec.files:
            yield _model(file, None if name == needed else use, command, runs_as)
    yield _model(DLIB_RECOGNITION, "validate --faces", "lipdata fetch --faces")


def _model(
    file: ModelFile, needed_for: str | None, command: str, runs_as: str | None = None
) -> _Probe | Part:
    if downloads.on_disk(file):
        return _Probe(file.title, _MODEL.format(file=file, runs_as=runs_as), needed_for, remedy="")
    remedy = f"Run `{command}`. Without internet: {downloads.how_to_get(file)}"
    return Part(file.title, False, "not fetched yet", needed_for, remedy)


def examine() -> list[Part]:
    """Check every library, model and device, without downloading anything."""
    system = (
        f"Python {platform.python_version()} on {platform.platform(terse=True)}, "
        f"{loky.cpu_count()} cores, {psutil.virtual_memory().available / 2**30:.0f} GiB free"
    )
    with ThreadPoolExecutor(min(4, loky.cpu_count())) as pool:
        parts = pool.map(
            lambda p: p.run() if isinstance(p, _Probe) else p, [*_probes(), *_models()]
        )
    return [Part("lipdata", True, f"{metadata.version('lipdata')}, {system}"), *parts]
