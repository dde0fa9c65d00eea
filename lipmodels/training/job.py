"""How a run is computed this time, and how it is asked to stop."""

import signal
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lipdata.errors import LipdataError

_STOPPING = ("SIGINT", "SIGTERM", "SIGUSR1")


@dataclass(frozen=True)
class Job:
    """The options that may change when a run resumes, unlike those of its recipe."""

    accumulate: int = 1
    """Passes into which each rank divides its share of a batch, to save memory."""
    precision: str | None = None
    compile: bool = False
    tensorboard: bool = False
    checkpoint_seconds: float = 300
    keep_freed_memory: bool = False
    """It is faster on a CPU, but changes the process's allocator until it ends. Commands set it."""
    copy_to: str | Path | None = None
    """A folder on each node's own disk, to read copies of the shards from."""

    def __post_init__(self) -> None:
        if self.accumulate < 1:
            raise LipdataError(f"A step takes 1 pass or more, not {self.accumulate}.")


class Interrupted(LipdataError):  # noqa: N818 (not a fault)
    """A signal stopped the run, after a checkpoint. The same call resumes it."""


class StopSignals(ExitStack):
    """Notes a signal, so that the current step can finish first. A second Ctrl-C stops at once."""

    received = 0

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for known in signal.Signals:  # Windows has no SIGUSR1
                if known.name in _STOPPING:
                    self.callback(signal.signal, known, signal.signal(known, self._note))
        return self

    def _note(self, number: int, _frame: object) -> None:
        if number == self.received == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number
