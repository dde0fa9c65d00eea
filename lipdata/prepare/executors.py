"""Where chunks run: in this process, in a local pool, or on a Ray cluster."""

import logging
import os
from concurrent.futures import BrokenExecutor, Future
from typing import Any, Protocol

import loky

from lipdata.errors import BackendError, LipdataError, install_advice
from lipdata.faces.registry import demands
from lipdata.memory_limits import available_memory
from lipdata.prepare.chunk import Chunk
from lipdata.prepare.local_workers import WORKER_VARIABLES, start_worker


class Executor(Protocol):
    slots: int
    """How many chunks it runs at once."""
    deaths: tuple[type[BaseException], ...]
    """What a future raises when its process died."""

    def submit(self, chunk: Chunk) -> Future[None]: ...

    def kill(self, running: Future[None]) -> None: ...

    def close(self) -> None: ...


def start_executor(
    name: str, workers: int | None, landmarker: str, ray_address: str | None
) -> Executor:
    if ray_address:
        return RayExecutor(workers, ray_address)
    if workers == 0 and name != "ray":
        return InlineExecutor()
    fitting = available_memory() // demands(landmarker).worker_bytes
    workers = workers or max(1, min(loky.cpu_count(), fitting))
    return RayExecutor(workers, None) if name == "ray" else LocalExecutor(workers)


def _run(chunk: Chunk) -> None:
    try:
        from lipdata.prepare.worker import run_chunk  # the coordinator needs no decoder or kernel
    except ImportError as error:
        raise BackendError(
            f"A library cannot be loaded ({error}). Run `lipdata doctor`."
        ) from error
    run_chunk(chunk)


class InlineExecutor:
    """No processes: for a debugger or a profiler. A crash or a hang is then the caller's own."""

    slots = 1
    deaths: tuple[type[BaseException], ...] = ()

    def submit(self, chunk: Chunk) -> Future[None]:
        _run(chunk)
        finished: Future[None] = Future()
        finished.set_result(None)
        return finished

    def kill(self, running: Future[None]) -> None:
        """Its futures are finished when they are handed out."""

    def close(self) -> None:
        """It holds nothing."""


class LocalExecutor:
    """A pool of one for each worker, so that a death takes no other chunk with it."""

    deaths: tuple[type[BaseException], ...] = (BrokenExecutor,)

    def __init__(self, workers: int) -> None:
        self.slots = workers
        self._pools: dict[Future[None], loky.ProcessPoolExecutor] = {}

    def submit(self, chunk: Chunk) -> Future[None]:
        idle = next((last for last in self._pools if last.done() and not last.exception()), None)
        pool = start_worker() if idle is None else self._pools.pop(idle)
        running: Future[None] = pool.submit(_run, chunk)
        self._pools[running] = pool
        return running

    def kill(self, running: Future[None]) -> None:
        self._pools.pop(running).shutdown(kill_workers=True)

    def close(self) -> None:
        for running in list(self._pools):
            self.kill(running)


class RayExecutor:
    def __init__(self, workers: int | None, address: str | None) -> None:
        if not address:  # a private cluster: keep it on loopback, and send no usage reports
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
            os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError as error:
            raise BackendError(f"Ray is not installed. {install_advice('ray')}") from error
        self._ray: Any = ray
        self._owns_connection = not ray.is_initialized()
        if self._owns_connection:
            quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
            try:
                if address:
                    ray.init(address, **quiet)
                else:
                    _start_private_cluster(ray, workers, quiet)
            except (ConnectionError, ValueError) as error:
                raise BackendError(
                    f"Ray cannot be reached at {address} ({error}). Check `ray status`."
                ) from error
        self.slots = workers or max(1, int(self._ray.cluster_resources().get("CPU", 1)))
        self.deaths: tuple[type[BaseException], ...] = (
            ray.exceptions.WorkerCrashedError,
            ray.exceptions.NodeDiedError,
            ray.exceptions.OutOfMemoryError,
        )
        # No retries by Ray: the supervisor retries, and knows which file to blame.
        self._task = self._ray.remote(max_retries=0, runtime_env={"env_vars": WORKER_VARIABLES})(
            _run_on_ray
        )
        self._references: dict[Future[None], Any] = {}

    def submit(self, chunk: Chunk) -> Future[None]:
        reference = self._task.remote(chunk)
        running: Future[None] = Future()

        def settle(outcome: Future[Exception | None]) -> None:
            if error := outcome.exception() or outcome.result():
                running.set_exception(error)
            else:
                running.set_result(None)

        self._references = {
            other: kept for other, kept in self._references.items() if not other.done()
        }
        self._references[running] = reference
        reference.future().add_done_callback(settle)
        return running

    def kill(self, running: Future[None]) -> None:
        self._ray.cancel(self._references.pop(running), force=True)

    def close(self) -> None:
        for running in [running for running in self._references if not running.done()]:
            self.kill(running)
        if self._owns_connection:
            self._ray.shutdown()


def _start_private_cluster(ray: Any, workers: int | None, options: dict[str, Any]) -> None:
    """Without the two parts of Ray that ask the cloud's metadata service about this machine.

    One is the search for a TPU's type. The other is the API server, which no setting turns off
    and which, with the dashboard off, does nothing else. Should Ray rename it, this fails.
    """
    from unittest.mock import patch  # It loads asyncio, which other workers do without.

    with patch("ray._private.node.Node.start_api_server"):
        ray.init(
            "local", num_cpus=workers, resources={"TPU": 0}, include_dashboard=False, **options
        )


def _run_on_ray(chunk: Chunk) -> Exception | None:
    """Hand a user's error back as it is: Ray would wrap its message in a traceback."""
    try:
        _run(chunk)
    except (LipdataError, OSError) as error:
        return error
    return None
