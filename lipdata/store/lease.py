"""A lock that needs only plain files, so it works on NFS, and that outlives no killed job.

Each contender creates a file of its own and then looks for others. Of two that start together at
least one sees the other, so both never proceed. Nobody ever overwrites another's file.
"""

import json
import os
import random
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

from lipdata.errors import DatasetError
from lipdata.files import write_json

SUFFIX = ".lease"
EXPIRY_SECONDS = 90
_RENEWAL_SECONDS = 10


class Lease:
    """Holders that name the same `job` share the lease; any other waits or is refused."""

    def __init__(
        self, folder: Path, kind: str, job: str | None = None, patience: float = 0
    ) -> None:
        self._kind = kind
        self._path = folder / f"{kind}-{uuid.uuid4().hex}{SUFFIX}"
        self._job = job or self._path.name
        self._patience = patience
        self._released = threading.Event()

    def __enter__(self) -> Self:
        deadline = time.monotonic() + self._patience
        holder = {"job": self._job, **_this_process()}
        pause = 0.02
        while True:
            write_json(self._path, holder)
            rivals = [other for other in self.others() if other["job"] != self._job]
            if not rivals:
                threading.Thread(target=self._renew, daemon=True).start()
                return self
            self._path.unlink()
            if time.monotonic() >= deadline:
                raise DatasetError(
                    f"Process {rivals[0]['pid']} on {rivals[0]['host']} is writing "
                    f"{self._path.parent.parent}. Run this again when it has finished; if it was "
                    f"killed, its lock lapses within {EXPIRY_SECONDS} s."
                )
            pause = min(2 * pause, 10)
            time.sleep(random.uniform(0, pause))

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._path.unlink(missing_ok=True)

    def check(self) -> None:
        """A process that was suspended for long may have lost the lease to another."""
        if not self._path.exists():
            raise DatasetError(
                f"The lock on {self._path.parent.parent} lapsed and another writer took it. "
                "Run this again; finished work is kept."
            )

    def others(self) -> list[dict[str, Any]]:
        """The other live holders. Lapsed leases are cleared away."""
        self.check()
        self._path.touch()
        now = self._path.stat().st_mtime  # the file server's clock, which all holders share
        live = []
        for path in self._path.parent.glob(f"{self._kind}-*{SUFFIX}"):
            if path != self._path:
                with suppress(FileNotFoundError):
                    if holder := _live_holder(path, now):
                        live.append(holder)
                    else:
                        path.unlink()
        return live

    def _renew(self) -> None:
        while not self._released.wait(_RENEWAL_SECONDS):
            with suppress(OSError):
                os.utime(self._path)


def _this_process() -> dict[str, Any]:
    return {
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "started": psutil.Process().create_time(),
    }


def _live_holder(path: Path, now: float) -> dict[str, Any] | None:
    try:
        holder: dict[str, Any] = json.loads(path.read_bytes())
        if holder["host"] != socket.gethostname():
            return holder if now - path.stat().st_mtime < EXPIRY_SECONDS else None
        process = psutil.Process(holder["pid"])
        # Numbers are reused; and setting the clock shifts start times, so a fresh lease counts too.
        same = abs(process.create_time() - holder["started"]) < 2
        fresh = now - path.stat().st_mtime < 2 * _RENEWAL_SECONDS
        return holder if (same or fresh) and process.status() != psutil.STATUS_ZOMBIE else None
    except (ValueError, KeyError, psutil.NoSuchProcess):
        return None
