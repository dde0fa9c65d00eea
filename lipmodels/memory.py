"""Speeding up training on a CPU by avoiding page faults."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_NEVER = -1


def keep_freed_memory() -> None:
    """Make this process reuse the memory it frees, and so stay at its peak size until it ends.

    glibc hands each large tensor back to the kernel, which must then map and zero gigabytes
    again in every step. Other C libraries are left as they are.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, _NEVER)
