"""Telling a local path from a URL."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from lipdata.disk.urls import Url, not_local

_PROTOCOL = r"(\w+::)*[A-Za-z][\w+.-]+:"
"""A protocol has two letters or more, unlike a Windows drive. fsspec chains several with `::`."""


def located(name: str | Path) -> Path:
    """A path to read from. A URL becomes a `Url`, which has the reading methods of `Path`."""
    if isinstance(name, str) and name.startswith("file://"):
        return Path(name.removeprefix("file://"))
    if isinstance(name, str) and re.match(f"{_PROTOCOL}//", name):
        return cast(Path, Url(name))
    return cast(Path, name) if is_remote(name) else local(name)


def is_remote(path: object) -> bool:
    return isinstance(path, Url)


def local(name: str | Path) -> Path:
    """A path to write to. URLs are refused, also as `http:/host`, which `Path` makes of them."""
    path = Path(name)
    for folder in path.parents:
        if re.fullmatch(_PROTOCOL, folder.name) and not folder.is_dir():
            raise not_local(f"{folder.name}//{path.relative_to(folder).as_posix()}")
    return path


def copy_file(source: Path, target: Path) -> None:
    if isinstance(source, Url):
        source.download(target)
    else:
        shutil.copyfile(source, target)


@contextmanager
def on_disk(path: Path) -> Iterator[Path]:
    """The file itself, or a temporary copy of a URL's file. A missing file has no copy."""
    if not is_remote(path):
        yield path
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=os.name == "nt") as folder:
        with suppress(FileNotFoundError):
            copy_file(path, Path(folder, path.name))
        yield Path(folder, path.name)
