"""A lock that needs only plain files, so it works on NFS, and that outlives no killed job.

Each contender creates an empty file of its own, named for who it is, and then looks for others.
Of two that start together at least one sees the other, so both never proceed.
"""

import hashlib
import os
import random
import re
import socket
import threading
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self

import psutil

from lipdata.errors import DatasetError

SUFFIX = ".lease"
_EXPIRY_SECONDS = 90
_RENEWAL_SECONDS = 10
_NAME = re.compile(r"\w+~(\w+)~([\w.-]*)~(\d+)~(\d+)~\w+\.lease")


class Holder(NamedTuple):
    job: str
    host: str
    pid: int
    started: int


class Lease:
    """Holders that name the same `job` share the lease; any other waits or is refused."""

    def __init__(
        self, folder: Path, kind: str, job: str | None = None, patience: float = 0
    ) -> None:
        token = uuid.uuid4().hex[:8]
        digest = hashlib.sha256(os.fsencode(job or token)).hexdigest()[:12]
        host = re.sub(r"[^\w.-]", "-", socket.gethostname())[:64]
        self._holder = Holder(digest, host, os.getpid(), int(psutil.Process().create_time()))
        self._path = folder / ("~".join(map(str, (kind, *self._holder, token))) + SUFFIX)
        self._kind = kind
        self._patience = patience
        self._released = threading.Event()

    def __enter__(self) -> Self:
        deadline, pause = time.monotonic() + self._patience, 0.02
        while True:
            with ExitStack() as withdrawal:
                withdrawal.callback(self._path.unlink, missing_ok=True)
                self._path.touch()
                rivals = [other for other in self.others() if other.job != self._holder.job]
                if not rivals:
                    withdrawal.pop_all()
                    threading.Thread(target=self._renew, daemon=True).start()
                    return self
            if time.monotonic() >= deadline:
                raise DatasetError(
                    f"Process {rivals[0].pid} on {rivals[0].host} is writing "
                    f"{self._path.parent.parent}. Run this again when it has finished; if it was "
                    f"killed, its lock lapses within {_EXPIRY_SECONDS} s."
                )
            pause = min(2 * pause, 10)
            time.sleep(random.uniform(0, pause))

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._path.unlink(missing_ok=True)

    def check(self) -> None:
        """Renew it. A process that was suspended for long may have lost it to another."""
        try:
            os.utime(self._path)
        except FileNotFoundError as error:
            raise DatasetError(
                f"The lock on {self._path.parent.parent} lapsed and another writer took it. "
                "Run this again; finished work is kept."
            ) from error

    def others(self) -> list[Holder]:
        """The other live holders. Lapsed leases are cleared away."""
        self.check()
        now = self._path.stat().st_mtime  # the file server's clock, which all holders share
        live = []
        for path in self._path.parent.glob(f"{self._kind}~*"):
            if path != self._path and (name := _NAME.fullmatch(path.name)):
                holder = Holder(name[1], name[2], int(name[3]), int(name[4]))
                with suppress(FileNotFoundError):
                    if self._is_alive(holder, silence=now - path.stat().st_mtime):
                        live.append(holder)
                    else:
                        path.unlink()
        return live

    def _is_alive(self, holder: Holder, silence: float) -> bool:
        if holder.host != self._holder.host:
            return silence < _EXPIRY_SECONDS
        try:
            process = psutil.Process(holder.pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                return False
            # A reused number has another start time. So does the holder if the clock was set.
            return abs(process.create_time() - holder.started) < 2 or silence < 2 * _RENEWAL_SECONDS
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:
            return silence < _EXPIRY_SECONDS

    def _renew(self) -> None:
        while not self._released.wait(_RENEWAL_SECONDS):
            with suppress(OSError):
                os.utime(self._path)
