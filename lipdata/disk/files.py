"""Writing files so that a crash leaves the old one or the new one, and hashing them."""

import errno
import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PARTIAL_SUFFIX = ".partial"
_PATIENCE_SECONDS = 5.0
"""How long to wait for another process to close a file. lipdata's own readers take far less."""
_IN_USE = (errno.EACCES, errno.EBUSY, errno.ETXTBSY)
"""What Windows, and a Windows share on any system, answers while a file is open elsewhere."""
_CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES, errno.EPERM)
"""What some CIFS and virtual-machine shares answer. A failing or full disk is not among them."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path`, durably, if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        publish(scratch, path)
    except OSError as error:
        if str(error.filename) == str(scratch):  # The user never gave that name.
            error.filename = str(path)
        raise
    finally:
        if scratch.exists():
            scratch.unlink()


def publish(finished: Path, path: Path) -> None:
    """Rename a file into place so that, even after a power cut, the name means the whole file."""
    _sync(finished, os.O_RDONLY if os.name == "posix" else os.O_RDWR)  # Windows needs a writer.
    rename(finished, path)
    if os.name == "posix":  # Windows cannot open a folder.
        _sync(path.parent, os.O_RDONLY)


def rename(old: Path, new: Path) -> None:
    """Rename a file or folder, over any file at `new`, as soon as no reader holds either."""
    _when_not_in_use(new if os.path.lexists(new) else old, lambda: old.replace(new))


def delete(path: Path, missing_ok: bool = False) -> None:
    """Delete a file as soon as no reader holds it."""
    _when_not_in_use(path, lambda: path.unlink(missing_ok=missing_ok))


def _when_not_in_use(path: Path, change: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            change()
            return
        except OSError as error:
            if error.errno not in _IN_USE:
                raise
            if time.monotonic() > deadline:
                cause = "Another program has this open, or you may not change it"
                raise PermissionError(errno.EACCES, cause, str(path)) from error
        time.sleep(0.02)


def _sync(path: Path, mode: int) -> None:
    """Flush a file or folder to the disk, if its file system can."""
    try:
        descriptor = os.open(path, mode)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise


def holds_files(folder: Path, besides: tuple[str, ...] = ()) -> bool:
    """Whether writing into `folder` could mix with someone's files."""
    if not folder.is_dir():
        return folder.exists()
    ours = (*besides, ".DS_Store")
    return any(
        entry.name not in ours and entry.suffix != PARTIAL_SUFFIX for entry in folder.iterdir()
    )


def write_json(path: Path, content: Any, indent: int | None = 1) -> None:
    with replacing(path) as scratch:
        text = json.dumps(content, ensure_ascii=False, indent=indent)
        scratch.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def sha256(*paths: Path) -> str:
    """The digest of the files' bytes, end to end."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
