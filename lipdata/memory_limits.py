"""How much more memory this process may use, under SLURM's or a container's limit."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


class _Names(NamedTuple):
    mount: str
    limits: tuple[str, ...]
    usage: str
    page_cache: tuple[str, ...]
    """Entries of `memory.stat` that count as used, but that the kernel frees on demand."""


_VERSION_1 = _Names(
    "memory",
    ("memory.limit_in_bytes",),
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
)
_VERSION_2 = _Names(
    "", ("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file")
)


def available_memory() -> int:
    """In bytes. psutil alone reports the whole machine's."""
    return max(0, min([psutil.virtual_memory().available, *_room_in_cgroups()]))


def _room_in_cgroups() -> Iterator[int]:
    """SLURM limits the job, some levels above the task. A container sees its own as the root."""
    for line in MEMBERSHIP.read_text("utf-8").splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        names, own = _VERSION_1 if controllers else _VERSION_2, Path(path.lstrip("/"))
        for level in (own, *own.parents):
            for limit in names.limits:
                with suppress(OSError, ValueError):  # No limit is set here, or it reads `max`.
                    yield _room(CGROUPS / names.mount / level, limit, names)


def _room(group: Path, limit: str, names: _Names) -> int:
    room = int((group / limit).read_bytes()) - int((group / names.usage).read_bytes())
    entries = map(str.split, (group / "memory.stat").read_text("ascii").splitlines())
    return room + sum(int(size) for name, size in entries if name in names.page_cache)
