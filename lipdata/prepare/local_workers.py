"""Starting a worker process on this machine. This module is quick to import, on purpose."""

import gc
import importlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

import loky
import psutil

WORKER_VARIABLES = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"),
    # glibc would hand each HD frame's memory back, and the kernel zero it again for the next.
    # The second limit exceeds the pictures and patches that one clip frees at its end.
    "MALLOC_MMAP_THRESHOLD_": str(4 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
}

_early: dict[Future[int], loky.ProcessPoolExecutor] = {}


def start_worker() -> loky.ProcessPoolExecutor:
    """A pool of one process: the one that `early_worker` started, if it is there and alive."""
    if _early:
        started, pool = _early.popitem()
        if not started.exception():
            return pool
        pool.shutdown(kill_workers=True)
    return _new_pool()


@contextmanager
def early_worker() -> Iterator[None]:
    """Let the first worker import its libraries while this process imports its own."""
    pool = _new_pool()
    _early[pool.submit(os.getpid)] = pool
    try:
        yield
    finally:
        if _early:
            _early.popitem()[1].shutdown(kill_workers=True)


def _new_pool() -> loky.ProcessPoolExecutor:
    """loky starts fresh processes on every system, and does not run the caller's script again."""
    return loky.ProcessPoolExecutor(
        1, initializer=_serve, initargs=(os.getpid(),), env=WORKER_VARIABLES
    )


def _serve(coordinator: int) -> None:
    """Leave Ctrl-C to the coordinator, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after, args=(coordinator,), daemon=True).start()
    # Modules live for ever, so the garbage collector need not go through them again and again.
    gc.disable()
    with suppress(Exception):  # The first chunk meets the same error, and reports it.
        importlib.import_module("lipdata.prepare.worker")
    gc.freeze()
    gc.enable()


def _exit_after(pid: int) -> None:
    try:
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    finally:
        os._exit(1)
