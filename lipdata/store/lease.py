"""A lock made of plain files, so that it works on NFS. It lapses when its holder is killed.

Each contender creates an empty file of its own, named for who it is, and then looks for others.
Of two that start together at least one sees the other, so they never both proceed.

A holder's process is looked up only by contenders that see the same process table. To everyone
else, the holder is alive for as long as it keeps touching its file.
"""

import hashlib
import os
import random
import re
import socket
import sys
import threading
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Self

import psutil

from lipdata.disk.files import delete
from lipdata.errors import DatasetError

SUFFIX = ".lease"
_EXPIRY_SECONDS = 90
_RENEWAL_SECONDS = 10
_PROC = Path("/proc")
_NAME = re.compile(r"\w+~(\w+)~([\w.-]*?)(?:\.([0-9a-f]{12}))?~(\d+)~(\d+)~\w+\.lease")


class Holder(NamedTuple):
    job: str
    host: str
    process_table: str | None
    """Identifies the machine or container in which `pid` is valid, or is None if unknown."""
    pid: int
    started: int


class Lease:
    """Holders that name the same `job` share the lease; any other waits or is refused."""

    def __init__(
        self, folder: Path, kind: str, job: str | None = None, patience: float = 0
    ) -> None:
        token = uuid.uuid4().hex[:8]
        host = re.sub(r"[^\w.-]", "-", socket.gethostname())[:64]
        table = _process_table()
        started = int(psutil.Process().create_time()) if table else 0
        own = self._holder = Holder(_digest(job or token), host, table, os.getpid(), started)
        place = f"{host}.{table}" if table else host
        self._path = folder / f"{kind}~{own.job}~{place}~{own.pid}~{started}~{token}{SUFFIX}"
        self._kind = kind
        self._patience = patience
        self._released = threading.Event()

    def __enter__(self) -> Self:
        deadline, pause = time.monotonic() + self._patience, 0.02
        while True:
            with ExitStack() as withdrawal:
                withdrawal.callback(delete, self._path, missing_ok=True)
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
        delete(self._path, missing_ok=True)

    def check(self) -> None:
        """Renew the lease, or raise if it lapsed while this process was suspended."""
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
        now = self._path.stat().st_mtime  # All holders share the file server's clock.
        live = []
        for path in self._path.parent.glob(f"{self._kind}~*"):
            if path != self._path and (name := _NAME.fullmatch(path.name)):
                job, host, table, pid, started = name.groups()
                holder = Holder(job, host, table, int(pid), int(started))
                with suppress(FileNotFoundError):
                    if self._is_alive(holder, silence=now - path.stat().st_mtime):
                        live.append(holder)
                    else:
                        delete(path)
        return live

    def _is_alive(self, holder: Holder, silence: float) -> bool:
        if holder.process_table is None or holder.process_table != self._holder.process_table:
            return silence < _EXPIRY_SECONDS
        try:
            process = psutil.Process(holder.pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                return False
            # Another start time means that the PID was reused, or that the clock was set.
            return abs(process.create_time() - holder.started) < 2 or silence < 2 * _RENEWAL_SECONDS
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:
            return silence < _EXPIRY_SECONDS

    def _renew(self) -> None:
        while not self._released.wait(_RENEWAL_SECONDS):
            with suppress(OSError):
                os.utime(self._path)


def _process_table() -> str | None:
    """A digest that is equal for two processes only if each can look up the other's PID.

    A host name is not enough: containers inherit it, and cloned machines share it.
    """
    if sys.platform != "linux":
        return _digest(f"{socket.gethostname()} {round(psutil.boot_time())}")
    try:
        if (_PROC / "self").readlink().name != str(os.getpid()):
            return None  # This /proc was mounted for another PID namespace.
        boot = (_PROC / "sys/kernel/random/boot_id").read_text("ascii")
        namespace = (_PROC / "self/ns/pid").readlink()
    except OSError:
        return None
    # Under the mount option hidepid, a user sees only their own processes.
    visible = "all" if (_PROC / "1").exists() else os.getuid()
    return _digest(f"{socket.gethostname()} {boot} {namespace} {visible}")


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]
