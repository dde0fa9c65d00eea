"""The folder for what can be fetched or computed again: models and compiled code."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """The user's cache, or a private temporary folder where the home is read-only."""
    with suppress(OSError):
        _home_cache().mkdir(parents=True, exist_ok=True)
        if os.access(_home_cache(), os.W_OK):
            return _home_cache()
    with suppress(OSError):
        _temporary_cache().mkdir(mode=0o700, exist_ok=True)
        if _is_private(_temporary_cache()):
            return _temporary_cache()
    return _home_cache()  # Nothing can be written, and whoever must write says so.


def cached_path(name: str) -> Path:
    """Where a cached file is, even in a read-only home, or else where it is to be written."""
    path = _home_cache() / name
    return path if os.path.isfile(path) else cache_folder() / name


def _home_cache() -> Path:
    return user_cache_path("lipdata", appauthor=False)


def _temporary_cache() -> Path:
    user = f"-{os.getuid()}" if os.name == "posix" else ""  # Windows gives each user their own.
    return Path(tempfile.gettempdir(), f"lipdata-cache{user}")


def _is_private(folder: Path) -> bool:
    """Compiled code is loaded from the cache, so nobody else may be able to write there."""
    if os.name != "posix":
        return True
    status = folder.lstat()
    is_own_folder = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()
    return is_own_folder and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
