"""Writing files so that a crash leaves the old one or the new one, and hashing them."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path`, durably, if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        publish(scratch, path)
    except OSError as error:
        if str(error.filename) == str(scratch):  # a name that the user never gave
            error.filename = str(path)
        raise
    finally:
        if scratch.exists():
            scratch.unlink()


def publish(finished: Path, path: Path) -> None:
    """Rename a file into place so that, even after a power cut, the name means the whole file."""
    with finished.open("rb" if os.name == "posix" else "rb+") as file:  # Windows syncs writers only
        os.fsync(file.fileno())
    finished.replace(path)
    _sync_folder(path.parent)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
