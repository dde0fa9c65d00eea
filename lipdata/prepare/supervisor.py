"""Keeping an executor busy, so that a worker which dies or hangs costs one file at most."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from lipdata.errors import BackendError, ClipError, Reason
from lipdata.faces.registry import demands
from lipdata.prepare.chunk import Chunk, Progress, VideoJob
from lipdata.prepare.executors import Executor
from lipdata.progress import progress_bar

_STRIKES = 2
"""One death may be the machine's doing. Two on the same file are the file's."""
_FAILED_STARTS = 3
_BASE_TIMEOUT = 300
_SLOWEST_BYTES_PER_SECOND = 50_000


@dataclass
class _Running:
    chunk: Chunk
    progress: Progress | None = None
    since: float = 0
    """When `progress` last changed."""


class Supervisor:
    def __init__(
        self, executor: Executor, timeout: float | None, meanwhile: Callable[[], None]
    ) -> None:
        self._executor = executor
        self._timeout = timeout
        self._meanwhile = meanwhile
        self._waiting: deque[Chunk] = deque()
        self._running: dict[Future[None], _Running] = {}
        self._failed_starts = 0

    def run(self, chunks: Iterable[Chunk]) -> None:
        self._waiting.extend(chunks)
        total = sum(map(len, self._waiting))
        with progress_bar(total, "Preparing", "clip") as bar:
            while self._waiting or self._running:
                while self._waiting and len(self._running) < self._executor.slots:
                    chunk = self._waiting.popleft()
                    self._running[self._executor.submit(chunk)] = _Running(chunk)
                self._meanwhile()
                wait(self._running, 0.25, FIRST_COMPLETED)
                bar.update(sum(self._check(future) for future in list(self._running)))

    def _check(self, future: Future[None]) -> int:
        """Look in on one chunk. Returns how many more clips are done."""
        running, finished = self._running[future], future.done()
        counted = running.progress.clips if running.progress else 0
        progress = running.chunk.progress() or running.progress
        if progress != running.progress:
            running.progress, running.since = progress, time.monotonic()
        job = running.chunk.jobs[progress.current] if progress else None
        if finished and not isinstance(future.exception(), self._executor.deaths):
            future.result()
            return self._retire(future, again_from=len(running.chunk.jobs)) - counted
        if finished:
            self._blame(job)
        elif job and time.monotonic() - running.since > (
            allowed := self._allowed(running.chunk, job)
        ):
            self._executor.kill(future)
            job.verdict = ClipError(
                Reason.TIMED_OUT,
                f"It was not done after {allowed:.0f} s. Export it again, or raise --timeout.",
            )
        else:
            return (progress.clips if progress else 0) - counted
        return self._retire(future, again_from=progress.saved if progress else 0) - counted

    def _retire(self, future: Future[None], again_from: int) -> int:
        """Queue the chunk's jobs from `again_from`. Returns the number of clips before them."""
        chunk = self._running.pop(future).chunk
        chunk.clear_progress()
        rest = chunk.tail(again_from)
        if rest.jobs:
            self._waiting.appendleft(rest)
        return len(chunk) - len(rest)

    def _blame(self, job: VideoJob | None) -> None:
        if job is not None and job.verdict is None:
            job.deaths += 1
            if job.deaths >= _STRIKES:
                job.verdict = ClipError(
                    Reason.CRASHED,
                    "It crashed its worker twice, or used up the memory. Export it again.",
                )
            return
        self._failed_starts += 1
        if self._failed_starts > _FAILED_STARTS * self._executor.slots:
            raise BackendError(
                "Workers keep dying before they open a video. Memory may be short, or a library "
                "broken: try --workers 0 to see the error itself."
            )

    def _allowed(self, chunk: Chunk, job: VideoJob) -> float:
        usual = _BASE_TIMEOUT + job.size / _SLOWEST_BYTES_PER_SECOND
        return self._timeout or usual * demands(chunk.config.metadata.crop.landmarker).slowness
