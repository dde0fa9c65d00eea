"""Finding this process's rank under `torchrun` or `srun`, and noticing that `torchrun` has died."""

import os
import re
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

_FIRST_SPECIAL_STEP = 0xFFFFFFF0
"""From here on, SLURM's step numbers stand for the batch script or the shell of `salloc`."""
_SET_BY_TORCHRUN = "TORCHELASTIC_RUN_ID"
_SECONDS_BETWEEN_CHECKS = 0.2


class Launch(NamedTuple):
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    host: str = ""
    port: int = 0
    """The ranks meet at this port of `host`."""


def launch_of(environment: Mapping[str, str] = os.environ) -> Launch:
    get = environment.get
    if "RANK" in environment and "WORLD_SIZE" in environment:
        place = get("RANK"), get("WORLD_SIZE"), get("LOCAL_RANK")
    elif _is_task_of_srun(environment):
        tasks = get("SLURM_STEP_NUM_TASKS") or get("SLURM_NTASKS")
        place = get("SLURM_PROCID"), tasks, get("SLURM_LOCALID")
    else:
        return Launch()
    rank, size, local_rank = (int(value or 0) for value in place)
    nodes = get("SLURM_STEP_NODELIST") or get("SLURM_JOB_NODELIST", "")
    first_node = re.sub(r"\[(\d+)[^\]]*\]", r"\1", nodes).partition(",")[0]
    own_port = 15_000 + (int(get("SLURM_JOB_ID", 0)) * 16 + int(get("SLURM_STEP_ID", 0))) % 16_000
    host, port = get("MASTER_ADDR", first_node), int(get("MASTER_PORT", own_port))
    return Launch(rank, max(size, 1), local_rank, host, port)


def _is_task_of_srun(environment: Mapping[str, str]) -> bool:
    """A batch script or an interactive shell also has a task count, but starts one process."""
    if not 0 <= int(environment.get("SLURM_STEP_ID", -1)) < _FIRST_SPECIAL_STEP:
        return False
    if "SLURM_PTY_PORT" not in environment:
        return True
    # An `srun` typed into such a shell passes its variables on to the tasks, but not its terminal.
    with suppress(KeyError, psutil.Error):
        task = psutil.Process(int(environment["SLURM_TASK_PID"]))
        return task.pid == os.getpid() or task.terminal() is None
    return False


@contextmanager
def stopping_with_torchrun() -> Iterator[None]:
    """Send this process SIGTERM if `torchrun` dies. SIGUSR1 kills it without telling its ranks."""
    finished = threading.Event()

    def watch(child: psutil.Process, torchrun: int) -> None:
        while not finished.wait(_SECONDS_BETWEEN_CHECKS):
            with suppress(psutil.NoSuchProcess):
                if child.ppid() == torchrun:
                    continue
            os.kill(os.getpid(), signal.SIGTERM)
            break

    if _SET_BY_TORCHRUN in os.environ and os.name == "posix":
        child = _child_of_torchrun()
        threading.Thread(target=watch, args=(child, child.ppid()), daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _child_of_torchrun() -> psutil.Process:
    """The process that `torchrun` started, which may be a script that started this one. `torchrun`
    makes it the leader of a session."""
    with suppress(psutil.Error, ValueError):
        leader = psutil.Process(os.getsid(0))
        if _SET_BY_TORCHRUN in leader.environ():
            return leader
    return psutil.Process()
