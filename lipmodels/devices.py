"""Which device computes, and in what precision."""

import os
import re

import torch

from lipdata.errors import LipdataError

PRECISIONS = {"bfloat16": torch.bfloat16, "float16": torch.float16, "float32": torch.float32}
_NO_GPU = ("", "-1", "NoDevFiles")
_ALLOCATIONS = {
    "CUDA_VISIBLE_DEVICES": _NO_GPU,
    "SLURM_JOB_GPUS": _NO_GPU,
    "SLURM_STEP_GPUS": _NO_GPU,
    "SLURM_GPUS": (*_NO_GPU, "0"),
    "SLURM_GPUS_ON_NODE": (*_NO_GPU, "0"),
}
"""The environment variables that give a job GPUs, each with the values that mean none."""


def choose_device(name: str | None = None, local_rank: int = 0) -> torch.device:
    """The named device, or else a GPU if there is one. Each rank of a node takes its own GPU."""
    if name is None and not torch.cuda.is_available():
        _refuse_idle_gpus()
        return torch.device("cpu")
    try:
        device = torch.device(name or "cuda")
        if device == torch.device("cuda"):  # SLURM may show each task only its own GPU.
            device = torch.device("cuda", local_rank % max(1, torch.cuda.device_count()))
        torch.ones(1, device=device).item()
        if device.type == "cuda":
            torch.cuda.set_device(device)
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = re.split(r"\n|\. ", str(error))[0]
        raise LipdataError(
            f"The device {name or 'cuda'!r} cannot be used: {cause}. Try --device cpu."
        ) from error
    return device


def _refuse_idle_gpus() -> None:
    for variable, none in _ALLOCATIONS.items():
        if (value := os.environ.get(variable, "").strip()) not in none:
            cause = "finds none that works" if torch.version.cuda else "was built without CUDA"
            raise LipdataError(
                f"This job was given GPUs ({variable}={value}), but torch {torch.__version__} "
                f"{cause}. `lipdata doctor` says what to install; --device cpu goes on without."
            )


def training_precision(device: torch.device, name: str | None, is_compact: bool) -> torch.dtype:
    """The named precision, or else bfloat16 on GPUs that have it and float16 on older ones.

    On a CPU only the compact model takes bfloat16, and only where it is not emulated.
    """
    if name is not None:
        if name not in PRECISIONS:
            raise LipdataError(f"The precision is one of {', '.join(PRECISIONS)}, not {name!r}.")
        return PRECISIONS[name]
    if device.type != "cuda":
        is_native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
        return torch.bfloat16 if is_compact and is_native else torch.float32
    return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
