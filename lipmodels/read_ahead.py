"""Threads that read clips: a few from a quick disk, and many where each read has to wait."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

_FEW, _MANY = 4, 96
_QUICK_SECONDS = 0.002
_LONGEST_COUNTED_SECONDS = 0.01
_PATIENCE_SECONDS = 0.1


class Readers:
    """Starts many threads only once reads prove slow, since otherwise they would just compete with
    the training loop for the interpreter. A single stall or a busy processor does not start
    them."""

    def __init__(self) -> None:
        self.batches = ThreadPoolExecutor(_FEW)
        self._clips = ThreadPoolExecutor(_MANY)
        self._delay = 0.0
        """How far the reads have fallen behind quick ones."""
        self.are_waiting = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pool in (self.batches, self._clips):
            pool.shutdown(cancel_futures=True)

    def read_each(self, read: Callable[[int], None], clips: Iterable[int]) -> list[Future[None]]:
        """Returns the reads that were handed to other threads."""
        handed_on = []
        for clip in clips:
            if self.are_waiting:
                handed_on.append(self._clips.submit(read, clip))
                continue
            started = _idle_clock()
            read(clip)
            waited = min(_idle_clock() - started, _LONGEST_COUNTED_SECONDS)
            self._delay = max(0.0, self._delay + waited - _QUICK_SECONDS)
            if self._delay > _PATIENCE_SECONDS:
                self.are_waiting = True
        return handed_on


def _idle_clock() -> float:
    """A clock that advances only while this thread is not computing."""
    return time.perf_counter() - time.thread_time()
